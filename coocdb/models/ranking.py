"""Topics' heaviest words."""

import numpy as np

from coocdb.arrays import Array
from coocdb.models.ranking_kernels import find_heaviest
from coocdb.models.threads import run_tasks
from coocdb.resources import Resources

_CELLS_A_TASK = 1 << 19


def heaviest(matrix: Array, top: int, resources: Resources) -> tuple[Array, Array]:
    """The rows and weights of each column's largest values, as (columns, top): falling, and earlier rows first.

    A column with too few positive values is filled up with weights of 0. The matrix is float32, each row contiguous.
    """
    n_columns, top = matrix.shape[1], max(1, min(top, len(matrix)))
    weights, rows = np.zeros((n_columns, top), np.float32), np.zeros((n_columns, top), np.int64)

    def find(start: int) -> None:
        own = slice(start, min(start + step, n_columns))
        find_heaviest(matrix, own.start, own.stop, weights, rows, _floors(matrix[:, own], top))
        # The bits of a positive float sort as the float does.
        keys = np.sort(~weights[own].view(np.int32).astype(np.int64) << 32 | rows[own])
        rows[own], weights[own] = keys & 0xFFFFFFFF, (~(keys >> 32)).astype(np.int32).view(np.float32)

    step = -(-n_columns // min(resources.jobs, matrix.size // _CELLS_A_TASK + 1))
    run_tasks(find, range(0, n_columns, step), resources)
    return rows, weights


def _floors(matrix: Array, top: int) -> Array:
    """For each column, a value that at least `top` others exceed, or 0. It spares the heap most of its work."""
    n_groups = 2 * top
    if len(matrix) < n_groups:
        return np.zeros(matrix.shape[1], np.float32)
    maxima = matrix[: len(matrix) - len(matrix) % n_groups].reshape(-1, n_groups, matrix.shape[1]).max(axis=0)
    return np.nextafter(np.partition(maxima.T.copy(), top)[:, top], np.float32(0))


def top_terms(phi: Array, terms: list[str], top: int, resources: Resources) -> list[list[tuple[str, float]]]:
    """Each topic's (term, weight), heaviest first, without those of weight 0."""
    rows, weights = heaviest(phi, top, resources)
    return [
        [(terms[row], weight) for row, weight in zip(own_rows[:top], own_weights, strict=False) if weight > 0]
        for own_rows, own_weights in zip(rows.tolist(), weights.tolist(), strict=True)
    ]
