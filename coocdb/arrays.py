"""Small numpy idioms that several layers share."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def offsets_of(sizes: Any) -> Array:
    """Where each piece starts when pieces of these sizes lie end to end, and where the last one stops."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def inverse_of(order: Array, size: int | None = None) -> Array:
    """The index of each value in `order`, and -1 for the values below `size` that it lacks."""
    inverse = np.full(len(order) if size is None else size, -1, np.int32)
    inverse[order] = np.arange(len(order), dtype=np.int32)
    return inverse


def ranges_by_weight(weights: Array, target: float) -> Iterator[tuple[int, int]]:
    """Cut the indices into consecutive ranges that weigh about `target` each."""
    buckets = offsets_of(weights)[:-1] // max(1, int(target))
    starts = np.flatnonzero(np.diff(buckets, prepend=-1))
    return pairwise([*starts.tolist(), len(weights)])


def whole_if_possible(count: float) -> float:
    """A count as an int, unless fractional weights went into it."""
    return int(count) if count == int(count) else count


def normalized_rows(matrix: Array) -> Array:
    """Rows that sum to 1. A row of zeros stays."""
    sums = matrix.sum(axis=-1, keepdims=True)
    return matrix / np.where(sums > 0, sums, 1)


def unit_rows(matrix: Array) -> Array:
    """Rows of length 1. A row of zeros stays."""
    lengths = np.sqrt(np.einsum("...i,...i", matrix, matrix))[..., None]
    return matrix / np.where(lengths > 0, lengths, 1)
