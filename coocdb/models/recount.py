"""A store's pairs at another window than its own, counted again from its documents."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.lexicon import Strings
from coocdb.ingest.section_builder import SectionData
from coocdb.models.blocks import Block
from coocdb.models.tall_matrix import Spool, TallMatrix, total_of
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.storage.documents import SectionText
from coocdb.storage.rows import RowBlock
from coocdb.storage.segment_writer import invert_span

_BYTES_A_POSITION = 24  # its id and its place in the postings take a third of the budget
_MIN_POSITIONS, _MAX_POSITIONS = 1 << 12, 1 << 30
_SPAN_POSITIONS = 1 << 20


def recounted(view: ModalityView, terms: list[str], window: int, resources: Resources) -> TallMatrix:
    """tf among `terms`, in their order."""
    return total_of(_pieces(view, terms, window, resources), resources)


def _pieces(view: ModalityView, terms: list[str], window: int, resources: Resources) -> Iterator[TallMatrix]:
    # Every other word becomes one more term, which keeps its positions and has no pairs.
    rows_by_id = np.full(len(view.totals.frequency), len(terms), np.int32)
    rows_by_id[view.term_ids(terms)] = np.arange(len(terms))
    step = min(max(resources.budget_bytes // _BYTES_A_POSITION, _MIN_POSITIONS), _MAX_POSITIONS)
    for segment, section in view.parts:
        if not section.header.bag:
            text, rows = SectionText(segment, section), rows_by_id[section.term_ids]
            size = int(text.field_ends[-1])
            for start in range(0, size, step):
                yield _count(text, rows, terms, start, min(start + step, size), window, resources)


def _count(
    text: SectionText, rows: Array, terms: list[str], start: int, stop: int, window: int, resources: Resources
) -> TallMatrix:
    """The pairs whose first word lies in [start, stop)."""
    low, high = max(start - window, 0), min(stop + window, int(text.field_ends[-1]))
    ids, n_terms = np.empty(high - low, np.int32), len(terms) + 1

    def read(first: int) -> None:
        last = min(first + _SPAN_POSITIONS, high)
        rows.take(text.local_ids(first, last), out=ids[first - low : last - low], mode="wrap")

    def invert(first: int) -> Any:
        return invert_span(ids[first : min(first + _SPAN_POSITIONS, stop - low)], n_terms, first)

    resources.run("Reading", read, range(low, high, _SPAN_POSITIONS))
    spans = resources.run("Indexing", invert, range(start - low, stop - low, _SPAN_POSITIONS))
    occurrences = np.zeros(n_terms, np.int32)
    for span in spans:
        occurrences[span.terms] += np.diff(span.term_offsets)
    ends = text.borders(low, high)[1][1:].clip(max=high) - low
    data = SectionData("", Strings.of([*terms, ""]), occurrences, ids, ends, np.arange(len(ends)), None)
    out: Any = _Rows(resources)
    data.count_pairs(out, spans, window, (np.arange(n_terms) < len(terms)).astype(np.uint8), resources)
    counted = TallMatrix((out.blocks[first] for first in sorted(out.blocks)), len(terms))
    return TallMatrix(counted.pieces(0, len(terms)), len(terms))


class _Rows:
    """Takes the counter's rows in place of a segment's writer."""

    def __init__(self, resources: Resources) -> None:
        self.blocks: dict[int, Block] = {}
        self._spool = Spool(resources)

    def put_rows(self, rows: RowBlock) -> None:
        block = Block(rows.row_offsets.copy(), rows.columns.copy(), rows.tf.astype(np.float32))
        self.blocks[rows.first_row] = self._spool.keep(block)
