"""A database for word co-occurrence: count once, keep adding, look pairs up."""

import importlib
from typing import TYPE_CHECKING, Any

from coocdb.errors import (
    ClusterError,
    CoocdbError,
    CorruptStoreError,
    DocumentsNotKeptError,
    FormatVersionError,
    InputError,
    SourceConflictError,
    StaleSnapshotError,
    StorageError,
    StoreExistsError,
    StoreLockedError,
    StoreNotFoundError,
    UnknownTermError,
    UsageError,
)
from coocdb.reader import Snapshot
from coocdb.store import Store, create, open

if TYPE_CHECKING:
    from coocdb.models import regularizers
    from coocdb.models.regularizer import Regularizer
    from coocdb.models.sweep import sweep_topics
    from coocdb.models.topic_model import TopicModel

# Models import numba and scikit-learn, so they load on first use.
_LAZY_MODULES = {
    "Regularizer": "coocdb.models.regularizer",
    "TopicModel": "coocdb.models.topic_model",
    "regularizers": "coocdb.models.regularizers",
    "sweep_topics": "coocdb.models.sweep",
}

__all__ = [
    "ClusterError",
    "CoocdbError",
    "CorruptStoreError",
    "DocumentsNotKeptError",
    "FormatVersionError",
    "InputError",
    "Regularizer",
    "Snapshot",
    "SourceConflictError",
    "StaleSnapshotError",
    "StorageError",
    "Store",
    "StoreExistsError",
    "StoreLockedError",
    "StoreNotFoundError",
    "TopicModel",
    "UnknownTermError",
    "UsageError",
    "create",
    "open",
    "regularizers",
    "sweep_topics",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'coocdb' has no attribute {name!r}")
    module = importlib.import_module(_LAZY_MODULES[name])
    return getattr(module, name, module)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
