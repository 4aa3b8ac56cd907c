"""A run: as many chunks as the memory budget holds, written as one sorted file."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.corpus.chunk import Chunk
from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.ingest.section_builder import SectionBuilder, SectionData
from coocdb.ingest.term_entry import enter_terms
from coocdb.resources import Resources
from coocdb.settings import DEFAULT_MODALITY, Settings
from coocdb.storage.format import Part
from coocdb.storage.segment_writer import SegmentWriter
from coocdb.storage.transaction import Transaction

# Bytes at the peak of writing a run, for each:
_POSITION_BYTES = 10  # the id, the sorted position, and a share of the chunk that it came in
_WEIGHT_BYTES = 16
_FIELD_BYTES = 80
_CHUNK_TERM_BYTES = 8
_TERM_BYTES = 260  # in the lexicon, as a str, and in the totals
_TERM_BYTES_A_THREAD = 24


class RunKind(Enum):
    WHOLE = auto()
    PIECE = auto()  # a stretch of a document that outgrew the budget; the document is counted once, later
    SEAM = auto()  # only the pairs that reach from one piece into the next


@dataclass(frozen=True)
class RunContext:
    """What all runs of an addition share."""

    settings: Settings
    listed_words: Strings
    transaction: Transaction
    resources: Resources

    @property
    def main_modality(self) -> str:
        return self.transaction.manifest.main_modality or DEFAULT_MODALITY

    def bytes_of_terms(self, n_terms: int, text_bytes: int) -> int:
        return n_terms * (_TERM_BYTES + _TERM_BYTES_A_THREAD * self.resources.jobs) + 4 * text_bytes


class Run:
    def __init__(self, context: RunContext) -> None:
        self.n_documents = 0
        self._context = context
        self._sections: dict[tuple[str, bool], SectionBuilder] = {}
        self._source_ends: dict[int, int] = {}
        self._titles: dict[int, bytes] = {}
        self._text_bytes = 0

    @property
    def n_bytes(self) -> int:
        """The memory that writing the run will take."""
        lexicons = [section.lexicon for section in self._sections.values()]
        return self._text_bytes + sum(self._context.bytes_of_terms(one.n_terms, one.n_bytes) for one in lexicons)

    def add(self, chunk: Chunk, source_id: int, continues_document: bool = False) -> None:
        """Append a chunk that has no empty fields."""
        first_document = self.n_documents - continues_document
        for fields in chunk.fields:
            key = fields.modality or self._context.main_modality, fields.weights is not None
            if key not in self._sections:
                self._sections[key] = SectionBuilder(*key)
            self._sections[key].add(fields, first_document, continues_document)
            self._text_bytes += len(fields.ids) * (_POSITION_BYTES + _WEIGHT_BYTES * key[1])
            self._text_bytes += len(fields.ends) * _FIELD_BYTES + fields.terms.size * _CHUNK_TERM_BYTES
        if self._context.settings.keep_documents:
            for document, title in sorted(chunk.titles.items()):
                self._titles[first_document + document] = title.encode()
                self._text_bytes += _TERM_BYTES + 2 * len(title)
        self.n_documents = self._source_ends[source_id] = first_document + chunk.n_documents

    def write(self, kind: RunKind = RunKind.WHOLE, likely_final: bool = False) -> Path:
        """Write the file, and enter its terms in the transaction. This uses the run up."""
        context = self._context
        folder, keep_documents = context.transaction.folder.segments, context.settings.keep_documents
        with SegmentWriter(folder, self.n_documents, keep_documents, flush_early=likely_final) as writer:
            for section in self._sections.values():
                self._write_section(section.build(context.resources), writer, kind)
            writer.put_sources(np.array(list(self._source_ends)), np.array(list(self._source_ends.values())))
            writer.put_column(Part.TITLED_DOCUMENTS, [np.array(list(self._titles))])
            writer.put_column(Part.TITLE_ENDS, [offsets_of([len(title) for title in self._titles.values()])[1:]])
            writer.put_column(Part.TITLES, [np.frombuffer(b"".join(self._titles.values()), np.uint8)])
        return writer.path

    def _write_section(self, data: SectionData, writer: SegmentWriter, kind: RunKind) -> None:
        context = self._context

        def enter_totals() -> tuple[Array, Array, Array]:
            frequencies, documents = data.frequencies * (kind != RunKind.SEAM), data.document_frequencies()
            whole_documents = documents * (kind == RunKind.WHOLE)
            term_ids = enter_terms(context.transaction, data.header.modality, data.terms, frequencies, whole_documents)
            return term_ids, frequencies, documents

        out = writer.section(data.header)
        store_text = writer.header.has_documents and kind != RunKind.SEAM
        # Counting uses local ids only, so the catalog can work alongside.
        with ThreadPoolExecutor(1) as catalog_thread:
            totals = catalog_thread.submit(enter_totals)
            spans = data.index(out, writer.header.span_positions, store_text, context.resources)
            if not data.header.bag:
                data.count_pairs(out, spans, context.settings.window, self._paired(data.terms), context.resources)
            out.finish(*totals.result())
        if kind == RunKind.SEAM:
            data.header.n_positions = 0

    def _paired(self, terms: Strings) -> Array:
        """For each term, whether it takes part in pairs."""
        paired = ~terms.are_empty()
        if word_list := self._context.settings.word_list:
            lexicon = Lexicon()
            lexicon.intern(self._context.listed_words)
            n_listed = lexicon.n_terms
            paired &= (lexicon.intern(terms) < n_listed) == (word_list == "vocabulary")
        return paired.view(np.uint8)
