"""Writing one LMDB environment from many threads."""

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import lmdb
import numpy as np

from coocdb.arrays import Array
from coocdb.disk import disk_errors, sync_file
from coocdb.storage.format import BLOCK_BYTES, KEY, LENGTH, LENGTH_BLOCK, Part, checksum

_COMMIT_BYTES = 4 << 20  # LMDB holds a transaction's pages in memory
_WAITING_COMMITS = 6
_FLUSH_BYTES = 8 << 20


class BlockWriter:
    """Collects values and hands them to a thread of its own, so that kernels do not wait for the disk.

    Nothing is durable until the file is synced. `flush_early` starts that while writing goes on.
    """

    def __init__(self, path: Path, flush_early: bool) -> None:
        self._path = path
        with disk_errors(path):
            self._lmdb = lmdb.open(str(path), subdir=False, lock=False, sync=False, lib_version=0, mode=0o666)
        self._writer = ThreadPoolExecutor(1)
        self._flusher = ThreadPoolExecutor(1)
        self._flush_early = flush_early
        self._flush: Future[None] | None = None
        self._lock = threading.Lock()
        self._commits: deque[Future[None]] = deque()
        self._items: list[tuple[bytes, bytes]] = []
        self._item_bytes = 0
        self._unflushed_bytes = 0

    def put(self, section: int, part: Part, first: int, second: int, payload: bytes | memoryview) -> None:
        key = KEY.pack(section, part.number, first, second)
        value = b"".join((payload, checksum(key, payload)))
        with self._lock:
            self._items.append((key, value))
            self._item_bytes += len(value)
            if self._item_bytes >= _COMMIT_BYTES:
                self._commits.append(self._writer.submit(self._commit, self._items, self._item_bytes))
                self._items, self._item_bytes = [], 0
                if len(self._commits) > _WAITING_COMMITS:
                    self._commits.popleft().result()

    def put_column(self, section: int, part: Part, pieces: Iterable[Array], span: int = 0) -> None:
        """Store the pieces, end to end, as one column."""
        rest = np.zeros(0, np.uint8)
        block = 0
        for piece in pieces:
            data = np.ascontiguousarray(piece, part.dtype).view(np.uint8)
            rest = np.concatenate([rest, data]) if len(rest) else data
            while len(rest) >= BLOCK_BYTES:
                self.put(section, part, span, block, rest[:BLOCK_BYTES].data)
                rest, block = rest[BLOCK_BYTES:], block + 1
        if len(rest):
            self.put(section, part, span, block, rest.data)
        n_items = (block * BLOCK_BYTES + len(rest)) // part.dtype.itemsize
        self.put(section, part, span, LENGTH_BLOCK, LENGTH.pack(n_items))

    def finish(self) -> None:
        """Write what is left, and raise any error that a background thread met."""
        for commit in self._commits:
            commit.result()
        self._commit(self._items, self._item_bytes)
        if self._flush:
            self._flush.result()

    def close(self) -> None:
        self._writer.shutdown(cancel_futures=True)
        self._flusher.shutdown()
        self._lmdb.close()

    def _commit(self, items: list[tuple[bytes, bytes]], n_bytes: int) -> None:
        info = self._lmdb.info()
        page_bytes = self._lmdb.stat()["psize"]
        needed = (info["last_pgno"] + 3 * len(items) + 64) * page_bytes + n_bytes
        with disk_errors(self._path):
            if needed > info["map_size"]:
                self._lmdb.set_mapsize(-(-2 * needed // page_bytes) * page_bytes)
            with self._lmdb.begin(write=True) as transaction:
                consumed, added = transaction.cursor().putmulti(items, overwrite=False)
        assert consumed == added, "a key was written twice"
        self._unflushed_bytes += n_bytes
        if self._flush_early and self._unflushed_bytes >= _FLUSH_BYTES and (not self._flush or self._flush.done()):
            if self._flush:
                self._flush.result()  # the system reports a failed write only once
            self._flush, self._unflushed_bytes = self._flusher.submit(sync_file, self._path), 0
