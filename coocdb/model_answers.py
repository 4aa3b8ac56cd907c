"""What saved models answer, in the shape that it has as JSON. Each takes whatever `load_model` gives."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from coocdb.answers import Answer
from coocdb.reader import Reader
from coocdb.vectors.space import Shared, WordVectors

_SPACES: WeakKeyDictionary[Any, tuple[Any, WordVectors]] = WeakKeyDictionary()


def model_answer(model: Any, scored_on: Reader | None = None, top: int = 10, modality: str | None = None) -> Answer:
    """The topics of a model, of a hierarchy's finest level, or the dimensions of vectors. A `top` of 0 gives all words.

    What the kind of model lacks, such as the perplexity of vectors, is None or empty.
    """
    model = getattr(model, "models_", [getattr(model, "vectors_", model)])[-1]
    is_vectors = isinstance(model, WordVectors)
    vocabulary = model.vocabulary if is_vectors else model.fitted_.vocabulary
    weighted = model.top_words(top or len(vocabulary), modality=modality, weights=True)
    shares = model.shares if is_vectors else model.topic_shares_
    return {
        "perplexity": None if is_vectors else model.perplexity(),
        "topics": [[word for word, _ in topic] for topic in weighted],
        "probabilities": [[weight for _, weight in topic] for topic in weighted],
        "shares": [None] * len(weighted) if shares is None else shares.tolist(),
        "collapsed": [] if is_vectors else model.collapsed_topics_,
        "documents": None if is_vectors else model.n_documents_,
        "skipped": None if is_vectors else model.n_skipped_,
        "terms": {name: len(terms) for name, terms in vocabulary.terms.items()},
        "history": [] if is_vectors else model.history_,
        "trade_off": [] if is_vectors else [trial._asdict() for trial in model.trade_off_],
        "coherence": None if scored_on is None else _coherence(model, vocabulary, scored_on),
    }


def tree_answer(model: Any, top: int = 10, modality: str | None = None) -> Answer:
    """The topics as nodes with `children`. A flat model has one level."""
    space = vectors_of(model)
    return {"levels": space.levels, "tree": space.tree(top or len(space.vocabulary), modality=modality)}


def similar_answer(model: Any, words: str | Sequence[str], top: int = 10, **options: Any) -> Answer:
    """The options are those of `WordVectors.similar`."""
    found = vectors_of(model).similar(words, top or None, **options)
    listed = [one._asdict() | {"shared": _shared(one.shared)} for one in found]
    return {"words": [words] if isinstance(words, str) else list(words), "similar": listed}


def documents_answer(model: Any, query: str, documents: Sequence[str], top: int = 10, **options: Any) -> Answer:
    """The options are those of `WordVectors.search`. Lines count from 1."""
    (found,) = vectors_of(model).search([query], documents, top or None, **options)
    listed = [
        {"line": number + 1, "text": documents[number], "similarity": score, "shared": _shared(shared)}
        for number, score, shared in found
    ]
    return {"query": query, "similar": listed}


def vectors_of(model: Any) -> WordVectors:
    """A topic model's vectors are worked out once for each fit."""
    fit = getattr(model, "fitted_", getattr(model, "models_", None))
    if fit is None:
        return WordVectors.of(model)
    if model not in _SPACES or _SPACES[model][0] is not fit:
        _SPACES[model] = fit, WordVectors.of(model)
    return _SPACES[model][1]


def _shared(shared: list[Shared]) -> list[Answer]:
    return [one._asdict() for one in shared]


def _coherence(model: Any, vocabulary: Any, store: Reader) -> Answer | None:
    from coocdb.models.training import best_measure, scorer_of

    listed = model.top_words()
    living = {number: words for number, words in enumerate(listed) if words}
    if max(map(len, living.values()), default=0) < 2:
        return None
    asked = getattr(model, "coherence", None)
    measure = asked[0] if isinstance(asked, list) else best_measure(store, vocabulary)
    report = scorer_of(store, vocabulary, measure, jobs=getattr(model, "jobs", None)).score(list(living.values()))
    scores = list(map(dict(zip(living, report.scores, strict=True)).get, range(len(listed))))
    return {"measure": measure, "mean": report.mean, "scores": scores, "diversity": report.diversity}
