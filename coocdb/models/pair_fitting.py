"""What the models of the pair matrix share: their store, vocabulary, counts and starting point."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from coocdb.arrays import Array, normalized_rows, unit_rows
from coocdb.errors import DocumentsNotKeptError, UsageError
from coocdb.models import checks
from coocdb.models.fitting import Fitting
from coocdb.models.inputs import is_matrix
from coocdb.models.pair_documents import PairCounts
from coocdb.models.svd import by_rows
from coocdb.models.topic_model import TopicModel
from coocdb.models.vocabulary import Vocabulary
from coocdb.query.generation import Generation
from coocdb.settings import MAX_WINDOW

_CLUSTERED_A_TOPIC = 50  # of the most frequent words, whose vectors are the least noisy
_FEWEST_CLUSTERED = 2000


class PairFitting(Fitting):
    """One call of fit. A setting of TopicModel that the estimator lacks takes its default."""

    @classmethod
    @contextmanager
    def start(cls, parameters: Mapping[str, Any], documents: Any) -> Iterator[Any]:
        if is_matrix(documents):
            raise UsageError("This model needs word pairs, and a matrix has none. Give a store or texts.")
        checks.require(parameters, window=checks.COUNT.or_none())
        if (parameters["window"] or 0) > MAX_WINDOW:
            raise UsageError(f"The window must be at most {MAX_WINDOW}, not {parameters['window']}.")
        # The threads are ours: BLAS and OpenMP would add theirs, and sum in an order that depends on them.
        with cls.of(TopicModel().get_params() | dict(parameters), documents) as fitting, threadpool_limits(1):
            yield fitting

    @property
    def generation(self) -> Generation:
        assert self._store is not None
        return self._store._current()

    def choose_vocabulary(self) -> Vocabulary:
        """Without the main modality's words that have no pairs, of which the model could learn nothing."""
        vocabulary = super().choose_vocabulary()
        main = vocabulary.modality()
        view, kept = self.generation.view(main), np.ones(len(vocabulary), bool)
        kept[vocabulary.rows()] = view.totals.tf_marginal[view.term_ids(vocabulary.terms[main])] > 0
        if not kept[vocabulary.rows()].any():
            raise UsageError(
                f"The words of modality {main!r} have no pairs. Bags of words and labels have no order: "
                "name a modality of running text first, or add the files with --ordered."
            )
        return only(vocabulary, kept)

    def require_grown(self, sources: list[str]) -> None:
        """An update reads all the pairs again, so from other documents it would forget what the model has learnt."""
        if set(sources).isdisjoint(self.marks()):
            raise UsageError(
                "An update needs the store that the model was trained on. Add the new documents to that one."
            )

    def pair_counts(self, vocabulary: Vocabulary, window: int) -> PairCounts:
        settings = self.generation.catalog.settings
        if window != settings.window and not settings.keep_documents:
            raise DocumentsNotKeptError(
                f"The store holds counts only, so its window of {settings.window} is the only one. Leave window out."
            )
        return PairCounts(self.generation, vocabulary, window, self.resources)

    def clustered(self, vectors: Array, n_main: int, n_topics: int, sharpness: float = 12) -> Array:
        """A starting p(t|w): the softmax of `sharpness` times the cosine to k-means centres of the first rows."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning

        vectors = unit_rows(vectors)
        some = vectors[: min(n_main, max(_FEWEST_CLUSTERED, _CLUSTERED_A_TOPIC * n_topics))]
        # With many clusters a careful start costs much and changes little; with few, one bad centre spoils a topic.
        effort = {"init": "random", "n_init": 1} if n_topics > 32 else {"n_init": 4}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            centres = KMeans(n_topics, max_iter=15, random_state=self.seed, **effort).fit(some).cluster_centers_
        axes = sharpness * unit_rows(centres).T
        return np.concatenate(by_rows(lambda rows: normalized_rows(np.exp(rows @ axes)), vectors, self.resources))


def only(vocabulary: Vocabulary, kept: Array) -> Vocabulary:
    terms = {name: list(compress(own, kept[vocabulary.rows(name)])) for name, own in vocabulary.terms.items()}
    return replace(vocabulary, terms=terms, frequencies=vocabulary.frequencies[kept])


def require_words(vocabulary: Vocabulary, n_topics: int, noun: str) -> None:
    if (n_words := len(vocabulary.terms[vocabulary.modality()])) < n_topics:
        raise UsageError(
            f"{n_topics:,} {noun} are too many for {n_words:,} words. Choose fewer, or lower min_frequency."
        )
