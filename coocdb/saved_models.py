"""Opening a saved model of any kind."""

from typing import Any

import coocdb
from coocdb.models import archive
from coocdb.resources import DEFAULT_MEMORY
from coocdb.vectors.word2vec import holds_word2vec

_CLASSES = {
    "topic model": "TopicModel",
    "topic hierarchy": "TopicHierarchy",
    "BTM": "BTM",
    "WNTM": "WNTM",
    "word embedding": "WordVectors",
}


def load_model(path: archive.PathLike, *, memory: int | str = DEFAULT_MEMORY) -> Any:
    """A TopicModel, TopicHierarchy, BTM, WNTM or WordVectors. The last is also what a word2vec file gives."""
    if holds_word2vec(path):
        return coocdb.WordVectors.load(path, memory=memory)
    with archive.reading(path) as (header, _):
        name = _CLASSES[header["kind"]]
    return getattr(coocdb, name).load(path)
