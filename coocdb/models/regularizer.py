"""What a regularizer is given, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources

if TYPE_CHECKING:
    from coocdb.models.reference import Reference, ReferencePairs


@dataclass(frozen=True)
class State:
    """The model, to be read only. A term of Phi sees its own modality's rows; a term of Theta sees all."""

    phi: Array  # (words, topics), as the documents were read with
    counts: Array  # n_wt: the new ones for a term of Phi, the last update's for a term of Theta
    vocabulary: Vocabulary
    resources: Resources
    reference: "Reference | None" = None
    modality: str | None = None
    memo: dict[Any, Any] = field(default_factory=dict)  # lasts as long as the vocabulary; for what is slow to prepare

    @property
    def n_topics(self) -> int:
        return self.phi.shape[1]

    @property
    def terms(self) -> list[str]:
        return self.vocabulary.terms[self.vocabulary.modality(self.modality)]

    @cached_property
    def topic_totals(self) -> Array:
        """n_t. All 0 before the first update."""
        return self.counts.sum(axis=0, dtype=np.float64)

    @property
    def pairs(self) -> "ReferencePairs":
        """What the reference store knows of the pairs of `terms`."""
        if self.reference is None:
            raise UsageError("This regularizer needs word pairs, and a matrix has none. Give a store as the reference.")
        return self.reference.pairs(self.vocabulary, self.modality)

    def of(self, modality: str | None) -> "State":
        rows = self.vocabulary.rows(modality)
        return replace(self, phi=self.phi[rows], counts=self.counts[rows], modality=modality)


@dataclass(frozen=True)
class Regularizer:
    """Subclass it and define one or more of the three terms, each for a strength of 1.

    In pass p, counted from 0, the strength is tau * decay ** (p - start) if start <= p < stop, and otherwise 0.
    Only `topics` are changed, by default all. A term of Phi acts on `modality`, by default the model's main one.
    """

    tau: float = 1.0
    _: KW_ONLY
    decay: float = 1.0
    start: int = 0
    stop: int | None = None
    topics: Sequence[int] | None = None
    modality: str | None = None

    def phi_term(self, state: State) -> Any:
        """r_wt = phi_wt dR/dphi_wt: anything that broadcasts to (words, topics)."""
        return 0.0

    def theta_term(self, state: State) -> tuple[Any, Any]:
        """(a, b), each a number or one for each topic, for r_td = a_t n_td + b_t. This form runs in the kernel."""
        return 0.0, 0.0

    def document_term(self, state: State, first: int, theta: Array, counts: Array) -> Any:
        """Any other r_td, from Theta and n_td of the documents from `first` on, both as (documents, topics)."""
        return 0.0

    def add_phi_term(self, state: State, tau: float, total: Array) -> None:
        """Add tau r_wt to `total`. Override this, and not `phi_term`, for a term that is not linear in tau."""
        self.add_to_topics(total, tau, self.phi_term(state))

    def check(self, state: State) -> None:
        """Refuse, before training starts, what cannot work. `state` is that of the regularizer's modality."""
        name = type(self).__name__
        if not (isinstance(self.tau, Real) and abs(float(self.tau)) < math.inf):
            raise UsageError(f"{name}: tau must be a finite number, not {self.tau!r}.")
        if not (isinstance(self.decay, Real) and 0 < float(self.decay) <= 1):
            raise UsageError(f"{name}: decay must be above 0 and at most 1, not {self.decay!r}.")
        bounds = [self.start, self.start + 1 if self.stop is None and isinstance(self.start, int) else self.stop]
        if not (all(isinstance(bound, Integral) for bound in bounds) and 0 <= self.start < (bounds[1] or 0)):
            raise UsageError(f"{name}: start and stop must be passes, from 0 and in that order, not {bounds}.")
        if self.topics is not None and not (len(self.topics) and set(self.topics) <= set(range(state.n_topics))):
            raise UsageError(f"{name}: topics must list numbers from 0 to {state.n_topics - 1}, not {self.topics}.")

    def strength(self, pass_number: int) -> float:
        """tau in a pass, under the schedule."""
        is_active = self.start <= pass_number < (math.inf if self.stop is None else self.stop)
        return self.tau * self.decay ** (pass_number - self.start) if is_active else 0.0

    @property
    def columns(self) -> Any:
        """`topics` as an index."""
        return slice(None) if self.topics is None else sorted(set(self.topics))

    def add_to_topics(self, total: Array, tau: float, term: Any) -> None:
        """Add tau times a term to the columns of `topics`."""
        term = np.multiply(term, tau, dtype=np.float32)
        try:
            total[..., self.columns] += np.broadcast_to(term, total.shape)[..., self.columns]
        except ValueError:
            raise UsageError(f"{type(self).__name__} gave a term of shape {term.shape}, not {total.shape}.") from None

    @property
    def changes_phi(self) -> bool:
        """Whether it defines a term of Phi."""
        return self._overrides("phi_term") or self._overrides("add_phi_term")

    @property
    def changes_theta(self) -> bool:
        """Whether it defines a term of Theta."""
        return self._overrides("theta_term") or self.changes_documents

    @property
    def changes_documents(self) -> bool:
        """Whether it defines `document_term`."""
        return self._overrides("document_term")

    def _overrides(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Regularizer, method)
