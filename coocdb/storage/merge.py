"""Merging runs and segments into one segment."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array, inverse_of, offsets_of
from coocdb.disk import require_room
from coocdb.resources import Resources
from coocdb.storage.block_reader import Column
from coocdb.storage.documents import SectionText
from coocdb.storage.format import Part, SectionHeader
from coocdb.storage.merge_policy import MAX_OPEN_INPUTS, next_merge_group
from coocdb.storage.rows import RowSums
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment
from coocdb.storage.segment_writer import SectionWriter, SegmentWriter, invert_span

_COPY_ITEMS = 1 << 20


class _Input(NamedTuple):
    segment: Segment
    section: Section
    first_document: int


def merge_all(inputs: Sequence[Segment | Path], folder: Path, resources: Resources, one_document: bool = False) -> Path:
    """Merge the inputs, in order, into one file of `folder`. Those given as paths are runs, deleted when used up."""
    inputs = list(inputs)
    while len(inputs) > 1 or isinstance(inputs[0], Segment):
        group = next_merge_group([one.n_bytes if isinstance(one, Segment) else one.stat().st_size for one in inputs])
        used, is_last = inputs[group], len(inputs) <= MAX_OPEN_INPUTS and not one_document
        merge = Merge(folder, resources, one_document, flush_early=is_last)
        inputs[group] = [merge.write([one if isinstance(one, Segment) else Segment(one) for one in used])]
        for one in used:
            if isinstance(one, Path):
                one.unlink()
    return inputs[0]


@dataclass(frozen=True)
class Merge:
    folder: Path
    resources: Resources
    one_document: bool = False  # the inputs are consecutive pieces of a single field, so every df is 1
    flush_early: bool = False
    share: int = 0  # of `n_shares` merges that each write some rows and spans; the first writes all else
    n_shares: int = 1

    def write(self, segments: Sequence[Segment]) -> Path:
        require_room(self.folder, sum(segment.n_bytes for segment in segments) // self.n_shares)
        first_documents = offsets_of([0 if self.one_document else one.header.n_documents for one in segments])
        sections = defaultdict(list)
        for segment, first_document in zip(segments, first_documents.tolist(), strict=False):
            for section in segment.sections:
                sections[section.header.modality, section.header.bag].append(_Input(segment, section, first_document))
        n_documents = 1 if self.one_document else int(first_documents[-1])
        has_documents = all(segment.header.has_documents for segment in segments)
        with SegmentWriter(self.folder, n_documents, has_documents, self.flush_early) as writer:
            for inputs in sections.values():
                self._merge_sections(inputs, writer)
            if self.share == 0:
                _merge_sources_and_titles(segments, first_documents, writer)
        return writer.path

    def _merge_sections(self, inputs: list[_Input], writer: SegmentWriter) -> None:
        sections = [one.section for one in inputs]
        term_ids, frequencies, document_frequencies, maps = _merge_totals(sections)
        header = SectionHeader(
            sections[0].header.modality,
            sections[0].header.bag,
            n_terms=len(term_ids),
            n_positions=sum(section.header.n_positions for section in sections),
            n_documents=1 if self.one_document else sum(section.header.n_documents for section in sections),
        )
        out = writer.section(header)
        sums = RowSums(sections, maps, maps, (len(term_ids), len(term_ids)))

        def merge_rows(rows: tuple[int, int]) -> None:
            for block in sums.blocks(*rows):
                if self.one_document:
                    block.df[:] = 1
                out.put_rows(block)

        self.resources.run("Merging pairs", merge_rows, sums.tasks()[self.share :: self.n_shares])
        if writer.header.has_documents:
            self._merge_text(inputs, maps, out, writer.header.span_positions)
            if self.share == 0:
                self._merge_fields(inputs, out)
        if self.share == 0:
            out.put_totals(term_ids, frequencies, document_frequencies.clip(max=header.n_documents))
        out.finish_rows()

    def _merge_text(self, inputs: list[_Input], maps: list[Array], out: SectionWriter, span_positions: int) -> None:
        texts = [SectionText(one.segment, one.section) for one in inputs]
        offsets = offsets_of([one.section.header.n_positions for one in inputs]).tolist()

        def merge_span(start: int) -> None:
            stop = start + span_positions
            parts = [(max(start, first) - first, min(stop, last) - first) for first, last in pairwise(offsets)]
            ids = np.concatenate([new[one.local_ids(*part)] for one, new, part in zip(texts, maps, parts, strict=True)])
            weights = None
            if out.header.bag:
                weights = np.concatenate([text.weights(*part) for text, part in zip(texts, parts, strict=True)])
            out.put_span(start // span_positions, ids, weights, invert_span(ids, out.header.n_terms))

        starts = range(0, offsets[-1], span_positions)
        self.resources.run("Merging documents", merge_span, starts[self.share :: self.n_shares])

    def _merge_fields(self, inputs: list[_Input], out: SectionWriter) -> None:
        if self.one_document:
            out.put_column(Part.FIELD_ENDS, [np.array([out.header.n_positions])])
            out.put_column(Part.FIELD_DOCUMENTS, [np.array([0])])
            return
        for part, shifts in (
            (Part.FIELD_ENDS, offsets_of([one.section.header.n_positions for one in inputs])),
            (Part.FIELD_DOCUMENTS, np.array([one.first_document for one in inputs])),
        ):
            out.put_column(part, _end_to_end([one.section.column(part) for one in inputs], shifts))


def _merge_totals(sections: Sequence[Section]) -> tuple[Array, Array, Array, list[Array]]:
    """The sections' terms by falling frequency, their totals, and each section's map to that order."""
    all_ids = np.concatenate([section.term_ids for section in sections])
    term_ids, first_places, places = np.unique(all_ids, return_index=True, return_inverse=True)
    section_places = np.split(places, offsets_of([section.header.n_terms for section in sections])[1:-1])
    frequencies, document_frequencies = np.zeros(len(term_ids)), np.zeros(len(term_ids), np.int64)
    for section, place in zip(sections, section_places, strict=True):
        frequencies[place] += section.column(Part.FREQUENCIES).read()
        document_frequencies[place] += section.column(Part.DOCUMENT_FREQUENCIES).read()
    # Ties keep the inputs' order, where rare words lie beside their neighbours: rows are read in turn and pack well.
    order = np.lexsort((first_places, -frequencies))
    new_ids = inverse_of(order)
    return term_ids[order], frequencies[order], document_frequencies[order], [new_ids[p] for p in section_places]


def _merge_sources_and_titles(segments: Sequence[Segment], first_documents: Array, writer: SegmentWriter) -> None:
    source_ends = _end_to_end([segment.column(Part.SOURCE_ENDS) for segment in segments], first_documents)
    writer.put_sources(
        np.concatenate([segment.source_ids for segment in segments]),
        np.concatenate([np.zeros(0, np.int64), *source_ends]),
    )
    titled = segments if writer.header.has_documents else []
    for part, shifts in (
        (Part.TITLED_DOCUMENTS, first_documents),
        (Part.TITLE_ENDS, offsets_of([len(segment.column(Part.TITLES)) for segment in titled])),
        (Part.TITLES, None),
    ):
        writer.put_column(part, _end_to_end([segment.column(part) for segment in titled], shifts))


def _end_to_end(columns: Sequence[Column], shifts: Array | None) -> Iterator[Array]:
    for index, column in enumerate(columns):
        for start in range(0, len(column), _COPY_ITEMS):
            piece = column.read(start, start + _COPY_ITEMS)
            yield piece if shifts is None else piece + shifts[index]
