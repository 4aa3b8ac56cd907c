"""The forms in which estimators take documents: a store or its path, a matrix of counts, or texts."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

import coocdb
from coocdb.corpus.objects import plain_documents
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import UsageError
from coocdb.models.blocks import Block, matrix_blocks
from coocdb.models.documents import store_blocks, text_blocks
from coocdb.models.vocabulary import Vocabulary
from coocdb.reader import Reader
from coocdb.resources import Resources
from coocdb.settings import DEFAULT_WINDOW, TOKENIZERS, Settings, TokenizerFunction


class Tokenization(NamedTuple):
    """How a model's texts become tokens: as in the store that it was trained on."""

    settings: Settings = Settings(DEFAULT_WINDOW, "words", lowercase=True, keep_documents=True)
    function: TokenizerFunction | None = None  # the store's own tokenizer, which a saved model lacks

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.settings, self.function or self._refuse)

    def _refuse(self, text: str) -> list[str]:
        raise UsageError(f"The model's words come from {self.settings.tokenizer}. Apply it, and give lists of tokens.")


def is_store(documents: Any) -> bool:
    return isinstance(documents, Reader | str | os.PathLike)


def is_matrix(documents: Any) -> bool:
    """Whether the documents are rows of numbers, and not texts or lists of tokens."""
    if issparse(documents):
        return True
    if hasattr(documents, "__array__"):
        array = np.asarray(documents)
        return array.dtype.kind not in "US" and (array.ndim > 1 or array.dtype.kind != "O")
    first = documents[0] if isinstance(documents, list | tuple) and documents else None
    return isinstance(first, list | tuple | np.ndarray) and len(first) > 0 and isinstance(first[0], Number)


def checked_matrix(matrix: Any, n_columns: int | None = None) -> csr_array:
    try:
        checked = check_array(matrix, accept_sparse="csr", ensure_non_negative=True, input_name="X")
    except ValueError as error:
        raise UsageError(f"Cannot use this matrix of counts. {error}") from error
    if n_columns not in (None, checked.shape[1]):
        raise UsageError(
            f"X has {checked.shape[1]} features, but TopicModel is expecting {n_columns} features as input: "
            "a column for each of its terms."
        )
    return csr_array(checked)


def rereadable(documents: Any) -> Any:
    return list(documents) if isinstance(documents, Iterator) else documents


def as_texts(documents: Any) -> Iterable[Any]:
    if isinstance(documents, Mapping) or not isinstance(documents, Iterable) or getattr(documents, "ndim", 1) > 1:
        raise UsageError(
            "Documents must be a store, a matrix of counts, or a list or column of texts, "
            f"not this {type(documents).__name__}."
        )
    return documents


@contextmanager
def opened(store: Any) -> Iterator[Reader]:
    """One generation of a store or of the store at a path."""
    if isinstance(store, Reader):
        yield store.snapshot()
    elif not is_store(store):
        raise UsageError(f"A store or its path is needed here, not a {type(store).__name__}.")
    elif isinstance(store, str) and " " in store and not os.path.exists(store):
        raise UsageError(f"There is no store at {store[:60]!r}. If this is a text, put it in a list.")
    else:
        with coocdb.open(store) as reader:
            yield reader.snapshot()


@contextmanager
def stored(documents: Any, tokenization: Tokenization, memory: int | str, jobs: int | None) -> Iterator[Reader]:
    """A store as it is, or a temporary one that holds these texts."""
    if is_store(documents):
        with opened(documents) as reader:
            yield reader
        return
    settings, texts = tokenization.settings, as_texts(documents)
    if settings.tokenizer not in TOKENIZERS:
        texts = map(tokenization.tokenizer().tokens, plain_documents(texts))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options: dict[str, Any] = {"tokenizer": settings.tokenizer, "lowercase": settings.lowercase}
        with coocdb.create(Path(folder, "texts.cooc"), settings.window, **options) as store:
            store.add(texts, memory=memory, jobs=jobs)
            yield store.snapshot()


@contextmanager
def blocks_of(
    documents: Any, vocabulary: Vocabulary, tokenization: Tokenization, resources: Resources, again: bool = False
) -> Iterator[Iterable[Block]]:
    """Documents of any form over a model's vocabulary, to be read once or, with `again`, many times."""
    if is_matrix(documents):
        yield matrix_blocks(checked_matrix(documents, len(vocabulary)))
    elif is_store(documents):
        with opened(documents) as reader:
            yield store_blocks(reader._current(), vocabulary, resources, again * resources.budget_bytes // 8)
    else:
        blocks = text_blocks(as_texts(documents), vocabulary, tokenization.tokenizer())
        yield list(blocks) if again else blocks
