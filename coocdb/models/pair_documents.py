"""Each term's pseudo-document: its neighbours, and the other modalities' tokens in the documents that contain it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array, ranges_by_weight
from coocdb.errors import UsageError
from coocdb.models.blocks import Block
from coocdb.models.documents import store_blocks
from coocdb.models.recount import recounted
from coocdb.models.tall_matrix import TallMatrix, as_csr, block_cells, stacked, summed, total_of
from coocdb.models.vocabulary import Vocabulary
from coocdb.query.generation import Generation
from coocdb.query.matrix import PairMatrix
from coocdb.query.measures import Table, keep_chances, measure_of, ppmi
from coocdb.resources import Resources

_BYTES_A_DOCUMENT_CELL = 256


class NoPairsError(UsageError):
    """Pseudo-documents that would all be empty."""


@dataclass(frozen=True)
class Weighting:
    """What a pair's count becomes. `smoothing` and `shift` apply to the measure "ppmi"."""

    measure: str = "count"
    subsample: float | None = None
    smoothing: float = 1
    shift: float = 1


class PairCounts:
    """The counts among a vocabulary's terms: tf within a modality, and shared documents between two."""

    def __init__(self, generation: Generation, vocabulary: Vocabulary, window: int, resources: Resources) -> None:
        self._generation, self._vocabulary, self._resources = generation, vocabulary, resources
        self._parts: dict[tuple[str, str], TallMatrix] = {}
        for name in vocabulary.terms:
            if generation.view(name).tf_total:
                self._parts[name, name] = self._within(name, window)
            for other in vocabulary.terms:
                if other != name:
                    self._parts[name, other] = total_of(self._between(name, other), resources)

    def documents(self, weighting: Weighting) -> TallMatrix:
        """A square matrix over the vocabulary.

        In the mean pseudo-document of any modality, each modality has a mass in proportion to its weight.
        """
        vocabulary, main = self._vocabulary, self._vocabulary.modality()
        parts = {names: self._weighed(part, *names, weighting) for names, part in self._parts.items()}
        if not any(len(block.words) for block in parts.get((main, main), ())):
            raise NoPairsError(
                "No two of the chosen words are associated in the store's windows. "
                "Add more text, or keep more words with a lower min_frequency."
            )
        if len(parts) == 1:
            return parts[main, main]
        masses = {
            names: sum(float(block.counts.sum(dtype=np.float64)) for block in part) / part.n_rows
            for names, part in parts.items()
        }
        blocks: list[Block] = []
        for name in vocabulary.terms:
            placed = []
            for key in [key for key in parts if key[0] == name]:
                weight = vocabulary.weights.get(key[1], 1) / vocabulary.weights.get(main, 1)
                placed.append(self._placed(parts.pop(key), key[1], weight * masses[main, main] / (masses[key] or 1)))
            blocks += summed(placed, self._resources)
        return TallMatrix(blocks, len(vocabulary))

    def _within(self, name: str, window: int) -> TallMatrix:
        view, terms, resources = self._generation.view(name), self._vocabulary.terms[name], self._resources
        if window != view.catalog.settings.window:
            return recounted(view, terms, window, resources)
        matrix = PairMatrix(view, measure_of("count"), 1, 0, terms, resources)
        return TallMatrix.kept((Block.sharing(rows) for _, rows in matrix), len(terms), resources)

    def _between(self, name: str, other: str) -> Iterator[TallMatrix]:
        """For some documents at a time, how many of them hold each two terms."""
        vocabulary, resources = self._vocabulary, self._resources
        waiting, n_cells = list[Block](), 0
        for block in store_blocks(self._generation, vocabulary, resources):
            if n_cells > resources.budget_bytes // _BYTES_A_DOCUMENT_CELL:
                yield self._shared_documents(stacked(waiting), name, other)
                waiting, n_cells = [], 0
            waiting.append(block)
            n_cells += len(block.words)
        yield self._shared_documents(stacked(waiting), name, other)

    def _shared_documents(self, documents: Block, name: str, other: str) -> TallMatrix:
        held = as_csr(documents._replace(counts=np.ones_like(documents.counts)), len(self._vocabulary))
        own, others = csr_array(held[:, self._vocabulary.rows(name)].T), held[:, self._vocabulary.rows(other)]

        def of_rows(rows: tuple[int, int]) -> Block:
            return Block.sharing((own[slice(*rows)] @ others).sorted_indices())

        bounds = (own @ np.diff(others.indptr)).clip(1, others.shape[1]).astype(np.int64)
        ranges = ranges_by_weight(bounds, block_cells(self._resources))
        return TallMatrix.kept(self._resources.map(of_rows, ranges), others.shape[1], self._resources)

    def _weighed(self, counts: TallMatrix, name: str, other: str, weighting: Weighting) -> TallMatrix:
        if name != other:  # counting documents has damped the frequent words already
            weighting = replace(weighting, subsample=None)
        if weighting.measure == "count" and not weighting.subsample:
            return counts
        first, second = (self._chances(one, weighting.subsample) for one in (name, other))
        total = 1.0
        if weighting.measure == "ppmi":
            row_sums, column_sums = counts.sums(first, second, self._resources)
            smoothed = column_sums**weighting.smoothing
            # A pair's own chances cancel against those in its marginals.
            first, second, total = row_sums / first, smoothed / second, float(smoothed.sum() / weighting.shift)
        first, second = first.astype(np.float32), second.astype(np.float32)

        def weigh(rows: slice, block: Block) -> Block:
            of_row, of_column = first[rows].repeat(np.diff(block.offsets)), second.take(block.words)
            if weighting.measure == "count":
                return block._replace(counts=block.counts * of_row * of_column)
            values = ppmi(Table(block.counts, of_row, of_column, total))
            kept = np.flatnonzero(values > 0)
            return Block(kept.searchsorted(block.offsets), block.words.take(kept), values.take(kept))

        return counts.changed(weigh, counts.n_columns, self._resources)

    def _chances(self, name: str, subsample: float | None) -> Array:
        frequencies = self._vocabulary.frequencies[self._vocabulary.rows(name)]
        return keep_chances(frequencies, self._generation.view(name).totals.frequency.sum(), subsample)

    def _placed(self, part: TallMatrix, modality: str, scale: float) -> TallMatrix:
        start = self._vocabulary.rows(modality).start

        def place(rows: slice, block: Block) -> Block:
            return Block(block.offsets, block.words + start, block.counts * np.float32(scale))

        return part.changed(place, len(self._vocabulary), self._resources)
