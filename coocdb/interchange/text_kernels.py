"""Writing sparse rows as text."""

import math

import numpy as np

from coocdb.arrays import Array
from coocdb.jit import Pointer, helper, int64, kernel, load_word, pointer, prefetch, store_word

NUMBER_BYTES = 24
_POWERS = 10 ** np.arange(19)
_PAIRS = np.array([48 + number // 10 | 48 + number % 10 << 8 for number in range(100)])


@helper
def _put_label(out: Pointer, size: int, labels: Pointer, offsets: Pointer, index: int) -> int:
    start, length = offsets[index], offsets[index + 1] - offsets[index]
    store_word(out, size, load_word(labels, start))
    store_word(out, size + 8, load_word(labels, start + 8))
    for done in range(16, length, 8):
        store_word(out, size + done, load_word(labels, start + done))
    return size + length


@helper
def _put_digits(out: Pointer, size: int, number: int, n_digits: int) -> int:
    rest, place = np.uint64(number), size + n_digits
    while place > size + 1:
        pair = _PAIRS[rest % np.uint64(100)]
        out[place - 2], out[place - 1] = pair, pair >> 8
        rest //= np.uint64(100)
        place -= 2
    if place > size:
        out[size] = 48 + int64(rest)
    return size + n_digits


@helper
def _count_digits(number: int) -> int:
    n_digits = int64(1)
    while n_digits < 19 and number >= _POWERS[n_digits]:
        n_digits += 1
    return n_digits


@helper
def _put_real(out: Pointer, size: int, value: float, precision: int) -> int:
    """A number other than 0, rounded to `precision` significant digits and without trailing zeros."""
    out[size] = 45
    size += value < 0
    value = abs(value)
    exponent = int64(0)
    if value < 1e-4:
        exponent = -int64(math.floor(math.log10(value)))
        value *= 10.0**exponent
    n_decimals = precision - _count_digits(int64(value)) + (value < 1) + (value < 0.1) + (value < 0.01) + (value < 1e-3)
    n_decimals *= n_decimals > 0
    whole = int64(value)
    fraction = int64(np.rint((value - whole) * _POWERS[n_decimals]))
    if fraction == _POWERS[n_decimals]:
        whole, fraction = whole + 1, int64(0)
    size = _put_digits(out, size, whole, _count_digits(whole))
    if fraction:
        out[size] = 46
        size = _put_digits(out, size + 1, fraction, n_decimals)
        while out[size - 1] == 48:
            size -= 1
    if exponent:
        out[size], out[size + 1] = 101, 45
        size = _put_digits(out, size + 2, exponent, _count_digits(exponent))
    return size


@kernel
def format_rows(
    rows: tuple[Array, Array, Array],
    first_row: int,
    heads: tuple[Array, Array],
    labels: tuple[Array, Array],
    precision: int,
    line_a_cell: bool,
    with_diagonal: bool,
    text: Array,
) -> tuple[int, int]:
    """Write a row's head, then each cell's label and value. Return the numbers of bytes and of cells.

    `rows` is offsets, columns, and the values' bits: integers if `precision` is 0, or else floats.
    `heads` and `labels` are bytes and offsets. They and `text` need 16 spare bytes.
    """
    row_offsets, columns, integers = pointer(rows[0]), pointer(rows[1]), pointer(rows[2])
    head_bytes, head_offsets, out = pointer(heads[0]), pointer(heads[1]), pointer(text)
    label_bytes, label_offsets = pointer(labels[0]), pointer(labels[1])
    size, n_cells = int64(0), int64(0)
    for row in range(rows[0].size - 1):
        n_before = n_cells
        for cell in range(row_offsets[row], row_offsets[row + 1]):
            if cell + 16 < rows[1].size:
                prefetch(label_offsets, int64(columns[cell + 16]))
                prefetch(label_bytes, label_offsets[columns[cell + 8]])
            if not with_diagonal and columns[cell] == first_row + row:
                continue
            if line_a_cell or n_cells == n_before:
                size = _put_label(out, size, head_bytes, head_offsets, first_row + row)
            size = _put_label(out, size, label_bytes, label_offsets, int64(columns[cell]))
            if precision:
                size = _put_real(out, size, np.int64(integers[cell]).view(np.float64), precision)
            else:
                size = _put_digits(out, size, integers[cell], _count_digits(integers[cell]))
            out[size] = 10 if line_a_cell else 32
            size += 1
            n_cells += 1
        if n_cells > n_before:
            out[size - 1] = 10
    return size, n_cells
