"""Summing one row in a dense array, and reading it out in column order.

`sums` holds two words a column, tf and df. A bit in `touched` marks each column in use; `groups` marks the words of
`touched` in use and `regions` those of `groups`, so a short row is found without scanning the vocabulary.
"""

from coocdb.arrays import Array
from coocdb.jit import Pointer, helper, lowest_bit, pointer


@helper
def mark(touched: Pointer, column: int) -> None:
    touched[column >> 6] |= 1 << (column & 63)


@helper
def mark_upper_levels(groups: Pointer, regions: Pointer, column: int) -> None:
    mark(groups, column >> 6)
    mark(regions, column >> 12)


@helper
def drain(
    accumulator: tuple[Array, ...], marked_upper: bool, df_mask: int, cells: tuple[Array, ...], n_cells: int
) -> int:
    """Append the row's kept columns to `cells`, clear the accumulator, and return the new number of cells.

    A long row is faster summed without marking the upper levels, which are then worked out here.
    """
    sums, touched, groups = pointer(accumulator[0]), pointer(accumulator[1]), pointer(accumulator[2])
    regions, kept = pointer(accumulator[3]), pointer(accumulator[4])
    columns, tf, df = pointer(cells[0]), pointer(cells[1]), pointer(cells[2])
    if not marked_upper:
        for group in range(accumulator[2].size):
            bits = 0
            for bit in range(64):
                bits |= (touched[group * 64 + bit] != 0) << bit
            groups[group] = bits
            mark(regions, group)
    for region in range(accumulator[3].size):
        while regions[region]:
            group = region * 64 + lowest_bit(regions[region])
            regions[region] &= regions[region] - 1
            words, groups[group] = groups[group], 0
            while words:
                word = group * 64 + lowest_bit(words)
                words &= words - 1
                bits, touched[word] = touched[word], 0
                while bits:
                    column = word * 64 + lowest_bit(bits)
                    bits &= bits - 1
                    columns[n_cells] = column
                    tf[n_cells] = sums[2 * column]
                    df[n_cells] = sums[2 * column + 1] & df_mask
                    sums[2 * column] = sums[2 * column + 1] = 0
                    n_cells += kept[column]
    return n_cells
