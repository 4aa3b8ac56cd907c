"""What a Dask worker does. Tasks change none of their inputs and write under new names, so any may run twice."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coocdb.corpus.files import InputFile, Read
from coocdb.corpus.formats import open_content, reader_for
from coocdb.corpus.lexicon import Strings
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.reading import Findings, Reading, count_lines
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError, StorageError
from coocdb.ingest.run import RunContext
from coocdb.ingest.run_series import RunSeries
from coocdb.ingest.shared_chunks import SourceJob
from coocdb.ingest.sources import Cut, NewContent, Source, source_of, start_of
from coocdb.ingest.tally import Tally
from coocdb.ingest.term_entry import PrivateTerms
from coocdb.resources import Resources
from coocdb.settings import Settings, TokenizerFunction
from coocdb.storage.catalog import SegmentEntry
from coocdb.storage.merge import Merge
from coocdb.storage.segment import Segment
from coocdb.storage.shares import join_shares
from coocdb.storage.transaction import seal

_MAX_CUTS = 4096
_SURVEY_BYTES = 1 << 20


@dataclass(frozen=True)
class Brief:
    """What every task needs to know of the addition."""

    settings: Settings
    listed_words: Strings
    main_modality: str
    text_modality: str
    options: ReadOptions
    tokenizer: TokenizerFunction | None
    folder: Path
    budget_bytes: int

    def resources(self) -> Resources:
        if not self.folder.is_dir():
            raise StorageError(f"A worker cannot see {self.folder}. All must reach the store under the same path.")
        return Resources.of(self.budget_bytes, jobs=1)

    def reading(self) -> Reading:
        tokenizer = Tokenizer(self.settings, self.tokenizer)
        return Reading(self.options, tokenizer, self.resources().chunk_bytes, self.text_modality, self.folder)


class Survey(NamedTuple):
    file: InputFile
    source: Source
    format: str
    cuts: list[Cut]  # the first is the start
    stamp: tuple[int, int] | None


class Split(NamedTuple):
    survey: Survey
    start: Cut
    stop: int


class Counted(NamedTuple):
    runs: list[Path]
    vocabularies: dict[str, Strings]  # by the runs' private term ids
    sources: list[Source]  # for each split
    tally: Tally
    findings: Findings


def survey_files(brief: Brief, files: Sequence[InputFile]) -> list[Survey]:
    """Hash each file, and find where it can be split."""
    reading = brief.reading()
    return [_survey(file, reading) for file in files]


def _survey(file: InputFile, reading: Reading) -> Survey:
    stamp = _stamp(file)
    with open_content(file, reading.options) as content:
        reader = reader_for(content, reading)
        whole, cuts, line = NewContent(content, source_of(reader)), [Cut(0, 1)], 1
        step = max(reading.chunk_bytes // 2, (file.n_bytes or 0) // _MAX_CUTS)
        while block := whole.read(min(step, _SURVEY_BYTES)):
            if content.is_plain and reader.has_independent_lines:
                end = block.rfind(b"\n") + 1
                line += count_lines(block)
                if end and (byte := whole.source.end_byte - len(block) + end) >= cuts[-1].byte + step:
                    cuts.append(Cut(byte, line))
        return Survey(file, whole.source, reader.format, cuts, stamp)


def _stamp(file: InputFile) -> tuple[int, int] | None:
    if file.is_url:
        return None
    with file.errors():
        status = os.stat(file.location)
    return status.st_size, status.st_mtime_ns


def find_start(brief: Brief, file: InputFile, related: Sequence[Source], allow_changes: bool) -> Cut | None:
    return start_of(brief.reading(), file, related, allow_changes)


def count_splits(brief: Brief, splits: Sequence[Split]) -> Counted:
    reading, terms, tally = brief.reading(), PrivateTerms(), Tally()
    context = RunContext(
        brief.settings, brief.listed_words, brief.main_modality, brief.folder, terms, brief.resources()
    )
    runs, sources = RunSeries(context), [replace(split.survey.source) for split in splits]
    tally.count((job for pair in zip(splits, sources, strict=True) for job in _jobs(*pair, reading)), runs)
    paths = runs.finish(will_be_merged=True)
    vocabularies = {modality: lexicon.strings() for modality, lexicon in terms.lexicons.items()}
    return Counted(paths, vocabularies, sources, tally, reading.findings)


def _jobs(split: Split, source: Source, reading: Reading) -> Iterator[SourceJob]:
    file, stamp = split.survey.file, split.survey.stamp
    with open_content(file, reading.options) as content:
        reader = reader_for(content, reading, known_recipe=source.options)
        source.options = reader.recipe
        content.skip_to(split.start.byte)
        for job in reader.jobs(_limited(content.read, split.stop - split.start.byte), split.start.line):
            yield source, job
    now = _stamp(file)
    if stamp and now and now != stamp and now[0] <= stamp[0]:  # one that only grew was read as far as it was hashed
        raise InputError(f"{file.name} changed while it was being added. Add it again when it is at rest.")


def _limited(read: Read, n_bytes: int) -> Read:
    def read_some(size: int) -> bytes:
        nonlocal n_bytes
        block = read(min(size, n_bytes))
        n_bytes -= len(block)
        return block

    return read_some


def labels_path(run: Path) -> Path:
    """Where the driver leaves the catalog's ids for a run's terms."""
    return run.with_suffix(".npz")


def merge_files(brief: Brief, paths: Sequence[Path], share: int = 0, n_shares: int = 1) -> Path:
    segments = [Segment(path) for path in paths]
    for segment in segments:
        if labels_path(segment.path).exists():
            with np.load(labels_path(segment.path)) as labels:
                segment.relabel([labels[name] for name in labels.files], segment.source_ids)
    return Merge(brief.folder, brief.resources(), share=share, n_shares=n_shares).write(segments)


def finish_segment(shares: Sequence[Path]) -> SegmentEntry:
    return seal(shares[0] if len(shares) == 1 else join_shares(shares))
