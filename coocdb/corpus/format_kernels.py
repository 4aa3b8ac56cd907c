"""Finding the parts of Vowpal Wabbit, UCI and JSON files."""

import numpy as np

from coocdb.arrays import Array
from coocdb.jit import Pointer, helper, int64, kernel, lesser, load_word, lowest_bit, pointer

FIELD_WORDS = 5  # start and stop of the modality's name, line, first token, and whether a token has a weight
LINE_WORDS = 3  # start and stop of the title, and the offset of a malformed token or -1
_ONES, _HIGHS = 0x0101010101010101, -0x7F7F7F7F7F7F7F80


@helper
def _number(data: Pointer, start: int, stop: int) -> float:
    """A decimal number from 0 to 2^53, or -1."""
    digits, scale, n_digits, in_fraction = 0.0, int64(0), int64(0), False
    start += data[start] == 43
    while start < stop:
        if 48 <= data[start] <= 57:
            digits = 10 * digits + (int64(data[start]) - 48)
            scale -= in_fraction
            n_digits += 1
        elif data[start] == 46 and not in_fraction:
            in_fraction = True
        else:
            break
        start += 1
    if start < stop - 1 and data[start] | 32 == 101:
        sign, exponent = 1 - 2 * (data[start + 1] == 45), int64(0)
        start += 1 + (start < stop - 2 and (data[start + 1] == 45 or data[start + 1] == 43))
        while start < stop and 48 <= data[start] <= 57:
            exponent = lesser(10 * exponent + int64(data[start]) - 48, 1000)
            start += 1
        scale += sign * exponent
    if scale:
        digits = digits * 10.0**scale if scale > 0 else digits / 10.0**-scale
    return digits if n_digits and start == stop and digits <= 2.0**53 else -1.0


@helper
def _is_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@helper
def _next_mark(data: Pointer, offset: int) -> int:
    """The offset of the next colon, space or control character, eight bytes at a time."""
    while True:
        word = load_word(data, offset)
        colons = word ^ (58 * _ONES)
        found = ((word - 33 * _ONES) & ~word | (colons - _ONES) & ~colons) & _HIGHS
        if found:
            return offset + (lowest_bit(found) >> 3)
        offset += 8


@kernel
def parse_vowpal_wabbit(
    text: Array, size: int, has_titles: bool, ordered: bool, edges: Array, weights: Array, fields: Array, lines: Array
) -> tuple[int, int]:
    """Split whole lines, followed by 8 spare bytes. Return the numbers of tokens and of fields.

    A malformed line gives neither. Unless `ordered`, a token of weight 0 is left out.
    """
    data, bounds, weight_of, field, record = (
        pointer(text),
        pointer(edges),
        pointer(weights),
        pointer(fields),
        pointer(lines),
    )
    offset, line, n_tokens, n_fields = int64(0), int64(0), int64(0), int64(0)
    while offset < size:
        first_token, first_field, wants_title, bad = n_tokens, n_fields, has_titles, int64(-1)
        record[LINE_WORDS * line] = record[LINE_WORDS * line + 1] = 0
        while data[offset] != 10:
            if _is_space(int64(data[offset])):
                offset += 1
                continue
            start = offset
            if wants_title and data[start] != 124:
                while not _is_space(int64(data[offset])) and data[offset] != 124:
                    offset += 1
                record[LINE_WORDS * line], record[LINE_WORDS * line + 1], wants_title = start, offset, False
                continue
            wants_title, colon = False, int64(-1)
            offset = _next_mark(data, offset)
            while not _is_space(int64(data[offset])):
                if colon < 0 and data[offset] == 58:
                    colon = offset
                offset = _next_mark(data, offset + 1)
            is_name = data[start] == 124
            if is_name or n_fields == first_field:
                entry = FIELD_WORDS * n_fields
                field[entry], field[entry + 1] = start + is_name, offset if is_name else start
                field[entry + 2], field[entry + 3], field[entry + 4] = line, n_tokens, 0
                n_fields += 1
            if is_name:
                if bad < 0 and data[start + 1] == 124:
                    bad = start
                continue
            weight = 1.0
            if colon >= 0:
                weight = _number(data, colon + 1, offset)
                field[FIELD_WORDS * n_fields - 1] = 1
                if bad < 0 and (weight < 0 or colon == start):
                    bad = start
            bounds[2 * n_tokens], bounds[2 * n_tokens + 1] = start, offset if colon < 0 else colon
            weight_of[n_tokens] = weight
            n_tokens += ordered or weight > 0
        record[LINE_WORDS * line + 2] = bad
        if bad >= 0:
            n_tokens, n_fields = first_token, first_field
        offset += 1
        line += 1
    return n_tokens, n_fields


@kernel
def parse_triples(text: Array, values: Array) -> None:
    """Fill three values for each line: its numbers, NaN if it is blank, or a negative one if it is malformed."""
    data, out = pointer(text), pointer(values)
    offset = int64(0)
    for first in range(0, values.size, 3):
        n_numbers = int64(0)
        while data[offset] != 10:
            start = offset
            while not _is_space(int64(data[offset])):
                offset += 1
            if offset > start:
                out[first + lesser(n_numbers, 2)] = _number(data, start, offset)
                n_numbers += 1
            offset += data[offset] != 10
        if n_numbers != 3:
            out[first] = out[first + 1] = out[first + 2] = -1.0 if n_numbers else np.nan
        offset += 1


@kernel
def find_json_ends(text: Array, level: int, state: Array, ends: Array) -> int:
    """Find where values at a depth of `level` end: at a comma or the closing bracket or, at depth 0, after theirs.

    `state` carries the depth, whether a string is open, and the bytes to skip, from one block to the next.
    """
    data, out = pointer(text), pointer(ends)
    depth, in_string, offset, n_ends = state[0], state[1], state[2], int64(0)
    while offset < text.size:
        byte = data[offset]
        offset += 1
        if in_string:
            offset += byte == 92
            in_string = int64(byte != 34)
            while in_string and offset < text.size and data[offset] != 34 and data[offset] != 92:
                offset += 1
        elif byte == 34:
            in_string = 1
        elif byte | 32 == 123:
            depth += 1
        elif byte | 32 == 125 or byte == 44:
            depth -= byte != 44
            if depth == (level if byte == 44 else 0):
                out[n_ends] = offset
                n_ends += 1
    state[0], state[1], state[2] = depth, in_string, offset - text.size
    return n_ends


@kernel
def join_json_lists(text: Array, out: Array) -> int:
    """Copy JSON Lines with each list's neighbouring strings joined by an escaped newline. Give the copy's size.

    Gives -1 if a string holds a newline itself. The text must end in one.
    """
    data, copy = pointer(text), pointer(out)
    offset, size, in_list = int64(0), int64(0), False
    while offset < text.size:
        byte = copy[size] = data[offset]
        offset, size = offset + 1, size + 1
        in_list = byte == 91 or (in_list and byte != 93 and byte != 123 and byte != 10)
        while byte == 34 and data[offset] != 10:
            copy[size] = data[offset]
            offset, size = offset + 1, size + 1
            if data[offset - 1] == 92:
                is_code = offset + 4 < text.size and data[offset] == 117 and data[offset + 1] == data[offset + 2] == 48
                if data[offset] == 110 or data[offset] == 10 or (is_code and data[offset + 3] == 48):
                    return -1
                copy[size] = data[offset]
                offset, size = offset + 1, size + 1
            elif data[offset - 1] == 34:
                if not in_list or data[offset] != 44:
                    break
                following = offset + 1 + (data[offset + 1] == 32)
                if data[following] != 34:
                    break
                copy[size - 1], copy[size] = 92, 110
                offset, size = following + 1, size + 1
    return size
