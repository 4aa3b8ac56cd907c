"""Opening a store for a command that reads it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import coocdb
from coocdb import answers
from coocdb.errors import CoocdbError, UnknownTermError
from coocdb.reader import Snapshot


@contextmanager
def reading(path: Path) -> Iterator[Snapshot]:
    """One generation of a store. An unknown word is reported with its near spellings."""
    with coocdb.open(path) as store, store.snapshot() as snapshot:
        try:
            yield snapshot
        except UnknownTermError as error:
            raise CoocdbError(answers.unknown_word(snapshot, error)) from None
