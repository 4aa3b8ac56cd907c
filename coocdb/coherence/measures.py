"""The coherence measures: from counts to the scores of pairs, words and topics."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.query.measures import Table, measure_of, npmi, pmi, ppmi

EPSILON = 1e-12
WHOLE_DOCUMENT: Literal["document"] = "document"
MAX_TOP = 1000
MISSING_RULES = ("floor", "drop", "raise")

Width: TypeAlias = int | Literal["document"]
Top: TypeAlias = int | Iterable[int] | None


def _log_conditional(table: Table) -> Array:
    return np.log(table.pair / table.first)  # the first word is the higher ranked


class Definition(NamedTuple):
    formula: Callable[[Table], Array]
    floor: float
    counts: str | None = None  # from the pair index; if None, windows are counted
    width: Width | None = None


DEFINITIONS = {
    "c_npmi": Definition(npmi, -1.0, width=10),
    "c_uci": Definition(pmi, math.log(EPSILON), width=10),
    "c_v": Definition(npmi, -1.0, width=110),
    "u_mass": Definition(_log_conditional, math.log(EPSILON), width=WHOLE_DOCUMENT),
    "ppmi_tf": Definition(ppmi, 0.0, "tf"),
    "ppmi_df": Definition(ppmi, 0.0, "df"),
    "pmi_tf": Definition(pmi, math.log(EPSILON), "tf"),
    "pmi_df": Definition(pmi, math.log(EPSILON), "df"),
}


def measure_name(measure: str) -> str:
    name = {"umass": "u_mass", "npmi": "c_npmi", "uci": "c_uci", "cv": "c_v"}.get(
        key := str(measure).lower().replace("-", "_"), key
    )
    if name not in DEFINITIONS:
        raise UsageError(f"There is no coherence measure {measure!r}. Choose from: {', '.join(DEFINITIONS)}.")
    return name


def options_for(measure: str, options: dict[str, Any]) -> dict[str, Any]:
    """Of options given for several measures, those that this one takes."""
    definition = DEFINITIONS[measure]
    takes = {"width": not definition.counts, "shift": definition.formula is ppmi}
    return {name: value for name, value in options.items() if takes.get(name, True)}


@dataclass(frozen=True)
class Method:
    """A measure with its options. Use `Method.of` to make one."""

    measure: str
    width: Width | None
    tops: tuple[int, ...]  # ascending; empty for all words
    shift: float
    missing: str

    @classmethod
    def of(cls, measure: str, width: Width | None, top: Top, shift: float, missing: str) -> "Method":
        definition = DEFINITIONS[name := measure_name(measure)]
        if width is not None and definition.counts:
            raise UsageError(f"{name} reads the pair index at the store's window and takes no width. c_npmi takes one.")
        if width not in (None, WHOLE_DOCUMENT) and not _is_whole(width, 1):
            raise UsageError(
                f"The width is the number of tokens in a window, 1 or more, or {WHOLE_DOCUMENT!r}; not {width!r}."
            )
        if shift != 1 and definition.formula is not ppmi:
            raise UsageError(f"shift applies to ppmi_tf and ppmi_df, not to {name}.")
        if missing not in MISSING_RULES:
            raise UsageError(f"missing must be one of {', '.join(MISSING_RULES)}, not {missing!r}.")
        tops = [] if top is None else list(top) if isinstance(top, Iterable) else [top]
        if top is not None and not (tops and all(_is_whole(one, 2) and one <= MAX_TOP for one in tops)):
            raise UsageError(f"top is how many words of a topic to score, from 2 to {MAX_TOP}; not {top!r}.")
        chosen = definition.width if width is None else width if isinstance(width, str) else int(width)
        return cls(name, chosen, tuple(sorted(set(map(int, tops)))), measure_of("ppmi", shift=shift).shift, missing)

    @property
    def definition(self) -> Definition:
        return DEFINITIONS[self.measure]

    def pair_values(self, counts: Array, total: int) -> Array:
        """The pairs' values. Counts are shaped (topics, words, words), with words' own on the diagonal."""
        shares = counts / max(total, 1)
        own = np.diagonal(shares, axis1=1, axis2=2)
        first, second = own[:, :, None], own[:, None, :]
        formula = self.definition.formula
        with np.errstate(divide="ignore", invalid="ignore"):
            values = formula(Table(shares + (0 if formula is ppmi else EPSILON), first, second * self.shift, 1.0))
        values = np.where(first * second > 0, values, self.definition.floor)
        return np.where(np.tri(counts.shape[1], dtype=bool), values.transpose(0, 2, 1), values)

    def word_scores(self, values: Array, known: Array) -> Array:
        """How well each word fits its topic. A topic's score is the mean of these."""
        n_words, floor = values.shape[1], self.definition.floor
        if self.measure == "c_v":
            # Rows of -1 would point the same way and raise the cosines, so a missing word stays out of the vectors.
            rows = values * (known[:, :, None] & known[:, None, :])
            whole = rows.sum(axis=2)[:, None, :]
            norms = np.linalg.norm(rows, axis=2) * np.linalg.norm(whole, axis=2)
            scores = (rows * whole).sum(axis=2) / np.where(norms > 0, norms, 1)
        else:
            scores = np.where(np.eye(n_words, dtype=bool), 0, values).sum(axis=2) / max(n_words - 1, 1)
        return np.where(known & (known.sum(axis=1, keepdims=True) > 1), scores, floor)

    def scores(self, counts: Array, total: int) -> Array:
        """The score of each table of counts."""
        known = np.diagonal(counts, axis1=1, axis2=2) > 0
        if self.missing == "drop" and not known.all():
            tables = [table[np.ix_(kept, kept)] for table, kept in zip(counts, known, strict=True)]
            return np.concatenate([self.scores(table[None], total) for table in tables])
        if counts.shape[1] < 2:
            return np.full(len(counts), self.definition.floor)
        return self.word_scores(self.pair_values(counts, total), known).mean(axis=1)


def _is_whole(number: Any, least: int) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool) and int(number) >= least
