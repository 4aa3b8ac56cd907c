"""Durable writes, and the disk's refusals as coocdb's errors."""

import mmap
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import lmdb
import xxhash

from coocdb.errors import StorageError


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
