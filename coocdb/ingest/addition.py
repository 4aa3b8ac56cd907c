"""One addition, from its sources to its commit."""

import dataclasses
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import xxhash

from coocdb.arrays import whole_if_possible
from coocdb.corpus.bags import DocumentTermMatrix
from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.files import Content, InputFile
from coocdb.corpus.finding import FoundFiles, open_in_turn
from coocdb.corpus.formats import reader_for
from coocdb.corpus.objects import Document, plain_documents, read_objects
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.reading import Reading
from coocdb.corpus.records import further_fields
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError, SourceConflictError, UsageError
from coocdb.ingest.removal import without_sources
from coocdb.ingest.report import AddReport
from coocdb.ingest.run import RunContext
from coocdb.ingest.run_series import RunSeries
from coocdb.ingest.shared_chunks import SourceJob
from coocdb.ingest.sources import (
    Cut,
    Source,
    SourceRegistry,
    batch_named,
    is_unbroken,
    new_content,
    record_batch,
    source_of,
    start_of,
    with_digest,
)
from coocdb.ingest.tally import Tally
from coocdb.resources import Resources
from coocdb.settings import DEFAULT_MODALITY, TokenizerFunction
from coocdb.storage.catalog import SegmentEntry
from coocdb.storage.finished_runs import FinishedRuns
from coocdb.storage.merge import merge_all
from coocdb.storage.merge_policy import first_to_merge
from coocdb.storage.segment import Segment
from coocdb.storage.transaction import Transaction


class Addition:
    """Take documents or files, then `commit`."""

    def __init__(
        self,
        transaction: Transaction,
        resources: Resources,
        name: str | None,
        options: ReadOptions,
        tokenizer: TokenizerFunction | None,
        allow_repeats: bool,
        replace: bool,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise UsageError(f"A batch name must be printable text, not {name!r}.")
        self._transaction = transaction
        self._resources = resources
        self._name = name
        self._allow_repeats = allow_repeats
        self._replace = replace
        self._allows_changes = name is not None and not replace
        self._sources = SourceRegistry(transaction, allow_repeats)
        self._known_batch = self._sources.stored("batch_id = ?", batch_named(transaction, name))
        if replace:
            self._sources.replaced = {source.id: source for source in self._known_batch}
            self._known_batch = []
        self._finished_runs = FinishedRuns(transaction.folder.segments)
        self._context = dataclasses.replace(RunContext.of(transaction, resources), finished_runs=self._finished_runs)
        self._runs = RunSeries(self._context)
        # The main modality may be a further field that outweighed the text in the first addition.
        has_default = DEFAULT_MODALITY in transaction.manifest.modality_ids
        self._reading = Reading(
            options,
            Tokenizer(self._context.settings, tokenizer),
            resources.chunk_bytes,
            options.modality or (DEFAULT_MODALITY if has_default else self._context.main_modality),
            transaction.folder.segments,
        )
        self._report = AddReport(batch=name)
        self._tally = Tally()

    def take_documents(self, documents: Iterable[Document]) -> None:
        source, reading = Source(0, None, {"format": "python"}), self._reading
        plain = plain_documents(documents)
        if self._name is not None:
            plain = with_digest(plain, source)
        if self._known_batch:
            deque(plain, maxlen=0)
        jobs = read_objects(plain, reading.tokenizer, reading.chunk_bytes, reading.modality)
        self._take_objects(source, jobs, len(documents) if isinstance(documents, Sequence) else None)

    def take_matrix(self, matrix: DocumentTermMatrix) -> None:
        source, reading = Source(0, None, {"format": "matrix"}), self._reading
        source.digest = None if self._name is None else matrix.digest()
        jobs = matrix.jobs(reading.tokenizer, reading.modality, reading.chunk_bytes)
        self._take_objects(source, jobs, matrix.n_documents)

    def _take_objects(self, source: Source, jobs: Iterable[ChunkJob], n_documents: int | None) -> None:
        if self._replace and self._name is None:
            raise UsageError("replace needs the name of the batch whose place these documents take.")
        if self._known_batch:
            if self._allow_repeats or [one.digest for one in self._known_batch] != [source.digest]:
                raise self._name_conflict()
            self._report.skipped.append(str(self._name))
            return
        self._sources.register(source)
        with self._resources.progress.bar("Reading", n_documents, "documents") as advance:
            self._tally.count(((source, job) for job in jobs), self._runs, advance)
        # By this a merge knows the batch again in a copy of the store.
        source.digest = source.digest or secrets.token_hex(16)
        source.head_digest = xxhash.xxh3_128_hexdigest(f"{source.digest}{self._name}".encode())

    def take_files(self, found: FoundFiles) -> None:
        reading, report = self._reading, self._report
        # Before anything is skipped as a repeat of content that is about to go.
        for file in found.files if self._replace else ():
            self._replace_if_changed(file)
        self._count_files(found.files)
        modalities = {*self._tally.tokens_by_modality, *self._transaction.manifest.modality_ids}
        for column in further_fields(reading.options):
            if self._tally.n_positions and column.modality not in modalities:
                raise InputError(f"No record has tokens in the field {column.name!r}. Check its name, or leave it out.")
        findings = reading.findings
        report.bad_records, report.first_bad_records = findings.n_bad, [message for *_, message in findings.first_bad]
        report.notes += findings.notes.values()
        if found.left_out:
            report.notes.append(
                f"Left out {len(found.left_out):,} of the folders' files, such as {found.left_out[0]}, "
                "for an extension of no known format. --format reads every file."
            )

    def _replace_if_changed(self, file: InputFile) -> None:
        versions = self._sources.stored("path = ?", file.path)
        with suppress(SourceConflictError):
            if versions and is_unbroken(versions):
                self._start_of(file, versions[-1:], allow_changes=False)
                return
        self._sources.replaced |= {source.id: source for source in versions}

    def _start_of(self, file: InputFile, related: Sequence[Source], allow_changes: bool) -> Cut | None:
        return start_of(self._reading, file, related, allow_changes)

    def _count_files(self, files: Sequence[InputFile]) -> None:
        sizes = [file.n_bytes for file in files if file.n_bytes is not None]
        total = sum(sizes) / 1e6 if len(sizes) == len(files) else None
        contents = open_in_turn(files, self._reading.options, self._resources.jobs, self._reading.scratch)
        with closing(contents), self._resources.progress.bar("Reading", total, "MB") as advance:
            self._tally.count((job for content in contents for job in self._file_jobs(content, advance)), self._runs)

    def _file_jobs(self, content: Content, advance: Callable[[float], None]) -> Iterator[SourceJob]:
        reader, shown = reader_for(content, self._reading), 0
        source = source_of(reader)
        new = new_content(reader, source, self._sources.related(source), self._allows_changes)
        if self._admits(source, content.file, reader.format, bool(new.peek()) if new else None) and new:
            for job in reader.jobs(new.read, new.first_line):
                advance(((done := content.stored_bytes_read()) - shown) / 1e6)
                shown = done
                yield source, job
        advance(((content.file.n_bytes or shown) - shown) / 1e6)

    def _admits(self, source: Source, file: InputFile, format: str, has_more: bool | None) -> bool:
        """Register a file that is to be read. `has_more` is None if the store has it all, False if it is empty."""
        if has_more is None:
            self._report.skipped.append(file.name)
        elif self._known_batch and has_more:
            raise self._name_conflict()
        elif not self._known_batch:
            self._sources.register(source)
            self._report.formats[format] = self._report.formats.get(format, 0) + 1
            return True
        return False

    def _name_conflict(self) -> SourceConflictError:
        return SourceConflictError(
            f"The store already has a batch named {self._name!r}, and this is not a repeat of it to skip. "
            "Choose a new name (--name), or put this in its place (--replace)."
        )

    def commit(self, compact: bool) -> AddReport:
        transaction, report, tally = self._transaction, self._report, self._tally
        sources = [source for source in self._sources.added if source.documents]
        largest = max(sorted(tally.tokens_by_modality), key=tally.tokens_by_modality.__getitem__, default=None)
        transaction.main_modality = transaction.main_modality or largest
        live, is_new = transaction.live_segments(), bool(sources)
        if replaced := self._sources.replaced:
            if sources:
                new = self._merged([])
                live.append(Segment(new if isinstance(new, Path) else transaction.folder.segment(new.name)))
            live, is_new = list(map(Segment, without_sources(transaction, live, replaced, self._resources))), False
        n_kept = 0 if compact else first_to_merge([one.n_positions for one in live], tally.n_positions * is_new)
        kept, tail = [segment.path for segment in live[:n_kept]], live[n_kept:]
        if sources:
            record_batch(transaction, self._name, sources)
        if is_new:
            transaction.commit([*kept, self._merged(tail)])
        elif len(tail) > 1 and (compact or replaced):
            transaction.commit([*kept, merge_all(tail, self._context.folder, self._resources)])
        elif replaced:
            transaction.commit([segment.path for segment in live])
        report.documents = sum(source.documents for source in sources)
        report.tokens = whole_if_possible(sum(source.tokens for source in sources))
        report.empty_documents, report.dropped_tokens = tally.empty_documents, tally.dropped_tokens
        report.bags, report.resumed_runs = list(tally.bags), self._finished_runs.n_reused
        report.replaced_documents = sum(source.documents for source in replaced.values())
        report.generation = transaction.manifest.generation
        return report

    def _merged(self, live: Sequence[Segment]) -> Path | SegmentEntry:
        """One file of these segments and the new documents."""
        runs = self._runs.finish(will_be_merged=bool(live))
        return merge_all([*live, *runs], self._context.folder, self._resources)
