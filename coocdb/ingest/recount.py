"""Counting stored documents again."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from coocdb.arrays import Array, inverse_of, ranges_by_weight
from coocdb.corpus.chunk import Chunk, ChunkJob, Fields
from coocdb.corpus.lexicon import Strings
from coocdb.ingest.run import Owners, RunContext
from coocdb.ingest.run_series import RunSeries
from coocdb.storage.catalog import Catalog
from coocdb.storage.documents import SectionText
from coocdb.storage.format import GAP_TERM_ID, Part
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment


def recount(
    segment: Segment, terms: Sequence[Strings], source_ids: Mapping[int, int], context: RunContext
) -> list[Path]:
    """Runs of a segment's documents that came from these sources, under the ids that they map to.

    `terms` has each section's `term_strings`.
    """
    documents, runs = _StoredDocuments(segment, terms), RunSeries(context)
    ends = segment.column(Part.SOURCE_ENDS).read()
    sources = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
    new_ids = np.array([source_ids.get(source_id, 0) for source_id in segment.source_ids.tolist()])[sources]
    chunk_positions = max(16, context.resources.chunk_bytes // 4)

    def ranges() -> Iterator[tuple[int, int]]:
        """Of wanted documents: each about a chunk long, or a single longer document."""
        is_long = documents.lengths > chunk_positions
        is_last = is_long | np.append(is_long[1:], True) | np.diff(new_ids > 0, append=False)
        is_last[[stop - 1 for _, stop in ranges_by_weight(documents.lengths, chunk_positions)]] = True
        return (pair for pair in pairwise([0, *(np.flatnonzero(is_last) + 1).tolist()]) if new_ids[pair[0]])

    def owners(start: int, stop: int) -> Owners:
        return [(source_id, len(list(group))) for source_id, group in groupby(new_ids[start:stop].tolist())]

    jobs = ((job, owners(*pair)) for pair in ranges() for job in documents.jobs(*pair, chunk_positions))
    with context.resources.progress.bar("Recounting", int(np.count_nonzero(new_ids)), "documents") as advance:
        for chunk, chunk_owners in context.resources.map(lambda pair: (pair[0](), pair[1]), jobs):
            runs.add(chunk, chunk_owners)
            advance(0 if chunk.unfinished else chunk.n_documents)
    return runs.finish(will_be_merged=True)


def term_strings(catalog: Catalog, section: Section) -> Strings:
    """A section's terms by local id."""
    real = np.flatnonzero(section.term_ids != GAP_TERM_ID)
    real = real[np.argsort(section.term_ids[real])]
    strings = Strings.of([*catalog.texts(section.term_ids[real].tolist()), ""])
    return strings.take(inverse_of(real, section.header.n_terms))


class _StoredDocuments:
    def __init__(self, segment: Segment, terms: Sequence[Strings]) -> None:
        self._segment = segment
        self._texts = [SectionText(segment, section) for section in segment.sections]
        self._terms = terms
        self._titled = segment.column(Part.TITLED_DOCUMENTS).read()
        self.lengths = np.zeros(segment.header.n_documents, np.int64)
        for text in self._texts:
            np.add.at(self.lengths, text.field_documents, np.diff(text.field_ends, prepend=0))

    def jobs(self, start: int, stop: int, chunk_positions: int) -> Iterator[ChunkJob]:
        """Documents [start, stop) as one chunk, or in pieces if they are a single long field."""
        held = [
            (index, slice(*text.field_documents.searchsorted([start, stop]))) for index, text in enumerate(self._texts)
        ]
        held = [(index, fields) for index, fields in held if fields.start < fields.stop]
        titled = self._titled[slice(*self._titled.searchsorted([start, stop]))].tolist()
        titles = {document - start: str(self._segment.title(document)) for document in titled}
        (index, fields), *others = held
        if others or fields.stop - fields.start > 1 or self._texts[index].section.header.bag or titles:
            yield lambda: Chunk(stop - start, [self._whole_fields(*one, start) for one in held], titles)
            return
        first, last = self._positions(index, fields)
        for position in range(first, last, chunk_positions):
            yield partial(self._piece, index, position, min(last, position + chunk_positions), last)

    def _positions(self, index: int, fields: slice) -> tuple[int, int]:
        ends = self._texts[index].field_ends
        return int(ends[fields.start - 1]) if fields.start else 0, int(ends[fields.stop - 1])

    def _whole_fields(self, index: int, fields: slice, first_document: int) -> Fields:
        text, first = self._texts[index], self._positions(index, fields)[0]
        return self._fields(
            index, first, text.field_ends[fields] - first, text.field_documents[fields] - first_document
        )

    def _piece(self, index: int, start: int, stop: int, end: int) -> Chunk:
        return Chunk(1, [self._fields(index, start, np.array([stop - start]), np.array([0]))], unfinished=stop < end)

    def _fields(self, index: int, start: int, ends: Array, documents: Array) -> Fields:
        text, stop = self._texts[index], start + int(ends[-1])
        local_ids = text.local_ids(start, stop)
        used, counts = np.unique(local_ids, return_counts=True)
        ids = inverse_of(used, int(used[-1]) + 1)[local_ids]
        header = text.section.header
        weights = text.weights(start, stop) if header.bag else None
        return Fields(header.modality, self._terms[index].take(used), counts, ids, ends, documents, weights)
