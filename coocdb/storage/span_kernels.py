"""Encoding a span's text and postings as variable-length integers.

A value of n bytes is stored as `(2 * value + 1) << (n - 1)`, little-endian, so its low bits give its length.
Byte buffers need 8 spare bytes at the end.
"""

from coocdb.arrays import Array
from coocdb.jit import (
    Pointer,
    helper,
    int64,
    kernel,
    leading_zeros,
    load_word,
    low_bytes,
    lowest_bit,
    pointer,
    prefetch,
    store_word,
)


@helper
def read_varint(data: Pointer, offset: int) -> tuple[int, int]:
    """The value at `offset`, and the offset after it."""
    word = load_word(data, offset)
    n_bytes = lowest_bit(word) + 1
    return low_bytes(word, n_bytes) >> n_bytes, offset + n_bytes


@kernel
def encode_lists(values: Array, list_offsets: Array, as_gaps: bool, base: int, out: Array, out_offsets: Array) -> None:
    """Encode each list, as it is or as the gaps between its values from `base` on, and note where each begins."""
    items, data, size = pointer(values), pointer(out), 0
    gap_mask = -1 if as_gaps else 0
    for index in range(list_offsets.size - 1):
        out_offsets[index] = size
        previous = base
        for item in range(list_offsets[index], list_offsets[index + 1]):
            value = items[item] - previous
            previous = items[item] & gap_mask
            n_bytes = (70 - leading_zeros(value | 1)) * 37 >> 8  # bits / 7, rounded up
            store_word(data, size, (2 * value + 1) << (n_bytes - 1))
            size += n_bytes
    out_offsets[list_offsets.size - 1] = size


@kernel
def decode_values(encoded: Array, out: Array) -> None:
    """Fill `out` from the start of `encoded`."""
    data, values, offset = pointer(encoded), pointer(out), int64(0)
    for index in range(out.size):
        values[index], offset = read_varint(data, offset)


@kernel
def invert(text: Array, base: int, cursors: Array, terms: Array, term_offsets: Array, positions: Array) -> int:
    """Sort the positions of `text`, counted from `base`, by term. Return how many terms occur.

    Fills `terms` with these, ascending, and `term_offsets` with where their positions begin. `cursors` is zeroed
    scratch, one item for each term.
    """
    ids, cursor, out = pointer(text), pointer(cursors), pointer(positions)
    for position in range(text.size):
        cursor[ids[position]] += 1
    n_terms = total = 0
    for term in range(cursors.size):
        frequency = cursor[term]
        terms[n_terms] = term
        term_offsets[n_terms] = cursor[term] = total
        n_terms += frequency > 0
        total += frequency
    term_offsets[n_terms] = total
    for position in range(text.size):
        if position + 16 < text.size:
            prefetch(out, cursor[ids[position + 16]])
        slot = cursor[ids[position]]
        out[slot] = base + position
        cursor[ids[position]] = slot + 1
    return n_terms
