"""Regularized EM for p(w|d) = sum_t phi_wt theta_td, over any source of sparse documents.

Results are the same, bit for bit, for any number of threads and however a source cuts its blocks.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.blocks import Block, cut_at_multiples
from coocdb.models.em_kernels import scale_columns, sum_positive
from coocdb.models.inference import Inference, Likelihood
from coocdb.models.lanes import padded, padded_zeros
from coocdb.models.regularizer import Regularizer, State
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources

if TYPE_CHECKING:
    from coocdb.models.reference import Reference

_MATRICES_HELD = 5  # Phi, its counts, two levels of sums, and a regularizer's term
_SUMMED_DOCUMENTS = 1 << 15  # a float32 sum of many more would begin to lose its small terms
_THETA_FLOATS = 1 << 21
_ONLINE_FLOOR = 1e-12  # of Phi: a word absent from many batches must not reach 0, where it would stay


class DivergedError(UsageError):
    """Regularizers so strong that no model is left."""


@dataclass
class Corpus:
    """Documents or pseudo-documents, and the part that they play in a pass."""

    blocks: Iterable[Block]  # read once in each pass
    weight: float = 1.0  # of their counts in Phi
    theta: Array | None = None  # (documents, topics): each pass starts from it and writes it; otherwise from 1/T
    regularizers: Sequence[Regularizer] | None = None  # of their Theta, in place of the engine's
    n_documents: int = 0  # these two are counted whenever the engine reads the blocks
    n_empty: int = 0


@dataclass(frozen=True)
class Online:
    """Update k, after `batch_size` documents, moves the counts by the share (delay + k) ** -forgetting."""

    batch_size: int = 1000
    delay: float = 1.0
    forgetting: float = 0.6


def random_phi(n_words: int, n_topics: int, seed: int | None) -> Array:
    return 1 - np.random.default_rng(seed).random((n_words, n_topics), np.float32)


def require_memory(n_words: int, n_topics: int, resources: Resources) -> int:
    """The bytes of the budget that an engine of this size leaves. One that does not fit is refused."""
    needed = _MATRICES_HELD * 4 * n_words * n_topics
    if needed > resources.budget_bytes:
        raise UsageError(
            f"{n_topics:,} topics of {n_words:,} words need {math.ceil(needed / 2**20):,}MiB, more than the memory "
            "budget. Raise memory, or choose fewer topics or words."
        )
    return resources.budget_bytes - needed


class Engine:
    """Holds Phi and improves it. The starting `phi` is (words, topics), and need not be normalized."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        phi: Array,
        resources: Resources,
        *,
        n_iterations: int = 10,
        regularizers: Sequence[Regularizer] = (),
        reference: "Reference | None" = None,
    ) -> None:
        if phi.ndim != 2 or len(phi) != len(vocabulary):
            raise UsageError(f"Phi must have a row for each of {len(vocabulary):,} words, and has shape {phi.shape}.")
        self.vocabulary = vocabulary
        self.resources = resources
        self.n_topics = phi.shape[1]
        self.n_iterations = n_iterations
        self.regularizers = regularizers
        self.reference = reference
        self.n_passes = 0  # the regularizers' clock
        self.n_updates = 0  # the online clock
        self._memo: dict[Any, Any] = {}
        # Both are replaced, never written to, so copies of the engine can share them.
        self._phi, self._counts = padded(phi), padded_zeros(*phi.shape)
        self._normalize(self._phi, self._phi)

    @classmethod
    def resumed(
        cls, vocabulary: Vocabulary, phi: Array, counts: Array, n_passes: int, resources: Resources, **options: Any
    ) -> Self:
        """An engine as it was after `n_passes`."""
        engine = cls(vocabulary, phi, resources, **options)
        engine._counts, engine.n_passes = padded(counts), n_passes
        return engine

    @property
    def phi(self) -> Array:
        """p(w|t) as (words, topics). Each modality's part of a column sums to 1, or to 0 if the topic collapsed."""
        return self._phi[:, : self.n_topics]

    @property
    def counts(self) -> Array:
        """n_wt of the last update, before regularization."""
        return self._counts[:, : self.n_topics]

    def check(self, regularizers: Sequence[Regularizer]) -> None:
        """Refuse regularizers that cannot work on this model, and let them prepare what they need."""
        for regularizer in regularizers:
            regularizer.check(self._state(self._counts).of(regularizer.modality))

    def fork(self, regularizers: Sequence[Regularizer]) -> Self:
        """An engine that goes on from here under other regularizers."""
        other = copy.copy(self)
        other.regularizers = regularizers
        return other

    def offline_pass(self, corpus: Corpus, *extra: Corpus, settled: Array | None = None) -> float:
        """One update from all documents. Gives the perplexity of `corpus` under the Phi that the pass began with.

        `settled` is n_wt of further documents, which are not read.
        """
        likelihood = Likelihood()
        counts = self._expected_counts(corpus, self._pieces(corpus), likelihood)
        self._update(counts, extra, settled)
        self.n_passes += 1
        return likelihood.perplexity

    def online_pass(self, corpus: Corpus, *extra: Corpus, online: Online) -> float:
        """An update after each batch, which also reads all of `extra`. Gives the perplexity met along the way.

        A batch is scaled up to the vocabulary's total frequency, so a strength means the same as offline.
        """
        likelihood = Likelihood()
        masses = self.vocabulary.frequencies * self.vocabulary.row_weights * corpus.weight
        topic_masses = np.zeros((len(masses), 1), np.float32)
        for rows in map(self.vocabulary.rows, self.vocabulary.terms):
            topic_masses[rows] = masses[rows].sum() / self.n_topics
        if not self._counts.any():
            self._counts = padded(self.phi * topic_masses)
        pieces = self._pieces(corpus, online.batch_size)
        for _, grouped in groupby(pieces, lambda piece: piece[0] // online.batch_size):
            batch = list(grouped)
            counts = self._expected_counts(corpus, batch, likelihood)
            if mass := float(counts.sum()):
                counts *= float(masses.sum()) / mass
                counts[:, : self.n_topics] += _ONLINE_FLOOR * topic_masses
                self.n_updates += 1
                n_documents = sum(block.n_documents for _, block in batch)
                # A short last batch is weaker evidence, unless it is the whole corpus.
                fullness = n_documents / online.batch_size if batch[0][0] else 1
                self._update(counts, extra, share=fullness * (online.delay + self.n_updates) ** -online.forgetting)
        self.n_passes += 1
        return likelihood.perplexity

    def infer(self, corpus: Corpus) -> Iterator[Array]:
        """Theta as (documents, topics), some rows at a time. A document that no topic explains has zeros."""
        inference = self._inference(corpus)
        for first, block in self._pieces(corpus):
            yield inference.run(first, block)[0][:, : self.n_topics]

    def perplexity(self, corpus: Corpus) -> float:
        """Under the present Phi, with Theta fitted to these documents."""
        inference, likelihood = self._inference(corpus), Likelihood()
        for first, block in self._pieces(corpus):
            inference.run(first, block, likelihood)
        return likelihood.perplexity

    def _pieces(self, corpus: Corpus, *steps: int) -> Iterator[tuple[int, Block]]:
        """Blocks whose Theta is small, each with its first document's number."""
        step = min(1 << max(6, (_THETA_FLOATS // self.n_topics).bit_length() - 1), _SUMMED_DOCUMENTS)
        corpus.n_documents = corpus.n_empty = 0
        for first, block in cut_at_multiples(corpus.blocks, step, *steps):
            corpus.n_documents += block.n_documents
            corpus.n_empty += int(np.count_nonzero(np.diff(block.offsets) == 0))
            yield first, block

    def _state(self, counts: Array) -> State:
        counts = counts[:, : self.n_topics]
        return State(self.phi, counts, self.vocabulary, self.resources, self.reference, memo=self._memo)

    def _inference(self, corpus: Corpus) -> Inference:
        regularizers = self.regularizers if corpus.regularizers is None else corpus.regularizers
        active = [(one, tau) for one in regularizers if (tau := one.strength(self.n_passes))]
        return Inference(self._phi, self._state(self._counts), active, self.n_iterations, corpus.theta)

    def _expected_counts(self, corpus: Corpus, pieces: Iterable[tuple[int, Block]], likelihood: Likelihood) -> Array:
        """The E-step. The factor phi_wt is common to all of a word's cells, and comes in once at the end."""
        inference, total = self._inference(corpus), None
        for _, group in groupby(pieces, lambda piece: piece[0] // _SUMMED_DOCUMENTS):
            sums = padded_zeros(*self._phi.shape)
            for first, block in group:
                theta, ratios = inference.run(first, block, likelihood)
                block._replace(counts=ratios).add_transposed_times(theta, sums, self.resources)
            total = sums if total is None else np.add(total, sums, out=total)
        total = padded_zeros(*self._phi.shape) if total is None else np.multiply(total, self._phi, out=total)
        return total if corpus.weight == 1 else np.multiply(total, corpus.weight, out=total)

    def _update(self, counts: Array, extra: Sequence[Corpus], settled: Array | None = None, share: float = 1) -> None:
        """The M-step."""
        for corpus in extra:
            counts += self._expected_counts(corpus, self._pieces(corpus), Likelihood())
        if settled is not None:
            counts[:, : self.n_topics] += settled
        if share < 1:
            counts *= share
            counts += (1 - share) * self._counts
        state, phi, regularized = self._state(counts), padded_zeros(*counts.shape), counts
        for regularizer in self.regularizers:
            if regularizer.changes_phi and (tau := regularizer.strength(self.n_passes)):
                if regularized is counts:
                    regularized = phi
                    regularized[:] = counts
                rows = self.vocabulary.rows(regularizer.modality)
                with np.errstate(over="ignore", invalid="ignore"):  # reported just below
                    regularizer.add_phi_term(state.of(regularizer.modality), tau, regularized[rows, : self.n_topics])
        self._normalize(regularized, phi)
        self._phi, self._counts = phi, counts

    def _normalize(self, counts: Array, out: Array) -> None:
        for name in self.vocabulary.terms:
            rows, sums = self.vocabulary.rows(name), np.zeros(counts.shape[1])
            sum_positive(counts[rows], sums)
            if not np.isfinite(sums).all():
                raise DivergedError("The counts overflowed or are not numbers. Lower the regularizers' strengths.")
            alive = sums > np.finfo(np.float32).tiny
            if not alive.any():
                raise DivergedError(
                    f"Every topic collapsed in modality {name!r} in pass {self.n_passes + 1}: no word has any weight "
                    "left. Lower the regularizers' strengths, or start them later."
                )
            scale_columns(counts[rows], (alive / np.where(alive, sums, 1)).astype(np.float32), out[rows])
