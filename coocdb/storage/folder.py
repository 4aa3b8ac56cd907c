"""The files of a store, the writer's lock, and the signal that tells readers of a commit."""

import mmap
import os
import shutil
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import lmdb
import xxhash

from coocdb.errors import StorageError, StoreLockedError

_SIGNAL = struct.Struct("=q")
ASK_THE_CATALOG = -1


def refusal(path: object, error: Exception) -> StorageError:
    return StorageError(f"Cannot use {path}: {error}. Check the free disk space and the permissions.")


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turn the system's refusals into StorageError."""
    try:
        yield
    except (OSError, lmdb.Error) as error:
        raise refusal(path, error) from error


def require_room(folder: Path, n_bytes: int) -> None:
    if (free := shutil.disk_usage(folder).free) < n_bytes:
        raise StorageError(
            f"Writing to {folder} needs up to {n_bytes / 1e6:,.1f} MB, and its disk has {free / 1e6:,.1f} MB free. "
            "Make room, and try again."
        )


def sync_file(path: Path) -> None:
    """Force a file, or a folder's list of names, to the disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a folder
    with disk_errors(path):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
            if sys.platform == "darwin":  # where fsync stops at the drive's cache
                import fcntl

                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        finally:
            os.close(descriptor)


def file_digest(path: Path) -> str:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return xxhash.xxh3_128_hexdigest(data)


class StoreFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.catalog = self.path / "catalog.sqlite"
        self.unfinished_catalog = self.path / "catalog.new"
        self.segments = self.path / "segments"
        self.lock = self.path / "writer.lock"
        self.signal = self.path / "generation"

    def segment(self, name: str) -> Path:
        return self.segments / f"{name}.mdb"

    def is_vacant(self) -> bool:
        """Whether a store can be created here: nothing is there but what an interrupted creation leaves."""
        if not self.path.is_dir():
            return not self.path.exists()
        return all(
            entry == self.lock
            or entry.name.startswith(self.unfinished_catalog.name)
            or (entry == self.segments and entry.is_dir() and not any(entry.iterdir()))
            for entry in self.path.iterdir()
        )

    def clear(self, keep_folder: bool) -> None:
        """Delete a store that has no commits, unless it has finished runs to resume from. Needs the lock."""
        with suppress(OSError):
            self.segments.rmdir()
            for path in (self.signal, self.catalog, self.lock):
                path.unlink()
            if not keep_folder:
                self.path.rmdir()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the writer's lock, which the system frees if the process dies."""
        import filelock

        lock = filelock.FileLock(self.lock, blocking=False, fallback_to_soft=False)
        with disk_errors(self.path):
            try:
                lock.acquire()
            except filelock.Timeout:
                raise StoreLockedError(f"Another writer is at work on {self.path}. Try again when it ends.") from None
        try:
            yield
        finally:
            lock.release()

    def sweep(self, kept: Sequence[Path]) -> None:
        """Delete whatever else writers have left among the segments. Needs the lock."""
        with disk_errors(self.segments):
            self.segments.mkdir(exist_ok=True)  # some tools do not copy an empty folder
            for path in set(self.segments.iterdir()).difference(kept):
                if path.suffix == ".work":
                    shutil.rmtree(path, ignore_errors=True)
                elif path.suffix in (".mdb", ".done"):
                    with suppress(PermissionError):  # Windows keeps a file that a reader has open, until a later sweep
                        path.unlink()

    def announce(self, generation: int) -> None:
        """Tell readers the current generation, or ASK_THE_CATALOG while a commit may be under way. Needs the lock."""
        with disk_errors(self.signal), open(os.open(self.signal, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
            file.write(_SIGNAL.pack(generation))

    def watch(self) -> Sequence[int]:
        """A sequence whose one item is what was last announced. Reading it takes no system call."""
        try:
            with self.signal.open("rb") as file:
                return memoryview(mmap.mmap(file.fileno(), _SIGNAL.size, access=mmap.ACCESS_READ)).cast("q")
        except (OSError, ValueError):  # it is only a hint, and the next writer puts it back
            return [ASK_THE_CATALOG]
