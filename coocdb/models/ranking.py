"""Topics' heaviest words."""

import numpy as np

from coocdb.arrays import Array
from coocdb.models.blocks import run_tasks
from coocdb.models.ranking_kernels import find_heaviest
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
        find_heaviest(matrix, own.start, own.stop, weights, rows, np.zeros(step, np.float32))
        # The bits of a positive float sort as the float does.
        keys = np.sort(~weights[own].view(np.int32).astype(np.int64) << 32 | rows[own])
        rows[own], weights[own] = keys & 0xFFFFFFFF, (~(keys >> 32)).astype(np.int32).view(np.float32)

    step = -(-n_columns // min(resources.jobs, matrix.size // _CELLS_A_TASK + 1))
    run_tasks(find, range(0, n_columns, step), resources)
    return rows, weights


def top_terms(phi: Array, terms: list[str], top: int, resources: Resources) -> list[list[tuple[str, float]]]:
    """Each topic's (term, weight), heaviest first, without those of weight 0."""
    rows, weights = heaviest(phi, top, resources)
    return [
        [(terms[row], weight) for row, weight in zip(own_rows[:top], own_weights, strict=False) if weight > 0]
        for own_rows, own_weights in zip(rows.tolist(), weights.tolist(), strict=True)
    ]
