"""Writing a run or a segment, part by part, in any order."""

import json
import uuid
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array
from coocdb.storage import format
from coocdb.storage.block_writer import BlockWriter
from coocdb.storage.format import GAP_TERM_ID, PAGE_CELLS, SEGMENT_WIDE, Part, SectionHeader, SegmentHeader
from coocdb.storage.page_kernels import pack_page
from coocdb.storage.rows import RowBlock
from coocdb.storage.span_kernels import encode_lists, invert

_MAX_CELL_BYTES = 31  # a wide cell in a strip of its own


class SpanPostings(NamedTuple):
    """The terms of a span, ascending, and the positions of each in the section."""

    terms: Array
    term_offsets: Array
    positions: Array


def invert_span(text: Array, n_terms: int, base: int = 0) -> SpanPostings:
    room = min(n_terms, len(text)) + 1
    terms, offsets, positions = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(len(text), np.int32)
    n_present = invert(text, base, np.zeros(n_terms, np.int32), terms, offsets, positions)
    return SpanPostings(terms[:n_present].copy(), offsets[: n_present + 1].copy(), positions)


class SectionWriter:
    """Rows and spans may come from several threads. `finish_rows` follows the last row."""

    def __init__(self, blocks: BlockWriter, number: int, header: SectionHeader) -> None:
        self.header = header
        self._blocks = blocks
        self._number = number
        self._pages: list[tuple[int, int]] = []
        self._tf_sums = np.zeros(header.n_terms, np.int64)
        self._df_sums = np.zeros(header.n_terms, np.int64)

    def put_column(self, part: Part, pieces: Iterable[Array], span: int = 0) -> None:
        self._blocks.put_column(self._number, part, pieces, span)

    def put_rows(self, block: RowBlock) -> None:
        """Store rows whose cells have 1 <= df <= tf. Each row comes once."""
        n_cells = len(block.columns)
        if n_cells == 0:
            return
        rows = np.flatnonzero(np.diff(block.row_offsets))
        self._tf_sums[block.first_row + rows] = np.add.reduceat(block.tf, block.row_offsets[rows])
        self._df_sums[block.first_row + rows] = np.add.reduceat(block.df, block.row_offsets[rows])
        page_cells = -(-n_cells // -(-n_cells // PAGE_CELLS))  # even shares leave no tiny last page
        page = np.empty(_MAX_CELL_BYTES * page_cells + 64, np.uint8)
        cells, address = (block.columns, block.tf, block.df), page.ctypes.data
        for start in range(0, n_cells, page_cells):
            stop = min(start + page_cells, n_cells)
            size, key = pack_page(block.first_row, block.row_offsets, cells, start, stop, address)
            self._blocks.put(self._number, Part.PAGE, key >> 32, key & 0xFFFFFFFF, page.data[:size])
            self._pages.append((key, stop - start))

    def put_span(self, span: int, text: Array, weights: Array | None, postings: SpanPostings, base: int = 0) -> None:
        """Store a span's local ids, a bag's weights, and the postings, whose positions count from `base`."""
        strides = np.append(np.arange(0, len(text), format.STRIDE_POSITIONS), len(text)).astype(np.int32)
        encoded = np.empty(5 * len(text) + 8, np.uint8)
        for part, offsets_part, values, list_offsets, as_gaps in (
            (Part.TEXT, Part.TEXT_OFFSETS, text, strides, False),
            (Part.POSTINGS, Part.POSTING_OFFSETS, postings.positions, postings.term_offsets, True),
        ):
            byte_offsets = np.empty(len(list_offsets), np.int32)
            encode_lists(values, list_offsets, as_gaps, base if as_gaps else 0, encoded, byte_offsets)
            self.put_column(part, [encoded[: byte_offsets[-1]]], span)
            self.put_column(offsets_part, [byte_offsets], span)
        self.put_column(Part.POSTING_TERMS, [postings.terms], span)
        if weights is not None:
            self.put_column(Part.WEIGHTS, [weights], span)

    def finish_rows(self, tf_sums: Array | None = None, df_sums: Array | None = None) -> None:
        """Store the rows' sums: by default, of the cells that were put."""
        tf_sums = self._tf_sums if tf_sums is None else tf_sums
        self.put_column(Part.TF_SUMS, [tf_sums])
        self.put_column(Part.DF_SUMS, [self._df_sums if df_sums is None else df_sums])
        self.put_column(Part.PAGE_KEYS, [np.array(sorted(key for key, _ in self._pages), np.int64)])
        self.header.n_cells = sum(n_cells for _, n_cells in self._pages)
        self.header.tf_total = int(tf_sums.sum())

    def put_totals(self, term_ids: Array, frequencies: Array, document_frequencies: Array) -> None:
        """Store the totals, each indexed by local id."""
        by_term_id = np.argsort(term_ids)
        for part, values in (
            (Part.TERM_IDS, term_ids),
            (Part.SORTED_TERM_IDS, term_ids[by_term_id]),
            (Part.SORTED_LOCAL_IDS, by_term_id),
            (Part.FREQUENCIES, frequencies),
            (Part.DOCUMENT_FREQUENCIES, document_frequencies),
        ):
            self.put_column(part, [values])
        self.header.n_tokens = float(frequencies[term_ids != GAP_TERM_ID].sum())


class SegmentWriter:
    """A context that writes a new file in `folder`. After an error the file is left for the next sweep."""

    def __init__(self, folder: Path, n_documents: int, has_documents: bool, flush_early: bool) -> None:
        name = uuid.uuid4().hex
        self.path = folder / f"{name}.mdb"
        self.header = SegmentHeader(format.FORMAT_VERSION, name, n_documents, has_documents, format.SPAN_POSITIONS, [])
        self.blocks = BlockWriter(self.path, flush_early)

    def __enter__(self) -> "SegmentWriter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        try:
            if error is None:
                self.put_column(Part.HEADER, [np.frombuffer(json.dumps(asdict(self.header)).encode(), np.uint8)])
                self.blocks.finish()
        finally:
            self.blocks.close()

    def section(self, header: SectionHeader) -> SectionWriter:
        self.header.sections.append(header)
        return SectionWriter(self.blocks, len(self.header.sections), header)

    def put_column(self, part: Part, pieces: Iterable[Array]) -> None:
        self.blocks.put_column(SEGMENT_WIDE, part, pieces)

    def put_sources(self, source_ids: Array, source_ends: Array) -> None:
        """Store each source's range of documents, joining neighbouring ranges of one source."""
        last_of_source = np.diff(source_ids, append=-1) != 0
        self.put_column(Part.SOURCE_IDS, [source_ids[last_of_source]])
        self.put_column(Part.SOURCE_ENDS, [source_ends[last_of_source]])
