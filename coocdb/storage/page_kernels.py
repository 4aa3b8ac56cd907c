"""Packing cells into pages, and reading pages in bulk by their addresses."""

import numpy as np

from coocdb.arrays import Array
from coocdb.jit import (
    Pointer,
    greater,
    helper,
    int64,
    kernel,
    lesser,
    load_word,
    low_bytes,
    lower_bound,
    pointer,
    pointer_at,
    prefetch,
    store_word,
)
from coocdb.storage import format
from coocdb.storage.accumulator_kernels import drain, mark, mark_upper_levels
from coocdb.storage.format import CODE_DF_BITS, CODE_DF_MASK, WIDE_CODE

MAX_SORTED_CELLS = 32

page_layout = helper(format.page_layout)
decode_counts = helper(format.decode_counts)


@kernel
def pack_page(
    first_row: int, row_offsets: Array, cells: tuple[Array, ...], start: int, stop: int, address: int
) -> tuple[int, int]:
    """Write cells [start, stop) as a page at `address`. Return its size and its first cell's key."""
    columns, tf, df, offsets = pointer(cells[0]), pointer(cells[1]), pointer(cells[2]), pointer(row_offsets)
    n_cells, n_wide, n_strips = stop - start, int64(0), int64(0)
    at = page_layout(n_cells, n_wide, n_strips)
    lows, codes = pointer_at(address + at[0], np.uint16), pointer_at(address + at[1], np.uint8)
    wide_cells = pointer_at(address + at[2], np.uint16)
    for cell in range(n_cells):
        lows[cell] = columns[start + cell]
    for cell in range(n_cells):
        extra, documents = tf[start + cell] - df[start + cell], df[start + cell] - 1
        code = lesser(extra, 256) << CODE_DF_BITS | documents
        codes[cell] = WIDE_CODE if documents > CODE_DF_MASK else lesser(code, WIDE_CODE)
    codes[n_cells] = 0
    for cell in range(n_cells):
        wide_cells[n_wide] = cell
        n_wide += codes[cell] == WIDE_CODE

    strip_starts = pointer_at(address + page_layout(n_cells, n_wide, n_strips)[3], np.uint16)
    start_row = row = lower_bound(offsets, n_strips, row_offsets.size, start + 1) - 1
    while offsets[row] < stop:
        previous = -1
        for cell in range(greater(offsets[row], start), lesser(offsets[row + 1], stop)):
            strip_starts[n_strips] = cell - start
            n_strips += columns[cell] >> 16 != previous
            previous = columns[cell] >> 16
        row += 1
    store_word(strip_starts, n_strips, n_cells)

    at = page_layout(n_cells, n_wide, n_strips)
    strip_keys, wide_counts = pointer_at(address + at[4], np.int64), pointer_at(address + at[5], np.uint8)
    row = start_row
    for strip in range(n_strips):
        cell = start + strip_starts[strip]
        while offsets[row + 1] <= cell:
            row += 1
        strip_keys[strip] = (first_row + row) << 32 | (columns[cell] & ~0xFFFF)
    largest = 0
    for wide in range(n_wide):
        largest |= tf[start + wide_cells[wide]]
    width = 8 if largest >> 32 else 4 if largest >> 16 else 2
    for wide in range(n_wide):
        store_word(wide_counts, 2 * wide * width, tf[start + wide_cells[wide]])
        store_word(wide_counts, (2 * wide + 1) * width, df[start + wide_cells[wide]])
    pointer_at(address, np.int64)[0] = n_cells | n_wide << 16 | n_strips << 32 | width << 48
    return at[5] + 2 * n_wide * width, strip_keys[0] | lows[0]


@helper
def _read_header(address: int) -> tuple:
    """A page's layout, its numbers of wide cells and of strips, and the bytes in a wide count."""
    header = pointer_at(address, np.int64)[0]
    n_wide, n_strips = header >> 16 & 0xFFFF, header >> 32 & 0xFFFF
    return page_layout(header & 0xFFFF, n_wide, n_strips), n_wide, n_strips, header >> 48


@helper
def _open_page(address: int) -> tuple:
    at, n_wide, n_strips, width = _read_header(address)
    return (
        pointer_at(address + at[0], np.uint16),
        pointer_at(address + at[1], np.uint8),
        pointer_at(address + at[3], np.uint16),
        pointer_at(address + at[4], np.int64),
        n_strips,
        (pointer_at(address + at[2], np.uint16), n_wide, pointer_at(address + at[5], np.uint8), width),
    )


@helper
def _wide_counts(counts: Pointer, width: int, wide: int) -> tuple[int, int]:
    # Loads end at the count's last byte, as the page may end there too.
    shift, end = 64 - 8 * width, (2 * wide + 1) * width - 8
    return low_bytes(load_word(counts, end) >> shift, width), low_bytes(load_word(counts, end + width) >> shift, width)


@helper
def _search_in_step(searches: Array, targets: Pointer, n_searches: int, dtype: type, mask: int) -> None:
    """Narrow each range of an ascending array to its last item that is at most `target & mask`, or else its first.

    `searches` has rows of addresses, starts and sizes. One search waits for memory at each step; these wait together.
    """
    addresses, starts, sizes = pointer(searches[0]), pointer(searches[1]), pointer(searches[2])
    unfinished = True
    while unfinished:
        unfinished = False
        for one in range(n_searches):
            half = sizes[one] >> 1
            if half:
                items = pointer_at(addresses[one], dtype)
                starts[one] += half & ~((targets[one] & mask) - int64(items[starts[one] + half]) >> 63)
                sizes[one] -= half
                prefetch(items, starts[one] + (sizes[one] >> 1))
                unfinished = True


@kernel
def add_cells(keys: Array, page_addresses: Array, places: Array, counts: Array, searches: Array) -> None:
    """Add each cell's (tf, df) at its place in `counts`, given the address of the page that would hold it, or 0.

    `searches` is room for `_search_in_step`.
    """
    zero, addresses, starts, sizes = int64(0), pointer(searches[0]), pointer(searches[1]), pointer(searches[2])
    for first in range(0, keys.size, searches.shape[1]):
        n_searches = lesser(searches.shape[1], keys.size - first)
        own_keys, pages = pointer(keys[first:]), pointer(page_addresses[first:])
        for one in range(n_searches):
            starts[one] = sizes[one] = 0
            if pages[one]:
                at, _, sizes[one], _ = _read_header(pages[one])
                addresses[one] = pages[one] + at[4]
        _search_in_step(searches, own_keys, n_searches, np.int64, ~zero)
        for one in range(n_searches):
            if sizes[one]:
                _, _, strip_starts, strip_keys, _, _ = _open_page(pages[one])
                strip, addresses[one] = starts[one], pages[one] + _read_header(pages[one])[0][0]
                starts[one] = strip_starts[strip]
                sizes[one] = (strip_starts[strip + 1] - starts[one]) * (strip_keys[strip] == own_keys[one] & ~0xFFFF)
        _search_in_step(searches, own_keys, n_searches, np.uint16, int64(0xFFFF))
        for one in range(n_searches):
            if sizes[one] and pointer_at(addresses[one], np.uint16)[starts[one]] == own_keys[one] & 0xFFFF:
                _, codes, _, _, _, (wide_cells, n_wide, wide_counts, width) = _open_page(pages[one])
                tf, df = decode_counts(int64(codes[starts[one]]))
                if codes[starts[one]] == WIDE_CODE:
                    tf, df = _wide_counts(wide_counts, width, lower_bound(wide_cells, zero, n_wide, starts[one]))
                counts[0, places[first + one]] += tf
                counts[1, places[first + one]] += df


@helper
def _sort_and_sum(cells: tuple[Array, ...], start: int, stop: int) -> int:
    """Order a few cells by column and add up those of one column. Return where they now stop."""
    columns, tf, df = pointer(cells[0]), pointer(cells[1]), pointer(cells[2])
    for cell in range(start + 1, stop):
        column, own_tf, own_df, place = columns[cell], tf[cell], df[cell], cell
        while place > start and columns[place - 1] > column:
            columns[place], tf[place], df[place] = columns[place - 1], tf[place - 1], df[place - 1]
            place -= 1
        columns[place], tf[place], df[place] = column, own_tf, own_df
    end = start
    for cell in range(start, stop):
        if end > start and columns[end - 1] == columns[cell]:
            tf[end - 1] += tf[cell]
            df[end - 1] += df[cell]
        else:
            columns[end], tf[end], df[end] = columns[cell], tf[cell], df[cell]
            end += 1
    return end


@kernel
def sum_rows(
    inputs: Array,
    cell_bounds: Array,
    term_offsets: Array,
    input_rows: Array,
    start: int,
    stop: int,
    accumulator: tuple[Array, ...],
    cells: tuple[Array, ...],
    row_offsets: Array,
    enough_cells: int,
) -> int:
    """Sum output rows from `start` on, until `stop` or until there are enough cells. Return the next row.

    Output row r is the sum of `input_rows[term_offsets[r]:term_offsets[r + 1]]`, each `input << 32 | local id`.
    An input is: its number of pages, and the addresses of its page keys, page addresses and output columns.
    A row with few cells is sorted where it is written: in the accumulator, each cell would miss the cache.
    """
    columns_out, tf_out, df_out = pointer(cells[0]), pointer(cells[1]), pointer(cells[2])
    sums, touched, groups = pointer(accumulator[0]), pointer(accumulator[1]), pointer(accumulator[2])
    regions = pointer(accumulator[3])
    zero = n_cells = int64(0)
    for out_row in range(start, stop):
        short_row_room, is_sorted_in_place = accumulator[1].size >> 1, cell_bounds[out_row] <= MAX_SORTED_CELLS
        for entry in range(term_offsets[out_row], term_offsets[out_row + 1]):
            source, row = input_rows[entry] >> 32, input_rows[entry] & 0xFFFFFFFF
            n_pages, page_keys = inputs[source, 0], pointer_at(inputs[source, 1], np.int64)
            addresses, out_columns = pointer_at(inputs[source, 2], np.int64), pointer_at(inputs[source, 3], np.int32)
            page = greater(lower_bound(page_keys, zero, n_pages, (row << 32) + 1) - 1, 0)
            while page < n_pages and page_keys[page] >> 32 <= row:
                lows, codes, strip_starts, strip_keys, n_strips, wide_parts = _open_page(addresses[page])
                wide_cells, n_wide, wide_counts, width = wide_parts
                strip, wide = lower_bound(strip_keys, zero, n_strips, row << 32), -1
                while strip < n_strips and strip_keys[strip] >> 32 == row:
                    high = strip_keys[strip] & 0xFFFFFFFF
                    first, last = int64(strip_starts[strip]), int64(strip_starts[strip + 1])
                    short_row_room -= last - first
                    for cell in range(first, last):
                        tf, df = decode_counts(int64(codes[cell]))
                        if codes[cell] == WIDE_CODE:
                            wide = lower_bound(wide_cells, zero, n_wide, cell) if wide < 0 else wide + 1
                            tf, df = _wide_counts(wide_counts, width, wide)
                        column = int64(out_columns[high + lows[cell]])
                        if is_sorted_in_place:
                            columns_out[n_cells], tf_out[n_cells], df_out[n_cells] = column, tf, df
                            n_cells += column >= 0
                        elif column >= 0:
                            sums[2 * column] += tf
                            sums[2 * column + 1] += df
                            mark(touched, column)
                            if short_row_room >= 0:
                                mark_upper_levels(groups, regions, column)
                    strip += 1
                page += 1
        if is_sorted_in_place:
            n_cells = _sort_and_sum(cells, row_offsets[out_row - start], n_cells)
        else:
            n_cells = drain(accumulator, short_row_room >= 0, ~zero, cells, n_cells)
        row_offsets[out_row - start + 1] = n_cells
        if n_cells >= enough_cells:
            return out_row + 1
    return stop
