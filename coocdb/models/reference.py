"""A store's word pairs, as regularizers see them: over a model's terms."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import coo_array, csr_array

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.blocks import Block, LazyBlocks
from coocdb.models.documents import store_blocks, stored_modality
from coocdb.models.lanes import padded, padded_zeros
from coocdb.models.pair_caches import CountTriangle, ScoreTable
from coocdb.models.vocabulary import Vocabulary
from coocdb.query.generation import Generation
from coocdb.query.measures import Measure, Table, measure_of
from coocdb.query.view import ModalityView, Totals
from coocdb.resources import Resources

PairFunction: TypeAlias = Measure | Callable[[Table], Array]

_CELL_BYTES = 24  # while the matrix is put together
_BUDGET_SHARE = 4  # each cache may take a quarter of the memory budget


class Reference:
    """One generation of a store at a time. What was read of a segment is kept for later generations."""

    def __init__(self, generation: Generation, resources: Resources) -> None:
        self.generation, self.resources = generation, resources
        self.triangles: dict[tuple[str, str], CountTriangle] = {}
        self.tables: dict[tuple[str, Measure, int], ScoreTable] = {}
        self._pairs: dict[str, ReferencePairs] = {}

    def take_over(self, earlier: "Reference") -> None:
        """Keep what a reference to an earlier generation has read. That of another store is of no use."""
        # Term ids hold within one store, which a shared segment proves.
        if {one.name for one in self.generation.segments} & {one.name for one in earlier.generation.segments}:
            self.triangles, self.tables = earlier.triangles, earlier.tables

    def pairs(self, vocabulary: Vocabulary, modality: str | None) -> "ReferencePairs":
        name = vocabulary.modality(modality)
        if name not in self._pairs or self._pairs[name].terms is not vocabulary.terms[name]:
            view = self.generation.view(stored_modality(self.generation, vocabulary, name))
            self._pairs[name] = ReferencePairs(self, view, vocabulary.terms[name], vocabulary.term_ids(name, view))
        return self._pairs[name]


class ReferencePairs:
    """Rows and columns are `terms`. A word paired with itself, or one that the store lacks, scores 0."""

    def __init__(self, reference: Reference, view: ModalityView, terms: list[str], term_ids: Array) -> None:
        self.terms = terms
        self._generation, self._resources = reference.generation, reference.resources
        self._triangles, self._tables = reference.triangles, reference.tables
        self._budget_bytes = self._resources.budget_bytes // _BUDGET_SHARE
        self._view, self._term_ids = view, term_ids
        self._matrices: dict[tuple[PairFunction, str, int], csr_array] = {}
        self.known_rows = np.flatnonzero(self._term_ids >= 0)
        if len(self.known_rows) < min(2, len(terms)):
            raise UsageError(
                f"The reference store {self._view.catalog.folder.path} shares {len(self.known_rows)} of the model's "
                f"{len(terms):,} words. Choose one in the same language, with the same tokenizer and lemmatization."
            )

    def scores(self, first_rows: Array, second_rows: Array, measure: Measure, min_count: int = 1) -> Array:
        """A symmetric measure for rows that broadcast together. Reads only these pairs, and only once."""
        self._require_windows()
        key = self._view.name, measure, min_count
        table = self._tables.get(key) or self._tables.setdefault(key, ScoreTable(measure, min_count))
        first, second = self._term_ids.take(first_rows), self._term_ids.take(second_rows)
        return table.scores(self._view, first, second, self._budget_bytes, self._resources)

    def matrix(self, function: PairFunction, counts: str = "tf", min_count: int = 1) -> csr_array:
        """A measure, or any function of a `Table` of arrays, for the pairs seen `min_count` times or more."""
        key = function, counts, min_count
        if key not in self._matrices:
            self._require_windows()
            self._matrices[key] = self._score_all(*key)
        return self._matrices[key]

    def conditional_in_documents(self, counts: Array) -> Array:
        """sum over v of P(u|v) counts[v], where P(u|v) is the share of v's documents that hold u too.

        Almost all pairs share some document, so this goes through the documents and never lists the pairs.
        """
        n_documents = self._view.totals.documents[self._term_ids]
        shares, sums = padded(counts / n_documents.clip(min=1)[:, None]), padded_zeros(*counts.shape)
        for block in self._documents:
            held = Block(block.offsets, block.words, np.ones_like(block.counts))
            held.add_transposed_times(held.times(shares, self._resources), sums, self._resources)
        return (sums[:, : counts.shape[1]] - counts).clip(min=0)

    @cached_property
    def _documents(self) -> LazyBlocks:
        vocabulary = Vocabulary({self._view.name: self.terms}, np.zeros(len(self.terms)))
        return store_blocks(self._generation, vocabulary, self._resources, self._budget_bytes)

    def _require_windows(self) -> None:
        if not self._view.tf_total:
            raise UsageError(
                f"Modality {self._view.name!r} of {self._view.catalog.folder.path} has no word pairs: bags of words "
                "and single tokens give none. Give a store of running text as the reference."
            )

    def _score_all(self, function: PairFunction, counts: str, min_count: int) -> csr_array:
        view = self._view
        triangle = self._triangles.setdefault((view.name, counts), CountTriangle(counts))
        rows = triangle.rows_of(view, self._term_ids)
        measure = function if isinstance(function, Measure) else measure_of("count", counts)
        totals = Totals(*(array.take(triangle.term_ids, mode="clip") for array in view.totals))
        first, second, total = view.marginals(measure, totals)

        def score(below: Array, above: Array, pair: Array) -> tuple[Array, ...]:
            u, v, pair = np.append(below, above), np.append(above, below), np.tile(pair, 2)
            table: Any = pair.astype(np.float64), first[u] * 1.0, second[v] * 1.0, total
            values = function.of_many(*table) if isinstance(function, Measure) else function(Table(*table))
            kept = np.flatnonzero(values := np.broadcast_to(values, u.shape).astype(np.float32))
            return values[kept], u[kept], v[kept]

        chunks, n_cells = [], 0
        for chunk in triangle.map(score, view, min_count, self._budget_bytes, self._resources):
            chunks.append(chunk)
            if (n_cells := n_cells + len(chunk[0])) * _CELL_BYTES > self._resources.budget_bytes:
                raise UsageError("The regularizer's word pairs exceed the memory budget. Raise min_count or memory.")
        values, u, v = map(np.concatenate, zip(*chunks, strict=True))
        chunks.clear()
        size = len(triangle.term_ids) + 1  # the last row is empty, for unknown terms
        matrix = coo_array((values, (u, v)), shape=(size, size)).tocsr()[rows][:, rows]
        matrix.sort_indices()
        return matrix
