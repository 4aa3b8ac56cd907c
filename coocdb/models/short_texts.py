"""Topic models for short texts, fitted to a store's pair counts: a few words say too little of their own Theta."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, normalized_rows, offsets_of, ranges_by_weight
from coocdb.errors import UsageError
from coocdb.models import checks
from coocdb.models.blocks import BLOCK_CELLS, Block
from coocdb.models.engine import Corpus, Engine, require_memory
from coocdb.models.pair_documents import Weighting
from coocdb.models.pair_fitting import PairFitting, require_words
from coocdb.models.svd import truncated_svd
from coocdb.models.topic_model import TopicModel
from coocdb.resources import DEFAULT_MEMORY


class _PairTopicModel(TopicModel):
    """`window` defaults to the store's; any other is counted again from its documents. The rest is as in TopicModel."""

    _ITERATIONS: ClassVar[int]

    def __init__(
        self,
        n_topics: int = 20,
        *,
        n_passes: int = 30,
        window: int | None = None,
        vocabulary: Any = None,
        min_frequency: Any = None,
        min_documents: Any = None,
        max_share: Any = None,
        max_terms: Any = None,
        stop_words: Any = "auto",
        modalities: Any = None,
        regularizers: Any = (),
        reference: Any = None,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
        random_state: Any = 0,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "window", "__class__")}
        super().__init__(**given)
        self.window = window

    def fit(self, X: Any, y: Any = None, *, held_out: Any = None, phi: Any = None) -> Self:
        """Train anew on the pairs of a store, its path, or texts."""
        if held_out is not None or phi is not None:
            raise UsageError(f"{self.KIND} takes neither held-out documents nor a starting phi.")
        return self._fit(X, self.n_passes, is_update=False)

    def partial_fit(self, X: Any, y: Any = None, *, held_out: Any = None, n_passes: int = 6) -> Self:
        """Fit all the pairs of a store that has grown, starting from the present topics, which keep their numbers."""
        if held_out is not None or not self.__sklearn_is_fitted__():
            return self.fit(X, held_out=held_out)
        checks.require({"n_passes": n_passes}, n_passes=checks.COUNT)
        return self._fit(X, n_passes, is_update=True)

    def transform(self, X: Any) -> Array:
        """Each document's topics. Rows sum to 1: a document without known words is even over the topics."""
        with self._reading(X) as (engine, blocks):
            parts = [self._document_topics(engine, block) for block in blocks]
        theta = np.concatenate([np.zeros((0, engine.n_topics), np.float32), *parts])
        theta[~theta.any(axis=1)] = engine.phi.any(axis=0)
        return normalized_rows(theta)

    def _fit(self, X: Any, n_passes: int, is_update: bool) -> Self:
        with PairFitting.start(self.get_params(deep=False), X) as fitting:
            if is_update:
                fitting.require_same_kind(self.fitted_)
                fitting.require_grown(self.fitted_.sources)
            vocabulary, resources = fitting.choose_vocabulary(), fitting.resources
            require_words(vocabulary, self.n_topics, "topics")
            require_memory(len(vocabulary), 2 * self.n_topics, resources)
            counts = fitting.pair_counts(vocabulary, self.window or fitting.generation.catalog.settings.window)
            if is_update:
                theta = normalized_rows(self.fitted_.grown(vocabulary)[0] * self.topic_shares_.astype(np.float32))
            else:
                ppmi = counts.documents(Weighting("ppmi", smoothing=0.75))
                left, values = truncated_svd(ppmi, self.n_topics + 1, 2, fitting.seed, resources)
                theta = fitting.clustered(left * np.sqrt(values), vocabulary.rows().stop, self.n_topics)
            corpus, history = Corpus(counts.documents(Weighting()), theta=theta), []
            engine = fitting.engine(vocabulary, theta * vocabulary.frequencies[:, None], self._ITERATIONS, n_passes)
            with resources.progress.bar("Training", n_passes, "passes") as advance:
                for _ in range(n_passes):
                    history.append({"perplexity": engine.offline_pass(corpus)})
                    self._after_pass(engine, theta)
                    advance(1)
            history = [*history[1:], {"perplexity": engine.perplexity(corpus)}]  # a pass measures the Phi before it
            fitted = fitting.result(engine, corpus, history, fitting.marks(), [])
            n_documents = fitting.generation.info().documents
            return self._keep(replace(fitted, n_documents=n_documents, n_skipped=0, theta=theta), fitting.reference)

    def _after_pass(self, engine: Engine, theta: Array) -> None:
        pass

    def _document_topics(self, engine: Engine, block: Block) -> Array:
        """The sum of the words' topics."""
        return block.matrix(len(engine.vocabulary)) @ self.fitted_.theta


class WNTM(_PairTopicModel):
    """The word network topic model: each word is a pseudo-document of its neighbours.

    A document's topics are the mean of its words'. `window` defaults to the store's; the rest is as in TopicModel.
    """

    KIND = "WNTM"
    _ITERATIONS = 2


class BTM(_PairTopicModel):
    """The biterm topic model, p(u,v) = sum_t pi_t phi_ut phi_vt.

    A document's topics are the mean of p(t|u,v) over all pairs of its tokens.
    `window` defaults to the store's; the rest is as in TopicModel.
    """

    KIND = "BTM"
    _ITERATIONS = 0  # p(t|u,v) is the engine's p(t|w,d) once Theta of word v is held at p(t|v)

    def _after_pass(self, engine: Engine, theta: Array) -> None:
        theta[:] = normalized_rows(engine.phi * engine.counts.sum(axis=0))

    def _document_topics(self, engine: Engine, block: Block) -> Array:
        """Each cell is a pseudo-document of the rest of its document, which one iteration turns into p(t|u,v)."""
        assert self.fitted_.theta is not None
        engine = engine.fork(())
        engine.n_iterations, lengths = 1, np.diff(block.offsets)
        documents = np.arange(block.n_documents).repeat(lengths)
        topics = np.zeros((block.n_documents, engine.n_topics), np.float32)
        for start, stop in ranges_by_weight(lengths[documents] + engine.n_topics, BLOCK_CELLS):
            own, counts = documents[start:stop], block.counts[start:stop]
            offsets = offsets_of(lengths[own])
            shifts = block.offsets[own] - offsets[:-1]
            cells = np.arange(offsets[-1]) + shifts.repeat(lengths[own])
            others = Block(offsets, block.words[cells], block.counts[cells])
            others.counts[np.arange(start, stop) - shifts] -= counts.clip(max=1)
            theta = np.concatenate(
                list(engine.infer(Corpus([others], theta=self.fitted_.theta[block.words[start:stop]])))
            )
            topics += csr_array((counts, (own, np.arange(len(own)))), shape=(len(topics), len(own))) @ theta
        return np.where(topics.any(axis=1, keepdims=True), topics, super()._document_topics(engine, block))
