"""A database for word co-occurrence: count once, keep adding, look pairs up."""

from coocdb.errors import (
    CoocdbError,
    CorruptStoreError,
    DocumentsNotKeptError,
    FormatVersionError,
    InputError,
    SourceConflictError,
    StorageError,
    StoreExistsError,
    StoreLockedError,
    StoreNotFoundError,
    UnknownTermError,
    UsageError,
)
from coocdb.reader import Snapshot
from coocdb.store import Store, create, open

__all__ = [
    "CoocdbError",
    "CorruptStoreError",
    "DocumentsNotKeptError",
    "FormatVersionError",
    "InputError",
    "Snapshot",
    "SourceConflictError",
    "StorageError",
    "Store",
    "StoreExistsError",
    "StoreLockedError",
    "StoreNotFoundError",
    "UnknownTermError",
    "UsageError",
    "create",
    "open",
]
