"""Opening a store for a command that writes to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import coocdb
from coocdb.storage.folder import StoreFolder


@contextmanager
def opened_or_created(path: Path, create: Callable[[], None]) -> Iterator[coocdb.Store]:
    """A store that is made here is deleted if the command fails: it would hold the next attempt to its settings."""
    folder = StoreFolder(path)
    is_new, existed = folder.is_vacant(), folder.path.exists()
    if is_new:
        create()
    try:
        with coocdb.open(path) as store:
            yield store
    except BaseException:
        if is_new:
            with folder.locked():
                with coocdb.open(path) as store:
                    is_empty = store.generation == 0
                if is_empty:
                    folder.clear(keep_folder=existed)
        raise
