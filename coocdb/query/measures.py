"""Association measures. Each formula serves both one pair, in plain Python, and arrays of them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError

_SCALAR = SimpleNamespace(log=math.log, sqrt=math.sqrt, maximum=max)


class Table(NamedTuple):
    """A pair's count, the marginals of its two words, and their total: numbers or arrays."""

    pair: Any
    first: Any
    second: Any
    total: Any


def pmi(table: Table, ops: Any = np) -> Any:
    return ops.log(table.pair * table.total / (table.first * table.second))


def ppmi(table: Table, ops: Any = np) -> Any:
    return ops.maximum(pmi(table, ops), 0.0)


def npmi(table: Table, ops: Any = np) -> Any:
    always_together = table.pair >= table.total
    return always_together + (1 - always_together) * pmi(table, ops) / (
        ops.log(table.total / table.pair) + always_together
    )


def _conditional(table: Table, ops: Any) -> Any:
    return table.pair / table.second


def _log_dice(table: Table, ops: Any) -> Any:
    return 14 + ops.log(2 * table.pair / (table.first + table.second)) / math.log(2)


def _t_score(table: Table, ops: Any) -> Any:
    return (table.pair - table.first * table.second / table.total) / ops.sqrt(table.pair)


def _g2(table: Table, ops: Any) -> Any:
    pair, first, second, total = table
    statistic = 0.0
    for observed, row, column in (
        (pair, first, second),
        (first - pair, first, total - second),
        (second - pair, total - first, second),
        (total - first - second + pair, total - first, total - second),
    ):
        empty = observed == 0  # such a cell adds nothing, and its row or column may be empty too
        statistic += 2 * observed * ops.log((observed * total + empty) / (row * column + empty))
    return ops.maximum(statistic, 0.0)


# Each measure's formula, and its value for a pair never seen, where the formula cannot give it.
_MEASURES: dict[str, tuple[Callable[[Table, Any], Any], float | None]] = {
    "count": (lambda table, ops: table.pair, 0.0),
    "pmi": (pmi, -math.inf),
    "ppmi": (ppmi, 0.0),
    "npmi": (npmi, -1.0),
    "conditional": (_conditional, 0.0),
    "logdice": (_log_dice, -math.inf),
    "g2": (_g2, None),
    "t_score": (_t_score, -math.inf),
}
MEASURES = tuple(_MEASURES)


@dataclass(frozen=True)
class Measure:
    """A formula with its options. Use `measure_of` to make one."""

    name: str
    counts: str
    shift: float
    smoothing: float

    def of_one(self, pair: float, first: float, second: float, total: float) -> float:
        formula, unseen = _MEASURES[self.name]
        if pair == 0 and unseen is not None:
            return unseen
        return float(formula(Table(pair, first, second * self.shift, total), _SCALAR))

    def of_many(self, pair: Array, first: Any, second: Any, total: float) -> Array:
        formula, unseen = _MEASURES[self.name]
        with np.errstate(divide="ignore", invalid="ignore"):
            values = formula(Table(pair.astype(np.float64), first * 1.0, second * self.shift, total), np)
        return values if unseen is None else np.where(pair == 0, unseen, values)


@lru_cache(maxsize=256)
def measure_of(name: str, counts: str = "tf", shift: float = 1.0, smoothing: float = 1.0) -> Measure:
    """Check a choice of measure. `shift` is s in PMI - ln s; `smoothing` is the power of the second word's marginal."""
    name = {"tscore": "t_score", "log_dice": "logdice"}.get(key := str(name).lower().replace("-", "_"), key)
    if name not in _MEASURES:
        raise UsageError(f"There is no measure {name!r}. Choose from: {', '.join(MEASURES)}.")
    if counts not in ("tf", "df"):
        raise UsageError(f"counts must be 'tf' or 'df', not {counts!r}.")
    if name == "g2" and counts == "df":
        raise UsageError("g2 needs tf counts: df gives no valid contingency table.")
    if not 0 < shift < math.inf:
        raise UsageError(f"shift must be above 0, not {shift}. It is s in PMI - ln s, so 1 means no shift.")
    if not 0 < smoothing <= 1:
        raise UsageError(f"smoothing must be above 0 and at most 1, not {smoothing}. 0.75 is usual; 1 means none.")
    if (shift != 1 or smoothing != 1) and name not in ("pmi", "ppmi"):
        raise UsageError(f"shift and smoothing apply to pmi and ppmi, not to {name}.")
    return Measure(name, counts, float(shift), float(smoothing))


def keep_chances(frequencies: Array, n_tokens: float, subsample: float | None) -> Array:
    """The chance that subsampling keeps an occurrence of each word: min(1, sqrt(subsample / relative frequency))."""
    if not subsample:
        return np.ones(len(frequencies))
    return np.sqrt(subsample * n_tokens / np.maximum(frequencies, subsample * n_tokens))
