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
    from coocdb.models.hierarchy import TopicHierarchy
    from coocdb.models.regularizer import Regularizer
    from coocdb.models.short_texts import BTM, WNTM
    from coocdb.models.sweep import sweep_topics
    from coocdb.models.topic_model import TopicModel
    from coocdb.saved_models import load_model
    from coocdb.vectors.embedding import WordEmbedding
    from coocdb.vectors.evaluation import evaluate_classification, evaluate_similarity
    from coocdb.vectors.space import WordVectors

# Models import numba and scikit-learn, so they load on first use.
_LAZY_MODULES = {
    "BTM": "coocdb.models.short_texts",
    "Regularizer": "coocdb.models.regularizer",
    "TopicHierarchy": "coocdb.models.hierarchy",
    "TopicModel": "coocdb.models.topic_model",
    "WNTM": "coocdb.models.short_texts",
    "WordEmbedding": "coocdb.vectors.embedding",
    "WordVectors": "coocdb.vectors.space",
    "evaluate_classification": "coocdb.vectors.evaluation",
    "evaluate_similarity": "coocdb.vectors.evaluation",
    "load_model": "coocdb.saved_models",
    "regularizers": "coocdb.models.regularizers",
    "sweep_topics": "coocdb.models.sweep",
}

__all__ = [
    "BTM",
    "WNTM",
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
    "TopicHierarchy",
    "TopicModel",
    "UnknownTermError",
    "UsageError",
    "WordEmbedding",
    "WordVectors",
    "create",
    "evaluate_classification",
    "evaluate_similarity",
    "load_model",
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
