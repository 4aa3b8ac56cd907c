"""Reading the totals and pairs of one section of a segment."""

from bisect import bisect_right

import numpy as np

from coocdb.arrays import Array, inverse_of
from coocdb.forking import cached_property
from coocdb.storage.block_reader import BlockReader, Column
from coocdb.storage.format import Part, SectionHeader
from coocdb.storage.page import Page


class Section:
    """One modality's ordered text, or its bags, in one segment. Immutable, and safe to share between threads."""

    def __init__(self, blocks: BlockReader, number: int, header: SectionHeader, segment_name: str) -> None:
        self.header = header
        self.key = segment_name, number  # never reused, so results may be cached under it
        self.blocks = blocks
        self.number = number
        self._columns: dict[tuple[int, int], Column] = {}
        self._pages: dict[int, Page] = {}

    def column(self, part: Part, span: int = 0) -> Column:
        column = self._columns.get((part.number, span))
        if column is None:
            column = self._columns[part.number, span] = Column(self.blocks, self.number, part, span)
        return column

    @cached_property
    def term_ids(self) -> Array:
        """The catalog's id for each local id."""
        return self.column(Part.TERM_IDS).read()

    def local_id(self, term_id: int) -> int:
        """The local id of a term, or -1. Touches only a few blocks."""
        index = self.column(Part.SORTED_TERM_IDS).find(term_id)
        return self.column(Part.SORTED_LOCAL_IDS)[index] if index >= 0 else -1

    def local_ids(self, term_ids: Array) -> Array:
        """`local_id` for many terms. A negative term id gives -1."""
        return self._local_id_table.take(term_ids + 1, mode="clip")

    @cached_property
    def _local_id_table(self) -> Array:
        return inverse_of(self.term_ids + 1, int(self.term_ids.max()) + 3)  # both ends hold -1 for ids out of range

    def count(self, first: int, second: int) -> tuple[int, int]:
        """tf and df of two local ids. The rarer term's row is the shorter one."""
        key = first << 32 | second if first > second else second << 32 | first
        index = bisect_right(self._page_key_list, key) - 1
        return (self._pages.get(index) or self.page(index)).find(key) if index >= 0 else (0, 0)

    def row(self, row: int) -> tuple[Array, Array]:
        """The local ids of a term's neighbours, and their (tf, df)."""
        first, stop = self.page_ranges(np.array(row))
        pieces = [self.page(index).row(row) for index in range(first, stop)]
        pieces.append((np.zeros(0, np.int64), np.zeros((0, 2), np.int64)))
        return np.concatenate([columns for columns, _ in pieces]), np.concatenate([counts for _, counts in pieces])

    @cached_property
    def page_keys(self) -> Array:
        """The key of each page's first cell, ascending."""
        return self.column(Part.PAGE_KEYS).read()

    @cached_property
    def _page_key_list(self) -> list[int]:
        return self.page_keys.tolist()

    def page_ranges(self, rows: Array) -> tuple[Array, Array]:
        """For each row, the range of pages that may hold its cells."""
        keys = rows.astype(np.int64) << 32
        return np.maximum(self.page_keys.searchsorted(keys, "right") - 1, 0), self.page_keys.searchsorted(keys + 2**32)

    def page(self, index: int) -> Page:
        page = self._pages.get(index)
        if page is None:
            row, column = divmod(int(self.page_keys[index]), 1 << 32)
            # The first page stored must stay: a kernel may hold its address.
            page = self._pages.setdefault(index, Page(self.blocks.get(self.number, Part.PAGE, row, column)))
        return page

    def page_addresses(self, needed: Array) -> Array:
        """Where each page lies in memory, for kernels. The `needed` ones are verified; others may be 0."""
        addresses = vars(self).get("_addresses")
        if addresses is None:  # threads must agree on one array, as a kernel may hold its address
            addresses = vars(self).setdefault("_addresses", np.zeros(len(self.page_keys), np.int64))
        for index in np.flatnonzero(np.bincount(needed[addresses[needed] == 0])).tolist():
            addresses[index] = self.page(index).address
        return addresses
