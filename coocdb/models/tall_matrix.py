"""Sparse matrices in blocks of rows, which lie in a temporary file once they outgrow their share of the memory."""

import mmap
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, offsets_of, ranges_by_weight
from coocdb.disk import disk_errors
from coocdb.models.blocks import BLOCK_CELLS, Block
from coocdb.resources import Resources

_BUDGET_SHARE = 4  # a matrix, the one made from it, and the dense ones share the budget
_WORKING_BYTES_A_CELL = 256  # of a block being made, with those that wait their turn
_EXTENT_BYTES = 1 << 30  # each mapping holds a file descriptor


class Spool:
    """Keeps blocks in memory while there is room, and then in mapped files. Any thread may use it."""

    def __init__(self, resources: Resources) -> None:
        self._free_bytes = resources.budget_bytes // _BUDGET_SHARE
        self._lock = threading.Lock()
        self._room = 0

    def keep(self, block: Block) -> Block:
        with self._lock:
            self._free_bytes -= block.n_bytes
            if self._free_bytes >= 0:
                return block
            with disk_errors(Path(tempfile.gettempdir())):
                return Block(block.offsets, self._mapped(block.words), self._mapped(block.counts))

    def _mapped(self, array: Array) -> Array:
        if array.nbytes >= self._room:
            self.close()
            self._room = max(_EXTENT_BYTES, array.nbytes)
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.truncate(self._room)
            self._extent = mmap.mmap(self._file.fileno(), self._room)
        start = self._file.tell()
        self._file.write(array.data)  # a full disk is an error here, and would be a signal through the mapping
        self._file.flush()
        self._room -= array.nbytes
        return np.frombuffer(self._extent, array.dtype, len(array), start)

    def close(self) -> None:
        """The blocks stay readable, and their files vanish with the last of them."""
        if hasattr(self, "_file"):
            self._file.close()

    __del__ = close


class TallMatrix:
    """Iterating gives the blocks, so the engine can read the rows as documents."""

    def __init__(self, blocks: Iterable[Block], n_columns: int) -> None:
        self.blocks, self.n_columns = list(blocks), n_columns
        self.firsts = offsets_of([block.n_documents for block in self.blocks])
        self.n_rows = int(self.firsts[-1])

    @classmethod
    def kept(cls, blocks: Iterable[Block], n_columns: int, resources: Resources) -> "TallMatrix":
        return cls(map(Spool(resources).keep, blocks), n_columns)

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)

    @property
    def lengths(self) -> Array:
        return np.concatenate([np.diff(block.offsets) for block in self.blocks])

    def pieces(self, start: int, stop: int) -> list[Block]:
        """Rows [start, stop), without copying their cells."""
        indices = range(self.firsts.searchsorted(start, "right") - 1, self.firsts.searchsorted(stop))
        held = ((self.blocks[index], int(self.firsts[index])) for index in indices)
        return [one.documents(max(start - first, 0), min(stop - first, one.n_documents)) for one, first in held]

    def sums(self, row_weights: Array, column_weights: Array, resources: Resources) -> tuple[Array, Array]:
        """The sums of the rows and of the columns, with each cell times its row's and its column's weight."""

        def of_block(index: int) -> tuple[Array, Array]:
            matrix = as_csr(self.blocks[index], self.n_columns).astype(np.float64, copy=False)
            return matrix @ column_weights, row_weights[self.firsts[index] : self.firsts[index + 1]] @ matrix

        rows, columns = [], np.zeros(self.n_columns)
        for own_rows, own_columns in resources.map(of_block, range(len(self.blocks))):
            rows.append(own_rows)
            columns += own_columns
        return np.concatenate(rows) * row_weights, columns * column_weights

    def changed(self, change: Callable[[slice, Block], Block], n_columns: int, resources: Resources) -> "TallMatrix":
        """With `change` applied to each block, which is told its rows."""

        def of_block(index: int) -> Block:
            return change(slice(*self.firsts[index : index + 2]), self.blocks[index])

        return TallMatrix.kept(resources.map(of_block, range(len(self.blocks))), n_columns, resources)


def as_csr(block: Block, n_columns: int) -> csr_array:
    """Sharing the cells: with wide offsets, scipy would widen the columns too."""
    return block._replace(offsets=block.offsets.astype(np.int32)).matrix(n_columns)


def stacked(blocks: Sequence[Block]) -> Block:
    offsets = offsets_of(np.concatenate([np.diff(block.offsets) for block in blocks]))
    return Block(offsets, np.concatenate([one.words for one in blocks]), np.concatenate([one.counts for one in blocks]))


def block_cells(resources: Resources) -> int:
    """How many cells a block may have."""
    return min(BLOCK_CELLS // 2, max(1 << 10, resources.budget_bytes // (_WORKING_BYTES_A_CELL * resources.jobs)))


def summed(parts: Sequence[TallMatrix], resources: Resources) -> TallMatrix:
    """The sum of matrices of one shape."""
    if len(parts) == 1:
        return parts[0]
    n_columns = parts[0].n_columns

    def of_rows(rows: tuple[int, int]) -> Block:
        total = reduce(add, (as_csr(stacked(part.pieces(*rows)), n_columns) for part in parts))
        return Block.sharing(total.copy())  # the sum's arrays have room for both terms

    ranges = ranges_by_weight(reduce(add, (part.lengths for part in parts)) + 1, block_cells(resources))
    return TallMatrix.kept(resources.map(of_rows, ranges), n_columns, resources)


def total_of(parts: Iterable[TallMatrix], resources: Resources) -> TallMatrix:
    """`summed` for matrices that come one at a time."""
    return reduce(lambda total, part: summed([total, part], resources), parts)
