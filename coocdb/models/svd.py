"""A truncated SVD of a tall sparse matrix, by subspace iteration on the engine's kernels.

Dense products run in fixed ranges of rows, with one BLAS thread each, so any number of threads gives one result.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from coocdb.arrays import Array
from coocdb.models.lanes import padded, padded_zeros
from coocdb.models.tall_matrix import TallMatrix
from coocdb.models.threads import run_tasks
from coocdb.resources import Resources

_STRIP = 64  # columns of the dense matrix at a time, so that its rows stay in the last cache
_ROWS_A_TASK = 4096
_SMALLEST_SHARE = 1e-6  # of the largest squared singular value; float32 cannot tell a smaller one from 0


def width_for(rank: int) -> int:
    """How many directions are iterated: the last ones converge slowly, and are dropped."""
    return -(-(rank + rank // 8 + 8) // _STRIP) * _STRIP


def truncated_svd(
    matrix: TallMatrix, rank: int, n_passes: int, seed: int | None, resources: Resources, start: Array | None = None
) -> tuple[Array, Array]:
    """The left singular vectors, as (rows, rank), and the singular values. Past the matrix's rank both are 0.

    `start` holds earlier left vectors, from which fewer passes will do.
    """
    left = np.random.default_rng(seed).standard_normal((matrix.n_rows, width_for(rank)), np.float32)
    if start is not None:
        left[:, : start.shape[1]] = start
    with resources.progress.bar("Factorizing", n_passes, "passes") as advance:
        for _ in range(n_passes):
            right, _ = _principal(_transposed_times(matrix, left, resources), resources)
            left, values = _principal(_times(matrix, right, resources), resources)
            advance(1)
    left = left[:, :rank]
    return left * np.where(left.max(axis=0) >= -left.min(axis=0), 1, -1).astype(np.float32), values[:rank]


def by_rows(function: Callable[[Array], Array], dense: Array, resources: Resources) -> list[Array]:
    return run_tasks(function, np.split(dense, range(_ROWS_A_TASK, len(dense), _ROWS_A_TASK)), resources)


def _principal(dense: Array, resources: Resources) -> tuple[Array, Array]:
    """The left singular vectors and the singular values of a narrow matrix, from its Gram matrix."""
    gram = reduce(np.add, by_rows(lambda rows: rows.T @ rows, dense, resources), np.zeros((1, 1)))
    squares, axes = (array[..., ::-1] for array in np.linalg.eigh(gram))
    values = np.sqrt(np.where(squares > _SMALLEST_SHARE * squares[0], squares, 0))
    rotation = (axes / np.where(values > 0, values, np.inf)).astype(np.float32)
    return np.concatenate(by_rows(lambda rows: rows @ rotation, dense, resources)), values.astype(np.float32)


def _times(matrix: TallMatrix, dense: Array, resources: Resources) -> Array:
    out, alone = np.empty((matrix.n_rows, dense.shape[1]), np.float32), Resources(0, 1, resources.progress)
    for start in range(0, dense.shape[1], _STRIP):
        strip = padded(dense[:, start : start + _STRIP])
        products = resources.map(lambda block: block.times(strip, alone), matrix)  # noqa: B023
        for first, product in zip(matrix.firsts, products, strict=False):
            out[first : first + len(product), start : start + _STRIP] = product
    return out


def _transposed_times(matrix: TallMatrix, dense: Array, resources: Resources) -> Array:
    alone = Resources(0, 1, resources.progress)

    def of_strip(start: int) -> Array:
        sums = padded_zeros(matrix.n_columns, _STRIP)
        for first, block in zip(matrix.firsts, matrix, strict=False):
            strip = padded(dense[first : first + block.n_documents, start : start + _STRIP])
            block.add_transposed_times(strip, sums, alone)
        return sums

    return np.hstack(list(resources.map(of_strip, range(0, dense.shape[1], _STRIP))))
