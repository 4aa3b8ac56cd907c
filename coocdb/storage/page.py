"""Reading a page of pair counts in place, without numba, whose import would dwarf a lookup."""

from bisect import bisect_left

import numpy as np

from coocdb.arrays import Array
from coocdb.storage.block_reader import address_of
from coocdb.storage.format import PAGE_HEADER, WIDE_CODE, decode_counts, page_layout

_COUNTS_BY_CODE = [decode_counts(code) for code in range(WIDE_CODE + 1)]
_COUNTS_TABLE = np.array(_COUNTS_BY_CODE, np.int64)


class Page:
    __slots__ = ("_codes", "_lows", "_strip_keys", "_strip_starts", "_wide_cells", "_wide_counts", "address")

    def __init__(self, data: memoryview) -> None:
        n_cells, n_wide, n_strips, width = PAGE_HEADER.unpack_from(data)
        lows, codes, wide_cells, strip_starts, strip_keys, wide_counts = page_layout(n_cells, n_wide, n_strips)
        self.address = address_of(data)
        self._lows = data[lows:codes].cast("H")
        self._codes = data[codes : codes + n_cells]
        self._wide_cells = data[wide_cells:strip_starts].cast("H")
        self._strip_starts = data[strip_starts:strip_keys].cast("H")
        self._strip_keys = data[strip_keys:wide_counts].cast("q")
        counts = data[wide_counts : wide_counts + 2 * n_wide * width]
        self._wide_counts = counts.cast("H" if width == 2 else "I" if width == 4 else "q")

    def find(self, key: int) -> tuple[int, int]:
        """tf and df of the cell `row << 32 | column`, which must not precede the page's first."""
        low = key & 0xFFFF
        strip = bisect_left(self._strip_keys, key + 1) - 1
        if self._strip_keys[strip] == key - low:
            stop = self._strip_starts[strip + 1]
            cell = bisect_left(self._lows, low, self._strip_starts[strip], stop)
            if cell < stop and self._lows[cell] == low:
                code = self._codes[cell]
                if code != WIDE_CODE:
                    return _COUNTS_BY_CODE[code]
                wide = 2 * bisect_left(self._wide_cells, cell)
                return self._wide_counts[wide], self._wide_counts[wide + 1]
        return 0, 0

    def row(self, row: int) -> tuple[Array, Array]:
        """The columns that this page holds of a row, and their (tf, df)."""
        first, last = bisect_left(self._strip_keys, row << 32), bisect_left(self._strip_keys, (row + 1) << 32)
        start, stop = self._strip_starts[first], self._strip_starts[last]
        highs = np.asarray(self._strip_keys)[first:last] & 0xFFFFFFFF
        columns = np.repeat(highs, np.diff(self._strip_starts[first : last + 1])) | self._lows[start:stop]
        counts = _COUNTS_TABLE.take(np.asarray(self._codes[start:stop]), axis=0)
        wide = slice(bisect_left(self._wide_cells, start), bisect_left(self._wide_cells, stop))
        counts[np.asarray(self._wide_cells)[wide] - start] = np.asarray(self._wide_counts).reshape(-1, 2)[wide]
        return columns, counts
