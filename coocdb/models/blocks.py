"""Sparse documents in blocks: all that the engine asks of a source is an iterable of these, to be read many times."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, ranges_by_weight
from coocdb.errors import InputError
from coocdb.models.em_kernels import GROUP_CELLS, add_product, add_to_words
from coocdb.models.lanes import LANES, padded_zeros
from coocdb.models.threads import run_tasks
from coocdb.resources import Resources

BLOCK_CELLS = 1 << 21
MAX_COUNT = 1e14  # float32 must hold a count divided by the smallest probability
_TASK_CELLS = 1 << 13  # less is not worth a thread's start
_MAX_SHARDS = 16  # each one scans all cells for its own


class Block(NamedTuple):
    """Consecutive documents in compressed sparse row form. Use `of` to make one."""

    offsets: Array  # int64, from 0
    words: Array  # int32 rows of Phi
    counts: Array  # float32

    @classmethod
    def of(cls, matrix: Any) -> "Block":
        """From a CSR matrix. Arrays that have the right type are shared, not copied."""
        if matrix.nnz and not (matrix.data.min() >= 0 and matrix.data.max() <= MAX_COUNT):
            raise InputError(f"Counts and weights must lie between 0 and {MAX_COUNT:g}. Scale them, or drop the rest.")
        return cls.sharing(matrix)

    @classmethod
    def sharing(cls, matrix: Any) -> "Block":
        """`of` for values that need not be counts."""
        arrays = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float32)
        return cls(*(np.require(array, dtype, ["C", "W"]) for array, dtype in arrays))

    @property
    def n_documents(self) -> int:
        return len(self.offsets) - 1

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self)

    @property
    def longest(self) -> int:
        return int(np.diff(self.offsets).max(initial=0))

    def matrix(self, n_words: int) -> csr_array:
        return csr_array((self.counts, self.words, self.offsets), shape=(self.n_documents, n_words))

    def documents(self, start: int, stop: int) -> "Block":
        cells = slice(self.offsets[start], self.offsets[stop])
        return Block(self.offsets[start : stop + 1] - cells.start, self.words[cells], self.counts[cells])

    def run(self, function: Callable[[int, int, Array, Array], Any], width: int, resources: Resources) -> list[Any]:
        """Call a kernel on ranges of documents, in threads, each with the row starts and scratch that it needs."""
        size = max(self.longest, GROUP_CELLS, width) + LANES

        def task(documents: tuple[int, int]) -> Any:
            return function(*documents, np.empty(size, np.int64), padded_zeros(4, size))

        n_cells = max(_TASK_CELLS, len(self.words) // (6 * resources.jobs) + 1)
        return run_tasks(task, list(ranges_by_weight(np.diff(self.offsets), n_cells)), resources)

    def times(self, dense: Array, resources: Resources) -> Array:
        """This block as a matrix, times a padded one."""
        out = padded_zeros(self.n_documents, dense.shape[1])
        self.run(lambda a, b, *space: add_product(tuple(self), a, b, dense, out, *space), dense.shape[1], resources)
        return out

    def add_transposed_times(self, dense: Array, sums: Array, resources: Resources) -> None:
        """Add to `sums` the transpose of this block times a padded matrix."""
        wanted = min(resources.jobs, _MAX_SHARDS, len(self.words) // _TASK_CELLS + 1)
        n_shards, size = 1 << (wanted - 1).bit_length(), self.longest + 1

        def add_shard(shard: int) -> None:
            add_to_words(*self, dense, shard, n_shards, sums, np.empty(size, np.int64))

        run_tasks(add_shard, range(n_shards), resources)


def matrix_blocks(matrix: Any) -> list[Block]:
    """The rows of a scipy or numpy matrix as documents."""
    matrix = csr_array(matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    whole = Block.of(matrix)
    return [whole.documents(*rows) for rows in ranges_by_weight(np.diff(whole.offsets), BLOCK_CELLS)]


def cut_at_multiples(blocks: Iterable[Block], *steps: int) -> Iterator[tuple[int, Block]]:
    """The same documents in blocks that cross no multiple of any step, each with its first document's number."""
    first = 0
    for block in blocks:
        cuts = (cut for step in steps for cut in range(-first % step, block.n_documents, step))
        edges = sorted({0, *cuts, block.n_documents})
        for start, stop in pairwise(edges):
            yield first + start, block.documents(start, stop)
        first += block.n_documents


class LazyBlocks:
    """Blocks that functions make on demand, in threads. As many as fit `budget_bytes` are kept for the next pass."""

    def __init__(self, makers: Sequence[Callable[[], Block]], budget_bytes: int, resources: Resources) -> None:
        self._makers = makers
        self._free_bytes = budget_bytes
        self._resources = resources
        self._kept: list[Block] = []

    def __iter__(self) -> Iterator[Block]:
        kept = list(self._kept)
        yield from kept
        for index, block in enumerate(self._resources.map(lambda make: make(), self._makers[len(kept) :]), len(kept)):
            if index == len(self._kept) and block.n_bytes <= self._free_bytes:
                self._kept.append(block)
                self._free_bytes -= block.n_bytes
            yield block
