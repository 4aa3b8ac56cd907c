"""Verified reads of one immutable LMDB environment."""

import os
import threading
import weakref
from bisect import bisect_right
from pathlib import Path

import lmdb
import numpy as np

from coocdb.arrays import Array
from coocdb.errors import CorruptStoreError
from coocdb.forking import before_fork
from coocdb.storage.format import BLOCK_BYTES, CHECKSUM, KEY, LENGTH, LENGTH_BLOCK, Part, checksum


def damage(path: Path | str, what: str) -> CorruptStoreError:
    return CorruptStoreError(f"{path} is damaged: {what}. Run `coocdb check`, and restore the store from a backup.")


class _Environment:
    """LMDB refuses to open a file twice in one process, so readers share this and the last one closes it."""

    def __init__(self, path: Path) -> None:
        self.lmdb = lmdb.open(str(path), subdir=False, readonly=True, lock=False)
        self.transaction = self.lmdb.begin(buffers=True)
        self.lock = threading.Lock()
        self.n_readers = 0


_environments: dict[tuple[int, int], _Environment] = {}
_registry_lock = threading.RLock()  # re-entrant, as a finalizer may run at any allocation


def _reset_locks() -> None:
    global _registry_lock
    _registry_lock = threading.RLock()
    for environment in _environments.values():
        environment.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    # An environment without locks is only a read-only mapping, which a child can go on using.
    # But it must not be half opened or half closed, or LMDB would refuse to open it in the child.
    before_fork(lambda: _registry_lock.acquire())
    os.register_at_fork(after_in_parent=lambda: _registry_lock.release(), after_in_child=_reset_locks)


def _release(identity: tuple[int, int], environment: _Environment) -> None:
    with _registry_lock:
        environment.n_readers -= 1
        if environment.n_readers == 0:
            del _environments[identity]
            environment.lmdb.close()


class BlockReader:
    """The views that it returns point into the file's mapping and are valid only while the reader is referenced."""

    def __init__(self, path: Path, expected_bytes: int | None = None) -> None:
        self.path = path
        status = path.stat()
        if expected_bytes is not None and status.st_size != expected_bytes:  # LMDB would crash on a short file
            raise damage(path, f"it has {status.st_size} bytes instead of {expected_bytes}")
        self.n_bytes = status.st_size
        identity = status.st_dev, status.st_ino
        with _registry_lock:
            try:
                self._environment = _environments.get(identity) or _Environment(path)
            except lmdb.Error as error:
                path.stat()  # a file deleted meanwhile is no damage
                raise damage(path, f"LMDB cannot open it ({error})") from error
            self._environment.n_readers += 1
            _environments[identity] = self._environment
        weakref.finalize(self, _release, identity, self._environment).atexit = False

    def all_keys(self) -> list[tuple[int, Part, int, int]]:
        """Every value's key, as `get` takes it."""
        parts = {part.number: part for part in Part}
        with self._environment.lock:
            keys = [KEY.unpack(key) for key in self._environment.transaction.cursor().iternext(values=False)]
        return [(section, parts[part], first, second) for section, part, first, second in keys]

    def get(self, section: int, part: Part, first: int, second: int) -> memoryview:
        """A payload, checked against its checksum and aligned to 8 bytes."""
        key = KEY.pack(section, part.number, first, second)
        try:
            with self._environment.lock:
                found = self._environment.transaction.get(key)
        except lmdb.Error as error:
            raise damage(self.path, f"LMDB cannot read it ({error})") from error
        value = memoryview(found or b"")
        payload = value[: -CHECKSUM.size]
        if checksum(key, payload) != value[-CHECKSUM.size :]:
            state = "is missing" if found is None else "fails its checksum"
            raise damage(self.path, f"block {first}.{second} of {part.name.lower()} in section {section} {state}")
        return memoryview(bytes(payload)) if address_of(payload) % 8 else payload


def address_of(view: memoryview) -> int:
    return np.frombuffer(view, np.uint8).__array_interface__["data"][0]


class Column:
    """A stored array. Each block is verified when first touched, and what is returned is a copy."""

    def __init__(self, blocks: BlockReader, section: int, part: Part, span: int = 0) -> None:
        self._blocks = blocks
        self._key = section, part, span
        self._dtype = part.dtype
        self._block_items = BLOCK_BYTES // part.dtype.itemsize
        self._views: dict[int, Array] = {}
        (self._length,) = LENGTH.unpack(blocks.get(*self._key, LENGTH_BLOCK))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> int:
        block, offset = divmod(index, self._block_items)
        return self._block(block).item(offset)

    def find(self, value: int) -> int:
        """The index of a value in an ascending column, or -1. Touches only a few blocks."""
        firsts = range(0, self._length, self._block_items)
        block = bisect_right(firsts, value, key=self.__getitem__) - 1
        if block < 0:
            return -1
        items = self._block(block).data
        index = bisect_right(items, value) - 1
        return firsts[block] + index if items[index] == value else -1

    def read(self, start: int = 0, stop: int | None = None, padding: int = 0) -> Array:
        """Items [start, stop), followed by `padding` zeros."""
        stop = self._length if stop is None else min(stop, self._length)
        size = self._block_items
        pieces = [
            self._block(block)[max(0, start - block * size) : stop - block * size]
            for block in range(start // size, -(-stop // size))
        ]
        return np.concatenate([*pieces, np.zeros(padding, self._dtype)])

    def _block(self, block: int) -> Array:
        view = self._views.get(block)
        if view is None:
            view = self._views[block] = np.frombuffer(self._blocks.get(*self._key, block), self._dtype)
        return view
