"""The files of a store, the writer's lock, and the signal that tells readers of a commit."""

import mmap
import os
import shutil
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from coocdb.disk import disk_errors
from coocdb.errors import StoreLockedError

_SIGNAL = struct.Struct("=q")
ASK_THE_CATALOG = -1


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
