"""One modality of a run: collected from chunks, then inverted, counted and written."""

from collections.abc import Sequence

import numpy as np

from coocdb.arrays import Array, inverse_of, offsets_of, ranges_by_weight
from coocdb.corpus.chunk import Fields
from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.forking import cached_property
from coocdb.ingest.count_kernels import PREFETCH_AHEAD, count_documents, count_rows, gather_positions
from coocdb.resources import Resources
from coocdb.storage.format import Part, SectionHeader
from coocdb.storage.rows import RowBuffers
from coocdb.storage.segment_writer import SectionWriter, SpanPostings, invert_span

_TASK_PAIRS = 1 << 23


class SectionBuilder:
    """Collects fields and numbers their terms together."""

    def __init__(self, modality: str, bag: bool) -> None:
        self.modality = modality
        self.bag = bag
        self.lexicon = Lexicon()
        self._pieces: list[tuple[Array, Array, Array]] = []
        self._field_ends: list[Array] = []
        self._field_documents: list[Array] = []
        self._weights: list[Array] = []
        self._n_positions = 0

    def add(self, fields: Fields, first_document: int, continues_field: bool) -> None:
        if continues_field:
            self._field_ends[-1], self._field_documents[-1] = self._field_ends[-1][:-1], self._field_documents[-1][:-1]
        self._pieces.append((fields.ids, self.lexicon.intern(fields.terms), fields.term_counts.astype(np.int32)))
        self._field_ends.append(fields.ends + self._n_positions)
        self._field_documents.append(fields.documents + first_document)
        if fields.weights is not None:
            self._weights.append(fields.weights)
        self._n_positions += len(fields.ids)

    def build(self, resources: Resources) -> "SectionData":
        """Renumber the terms by falling frequency and lay the text end to end. This empties the builder."""
        occurrences = np.zeros(self.lexicon.n_terms, np.int32)
        for _, numbers, counts in self._pieces:
            np.add.at(occurrences, numbers, counts)
        order = np.argsort(-occurrences, kind="stable")
        local_ids = inverse_of(order)
        text = np.empty(self._n_positions, np.int32)
        offsets = offsets_of([len(ids) for ids, _, _ in self._pieces])
        pieces = dict(enumerate(self._pieces))
        self._pieces.clear()

        def renumber(indices: tuple[int, int]) -> None:
            for index in range(*indices):
                ids, numbers, _ = pieces.pop(index)
                local_ids[numbers].take(ids, out=text[offsets[index] : offsets[index + 1]], mode="wrap")

        resources.run("Numbering", renumber, ranges_by_weight(np.diff(offsets), 1 << 20))
        strings = self.lexicon.strings()
        self.lexicon = Lexicon()
        return SectionData(
            self.modality,
            strings.take(order),
            occurrences[order],
            text,
            np.concatenate(self._field_ends),
            np.concatenate(self._field_documents),
            np.concatenate(self._weights) if self.bag else None,
        )


class SectionData:
    """A section in memory. It has fewer than 2^31 positions, and no empty field."""

    def __init__(
        self,
        modality: str,
        terms: Strings,
        occurrences: Array,
        text: Array,
        field_ends: Array,
        field_documents: Array,
        weights: Array | None,
    ) -> None:
        self.terms = terms
        self.text = text
        self._occurrences = occurrences
        self._weights = weights
        self._fields = np.zeros(2 * len(field_ends) + 1, np.int32)
        self._fields[2::2], self._fields[1::2] = field_ends, field_documents
        n_documents = int(np.count_nonzero(np.diff(field_documents))) + 1
        self.header = SectionHeader(modality, weights is not None, terms.size, len(text), n_documents)

    @cached_property
    def frequencies(self) -> Array:
        return self._occurrences if self._weights is None else np.bincount(self.text, self._weights)

    def document_frequencies(self) -> Array:
        tallies = np.zeros(2 * self.terms.size, np.int32)
        count_documents(self.text, self._fields, tallies)
        return tallies[::2]

    def index(self, out: SectionWriter, span_positions: int, store: bool, resources: Resources) -> list[SpanPostings]:
        """Sort each span's positions by term and, if told to `store` them, write documents and postings."""

        def index_span(start: int) -> SpanPostings:
            part = slice(start, start + span_positions)
            postings = invert_span(self.text[part], self.terms.size, start)
            if store:
                weights = None if self._weights is None else self._weights[part]
                out.put_span(start // span_positions, self.text[part], weights, postings, start)
            return postings

        if store:
            out.put_column(Part.FIELD_ENDS, [self._fields[2::2]])
            out.put_column(Part.FIELD_DOCUMENTS, [self._fields[1::2]])
        return resources.run("Indexing", index_span, range(0, len(self.text), span_positions))

    def count_pairs(
        self, out: SectionWriter, spans: Sequence[SpanPostings], window: int, kept: Array, resources: Resources
    ) -> None:
        """Write the rows of the `kept` terms."""
        # About eight entries a field, so that the entry for a position nearly always names its own field.
        shift = max(2, (len(self.text) // (4 * len(self._fields))).bit_length() - 1)
        entries = np.diff(-(-self._fields[::2] >> shift))
        field_index = np.repeat(np.arange(len(entries), dtype=np.int32), entries)
        buffers = RowBuffers(kept)

        def count(terms: tuple[int, int]) -> None:
            offsets = offsets_of(self._occurrences[slice(*terms)])
            positions, cursors = np.empty(offsets[-1] + PREFETCH_AHEAD, np.int32), offsets.copy()
            positions[-PREFETCH_AHEAD:] = 0
            for span in spans:
                part = slice(*span.terms.searchsorted(np.array(terms, np.int32)))
                gather_positions(
                    span.terms[part], span.term_offsets[part.start :], span.positions, terms[0], cursors, positions
                )
            inputs = self.text, self._fields, field_index, shift, window, positions, offsets, terms[0]
            for block in buffers.blocks(count_rows, inputs, *terms):
                out.put_rows(block)

        task_pairs = min(_TASK_PAIRS, max(_TASK_PAIRS >> 4, len(self.text) * window // (4 * resources.jobs)))
        resources.run("Counting", count, ranges_by_weight(self._occurrences, task_pairs // (2 * window)))
