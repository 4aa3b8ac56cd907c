"""Pair counts that follow a store. A section never changes, so each is asked only for what it has not yet given."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, inverse_of, ranges_by_weight
from coocdb.models.ranking_kernels import enter_keys, look_up_keys
from coocdb.models.threads import run_tasks
from coocdb.query.measures import Measure
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.storage.rows import RowSums, add_pair_counts
from coocdb.storage.section import Section

SectionKey: TypeAlias = tuple[str, int]
Rows: TypeAlias = tuple[int, int]

_CHUNK_CELLS = 1 << 22
_MIN_SLOTS = 1 << 12
_PAIRS_A_TASK = 1 << 13


class CountTriangle:
    """The counts of all pairs of some terms, below the diagonal, so that new terms only add rows.

    What does not fit `budget_bytes` is read again when needed.
    """

    def __init__(self, counts: str) -> None:
        self.term_ids = np.zeros(0, np.int64)  # by row
        self._counts = counts
        self._chunks: list[Rows] = []
        self._kept: dict[tuple[SectionKey, Rows], csr_array] = {}

    def rows_of(self, view: ModalityView, term_ids: Array) -> Array:
        """The row of each term, new ones entered at the end; -1 for an unknown term."""
        new = term_ids[(term_ids >= 0) & ~np.isin(term_ids, self.term_ids)]
        new = new[np.sort(np.unique(new, return_index=True)[1])]
        size, self.term_ids = len(self.term_ids), np.append(self.term_ids, new)
        bounds = view.totals.df_sum[new].clip(max=len(self.term_ids))
        self._chunks += [(size + start, size + stop) for start, stop in ranges_by_weight(bounds, _CHUNK_CELLS)]
        return self._row_table(view)[term_ids]

    def map(
        self,
        function: Callable[[Array, Array, Array], tuple[Array, ...]],
        view: ModalityView,
        min_count: int,
        budget_bytes: int,
        resources: Resources,
    ) -> Iterator[tuple[Array, ...]]:
        """`function` of the rows, columns and counts of the cells with at least `min_count`, a chunk at a time."""
        live = {section.key for section in view.ordered}
        self._kept = {key: chunk for key, chunk in self._kept.items() if key[0] in live}
        readers = {section.key: self._reader(view, section) for section in view.ordered}
        budget_bytes -= sum(map(_n_bytes, self._kept.values()))

        def add_up(rows: Rows) -> tuple[dict[tuple[SectionKey, Rows], csr_array], tuple[Array, ...]]:
            new = {
                (key, rows): self._read(sums, rows)
                for key, sums in readers.items()
                if sums and (key, rows) not in self._kept
            }
            first, *others = (new[key, rows] if (key, rows) in new else self._kept[key, rows] for key in readers)
            total = sum(others, first.astype(np.int64)) if others else first
            cells = np.flatnonzero(total.data >= min_count)
            cell_rows = np.arange(*rows, dtype=np.int32).repeat(np.diff(cells.searchsorted(total.indptr)))
            return new, function(cell_rows, total.indices[cells], total.data[cells].astype(np.int64))

        with resources.progress.bar("Reading pairs", len(self._chunks), "blocks") as advance:
            for new, result in resources.map(add_up, self._chunks):
                if (budget_bytes := budget_bytes - sum(map(_n_bytes, new.values()))) >= 0:
                    self._kept |= new
                advance(1)
                yield result

    def _row_table(self, view: ModalityView) -> Array:
        """By term id, and -1 at the end."""
        return inverse_of(self.term_ids, max(len(view.totals.frequency), int(self.term_ids.max(initial=0)) + 2))

    def _reader(self, view: ModalityView, section: Section) -> RowSums | None:
        size = len(self.term_ids)
        unread = np.zeros(size + 1, bool)
        for rows in self._chunks:
            unread[slice(*rows)] = (section.key, rows) not in self._kept
        if not unread.any():
            return None
        places = self._row_table(view)[section.term_ids]
        return RowSums([section], [np.where(unread[places], places, -1)], [places], (size, size))

    def _read(self, sums: RowSums, rows: Rows) -> csr_array:
        lengths, columns, counts = [np.zeros(1, np.int64)], [], []
        for block in sums.blocks(*rows):
            sizes = np.diff(block.row_offsets)
            own_rows = np.arange(block.first_row, block.first_row + len(sizes), dtype=np.int32)
            below = np.flatnonzero(block.columns < own_rows.repeat(sizes))
            lengths.append(np.diff(below.searchsorted(block.row_offsets)))
            columns.append(block.columns.take(below))
            counts.append(getattr(block, self._counts).take(below))
        values, offsets = np.concatenate(counts), np.concatenate(lengths).cumsum(dtype=np.int32)
        values = values.astype(np.int32) if values.max(initial=0) < 2**31 else values
        return csr_array((values, np.concatenate(columns), offsets), shape=(rows[1] - rows[0], rows[1]))


def _n_bytes(matrix: csr_array) -> int:
    return matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes


class ScoreTable:
    """A symmetric measure for pairs asked for one by one, in a hash table. Pairs below `min_count` score 0."""

    def __init__(self, measure: Measure, min_count: int) -> None:
        self._measure, self._min_count = measure, min_count
        self._view: ModalityView | None = None
        self._empty(_MIN_SLOTS)

    def scores(
        self, view: ModalityView, first_ids: Array, second_ids: Array, budget_bytes: int, resources: Resources
    ) -> Array:
        """For term ids that broadcast together. An unknown term, and a term with itself, score 0."""
        first_ids, second_ids = first_ids + 1, second_ids + 1
        keys = (np.maximum(first_ids, second_ids) + 1) << 32 | np.minimum(first_ids, second_ids)
        if view is not self._view:
            self._follow(view, resources)
        scores = self._look_up(keys.ravel(), resources)
        if len(unread := np.flatnonzero(np.isnan(scores))):
            new = np.sort(wanted := keys.take(unread))
            new = new[np.diff(new, prepend=0) > 0]
            self._make_room(len(new), budget_bytes)
            self._n_keys += len(new)
            self._read(view, view.ordered, new, resources)
            scores[unread] = self._look_up(wanted, resources)
        return scores.reshape(keys.shape)

    def _look_up(self, keys: Array, resources: Resources) -> Array:
        """NaN for a pair not read yet."""
        scores = np.empty(len(keys), np.float32)
        parts = _shares(len(keys), resources)
        run_tasks(lambda part: look_up_keys(keys[part], self._keys, self._scores, scores[part]), parts, resources)
        return scores

    def _empty(self, n_slots: int) -> None:
        self._n_keys = 0
        self._keys, self._scores = np.zeros(n_slots, np.int64), np.full(n_slots, np.nan, np.float32)
        self._counts: dict[SectionKey, Array] = {}

    def _follow(self, view: ModalityView, resources: Resources) -> None:
        live = {section.key for section in view.ordered}
        self._counts = {key: counts for key, counts in self._counts.items() if key in live}
        unseen = [section for section in view.ordered if section.key not in self._counts]
        self._read(view, unseen, self._keys[self._keys != 0], resources)
        self._view = view

    def _make_room(self, n_more: int, budget_bytes: int) -> None:
        if 3 * (self._n_keys + n_more) <= 2 * len(self._keys):
            return
        n_slots = 1 << (3 * (self._n_keys + n_more)).bit_length()
        if n_slots * (12 + 8 * len(self._counts)) > budget_bytes:
            return self._empty(max(len(self._keys), 1 << (2 * n_more).bit_length()))
        old = np.flatnonzero(self._keys)
        keys, scores, counts = self._keys[old], self._scores[old], self._counts
        self._empty(n_slots)
        self._n_keys, slots = len(keys), self._enter(keys)
        self._scores[slots] = scores
        for key, section_counts in counts.items():
            self._counts[key] = np.zeros(n_slots, np.int64)
            self._counts[key][slots] = section_counts[old]

    def _enter(self, keys: Array) -> Array:
        enter_keys(keys, self._keys, slots := np.empty_like(keys))
        return slots

    def _read(self, view: ModalityView, sections: list[Section], keys: Array, resources: Resources) -> None:
        """Count these pairs in some sections, and score them anew."""
        slots = self._enter(keys)
        for section in sections:
            if section.key not in self._counts:
                self._counts[section.key] = np.zeros(len(self._keys), np.int64)

        def read(part: slice) -> None:
            own, own_keys = slots[part], keys[part]
            first, second = (own_keys >> 32) - 2, (own_keys & 0xFFFFFFFF) - 1
            for section in sections:
                counts, columns = np.zeros((2, len(own)), np.int64), section.local_ids(second)
                add_pair_counts(section, section.local_ids(first), np.where(first == second, -1, columns), counts)
                self._counts[section.key][own] = counts[int(self._measure.counts == "df")]
            total = np.sum([counts.take(own) for counts in self._counts.values()], axis=0)
            seen = np.flatnonzero(total >= max(1, self._min_count))
            self._scores[own] = 0
            both = np.broadcast_to(total[seen], (2, len(seen)))
            self._scores[own[seen]] = view.scores(self._measure, first[seen], second[seen], both)

        try:
            run_tasks(read, _shares(len(keys), resources), resources)
        except BaseException:
            self._empty(_MIN_SLOTS)  # an interrupted read must not pass for zeros later
            raise


def _shares(n_pairs: int, resources: Resources) -> list[slice]:
    step = max(_PAIRS_A_TASK, -(-n_pairs // resources.jobs))
    return [slice(start, start + step) for start in range(0, n_pairs, step)]
