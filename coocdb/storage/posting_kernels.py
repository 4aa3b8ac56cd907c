"""Decoding postings, and finding phrases in them."""

import numpy as np

from coocdb.arrays import Array
from coocdb.jit import int64, kernel, lesser, lower_bound, pointer, pointer_at
from coocdb.storage.format import BLOCK_BYTES
from coocdb.storage.span_kernels import read_varint


@kernel
def decode_postings(
    blocks: Array, byte_starts: Array, byte_stops: Array, base: int, limit: int, scratch: Array, out: Array, ends: Array
) -> None:
    """Append each list's positions, counted from `base` and below `limit`, at `out[ends[list]]`, and move that end on.

    `blocks` holds the addresses of the column's blocks. `scratch` has room for the longest list and 8 bytes more.
    """
    data, positions = pointer(scratch), pointer(out)
    for index in range(byte_starts.size):
        start, n_bytes, copied = byte_starts[index], byte_stops[index] - byte_starts[index], int64(0)
        while copied < n_bytes:  # a value may lie across two blocks
            block, skipped = (start + copied) // BLOCK_BYTES, (start + copied) % BLOCK_BYTES
            source, size = (
                pointer_at(blocks[block] + skipped, np.uint8),
                lesser(n_bytes - copied, BLOCK_BYTES - skipped),
            )
            for byte in range(size):
                data[copied + byte] = source[byte]
            copied += size
        offset, position, end = int64(0), base, ends[index]
        while offset < n_bytes:
            gap, offset = read_varint(data, offset)
            position += gap
            if position >= limit or offset > n_bytes:  # the caller may cut a list short, even inside a value
                break
            positions[end] = position
            end += 1
        ends[index] = end


@kernel
def match_phrase(
    positions: Array, starts: Array, stops: Array, rarest: int, limit: int, borders: Array, out: Array
) -> int:
    """Fill `out` with the positions below `limit` from which the lists' terms follow in one field. Return how many.

    `borders` must begin at or before 0 and end at or after `limit`. Moves `starts` on.
    """
    values, n_found, field = pointer(positions), int64(0), int64(0)
    for index in range(starts[rarest], stops[rarest]):
        first = values[index] - rarest
        found = 0 <= first < limit
        for token in range(starts.size):
            if found and token != rarest:
                start, stop, step = starts[token], stops[token], int64(1)
                while start + step < stop and values[start + step] < first + token:
                    step *= 2
                start = starts[token] = lower_bound(values, start, lesser(start + step, stop), first + token)
                found = start < stop and values[start] == first + token
        if found:
            field = lower_bound(pointer(borders), field, borders.size, first + 1)
            out[n_found] = first
            n_found += first + starts.size <= borders[field]
    return n_found
