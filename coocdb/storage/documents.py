"""Reading the stored text of a section."""

from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import DocumentsNotKeptError
from coocdb.forking import cached_property
from coocdb.storage.format import STRIDE_POSITIONS, Part
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment
from coocdb.storage.span_kernels import decode_values


class SectionText:
    """A section's fields lie end to end; a position is an index into that sequence. No field is empty."""

    def __init__(self, segment: Segment, section: Section) -> None:
        if not segment.header.has_documents:
            raise DocumentsNotKeptError(
                "This needs the documents, and the store holds counts only. Build one that keeps its documents."
            )
        self.section = section
        self.span_positions = segment.header.span_positions

    @cached_property
    def field_ends(self) -> Array:
        """The position after each field."""
        return self.section.column(Part.FIELD_ENDS).read()

    @cached_property
    def field_documents(self) -> Array:
        """Each field's document in the segment; never falling."""
        return self.section.column(Part.FIELD_DOCUMENTS).read()

    def borders(self, start: int, stop: int, of_documents: bool = False) -> tuple[int, Array]:
        """The index of the field at `start`, and the borders of the fields that [start, stop) touches, both outer ones
        included. With `of_documents`, a document's fields count as one.
        """
        column = self.section.column(Part.FIELD_ENDS)
        joined = of_documents and len(column) > self.section.header.n_documents
        ends: Any = self._document_ends if joined else column
        first, last = bisect_right(ends, start), bisect_left(ends, stop) + 1
        inner = ends[first:last] if joined else column.read(first, last)
        return first, np.concatenate([[ends[first - 1] if first else 0], inner])

    @cached_property
    def _document_ends(self) -> Array:
        return self.field_ends[np.diff(self.field_documents, append=-1) != 0]

    def local_ids(self, start: int, stop: int) -> Array:
        """The terms at positions [start, stop)."""
        pieces = [np.zeros(0, np.int32)]
        for span, first, last in self._span_ranges(start, stop):
            offsets = self.section.column(Part.TEXT_OFFSETS, span)
            stride, skipped = divmod(first, STRIDE_POSITIONS)
            byte_range = offsets[stride], offsets[-(-last // STRIDE_POSITIONS)]
            ids = np.empty(skipped + last - first, np.int32)
            decode_values(self.section.column(Part.TEXT, span).read(*byte_range, padding=8), ids)
            pieces.append(ids[skipped:])
        return pieces[1] if len(pieces) == 2 else np.concatenate(pieces)

    def weights(self, start: int, stop: int) -> Array:
        """The weights at positions [start, stop) of a bag section."""
        ranges = self._span_ranges(start, stop)
        pieces = [self.section.column(Part.WEIGHTS, span).read(first, last) for span, first, last in ranges]
        return np.concatenate([np.zeros(0), *pieces])

    def _span_ranges(self, start: int, stop: int) -> list[tuple[int, int, int]]:
        size = self.span_positions
        spans = range(start // size, -(-stop // size)) if start < stop else ()
        return [(span, max(0, start - span * size), min(size, stop - span * size)) for span in spans]
