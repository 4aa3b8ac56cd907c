"""A run: as many chunks as the memory budget holds, written as one sorted file."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import numpy as np
import xxhash

from coocdb.arrays import Array, offsets_of
from coocdb.corpus.chunk import Chunk
from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.ingest.section_builder import SectionBuilder, SectionData
from coocdb.ingest.term_entry import CatalogTerms, TermEntry, enter_terms
from coocdb.resources import Resources
from coocdb.settings import DEFAULT_MODALITY, Settings
from coocdb.storage.finished_runs import FinishedRuns
from coocdb.storage.format import Part
from coocdb.storage.segment import Segment
from coocdb.storage.segment_writer import SegmentWriter
from coocdb.storage.transaction import Transaction

# Bytes at the peak of writing a run, for each:
_POSITION_BYTES = 10  # the id, the sorted position, and a share of the chunk that it came in
_WEIGHT_BYTES = 16
_FIELD_BYTES = 80
_CHUNK_TERM_BYTES = 8
_TERM_BYTES = 260  # in the lexicon, as a str, and in the totals
_TERM_BYTES_A_THREAD = 24

Owners = Sequence[tuple[int, int]]  # consecutive sources, each as its id and its number of documents


class RunKind(Enum):
    WHOLE = auto()
    PIECE = auto()  # a stretch of a document that outgrew the budget; the document is counted once, later
    SEAM = auto()  # only the pairs that reach from one piece into the next


@dataclass(frozen=True)
class RunContext:
    """What all runs of an addition share."""

    settings: Settings
    listed_words: Strings
    main_modality: str
    folder: Path
    terms: TermEntry
    resources: Resources
    finished_runs: FinishedRuns | None = None  # of work that can be resumed

    @classmethod
    def of(cls, transaction: Transaction, resources: Resources) -> "RunContext":
        catalog, main_modality = transaction.catalog, transaction.main_modality or DEFAULT_MODALITY
        listed_words, terms = Strings.of(catalog.listed_words()), CatalogTerms(transaction)
        return cls(catalog.settings, listed_words, main_modality, catalog.folder.segments, terms, resources)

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
        self._input_hash = xxhash.xxh3_128()

    @property
    def n_bytes(self) -> int:
        """The memory that writing the run will take."""
        lexicons = [section.lexicon for section in self._sections.values()]
        return self._text_bytes + sum(self._context.bytes_of_terms(one.n_terms, one.n_bytes) for one in lexicons)

    def add(self, chunk: Chunk, owners: Owners, continues_document: bool = False) -> None:
        """Append a chunk that has no empty fields."""
        first_document = self.n_documents = self.n_documents - continues_document
        for fields in chunk.fields:
            key = fields.modality or self._context.main_modality, fields.weights is not None
            if key not in self._sections:
                self._sections[key] = SectionBuilder(*key)
            self._sections[key].add(fields, first_document, continues_document)
            self._text_bytes += len(fields.ids) * (_POSITION_BYTES + _WEIGHT_BYTES * key[1])
            self._text_bytes += len(fields.ends) * _FIELD_BYTES + fields.terms.size * _CHUNK_TERM_BYTES
            if self._context.finished_runs:
                self._input_hash.update(repr((key, first_document, len(fields.ids), len(fields.ends))).encode())
                self._input_hash.update(fields.terms.data)
                for values in (fields.terms.edges, fields.ids, fields.ends, fields.documents, fields.weights):
                    self._input_hash.update(b"" if values is None else np.ascontiguousarray(values).data)
        if self._context.settings.keep_documents:
            for document, title in sorted(chunk.titles.items()):
                self._titles[first_document + document] = title.encode()
                self._text_bytes += _TERM_BYTES + 2 * len(title)
        for source_id, n_documents in owners:
            self.n_documents = self._source_ends[source_id] = self.n_documents + n_documents

    def write(self, kind: RunKind = RunKind.WHOLE, likely_final: bool = False) -> Path:
        """Enter the terms and write the file, unless an addition that was killed left it. This uses the run up."""
        self._input_hash.update(repr((kind, self._source_ends, self._titles)).encode())
        input_digest, finished = self._input_hash.hexdigest(), self._context.finished_runs
        sections = [section.build(self._context.resources) for section in self._sections.values()]
        # Counting uses local ids only, so the catalog can work alongside.
        catalog_thread, stop = ThreadPoolExecutor(1), threading.Event()
        try:
            totals = [catalog_thread.submit(self._enter_terms, data, kind, stop) for data in sections]
            path = finished and finished.take(input_digest)
            if finished and path and _has_term_ids(path, [one.result()[0] for one in totals]):
                finished.n_reused += 1
                return path
            path = self._write_file(sections, totals, kind, likely_final)
        finally:
            stop.set()
            catalog_thread.shutdown(cancel_futures=True)
        if finished and not likely_final:
            finished.note(input_digest, path)
        return path

    def _enter_terms(self, data: SectionData, kind: RunKind, stop: threading.Event) -> tuple[Array, Array, Array]:
        frequencies, documents = data.frequencies * (kind != RunKind.SEAM), data.document_frequencies()
        whole_documents = documents * (kind == RunKind.WHOLE)
        term_ids = enter_terms(
            self._context.terms, data.header.modality, data.terms, frequencies, whole_documents, stop
        )
        return term_ids, frequencies, documents

    def _write_file(
        self, sections: list[SectionData], totals: list[Future[tuple[Array, Array, Array]]], kind: RunKind, final: bool
    ) -> Path:
        context = self._context
        with SegmentWriter(context.folder, self.n_documents, context.settings.keep_documents, final) as writer:
            store_text = writer.header.has_documents and kind != RunKind.SEAM
            for data, entered in zip(sections, totals, strict=True):
                out = writer.section(data.header)
                spans = data.index(out, writer.header.span_positions, store_text, context.resources)
                if not data.header.bag:
                    data.count_pairs(out, spans, context.settings.window, self._paired(data.terms), context.resources)
                out.finish_rows()
                out.put_totals(*entered.result())
                if kind == RunKind.SEAM:
                    data.header.n_positions = 0
            writer.put_sources(np.array(list(self._source_ends)), np.array(list(self._source_ends.values())))
            writer.put_column(Part.TITLED_DOCUMENTS, [np.array(list(self._titles))])
            writer.put_column(Part.TITLE_ENDS, [offsets_of([len(title) for title in self._titles.values()])[1:]])
            writer.put_column(Part.TITLES, [np.frombuffer(b"".join(self._titles.values()), np.uint8)])
        return writer.path

    def _paired(self, terms: Strings) -> Array:
        """For each term, whether it takes part in pairs."""
        paired = ~terms.are_empty()
        if word_list := self._context.settings.word_list:
            lexicon = Lexicon()
            lexicon.intern(self._context.listed_words)
            n_listed = lexicon.n_terms
            paired &= (lexicon.intern(terms) < n_listed) == (word_list == "vocabulary")
        return paired.view(np.uint8)


def _has_term_ids(path: Path, term_ids: list[Array]) -> bool:
    return all(map(np.array_equal, (section.term_ids for section in Segment(path).sections), term_ids))
