"""The regularizers that come with coocdb. Each docstring gives the term that is added to n_wt or n_td."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import coo_array, csr_array

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.blocks import Block
from coocdb.models.lanes import padded
from coocdb.models.ranking import heaviest
from coocdb.models.regularizer import Regularizer, State
from coocdb.query.measures import Measure, measure_of

_PROBED_WORDS = 200
_PAIRS_AT_ONCE = 1 << 19  # so that the arrays of one lookup stay in the cache


@dataclass(frozen=True)
class SmoothPhi(Regularizer):
    """r_wt = tau beta_w. beta is 1; or `words` lists those where it is 1, maps words to it, or is "frequency"."""

    tau: float = 0.1
    _: KW_ONLY
    words: Any = None
    sign: ClassVar[int] = 1

    def phi_term(self, state: State) -> Any:
        if self.words is None:
            return self.sign
        if isinstance(self.words, str):
            return self.sign * state.vocabulary.shares[state.vocabulary.rows(state.modality), None]
        beta = self.words if isinstance(self.words, Mapping) else dict.fromkeys(self.words, 1)
        return self.sign * np.array([beta.get(term, 0) for term in state.terms])[:, None]

    def check(self, state: State) -> None:
        super().check(state)
        if isinstance(self.words, str) and self.words != "frequency":
            raise UsageError(f"words must be a list, a dict or 'frequency', not {self.words!r}.")
        if not np.any(self.phi_term(state)):
            raise UsageError(f"{type(self).__name__}: the model has none of these words. Give them as in terms_.")


@dataclass(frozen=True)
class SparsePhi(SmoothPhi):
    """r_wt = -tau beta_w. It waits some passes, until rare words have settled in their topics."""

    _: KW_ONLY
    start: int = 5
    sign: ClassVar[int] = -1


@dataclass(frozen=True)
class SmoothTheta(Regularizer):
    """r_td = tau."""

    tau: float = 0.1

    def theta_term(self, state: State) -> tuple[Any, Any]:
        return 0.0, 1.0


@dataclass(frozen=True)
class SparseTheta(Regularizer):
    """r_td = -tau."""

    tau: float = 0.1
    _: KW_ONLY
    start: int = 5

    def theta_term(self, state: State) -> tuple[Any, Any]:
        return 0.0, -1.0


@dataclass(frozen=True)
class Decorrelation(Regularizer):
    """r_wt = -tau phi_wt (sum of phi_ws over the other topics s among `topics`)."""

    tau: float = 1e4

    def phi_term(self, state: State) -> Any:
        term = state.phi - state.phi[:, self.columns].sum(axis=1, keepdims=True)
        return np.multiply(term, state.phi, out=term)


@dataclass(frozen=True)
class TopicSelection(Regularizer):
    """r_td = -tau n_td n / (T n_t), which starves the small topics."""

    tau: float = 0.2
    _: KW_ONLY
    start: int = 5

    def theta_term(self, state: State) -> tuple[Any, Any]:
        totals = state.topic_totals
        return np.divide(-totals.mean(), totals, out=np.zeros_like(totals), where=totals > 1e-20 * totals.mean()), 0.0


@dataclass(frozen=True)
class _OfPairs(Regularizer):
    _: KW_ONLY
    counts: str = "tf"
    min_count: int = 1

    def matrix(self, state: State) -> csr_array:
        raise NotImplementedError

    def phi_term(self, state: State) -> Any:
        return Block.sharing(self.matrix(state)).times(padded(state.counts), state.resources)[:, : state.n_topics]

    def check(self, state: State) -> None:
        super().check(state)
        _require_whole(self, "min_count")
        matrix = self.matrix(state)
        if not np.isfinite(matrix.data).all():
            raise UsageError(f"{type(self).__name__}: f must be finite for every pair.")
        if not matrix.nnz:
            raise _no_pairs(self)


@dataclass(frozen=True)
class Generalized(_OfPairs):
    """r_ut = tau (sum over v of f(u, v) n_vt).

    `f` is a pair measure's name, or a function of a `Table` of arrays, both on the reference store's pairs;
    or a dict from (u, v) to a number; or a sparse matrix with its terms, as `store.matrix` returns them.
    """

    tau: float = 0.01
    _: KW_ONLY
    f: Any = "ppmi"

    def matrix(self, state: State) -> csr_array:
        if isinstance(self.f, str) or callable(self.f):
            function = measure_of(self.f, self.counts) if isinstance(self.f, str) else self.f
            return state.pairs.matrix(function, self.counts, self.min_count)
        if id(self) not in state.memo:
            state.memo[id(self)] = self, self._given_matrix(state.terms)
        return state.memo[id(self)][1]

    def _given_matrix(self, terms: list[str]) -> csr_array:
        row_of = {term: row for row, term in enumerate(terms)}
        try:
            if isinstance(self.f, Mapping):
                u, v = np.array([[row_of.get(word, -1) for word in pair] for pair in self.f]).reshape(-1, 2).T
                values = np.array(list(self.f.values()), np.float32)
            else:
                given, places = coo_array(self.f[0]), np.array([row_of.get(term, -1) for term in self.f[1]])
                u, v, values = places[given.row], places[given.col], given.data.astype(np.float32)
        except (TypeError, ValueError, IndexError):
            raise UsageError("f must be a measure's name, a function, {(u, v): number} or (matrix, terms).") from None
        kept = (u >= 0) & (v >= 0) & (values != 0)
        return csr_array((values[kept], (u[kept].astype(np.int32), v[kept].astype(np.int32))), shape=(len(terms),) * 2)


@dataclass(frozen=True)
class Coherence(_OfPairs):
    """The generalized regularizer with f = PPMI, less ln `shift`."""

    tau: float = 0.03
    _: KW_ONLY
    counts: str = "df"
    min_count: int = 5
    shift: float = 1.0

    def matrix(self, state: State) -> csr_array:
        return state.pairs.matrix(measure_of("ppmi", self.counts, self.shift), self.counts, self.min_count)


@dataclass(frozen=True)
class KL(_OfPairs):
    """The generalized regularizer with f = P(u|v), from "tf", "df" or whole-"document" counts."""

    tau: float = 0.1

    def matrix(self, state: State) -> csr_array:
        return state.pairs.matrix(measure_of("conditional", self.counts), self.counts, self.min_count)

    def phi_term(self, state: State) -> Any:
        if self.counts == "document":
            return state.pairs.conditional_in_documents(state.counts)
        return super().phi_term(state)

    def check(self, state: State) -> None:
        if self.counts != "document":
            return super().check(state)
        Regularizer.check(self, state)
        if self.min_count != 1:
            raise UsageError("KL: min_count applies to tf and df, not to whole-document counts.")
        if not state.pairs.conditional_in_documents(np.ones((len(state.terms), 1), np.float32)).any():
            raise _no_pairs(self)


@dataclass(frozen=True)
class TopWords(Regularizer):
    """Reweights each topic's heaviest words by their PPMI with its top words, and leaves the rest alone.

    Among the `candidates`, n'_wt is n_wt exp(tau s_w) rescaled to the same total, where s_w is the mean PPMI of w
    with the `top` words other than itself. Each of the `rounds` takes the top words that the last one gave.
    """

    tau: float = 0.5
    _: KW_ONLY
    start: int = 5
    counts: str = "tf"
    min_count: int = 5
    shift: float = 1.0
    top: int = 10
    candidates: int = 200
    rounds: int = 3

    @property
    def _measure(self) -> Measure:
        return measure_of("ppmi", self.counts, self.shift)

    def add_phi_term(self, state: State, tau: float, total: Array) -> None:
        topics = np.arange(state.n_topics)[self.columns]
        rows, weights = (array[topics] for array in heaviest(state.counts, self.candidates, state.resources))
        step = max(1, _PAIRS_AT_ONCE // (rows.shape[1] * self.top))
        for some in (slice(start, start + step) for start in range(0, len(topics), step)):
            change = self._reweighted(state, tau, rows[some], weights[some].astype(np.float64)) - weights[some]
            topic, place = np.nonzero(weights[some])
            total[rows[some][topic, place], topics[some][topic]] += change[topic, place]

    def _reweighted(self, state: State, tau: float, rows: Array, weights: Array) -> Array:
        """Both arrays are (topics, candidates), by falling weight."""
        sums, is_top, is_held = np.zeros(rows.shape), np.zeros(rows.shape, bool), weights > 0
        current = weights
        for _ in range(self.rounds):
            was_top, is_top = is_top, np.zeros(rows.shape, bool)
            np.put_along_axis(is_top, np.argsort(-current, kind="stable")[:, : self.top], True, axis=1)
            is_top &= is_held
            topic, place = np.nonzero(is_top != was_top)  # only words that enter or leave need looking up
            if not len(topic):
                break
            scores = state.pairs.scores(rows[topic], rows[topic, place, None], self._measure, self.min_count)
            signs = np.where(is_top[topic, place], 1.0, -1.0)
            sums += csr_array((signs, (topic, np.arange(len(topic)))), shape=(len(rows), len(topic))) @ scores
            n_others = (is_top.sum(axis=1, keepdims=True) - is_top).clip(min=1)
            exponents = np.where(is_held, tau * sums / n_others, -1e300)
            current = weights * np.exp(exponents - exponents.max(axis=1, keepdims=True))
            current *= weights.sum(axis=1, keepdims=True) / current.sum(axis=1, keepdims=True).clip(min=1e-300)
        return current

    def check(self, state: State) -> None:
        super().check(state)
        _require_whole(self, "min_count", "top", "candidates", "rounds")
        frequencies = state.vocabulary.frequencies[state.vocabulary.rows(state.modality)]
        known = state.pairs.known_rows
        rows = known[np.argsort(-frequencies[known], kind="stable")[:_PROBED_WORDS]]
        if not state.pairs.scores(rows[:, None], rows, self._measure, self.min_count).any():
            raise _no_pairs(self)


def _require_whole(regularizer: Regularizer, *names: str) -> None:
    for name in names:
        if not (isinstance(value := getattr(regularizer, name), Integral) and int(value) >= 1):
            raise UsageError(f"{type(regularizer).__name__}: {name} must be a whole number from 1, not {value!r}.")


def _no_pairs(regularizer: Regularizer) -> UsageError:
    return UsageError(
        f"{type(regularizer).__name__} would do nothing: it finds no pair of the model's words with a score. "
        "Lower its min_count or shift, or give a larger store as the reference."
    )


BY_NAME: dict[str, type[Regularizer]] = {
    "smooth-phi": SmoothPhi,
    "sparse-phi": SparsePhi,
    "smooth-theta": SmoothTheta,
    "sparse-theta": SparseTheta,
    "decorrelation": Decorrelation,
    "topic-selection": TopicSelection,
    "generalized": Generalized,
    "kl": KL,
    "coherence": Coherence,
    "top-words": TopWords,
}


def regularizer_of(given: Regularizer | str) -> Regularizer:
    """A regularizer as it is, or from text such as 'coherence:tau=100,decay=0.6,topics=0-9+12'."""
    if isinstance(given, Regularizer):
        return given
    name, _, options = str(given).partition(":")
    kind = BY_NAME.get(name.strip().lower().replace("_", "-"))
    if kind is None:
        raise UsageError(f"There is no regularizer {name!r}. Choose from: {', '.join(BY_NAME)}.")
    allowed, values = [key for key in kind.__dataclass_fields__ if key not in ("_", "sign")], {}
    for option in filter(None, options.split(",")):
        key, _, text = option.rpartition("=")
        key = key.strip().replace("-", "_") or "tau"
        if key not in allowed:
            raise UsageError(f"{name} has no option {key!r}. It has: {', '.join(allowed)}.")
        try:
            values[key] = _option_value(key, text.strip())
        except ValueError:
            raise UsageError(f"Cannot read {option!r} in {given!r}. An example: {name}:tau=0.5,topics=0-3+7") from None
    return kind(**values)


def _option_value(key: str, text: str) -> Any:
    if key == "topics":
        ranges = [[int(end) for end in part.split("-", 1)] for part in text.split("+")]
        return [topic for ends in ranges for topic in range(ends[0], min(ends[-1], ends[0] + (1 << 16)) + 1)]
    if key == "words":
        return text if text == "frequency" else text.split("+")
    if key in ("counts", "modality", "f"):
        return text
    return float(text) if key in ("tau", "decay", "shift") else int(text)
