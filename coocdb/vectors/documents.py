"""Documents in the space of the word vectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from coocdb.arrays import Array, normalized_rows, unit_rows
from coocdb.errors import UsageError
from coocdb.models import checks
from coocdb.models.blocks import Block
from coocdb.models.engine import Corpus, Engine
from coocdb.models.inputs import Tokenization, blocks_of
from coocdb.models.lanes import padded
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import DEFAULT_MEMORY, Resources
from coocdb.vectors.space import Shared, WordVectors, largest

METHODS = "average", "inference"
_HALF_WEIGHT_SHARE = 1e-3  # a word with this share of the tokens counts half, lest common words drown the rest
_ITERATIONS = 5
_PREDICTING_ITERATIONS = 1  # more make Theta sharper, and its labels less often right


def require_method(space: WordVectors, method: str) -> None:
    if method not in METHODS:
        raise UsageError(f"There is no method {method!r} for documents. Choose from: {', '.join(METHODS)}.")
    if method == "inference" and space.phi is None:
        raise UsageError("Inference needs topics, which only probabilistic vectors in the native form have.")


def document_vectors(space: WordVectors, documents: Any, method: str, **options: Any) -> Array:
    require_method(space, method)
    if method == "inference":
        return space.joined(np.sqrt(_theta(space, documents, _ITERATIONS, **options)))
    with _reading(space, documents, **options) as (_, rows, blocks, resources):
        vectors = padded(space.vectors[rows])
        sums = [block.times(vectors, resources)[:, : space.dim] for block in blocks]
    return unit_rows(np.concatenate([np.zeros((0, space.dim), np.float32), *sums]))


def term_probabilities(
    space: WordVectors, documents: Any, to: str, modality: str | None = None, **options: Any
) -> Array:
    require_method(space, "inference")
    assert space.phi is not None and space.shares is not None
    finest, rows = space.blocks[-1], space.vocabulary.rows(to)
    theta = _theta(space, documents, _PREDICTING_ITERATIONS, space.vocabulary.modality(modality), **options)[:, finest]
    theta[~theta.any(axis=1)] = space.shares[finest]
    return normalized_rows(theta @ space.phi[rows, finest].T)


def search(
    space: WordVectors,
    queries: Any,
    documents: Any,
    top: int | None,
    *,
    modality: str | None = None,
    to: str | None = None,
    method: str = "average",
    why: int = 3,
    **options: Any,
) -> list[list[tuple[int, float, list[Shared]]]]:
    checks.require({"top": top, "why": why}, top=checks.COUNT.or_none(), why=checks.SEED)
    asked, listed = (
        document_vectors(space, texts, method, modality=space.vocabulary.modality(name), **options)
        for texts, name in ((queries, modality), (documents, to))
    )
    known = np.flatnonzero(listed.any(axis=1))
    # What all documents of a modality have in common says nothing, and would bring a few near to every query.
    asked_centre, centre = (_centre(space, name) for name in (modality, to))
    centred, found = unit_rows(listed[known] - centre), []
    for query in asked:
        scores = centred @ unit_rows(query - asked_centre) if query.any() else np.zeros(0)
        nearest = [(int(known[index]), float(scores[index])) for index in largest(scores, top)]
        found.append([(number, score, space.shared(query, listed[number], why)) for number, score in nearest])
    return found


def _word_weights(vocabulary: Vocabulary) -> Array:
    return (_HALF_WEIGHT_SHARE / (_HALF_WEIGHT_SHARE + vocabulary.shares)).astype(np.float32)


def _centre(space: WordVectors, modality: str | None) -> Array:
    """The mean of the modality's tokens."""
    rows = space.vocabulary.rows(modality)
    masses = (_word_weights(space.vocabulary) * space.vocabulary.shares)[rows]
    return normalized_rows(masses).astype(np.float32) @ space.vectors[rows]


def _theta(space: WordVectors, documents: Any, n_iterations: int, modality: str | None = None, **options: Any) -> Array:
    assert space.phi is not None
    with _reading(space, documents, modality, **options) as (vocabulary, rows, blocks, resources):
        engines = [
            Engine(vocabulary, space.phi[rows, own], resources, n_iterations=n_iterations) for own in space.blocks
        ]
        parts = [
            np.hstack([np.concatenate(list(engine.infer(Corpus([block])))) for engine in engines])
            for block in blocks
            if block.n_documents
        ]
    return np.concatenate([np.zeros((0, space.dim), np.float32), *parts])


@contextmanager
def _reading(
    space: WordVectors,
    documents: Any,
    modality: str | None = None,
    memory: int | str = DEFAULT_MEMORY,
    jobs: int | None = None,
) -> Iterator[tuple[Vocabulary, slice, Iterator[Block], Resources]]:
    """The vocabulary that is read, its rows in the space, and the documents with their words weighted."""
    vocabulary, rows, resources = space.vocabulary, slice(None), Resources.of(memory, jobs)
    if modality is not None:
        rows = vocabulary.rows(modality)
        vocabulary = Vocabulary({modality: space.terms(modality)}, vocabulary.frequencies[rows])
    weights = _word_weights(vocabulary)
    with blocks_of(documents, vocabulary, Tokenization(space.settings, space.tokenizer), resources) as blocks:
        weighted = (block._replace(counts=block.counts * weights.take(block.words)) for block in blocks)
        yield vocabulary, rows, weighted, resources
