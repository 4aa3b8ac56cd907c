"""Which pairs an export or an extract takes, and what it reports."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.query.generation import Generation
from coocdb.query.listings import chosen_terms
from coocdb.query.matrix import PairMatrix
from coocdb.query.measures import Measure
from coocdb.query.view import ModalityView
from coocdb.resources import Resources


@dataclass
class ExportReport:
    generation: int
    files: list[str] = field(default_factory=list)
    terms: int = 0
    cells: int = 0  # both directions of a pair count; of BigARTM's files, those in cooc_tf
    escaped_terms: int = 0  # changed to suit the format


class Selection:
    def __init__(
        self,
        generation: Generation,
        min_count: int,
        min_frequency: float,
        vocabulary: Iterable[str] | str | os.PathLike[str] | None,
        resources: Resources,
    ) -> None:
        if isinstance(vocabulary, str | os.PathLike):
            from coocdb.corpus.files import read_word_list

            vocabulary = read_word_list(vocabulary)
        self.generation = generation
        self.min_count = min_count
        self.min_frequency = min_frequency
        self.vocabulary = None if vocabulary is None else list(vocabulary)
        self.resources = resources
        self.report = ExportReport(generation.number)
        if self.vocabulary is not None and not any(map(self._known_words, self.views())):
            raise UsageError("The store has no word of the vocabulary. Check the list, and its case.")

    def views(self) -> list[ModalityView]:
        """Every modality that has terms, the main one first."""
        manifest = self.generation.manifest
        names = sorted(manifest.modality_ids, key=lambda name: (name != manifest.main_modality, name))
        return [view for view in map(self.generation.view, names) if view.sections]

    def _known_words(self, view: ModalityView) -> list[str]:
        words = self.vocabulary or []
        return [words[index] for index in np.flatnonzero(view.term_ids(words) >= 0).tolist()]

    def matrix(self, view: ModalityView, measure: Measure, min_count: int | None = None) -> PairMatrix:
        min_count = self.min_count if min_count is None else min_count
        return PairMatrix(view, measure, min_count, self.min_frequency, self._listed(view), self.resources)

    def terms(self, view: ModalityView) -> tuple[Array, list[str]]:
        """The ids and texts of the matrix's rows."""
        return chosen_terms(view, self.min_frequency, self._listed(view))

    def _listed(self, view: ModalityView) -> list[str] | None:
        return None if self.vocabulary is None else self._known_words(view)

    def blocks(self, matrix: PairMatrix) -> Iterator[tuple[int, Any]]:
        """The matrix's blocks of rows, under a progress bar."""
        with self.resources.progress.bar("Exporting", matrix.shape[0], "rows") as advance:
            for first_row, rows in matrix:
                yield first_row, rows
                advance(rows.shape[0])

    def note_terms(self, terms: list[str], as_written: list[str]) -> list[str]:
        self.report.terms += len(terms)
        self.report.escaped_terms += sum(map(str.__ne__, terms, as_written))
        return as_written
