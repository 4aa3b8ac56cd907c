"""Trying several numbers of topics."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple

from coocdb.errors import UsageError
from coocdb.models import checks
from coocdb.models.fitting import Fitting
from coocdb.models.inputs import rereadable
from coocdb.models.topic_model import TopicModel
from coocdb.models.training import quality


class SweepPoint(NamedTuple):
    n_topics: int
    perplexity: float
    held_out_perplexity: float | None
    coherence: float | None  # None for a matrix without a reference store
    diversity: float
    tau: float | None  # the strength that max_perplexity_loss found
    model: TopicModel


def sweep_topics(
    model: TopicModel, documents: Any, n_topics: Iterable[int], *, held_out: Any = None
) -> Iterator[SweepPoint]:
    """Fit a copy of the model for each number of topics. The documents and the word pairs are read once."""
    sizes = list(n_topics)
    if not sizes:
        raise UsageError("A sweep needs at least one number of topics.")
    for size in sizes:
        checks.require({"n_topics": size}, n_topics=checks.COUNT)
    held_out = rereadable(held_out)
    with Fitting.of(model.get_params(deep=False) | {"n_topics": max(sizes)}, documents) as fitting:
        vocabulary = fitting.choose_vocabulary()
        blocks, scorer = fitting.blocks(vocabulary), fitting.default_scorer(vocabulary)
        for size in sizes:
            fitting.options.n_topics = size
            fitted = fitting.train(vocabulary, blocks, held_out)
            one = copy(model).set_params(n_topics=size)._keep(fitted, None)
            tau = next((trial.tau for trial in fitted.trials if trial.chosen), None)
            scores = quality(one.top_words(), scorer)
            yield SweepPoint(size, fitted.perplexity, fitted.history[-1].get("held_out_perplexity"), *scores, tau, one)
