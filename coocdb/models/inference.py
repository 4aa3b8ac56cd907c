"""Fitting Theta to documents under a fixed Phi."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.blocks import Block
from coocdb.models.em_kernels import SMALLEST_PARAMETER, SMALLEST_PROBABILITY, infer_documents
from coocdb.models.lanes import padded_zeros
from coocdb.models.regularizer import Regularizer, State


@dataclass
class Likelihood:
    """Of the model mixed with the words' shares of the corpus, in the proportion of tokens that it makes impossible.

    Perplexity so stays finite, and a model gains nothing by ruling words out.
    """

    logarithm: float = 0.0
    tokens: float = 0.0
    impossible: float = 0.0  # of the tokens

    def add(self, other: "Likelihood") -> None:
        self.logarithm += other.logarithm
        self.tokens += other.tokens
        self.impossible += other.impossible

    @property
    def perplexity(self) -> float:
        if not self.tokens:
            raise UsageError("These documents hold none of the model's words, so they have no perplexity.")
        mixed = min(self.impossible / self.tokens, 0.5)
        cost = mixed and self.impossible * math.log(mixed) + (self.tokens - self.impossible) * math.log1p(-mixed)
        return math.exp(-(self.logarithm + cost) / self.tokens)


class Inference:
    """`regularizers` come with their present strengths. `kept` is a Theta to start from and to write."""

    def __init__(
        self,
        padded_phi: Array,
        state: State,
        regularizers: Sequence[tuple[Regularizer, float]],
        n_iterations: int,
        kept: Array | None,
    ) -> None:
        self._phi, self._state, self._n_iterations, self._kept = padded_phi, state, n_iterations, kept
        self._n_topics = n_topics = state.n_topics
        self._is_weighted = any(weight != 1 for weight in state.vocabulary.weights.values())
        self._by_document = [(one, tau) for one, tau in regularizers if one.changes_documents]
        self._term = padded_zeros(2, n_topics)
        self._term[0] = 1
        for regularizer, tau in regularizers:
            for row, values in zip(self._term, regularizer.theta_term(state), strict=True):
                regularizer.add_to_topics(row[:n_topics], tau, values)

    def run(self, first: int, block: Block, likelihood: Likelihood | None = None) -> tuple[Array, Array]:
        """The padded Theta of a block that begins with document `first`, and n_dw / p(w|d) for its cells."""
        vocabulary = self._state.vocabulary
        if len(block.words) and block.words.view(np.uint32).max() >= len(vocabulary):
            raise UsageError(f"A document holds a word outside the model's {len(vocabulary):,}.")
        if self._is_weighted:
            block = block._replace(counts=block.counts * vocabulary.row_weights.take(block.words))
        theta = padded_zeros(block.n_documents, self._n_topics)
        kept = None if self._kept is None else self._kept[first : first + block.n_documents]
        theta[:, : self._n_topics] = 1 / self._n_topics if kept is None else kept
        if self._by_document:
            for _ in range(self._n_iterations):
                self._iterate_in_python(first, block, theta)
        ratios = self._iterate(block, theta, 0 if self._by_document else self._n_iterations, likelihood)
        if kept is not None:
            kept[:] = theta[:, : self._n_topics]
        return theta, ratios

    def _iterate(self, block: Block, theta: Array, n_iterations: int, likelihood: Likelihood | None) -> Array:
        probabilities, ratios = np.empty_like(block.counts), np.empty_like(block.counts)

        def infer(start: int, stop: int, *space: Array) -> Likelihood | None:
            outputs = theta, probabilities, ratios
            infer_documents(self._phi, tuple(block), start, stop, n_iterations, self._term, *outputs, *space)
            cells = slice(block.offsets[start], block.offsets[stop])
            return likelihood and self._likelihood(block.words[cells], block.counts[cells], probabilities[cells])

        for part in block.run(infer, theta.shape[1], self._state.resources):
            if likelihood is not None:
                likelihood.add(part)
        return ratios

    def _likelihood(self, words: Array, counts: Array, probabilities: Array) -> Likelihood:
        impossible = np.flatnonzero(probabilities <= SMALLEST_PROBABILITY)
        probabilities[impossible] = self._state.vocabulary.shares[words[impossible]]
        np.log(probabilities, out=probabilities)
        probabilities *= counts
        return Likelihood(*(float(one.sum(dtype=np.float64)) for one in (probabilities, counts, counts[impossible])))

    def _iterate_in_python(self, first: int, block: Block, padded_theta: Array) -> None:
        ratios = block._replace(counts=self._iterate(block, padded_theta, 0, None))
        theta, (scale, offset) = padded_theta[:, : self._n_topics], self._term[:, : self._n_topics]
        counts = theta * ratios.times(self._phi, self._state.resources)[:, : self._n_topics]
        total = counts * scale + offset
        for regularizer, tau in self._by_document:
            regularizer.add_to_topics(total, tau, regularizer.document_term(self._state, first, theta, counts))
        total = total.clip(min=0)
        total /= total.sum(axis=1, keepdims=True).clip(min=SMALLEST_PROBABILITY)
        theta[:] = np.where(total > SMALLEST_PARAMETER, total, 0)
