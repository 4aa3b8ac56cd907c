"""The pair matrix under a measure, whole or in blocks of rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, inverse_of, offsets_of
from coocdb.errors import UsageError
from coocdb.query.listings import chosen_terms
from coocdb.query.measures import Measure, keep_chances
from coocdb.query.view import ModalityView, Totals
from coocdb.resources import Resources
from coocdb.storage.rows import RowBlock, RowSums


class _Rows(NamedTuple):
    lengths: Array
    columns: Array
    values: Array


class PairMatrix:
    """A square matrix over `terms`. Iterating gives (first row, csr_array) for consecutive blocks of rows.

    Only pairs that were seen have a cell, and zeros are left out. Filters never change the marginals.
    With `subsample`, counts are those expected after subsampling, and the marginals are summed anew from them.
    """

    def __init__(
        self,
        view: ModalityView,
        measure: Measure,
        min_count: int,
        min_frequency: float,
        vocabulary: Sequence[str] | None,
        resources: Resources,
        subsample: float | None = None,
    ) -> None:
        if subsample is not None and not (0 < subsample <= 1 and measure.counts == "tf"):
            raise UsageError(
                f"subsample takes tf counts and a share above 0 and at most 1, such as 1e-5, not {subsample}."
            )
        self.term_ids, self.terms = chosen_terms(view, min_frequency, vocabulary)
        self.shape = len(self.terms), len(self.terms)
        self._measure = measure
        self._min_count = min_count
        self._resources = resources
        self._sums = row_sums(view, self.term_ids, min_count, measure.counts)
        first, second, self._total = view.marginals(measure, Totals(*(array[self.term_ids] for array in view.totals)))
        self._chances: Array | None = None
        if subsample:
            chances = keep_chances(view.totals.frequency, view.totals.frequency.sum(), subsample)
            self._chances = chances[self.term_ids]
            if measure.name != "count":
                marginals = _subsampled_marginals(view, chances, resources)
                smoothed, self._total = marginals**measure.smoothing, marginals.sum()
                first, second = (
                    marginals[self.term_ids],
                    smoothed[self.term_ids] * (self._total / (smoothed.sum() or 1)),
                )
        self._first, self._second = first.astype(np.float64), second.astype(np.float64)

    def __iter__(self) -> Iterator[tuple[int, csr_array]]:
        tasks = self._sums.tasks()
        for (start, _), rows in zip(tasks, self._resources.map(self._score_rows, tasks), strict=True):
            yield start, self._as_csr(rows)

    def whole(self) -> csr_array:
        tasks = self._resources.run("Scoring", self._score_rows, self._sums.tasks())
        return self._as_csr([rows for task in tasks for rows in task])

    def _score_rows(self, rows: tuple[int, int]) -> list[_Rows]:
        return [self._score_block(block) for block in self._sums.blocks(*rows)]

    def _score_block(self, block: RowBlock) -> _Rows:
        counts, columns, offsets = (
            block.tf if self._measure.counts == "tf" else block.df,
            block.columns,
            block.row_offsets,
        )
        if self._min_count > 1:
            kept = np.flatnonzero(counts >= self._min_count)
            counts, columns, offsets = counts[kept], columns[kept], kept.searchsorted(offsets)
        if self._chances is not None:
            own = self._chances[block.first_row :][: len(offsets) - 1].repeat(np.diff(offsets))
            counts = counts * own * self._chances.take(columns)
        if self._measure.name == "count":
            return _Rows(np.diff(offsets), columns.copy(), counts.copy())
        first = self._first[block.first_row :][: len(offsets) - 1].repeat(np.diff(offsets))
        values = self._measure.of_many(counts, first, self._second.take(columns), self._total)
        kept = np.flatnonzero(values != 0)
        return _Rows(np.diff(kept.searchsorted(offsets)), columns[kept], values[kept])

    def _as_csr(self, blocks: list[_Rows]) -> csr_array:
        dtype = np.int64 if self._measure.name == "count" and self._chances is None else np.float64
        empty = _Rows(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, dtype))
        lengths, columns, values = (np.concatenate(arrays) for arrays in zip(empty, *blocks, strict=True))
        offsets = offsets_of(lengths).astype(np.int32 if len(columns) < 2**31 else np.int64)
        return csr_array((values, columns, offsets), shape=(len(lengths), self.shape[1]))


def row_sums(view: ModalityView, term_ids: Array, min_count: int, counts: str) -> RowSums:
    """The counts among these terms, in their order. Cells below `min_count` may be left out."""
    read = np.flatnonzero(view.may_reach(max(1, min_count), counts)[term_ids])
    places = np.append(read, -1)[inverse_of(term_ids[read], len(view.totals.frequency))]
    maps = [places[section.term_ids] for section in view.ordered]
    return RowSums(view.ordered, maps, maps, (len(term_ids), len(term_ids)))


def _subsampled_marginals(view: ModalityView, chances: Array, resources: Resources) -> Array:
    """By term id, from all the pairs."""
    ids = [section.term_ids for section in view.ordered]
    sums, marginals = RowSums(view.ordered, ids, ids, (len(chances), len(chances))), np.zeros(len(chances))

    def add_rows(rows: tuple[int, int]) -> None:
        for block in sums.blocks(*rows):
            shape = len(block.row_offsets) - 1, len(chances)
            matrix = csr_array((block.tf, block.columns, block.row_offsets), shape=shape)
            marginals[block.first_row :][: shape[0]] = matrix @ chances

    resources.run("Subsampling", add_rows, sums.tasks())
    return marginals * chances
