"""Counting window pairs row by row, from the positions of each term."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from coocdb.arrays import Array
from coocdb.jit import greater, int64, kernel, lesser, pointer, prefetch
from coocdb.storage.accumulator_kernels import drain, mark, mark_upper_levels

PREFETCH_AHEAD = 12


@intrinsic
def _add_pair(typing: Any, sums: Any, column: Any, document: Any) -> Any:
    """In one vector step: tf += 1, df += 1 unless the column has met this document, and note the document.

    The column's second word holds df in its low half and its last document, counted from 1, in its high half.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves, words = ir.VectorType(ir.IntType(32), 4), ir.VectorType(ir.IntType(64), 2)
        address = builder.gep(builder.bitcast(args[0], halves.as_pointer()), [args[1]])
        old = builder.load(address, align=8)
        current = builder.shuffle_vector(
            builder.insert_element(halves(None), args[2], ir.IntType(32)(0)), halves(None), halves([0] * 4)
        )
        last = builder.shuffle_vector(old, halves(None), halves([3] * 4))
        steps = builder.icmp_signed(">", builder.or_(current, halves([0x7FFFFFFF, 0, 0, 0])), last)
        steps = builder.and_(builder.sext(steps, halves), halves([1, 0, 1, 0]))
        new = builder.bitcast(builder.add(builder.bitcast(old, words), builder.bitcast(steps, words)), halves)
        builder.store(builder.shuffle_vector(new, current, halves([0, 1, 2, 7])), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, types.int64, types.int32), emit


@kernel
def count_rows(
    text: Array,
    fields: Array,
    field_index: Array,
    index_shift: int,
    window: int,
    positions: Array,
    position_offsets: Array,
    first_term: int,
    start: int,
    stop: int,
    accumulator: tuple[Array, ...],
    cells: tuple[Array, ...],
    row_offsets: Array,
    enough_cells: int,
) -> int:
    """Count the rows of terms from `start` on, until `stop` or until there are enough cells. Return the next term.

    `fields` alternates each field's start and document, and ends with the text's length. `field_index[p >> shift]`
    is a field no later than position p's. `positions`, with PREFETCH_AHEAD spare items, begins at `first_term`.
    """
    ids, field_table, centres = pointer(text), pointer(fields), pointer(positions)
    field_near = pointer(field_index)
    sums, touched, groups = pointer(accumulator[0]), pointer(accumulator[1]), pointer(accumulator[2])
    regions, kept = pointer(accumulator[3]), pointer(accumulator[4])
    n_cells = int64(0)
    for term in range(start, stop):
        first, last = position_offsets[term - first_term], position_offsets[term - first_term + 1]
        is_short = (last - first) * window * 8 < accumulator[1].size
        for index in range(first, last if kept[term] else first):
            ahead = int64(centres[index + PREFETCH_AHEAD])
            prefetch(ids, ahead - window)
            prefetch(ids, ahead)
            prefetch(ids, ahead + window)
            prefetch(field_near, ahead >> index_shift)
            prefetch(field_table, 2 * field_near[centres[index + PREFETCH_AHEAD // 2] >> index_shift] + 1)
            centre = int64(centres[index])
            field = 2 * int64(field_near[centre >> index_shift])
            while field_table[field + 2] <= centre:
                field += 2
            left = greater(centre - window, field_table[field])
            right = lesser(centre + window + 1, field_table[field + 2])
            document = np.int32(field_table[field + 1] + 1)
            for position in range(left, centre):
                column = int64(ids[position])
                _add_pair(sums, column, document)
                mark(touched, column)
            for position in range(centre + 1, right):
                column = int64(ids[position])
                _add_pair(sums, column, document)
                mark(touched, column)
            if is_short:
                for position in range(left, right):
                    mark_upper_levels(groups, regions, int64(ids[position]))
        n_cells = drain(accumulator, is_short, int64(0xFFFFFFFF), cells, n_cells)
        row_offsets[term - start + 1] = n_cells
        if n_cells >= enough_cells:
            return term + 1
    return stop


@kernel
def gather_positions(
    terms: Array, term_offsets: Array, source: Array, first_term: int, cursors: Array, out: Array
) -> None:
    """Append one span's positions of some terms to each term's place in `out`."""
    positions, gathered = pointer(source), pointer(out)
    for index in range(terms.size):
        shift = cursors[terms[index] - first_term] - term_offsets[index]
        for item in range(term_offsets[index], term_offsets[index + 1]):
            gathered[item + shift] = positions[item]
        cursors[terms[index] - first_term] = term_offsets[index + 1] + shift


@kernel
def count_documents(text: Array, fields: Array, tallies: Array) -> None:
    """Fill zeroed `tallies`, two items a term, with the number of documents that hold it and the last of them."""
    ids, tally = pointer(text), pointer(tallies)
    for field in range(0, fields.size - 1, 2):
        document = fields[field + 1] + 1
        for position in range(fields[field], fields[field + 2]):
            place = 2 * int64(ids[position])
            tally[place] += tally[place + 1] != document
            tally[place + 1] = document
