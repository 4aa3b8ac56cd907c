"""Finding tokens in UTF-8 bytes, and numbering the distinct ones."""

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
    pointer,
    prefetch,
    store_word,
)

SEPARATOR, LETTER, MARK, APOSTROPHE, UNCLASSIFIED = range(5)
SLOT_WORDS = 3  # a token's first 8 bytes, its last 8, and length << 32 | id + 1
_BATCH = 64


@helper
def _decode(data: Pointer, offset: int) -> tuple[int, int]:
    lead = int64(data[offset])
    if lead < 0x80:
        return lead, 1
    n_bytes = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    code = lead & (0x7F >> n_bytes)
    for index in range(1, n_bytes):
        code = code << 6 | (data[offset + index] & 0x3F)
    return code, n_bytes


@kernel
def find_edges(
    text: Array, start: int, stop: int, byte_classes: Array, classes: Array, edges: Array, n_edges: int
) -> tuple[int, int, int]:
    """Append to `edges` where tokens start and stop, alternately. The valid UTF-8 must end in a separator.

    Returns the number of edges, and the offset and code of the first unclassified character, or `stop` and -1.
    """
    data, plain, out = pointer(text), pointer(byte_classes), pointer(edges)
    offset, inside = start, n_edges & 1
    while offset < stop:
        kind, n_bytes = int64(plain[data[offset]]), 1
        if kind > LETTER:
            code, n_bytes = _decode(data, offset)
            kind = int64(classes[code])
            if kind == APOSTROPHE:
                code = _decode(data, offset + n_bytes)[0]
                kind = UNCLASSIFIED if classes[code] == UNCLASSIFIED else inside & (classes[code] == LETTER)
            if kind == UNCLASSIFIED:
                return n_edges, offset, code
            if kind == MARK:
                kind = inside
        out[n_edges] = offset
        n_edges += kind ^ inside
        inside = kind
        offset += n_bytes
    return n_edges, stop, -1


@helper
def _mix(state: int, word: int) -> int:
    product = np.uint64(state ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return int64(product ^ (product >> np.uint64(29)))


@kernel
def intern_tokens(
    text: Array,
    edges: Array,
    start: int,
    max_bytes: int,
    seed: int,
    table: tuple[Array, ...],
    n_terms: int,
    ids: Array,
    batch: Array,
) -> tuple[int, int]:
    """Number tokens from `start` on, until they end or the table is full. Return the next token and the terms.

    A new term's bytes go to the arena, followed by a newline. A token over `max_bytes` counts as empty.
    `text` and the arena need 8 spare bytes.
    """
    data, bounds, out, keys = pointer(text), pointer(edges), pointer(ids), pointer(batch)
    slots, arena, term_offsets, counts = pointer(table[0]), pointer(table[1]), pointer(table[2]), pointer(table[3])
    slot_mask = table[0].size // SLOT_WORDS - 1
    for first in range(start, ids.size, _BATCH):
        if n_terms + _BATCH > table[3].size or term_offsets[n_terms] + _BATCH * (max_bytes + 1) + 8 > table[1].size:
            return first, n_terms
        size = lesser(_BATCH, ids.size - first)
        # Hashing a batch before probing lets the cache misses overlap.
        for index in range(size):
            offset = int64(bounds[2 * (first + index)])
            length = bounds[2 * (first + index) + 1] - offset
            length *= length <= max_bytes
            head = low_bytes(load_word(data, offset), lesser(length, 8))
            tail = load_word(data, offset + greater(length - 8, 0)) * (length > 8)
            state = _mix(seed + length, head)
            if length > 16:
                for middle in range(8, length - 8, 8):
                    state = _mix(state, load_word(data, offset + middle))
            slot = _mix(state, tail) >> 24 & slot_mask
            prefetch(slots, slot * SLOT_WORDS + 1)
            keys[4 * index], keys[4 * index + 1], keys[4 * index + 2], keys[4 * index + 3] = head, tail, length, slot
        for index in range(size):
            head, tail, length, slot = keys[4 * index], keys[4 * index + 1], keys[4 * index + 2], keys[4 * index + 3]
            offset = int64(bounds[2 * (first + index)])
            while True:
                entry = slots[slot * SLOT_WORDS + 2]
                term = (entry & 0xFFFFFFFF) - 1
                if entry == 0:
                    term, n_terms = n_terms, n_terms + 1
                    slots[slot * SLOT_WORDS], slots[slot * SLOT_WORDS + 1] = head, tail
                    slots[slot * SLOT_WORDS + 2] = length << 32 | n_terms
                    for copied in range(0, length, 8):
                        store_word(arena, term_offsets[term] + copied, load_word(data, offset + copied))
                    arena[term_offsets[term] + length] = 10
                    term_offsets[n_terms] = term_offsets[term] + length + 1
                    break
                differs = (
                    (slots[slot * SLOT_WORDS] ^ head) | (slots[slot * SLOT_WORDS + 1] ^ tail) | (entry >> 32 ^ length)
                )
                if length > 16 and differs == 0:
                    for middle in range(8, length - 8, 8):
                        differs |= load_word(data, offset + middle) ^ load_word(arena, term_offsets[term] + middle)
                if differs == 0:
                    break
                slot = (slot + 1) & slot_mask
            out[first + index] = term
            counts[term] += 1
    return ids.size, n_terms
