"""Several measures of the same pairs, from one lookup of their counts."""

import math
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from coocdb.arrays import Array
from coocdb.query.measures import Measure, measure_of
from coocdb.query.view import ModalityView, Totals

Columns: TypeAlias = dict[str, Measure]


@lru_cache(maxsize=256)
def columns_of(names: tuple[str, ...], shift: float = 1, smoothing: float = 1) -> Columns:
    """Each measure on tf and on df, named like ppmi_tf. Only pmi and ppmi take `shift` and `smoothing`."""
    columns = {}
    for name in (measure_of(name).name for name in names):
        options = (shift, smoothing) if name in ("pmi", "ppmi") else ()
        for counts in () if name == "count" else ("tf",) if name == "g2" else ("tf", "df"):
            columns[f"{name}_{counts}"] = measure_of(name, counts, *options)
    return columns


def of_one(view: ModalityView, first: str, second: str, columns: Columns) -> dict[str, Any]:
    """tf, df and the scores. Minus infinity, which JSON lacks, becomes None."""
    u, v = view.term(first), view.term(second)
    values: dict[str, Any] = {}
    values["tf"], values["df"] = view.count(u, v)
    marginals, u_totals, v_totals = view.marginals, u.totals, v.totals
    for name, measure in columns.items():
        _, second_marginal, total = marginals(measure, v_totals)
        score = measure.of_one(values[measure.counts], marginals(measure, u_totals)[0], second_marginal, total)
        values[name] = score if score > -math.inf else None
    return values


def of_many(view: ModalityView, first_ids: Array, second_ids: Array, columns: Columns) -> dict[str, Array]:
    """`known`, tf, df and the scores, which are NaN for a pair with an unknown word."""
    values = {"known": (first_ids >= 0) & (second_ids >= 0)}
    values["tf"], values["df"] = view.counts(first_ids, second_ids)
    u_totals, v_totals = (Totals(*(array.take(ids) for array in view.totals)) for ids in (first_ids, second_ids))
    for name, measure in columns.items():
        _, second_marginal, total = view.marginals(measure, v_totals)
        scores = measure.of_many(values[measure.counts], view.marginals(measure, u_totals)[0], second_marginal, total)
        values[name] = np.where(values["known"], scores, np.nan)
    return values
