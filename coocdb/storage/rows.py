"""Rows of pair counts in bulk: the buffers that kernels fill, and sums over several sections."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from coocdb.arrays import Array, offsets_of, ranges_by_weight
from coocdb.storage.format import Part
from coocdb.storage.page_kernels import MAX_SORTED_CELLS, add_cells, sum_rows
from coocdb.storage.section import Section

_SEARCHES_AT_ONCE = 32
_BLOCK_CELLS = 1 << 17  # small enough to be packed or scored while still in the cache
_TASK_CELLS = 1 << 21


class RowBlock(NamedTuple):
    """Consecutive rows in compressed sparse row form. The arrays are reused for the thread's next block."""

    first_row: int
    row_offsets: Array
    columns: Array
    tf: Array
    df: Array


class RowBuffers(threading.local):
    """Each thread's accumulator and output arrays. Columns not `kept` are summed but never come out."""

    def __init__(self, kept: Array) -> None:
        n_columns = len(kept)
        n_groups = (n_columns >> 12) + 1
        sizes = 2 * n_columns, 64 * n_groups, n_groups, (n_groups >> 6) + 1
        self._accumulator = (*(np.zeros(size, np.int64) for size in sizes), kept)
        room = _BLOCK_CELLS + max(n_columns, MAX_SORTED_CELLS) + 1
        self._cells = tuple(np.empty(room, dtype) for dtype in (np.int32, np.int64, np.int64))

    def blocks(self, fill: Callable[..., int], inputs: tuple[Any, ...], start: int, stop: int) -> Iterator[RowBlock]:
        """Rows [start, stop) from a kernel that takes its inputs, then what `sum_rows` takes after its own."""
        row_offsets = np.zeros(stop - start + 1, np.int64)
        while start < stop:
            next_row = fill(*inputs, start, stop, self._accumulator, self._cells, row_offsets, _BLOCK_CELLS)
            offsets = row_offsets[: next_row - start + 1]
            yield RowBlock(start, offsets, *(array[: offsets[-1]] for array in self._cells))
            start = next_row


class RowSums:
    """The sum of several sections' matrices, under a new numbering of rows and columns.

    `row_maps` and `column_maps` give, for each section, the new number of each local id, or -1 to leave it out.
    """

    def __init__(
        self,
        sections: Sequence[Section],
        row_maps: Sequence[Array],
        column_maps: Sequence[Array],
        shape: tuple[int, int],
    ) -> None:
        self._sections = sections  # keeps the pages mapped
        self._held: list[tuple[Array, ...]] = []  # what the kernel knows only by address
        self._inputs = np.zeros((len(sections), 4), np.int64)
        self._cell_bounds = np.ones(shape[0], np.int64)
        longest = max(shape[1], MAX_SORTED_CELLS)  # cutting the bound lower would pass a long row off as short
        out_rows, input_rows = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
        for index, (section, row_map) in enumerate(zip(sections, row_maps, strict=True)):
            rows = np.flatnonzero(row_map >= 0)
            out_rows.append(row_map[rows])
            input_rows.append(index << 32 | rows)
            self._cell_bounds[out_rows[-1]] += section.column(Part.DF_SUMS).read()[rows].clip(max=longest)
            arrays = (
                section.page_keys,
                section.page_addresses(rows[:0]),
                np.ascontiguousarray(column_maps[index], np.int32),
            )
            self._held.append(arrays)
            self._inputs[index] = len(section.page_keys), *(array.ctypes.data for array in arrays)
        all_out_rows = np.concatenate(out_rows)
        self._input_rows = np.concatenate(input_rows)[np.argsort(all_out_rows)]
        self._term_offsets = offsets_of(np.bincount(all_out_rows, minlength=shape[0]))
        self._buffers = RowBuffers(np.ones(shape[1], np.uint8))

    def tasks(self, n_cells: int = _TASK_CELLS) -> list[tuple[int, int]]:
        """Ranges of rows that hold no more than about `n_cells` cells each."""
        return list(ranges_by_weight(self._cell_bounds, n_cells))

    def blocks(self, start: int, stop: int) -> Iterator[RowBlock]:
        """Rows [start, stop). Several threads may ask at once."""
        inputs, rows = np.divmod(
            np.sort(self._input_rows[self._term_offsets[start] : self._term_offsets[stop]]), 1 << 32
        )
        for section, some in zip(
            self._sections, np.split(rows, inputs.searchsorted(range(1, len(self._sections)))), strict=False
        ):
            _verify_pages(section, some)
        arguments = self._inputs, self._cell_bounds, self._term_offsets, self._input_rows
        return self._buffers.blocks(sum_rows, arguments, start, stop)


def _verify_pages(section: Section, rows: Array) -> None:
    first, stop = section.page_ranges(rows)
    offsets = offsets_of(stop - first)
    section.page_addresses(np.arange(offsets[-1]) + (first - offsets[:-1]).repeat(stop - first))


def add_pair_counts(section: Section, first: Array, second: Array, counts: Array) -> None:
    """Add to `counts`, of shape (2, pairs), the tf and df of pairs of local ids. An id of -1 adds nothing."""
    keys = np.maximum(first, second).astype(np.int64) << 32 | np.minimum(first, second)
    order = np.argsort(keys)  # a lookup mostly waits for memory, and in this order neighbours share what was fetched
    keys = keys.take(order)
    pages = section.page_keys.searchsorted(keys, "right") - 1
    addresses = np.append(section.page_addresses(pages[pages >= 0]), 0)
    add_cells(keys, addresses[pages], order, counts, np.empty((3, _SEARCHES_AT_ONCE), np.int64))
