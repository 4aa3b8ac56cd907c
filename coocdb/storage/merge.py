"""Merging runs and segments into one segment."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array, inverse_of, offsets_of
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


def merge_runs(
    segments: Sequence[Segment], runs: Sequence[Path], resources: Resources, one_document: bool = False
) -> Path:
    """Merge live segments and the runs that follow them into one file, deleting the runs as they are used up.

    With `one_document`, the runs are consecutive pieces of a single field, so every df is 1.
    """
    live = {segment.path: segment for segment in segments}
    paths = [*live, *runs]
    while len(paths) > 1:
        group = next_merge_group([path.stat().st_size for path in paths])
        inputs = paths[group]
        is_last = len(paths) <= MAX_OPEN_INPUTS and not one_document
        paths[group] = [_merge([live.get(path) or Segment(path) for path in inputs], resources, one_document, is_last)]
        for path in inputs:
            if path not in live:
                path.unlink()
    return paths[0]


def _merge(segments: Sequence[Segment], resources: Resources, one_document: bool, is_last: bool) -> Path:
    first_documents = offsets_of([0 if one_document else segment.header.n_documents for segment in segments])
    sections = defaultdict(list)
    for segment, first_document in zip(segments, first_documents.tolist(), strict=False):
        for section in segment.sections:
            sections[section.header.modality, section.header.bag].append(_Input(segment, section, first_document))
    n_documents = 1 if one_document else int(first_documents[-1])
    has_documents = segments[0].header.has_documents
    with SegmentWriter(segments[0].path.parent, n_documents, has_documents, flush_early=is_last) as writer:
        for inputs in sections.values():
            _merge_sections(inputs, writer, resources, one_document)

        def joined(part: Part, shifts: Array | None = None) -> Iterator[Array]:
            return _end_to_end([segment.column(part) for segment in segments], shifts)

        writer.put_sources(
            np.concatenate([np.zeros(0, np.int64), *joined(Part.SOURCE_IDS)]),
            np.concatenate([np.zeros(0, np.int64), *joined(Part.SOURCE_ENDS, first_documents)]),
        )
        title_offsets = offsets_of([len(segment.column(Part.TITLES)) for segment in segments])
        writer.put_column(Part.TITLED_DOCUMENTS, joined(Part.TITLED_DOCUMENTS, first_documents))
        writer.put_column(Part.TITLE_ENDS, joined(Part.TITLE_ENDS, title_offsets))
        writer.put_column(Part.TITLES, joined(Part.TITLES))
    return writer.path


def _end_to_end(columns: Sequence[Column], shifts: Array | None) -> Iterator[Array]:
    for index, column in enumerate(columns):
        for start in range(0, len(column), _COPY_ITEMS):
            piece = column.read(start, start + _COPY_ITEMS)
            yield piece if shifts is None else piece + shifts[index]


def _merge_sections(inputs: list[_Input], writer: SegmentWriter, resources: Resources, one_document: bool) -> None:
    sections = [one.section for one in inputs]
    term_ids, frequencies, document_frequencies, maps = _merge_totals(sections)
    header = SectionHeader(
        sections[0].header.modality,
        sections[0].header.bag,
        n_terms=len(term_ids),
        n_positions=sum(section.header.n_positions for section in sections),
        n_documents=1 if one_document else sum(section.header.n_documents for section in sections),
    )
    out = writer.section(header)
    sums = RowSums(sections, maps, maps, (len(term_ids), len(term_ids)))

    def merge_rows(rows: tuple[int, int]) -> None:
        for block in sums.blocks(*rows):
            if one_document:
                block.df[:] = 1
            out.put_rows(block)

    resources.run("Merging pairs", merge_rows, sums.tasks())
    if writer.header.has_documents:
        _merge_text(inputs, maps, out, writer.header.span_positions, resources)
        if one_document:
            out.put_column(Part.FIELD_ENDS, [np.array([header.n_positions])])
            out.put_column(Part.FIELD_DOCUMENTS, [np.array([0])])
        else:
            for part, shifts in (
                (Part.FIELD_ENDS, offsets_of([section.header.n_positions for section in sections])),
                (Part.FIELD_DOCUMENTS, np.array([one.first_document for one in inputs])),
            ):
                out.put_column(part, _end_to_end([section.column(part) for section in sections], shifts))
    out.finish(term_ids, frequencies, document_frequencies.clip(max=header.n_documents))


def _merge_totals(sections: list[Section]) -> tuple[Array, Array, Array, list[Array]]:
    """The merged terms by falling frequency, their totals, and each section's map to the new local ids."""
    term_ids, places = np.unique(np.concatenate([section.term_ids for section in sections]), return_inverse=True)
    section_places = np.split(places, offsets_of([section.header.n_terms for section in sections])[1:-1])
    frequencies, document_frequencies = np.zeros(len(term_ids)), np.zeros(len(term_ids), np.int64)
    for section, place in zip(sections, section_places, strict=True):
        frequencies[place] += section.column(Part.FREQUENCIES).read()
        document_frequencies[place] += section.column(Part.DOCUMENT_FREQUENCIES).read()
    order = np.argsort(-frequencies, kind="stable")
    new_ids = inverse_of(order)
    return term_ids[order], frequencies[order], document_frequencies[order], [new_ids[p] for p in section_places]


def _merge_text(
    inputs: list[_Input], maps: list[Array], out: SectionWriter, span_positions: int, resources: Resources
) -> None:
    texts = [SectionText(one.segment, one.section) for one in inputs]
    offsets = offsets_of([one.section.header.n_positions for one in inputs]).tolist()

    def merge_span(start: int) -> None:
        ranges = [
            (max(start, first) - first, min(start + span_positions, last) - first) for first, last in pairwise(offsets)
        ]
        ids = np.concatenate([new[text.local_ids(*part)] for text, new, part in zip(texts, maps, ranges, strict=True)])
        weights = None
        if out.header.bag:
            weights = np.concatenate([text.weights(*part) for text, part in zip(texts, ranges, strict=True)])
        out.put_span(start // span_positions, ids, weights, invert_span(ids, out.header.n_terms))

    resources.run("Merging documents", merge_span, range(0, offsets[-1], span_positions))
