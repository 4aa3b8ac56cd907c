"""The loops of EM. Matrices are float32, as `lanes.padded_zeros` makes them; sparse rows are offsets, ids, values."""

from coocdb.arrays import Array
from coocdb.jit import Pointer, greater, helper, int64, kernel, lesser, pointer, prefetch
from coocdb.models.lanes import (
    LANES,
    Lanes,
    add,
    divide,
    load,
    multiply,
    multiply_add,
    spread,
    store,
    totals,
    where_above,
)

# A smaller phi or theta becomes 0, so that no product is subnormal, which would be many times slower.
SMALLEST_PARAMETER = 1e-16
# A word less likely than this in its document counts as impossible, so that no count divided by it overflows.
SMALLEST_PROBABILITY = 1e-24
GROUP_CELLS = 64  # of short documents that are inferred together
_FIRST_CACHE_FLOATS = 4096
_ROWS_AHEAD = 4


@helper
def _dot_rows(matrix: Pointer, starts: Pointer, first: int, vector: Pointer, at: int, width: int) -> Lanes:
    """The dot products of a vector with the eight rows that begin at `starts[first:]`."""
    r0, r1, r2, r3 = starts[first], starts[first + 1], starts[first + 2], starts[first + 3]
    r4, r5, r6, r7 = starts[first + 4], starts[first + 5], starts[first + 6], starts[first + 7]
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = spread(0.0)
    t = int64(0)
    while t < width:
        x = load(vector, at + t)
        s0, s1 = multiply_add(load(matrix, r0 + t), x, s0), multiply_add(load(matrix, r1 + t), x, s1)
        s2, s3 = multiply_add(load(matrix, r2 + t), x, s2), multiply_add(load(matrix, r3 + t), x, s3)
        s4, s5 = multiply_add(load(matrix, r4 + t), x, s4), multiply_add(load(matrix, r5 + t), x, s5)
        s6, s7 = multiply_add(load(matrix, r6 + t), x, s6), multiply_add(load(matrix, r7 + t), x, s7)
        t += LANES
    return totals((s0, s1, s2, s3, s4, s5, s6, s7))


@helper
def _add_rows(matrix: Pointer, starts: Pointer, scales: Pointer, first: int, out: Pointer, at: int, width: int) -> None:
    """Add those eight rows to `out[at:]`, each times its scale."""
    r0, r1, r2, r3 = starts[first], starts[first + 1], starts[first + 2], starts[first + 3]
    r4, r5, r6, r7 = starts[first + 4], starts[first + 5], starts[first + 6], starts[first + 7]
    c0, c1, c2 = spread(scales[first]), spread(scales[first + 1]), spread(scales[first + 2])
    c3, c4, c5 = spread(scales[first + 3]), spread(scales[first + 4]), spread(scales[first + 5])
    c6, c7 = spread(scales[first + 6]), spread(scales[first + 7])
    t = int64(0)
    while t < width:
        even = multiply_add(load(matrix, r2 + t), c2, multiply(load(matrix, r0 + t), c0))
        odd = multiply_add(load(matrix, r3 + t), c3, multiply(load(matrix, r1 + t), c1))
        even = multiply_add(load(matrix, r6 + t), c6, multiply_add(load(matrix, r4 + t), c4, even))
        odd = multiply_add(load(matrix, r7 + t), c7, multiply_add(load(matrix, r5 + t), c5, odd))
        store(out, at + t, add(load(out, at + t), add(even, odd)))
        t += LANES


@helper
def _pad_row(block: tuple[Array, Array, Array], row: int, width: int, starts: Pointer, copy: Pointer, at: int) -> int:
    """Copy a sparse row to `at`, filled up to whole lanes with cells of value 0, and give where it ends."""
    offsets, ids, values = pointer(block[0]), pointer(block[1]), pointer(block[2])
    end = at
    for cell in range(offsets[row], offsets[row + 1]):
        starts[end], copy[end] = ids[cell] * width, values[cell]
        end += 1
    while end % LANES:
        starts[end], copy[end] = starts[at], 0
        end += 1
    return end


@helper
def _update_theta(topics: Pointer, at: int, sums: Pointer, term: Pointer, width: int) -> None:
    """The M-step of the row of theta at `at`. It clears `sums`."""
    zero = total = spread(0.0)
    for t in range(0, width, LANES):
        n_td = multiply_add(multiply(load(topics, at + t), load(sums, t)), load(term, t), load(term, width + t))
        n_td = where_above(n_td, zero, n_td)
        store(sums, t, n_td)
        total = add(total, n_td)
    total = totals((total, total, total, total, total, total, total, total))
    inverse = where_above(total, spread(SMALLEST_PROBABILITY), divide(spread(1.0), total))
    for t in range(0, width, LANES):
        share = multiply(load(sums, t), inverse)
        store(topics, at + t, where_above(share, spread(SMALLEST_PARAMETER), share))
        store(sums, t, zero)


@kernel
def infer_documents(
    phi: Array,
    block: tuple[Array, Array, Array],
    start: int,
    stop: int,
    n_iterations: int,
    theta_term: Array,
    theta: Array,
    probabilities: Array,
    ratios: Array,
    row_starts: Array,
    scratch: Array,
) -> None:
    """Improve rows [start, stop) of theta, then give each cell's p(w|d) and n_dw / p(w|d).

    n_td is multiplied by row 0 of `theta_term`, and row 1 is added. `row_starts` and the four rows of `scratch`
    hold the longest document, GROUP_CELLS and a row of phi, in whole lanes.
    """
    width, offsets = phi.shape[1], pointer(block[0])
    matrix, topics, term, starts = pointer(phi), pointer(theta), pointer(theta_term), pointer(row_starts)
    counts, scales, chances, sums = pointer(scratch[0]), pointer(scratch[1]), pointer(scratch[2]), pointer(scratch[3])
    impossible = spread(SMALLEST_PROBABILITY)
    step = greater(1, _FIRST_CACHE_FLOATS // width // LANES) * LANES  # rows are used twice while in the first cache
    while start < stop:
        # An iteration waits for the one before it, so short documents take turns, which the processor overlaps.
        end, size = start, int64(0)
        while end < stop and (end == start or offsets[end + 1] - offsets[start] + LANES * (end - start) < GROUP_CELLS):
            size = _pad_row(block, end, width, starts, counts, size)
            end += 1
        for iteration in range(n_iterations + 1):
            low = int64(0)
            for document in range(start, end):
                first, at, row_start = offsets[document], document * width, low
                n_cells = offsets[document + 1] - first
                while low < row_start + n_cells:
                    high = lesser(low + step, row_start + (n_cells + LANES - 1 & -LANES))
                    for i in range(low, high, LANES):
                        chance = _dot_rows(matrix, starts, i, topics, at, width)
                        store(chances, i, chance)
                        store(scales, i, where_above(chance, impossible, divide(load(counts, i), chance)))
                    if iteration < n_iterations:
                        for i in range(low, high, LANES):
                            _add_rows(matrix, starts, scales, i, sums, int64(0), width)
                    low = high
                if iteration < n_iterations:
                    _update_theta(topics, at, sums, term, width)
                else:
                    for i in range(n_cells):
                        pointer(probabilities)[first + i] = chances[row_start + i]
                        pointer(ratios)[first + i] = scales[row_start + i]
        start = end


@kernel
def add_to_words(
    offsets: Array, words: Array, ratios: Array, theta: Array, shard: int, n_shards: int, sums: Array, owned: Array
) -> None:
    """sums[w] += ratio * theta[d], for one shard of the words. `n_shards` is a power of two.

    Each word's sum runs in document order in one thread, so it is the same however the work is divided.
    """
    width, ids, cells = sums.shape[1], pointer(words), pointer(owned)
    out, topics = pointer(sums), pointer(theta)
    for document in range(len(offsets) - 1):
        size = 0
        for cell in range(pointer(offsets)[document], pointer(offsets)[document + 1]):
            cells[size] = cell
            size += ((ids[cell] >> 1) & (n_shards - 1)) == shard  # two rows always fill whole cache lines
        for i in range(size):
            row, scale = ids[cells[i]] * width, spread(pointer(ratios)[cells[i]])
            ahead = ids[cells[lesser(i + _ROWS_AHEAD, size - 1)]] * width
            for t in range(0, width, LANES):
                prefetch(out, ahead + t)
                store(out, row + t, multiply_add(load(topics, document * width + t), scale, load(out, row + t)))


@kernel
def add_product(
    block: tuple[Array, Array, Array],
    start: int,
    stop: int,
    dense: Array,
    out: Array,
    row_starts: Array,
    scratch: Array,
) -> None:
    """out += block @ dense, for rows [start, stop)."""
    width, starts, scales = dense.shape[1], pointer(row_starts), pointer(scratch)
    for row in range(start, stop):
        for i in range(0, _pad_row(block, row, width, starts, scales, int64(0)), LANES):
            _add_rows(pointer(dense), starts, scales, i, pointer(out), row * width, width)


@kernel
def sum_positive(matrix: Array, sums: Array) -> None:
    """Add the positive values of each column to its float64 sum. NaN is passed on."""
    width, values, out = matrix.shape[1], pointer(matrix), pointer(sums)
    for row in range(len(matrix)):
        for t in range(width):
            value = values[row * width + t]
            out[t] += 0.0 if value < 0 else value


@kernel
def scale_columns(matrix: Array, scales: Array, out: Array) -> None:
    """out = matrix * scales, with 0 for whatever is negative or tiny."""
    width, smallest = matrix.shape[1], spread(SMALLEST_PARAMETER)
    for row in range(len(matrix)):
        for t in range(0, width, LANES):
            value = multiply(load(pointer(matrix), row * width + t), load(pointer(scales), t))
            store(pointer(out), row * width + t, where_above(value, smallest, value))
