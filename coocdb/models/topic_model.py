"""The topic model as a scikit-learn estimator: its settings, and what a trained one answers."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models import archive, checks, model_file
from coocdb.models.blocks import Block
from coocdb.models.engine import Corpus, Engine
from coocdb.models.fitted import Fitted
from coocdb.models.fitting import Fitting, regularizers_of
from coocdb.models.inputs import blocks_of, rereadable
from coocdb.models.ranking import top_terms
from coocdb.models.reference import Reference
from coocdb.models.regularizer import Regularizer
from coocdb.models.training import Trial
from coocdb.resources import DEFAULT_MEMORY, Resources


class NotFittedError(UsageError, exceptions.NotFittedError):
    """A model that was asked for results before it was trained."""


class TopicModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """p(w|d) = sum_t phi_wt theta_td, fitted by regularized EM. Without regularizers it is PLSA.

    Documents are a store or its path, a matrix of counts with a row for each, or an iterable of texts or token lists.

    `vocabulary` lists the words to model, or names a matrix's columns. Otherwise words are chosen by `min_frequency`,
    `min_documents`, `max_share` of the documents, `max_terms` and `stop_words`, which are automatic by default.
    `modalities` maps names to weights; the first is the model's main one. By default only the store's main one is used.
    `regularizers` are objects or texts such as "top-words:tau=0.5". They take word pairs from the `reference` store,
    by default the training one. With `max_perplexity_loss`, the strength of `tune` is searched for.
    `n_iterations` fits a document's Theta. With `batch_size`, EM is online: update k has the weight
    (`delay` + k) ** -`forgetting`. `coherence` names measures to record after each pass.
    """

    KIND: ClassVar[str] = "topic model"

    def __init__(
        self,
        n_topics: int = 20,
        *,
        n_passes: int = 30,
        vocabulary: Any = None,
        min_frequency: Any = None,
        min_documents: Any = None,
        max_share: Any = None,
        max_terms: Any = None,
        stop_words: Any = "auto",
        modalities: Any = None,
        regularizers: Any = (),
        reference: Any = None,
        max_perplexity_loss: float | None = None,
        tune: Regularizer | str | None = None,
        n_iterations: int = 10,
        batch_size: int | None = None,
        delay: float = 1.0,
        forgetting: float = 0.6,
        coherence: Any = None,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_topics = n_topics
        self.n_passes = n_passes
        self.vocabulary = vocabulary
        self.min_frequency = min_frequency
        self.min_documents = min_documents
        self.max_share = max_share
        self.max_terms = max_terms
        self.stop_words = stop_words
        self.modalities = modalities
        self.regularizers = regularizers
        self.reference = reference
        self.max_perplexity_loss = max_perplexity_loss
        self.tune = tune
        self.n_iterations = n_iterations
        self.batch_size = batch_size
        self.delay = delay
        self.forgetting = forgetting
        self.coherence = coherence
        self.memory = memory
        self.jobs = jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, held_out: Any = None, phi: Any = None) -> Self:
        """Train anew. `held_out` documents are scored after each pass. `phi` is a start, as (terms, topics)."""
        with Fitting.of(self.get_params(deep=False), X) as fitting:
            return self._keep(fitting.fit(held_out, phi), fitting.reference)

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Array:
        """`fit`, then `transform` of the same documents, which may be an iterator."""
        documents = rereadable(X)
        return self.fit(documents, **options).transform(documents)

    def partial_fit(self, X: Any, y: Any = None, *, held_out: Any = None, n_passes: int = 6) -> Self:
        """Take in new documents and words; each topic keeps its number. An untrained model is fitted.

        Of a store that the model has read before, the new documents get `n_passes`, then all get one more.
        Other documents are all new, and add to the counts that the model has.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, held_out=held_out)
        checks.require({"n_passes": n_passes}, n_passes=checks.COUNT)
        with Fitting.of(self.get_params(deep=False), X, self._fitted, self.__dict__.get("_reference")) as fitting:
            return self._keep(fitting.update(self._fitted, n_passes, held_out), fitting.reference)

    def transform(self, X: Any) -> Array:
        """Theta as (documents, topics). Rows sum to 1: a document without known words is even over the topics."""
        with self._reading(X) as (engine, blocks):
            theta = np.concatenate([np.zeros((0, engine.n_topics), np.float32), *engine.infer(Corpus(blocks))])
        theta[~theta.any(axis=1)] = (living := engine.phi.any(axis=0)) / np.count_nonzero(living)
        return theta

    def perplexity(self, X: Any = None) -> float:
        """Of the documents last trained on, or of others, with their Theta fitted to them."""
        if X is None:
            return self._fitted.perplexity
        with self._reading(X) as (engine, blocks):
            return engine.perplexity(Corpus(blocks))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-likelihood of a token, so that higher is better."""
        return -float(np.log(self.perplexity(X)))

    def top_words(self, top: int = 10, *, modality: str | None = None, weights: bool = False) -> list[list[Any]]:
        """Each topic's likeliest words, or (word, probability) with `weights`. A collapsed topic has none."""
        checks.require({"top": top}, top=checks.COUNT)
        topics = top_terms(self.components(modality).T, self.terms(modality), top, Resources.of(jobs=self.jobs))
        return topics if weights else [[term for term, _ in topic] for topic in topics]

    def components(self, modality: str | None = None) -> Array:
        """p(w|t) of a modality, as (topics, terms)."""
        return self._fitted.phi[self._fitted.vocabulary.rows(modality)].T

    def terms(self, modality: str | None = None) -> list[str]:
        """A modality's terms, in the order of `components`."""
        return self._fitted.vocabulary.terms[self._fitted.vocabulary.modality(modality)]

    def to_pyldavis(self, X: Any) -> dict[str, Any]:
        """The arguments of `pyLDAvis.prepare`, without collapsed topics and documents that have no known word."""
        X = rereadable(X)
        vocabulary, living = self._fitted.vocabulary, self.components_.any(axis=1)
        with self._reading(X) as (_, blocks):
            sums = [block.matrix(len(vocabulary))[:, vocabulary.rows()].sum(axis=1) for block in blocks]
        lengths, theta = np.concatenate([np.zeros(0), *sums]), self.transform(X)[:, living]
        kept = (lengths > 0) & theta.any(axis=1)
        if not kept.any():
            raise UsageError("These documents hold none of the model's words. Give the ones that it was trained on.")
        return {
            "topic_term_dists": self.components_[living].astype(np.float64),
            "doc_topic_dists": theta[kept] / theta[kept].sum(axis=1, keepdims=True, dtype=np.float64),
            "doc_lengths": lengths[kept],
            "vocab": self.terms_,
            "term_frequency": vocabulary.frequencies[vocabulary.rows()],
            "sort_topics": False,
            "start_index": 0,
        }

    def plot_trade_off(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Any:
        """Coherence against perplexity for the strengths tried, as a matplotlib Figure; saved too if given a path."""
        from coocdb.models.plots import trade_off_plot

        return trade_off_plot(self.trade_off_, self.max_perplexity_loss, path, overwrite)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one file of arrays and JSON. It appears whole or not at all."""
        archive.write(path, self.KIND, *model_file.pack(self.get_params(deep=False), self._fitted), overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` wrote."""
        with archive.reading(path, cls.KIND) as (header, arrays):
            parameters, fitted = model_file.unpack(header, arrays)
            return cls(**parameters)._keep(fitted, None)

    @property
    def components_(self) -> Array:
        """p(w|t) of the main modality, as (topics, terms)."""
        return self.components()

    @property
    def terms_(self) -> list[str]:
        """The main modality's terms."""
        return self.terms()

    @property
    def modalities_(self) -> dict[str, float]:
        """Each modality's weight."""
        vocabulary = self._fitted.vocabulary
        return {name: vocabulary.weights.get(name, 1.0) for name in vocabulary.terms}

    @property
    def topic_shares_(self) -> Array:
        """Each topic's share of the tokens."""
        totals = self._fitted.counts.sum(axis=0, dtype=np.float64)
        return totals / (totals.sum() or 1)

    @property
    def collapsed_topics_(self) -> list[int]:
        """The topics that have lost all their words."""
        return np.flatnonzero(~self.components_.any(axis=1)).tolist()

    @property
    def history_(self) -> list[dict[str, float]]:
        """The scores after each pass, and after each update."""
        return self._fitted.history

    @property
    def trade_off_(self) -> list[Trial]:
        """The strengths that `max_perplexity_loss` tried, from 0 up."""
        return self._fitted.trials

    @property
    def regularizers_(self) -> list[Regularizer]:
        """The regularizers in force, the tuned one with the strength that was found."""
        return regularizers_of(self.get_params(deep=False), self._fitted)

    @property
    def n_documents_(self) -> int:
        """How many documents it was trained on."""
        return self._fitted.n_documents

    @property
    def n_skipped_(self) -> int:
        """Of those documents, the ones without any of the model's words."""
        return self._fitted.n_skipped

    @property
    def n_features_in_(self) -> int:
        """The number of terms in all modalities."""
        return len(self._fitted.vocabulary)

    @property
    def _n_features_out(self) -> int:
        return self._fitted.phi.shape[1]

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("The model is not trained yet. Call fit first.")
        return self.fitted_

    def _keep(self, fitted: Fitted, reference: Reference | None) -> Self:
        self.fitted_, self._reference = fitted, reference
        return self

    @contextmanager
    def _reading(self, documents: Any) -> Iterator[tuple[Engine, Iterable[Block]]]:
        fitted, resources = self._fitted, Resources.of(self.memory, self.jobs)
        regularizers = [one for one in self.regularizers_ if one.changes_theta]
        options: dict[str, Any] = {"n_iterations": self.n_iterations, "regularizers": regularizers}
        engine = Engine.resumed(fitted.vocabulary, fitted.phi, fitted.counts, fitted.n_passes, resources, **options)
        engine.check(regularizers)
        with blocks_of(documents, fitted.vocabulary, fitted.tokenization, resources) as blocks:
            yield engine, blocks

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_reference"}  # open files
