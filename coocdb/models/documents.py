"""A store's documents, or texts given from Python, as blocks over a model's vocabulary."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array
from sqlalchemy import select
from xxhash import xxh3_64_hexdigest

from coocdb.arrays import Array, ranges_by_weight
from coocdb.corpus.objects import plain_documents
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.models.blocks import BLOCK_CELLS, Block, LazyBlocks
from coocdb.models.vocabulary import Vocabulary
from coocdb.query.generation import Generation
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.storage import schema
from coocdb.storage.documents import SectionText
from coocdb.storage.format import Part
from coocdb.storage.segment import Segment

_WORKING_BYTES_A_POSITION = 128  # of a block being made, with those that wait their turn
_TEXTS_A_BLOCK = 4096


def store_blocks(
    generation: Generation,
    vocabulary: Vocabulary,
    resources: Resources,
    keep_bytes: int = 0,
    sources: Collection[int] | None = None,
) -> LazyBlocks:
    """Every document in the order added, or those of some `sources`. One without the vocabulary's words is empty."""
    affordable = resources.budget_bytes // (_WORKING_BYTES_A_POSITION * resources.jobs)
    n_positions = min(max(affordable, 64), BLOCK_CELLS // 2)
    stored_names = {name: stored_modality(generation, vocabulary, name) for name in vocabulary.terms}
    rows_by_id = {
        stored: _rows_by_term_id(generation.view(stored), vocabulary, name)
        for name, stored in stored_names.items()
        if stored in generation.manifest.modality_ids
    }
    makers: list[Callable[[], Block]] = []
    for segment in generation.segments:
        texts = [
            (SectionText(segment, section), rows_by_id[section.header.modality][section.term_ids])
            for section in segment.sections
            if section.header.modality in rows_by_id
        ]
        sizes = np.ones(segment.header.n_documents)
        for text, _ in texts:
            sizes += np.bincount(text.field_documents, np.diff(text.field_ends, prepend=0), len(sizes))
        for first, last in _document_ranges(segment, sources):
            for start, stop in ranges_by_weight(sizes[first:last], n_positions):
                makers.append(partial(_read_block, texts, first + start, first + stop, len(vocabulary), n_positions))
    return LazyBlocks(makers, keep_bytes, resources)


def stored_modality(generation: Generation, vocabulary: Vocabulary, modality: str | None = None) -> str:
    """A store's name for a model's modality: the same, but two main modalities of different names are matched."""
    name, main = vocabulary.modality(modality), generation.view().name
    stands_in = name == vocabulary.modality() and name not in generation.manifest.modality_ids
    return main if stands_in and main not in vocabulary.terms else name


def source_marks(generation: Generation) -> dict[str, int]:
    """The id of each source, under a mark that tells it from other stores' sources and outlasts merges and moves."""
    sources = schema.sources.c
    described = generation.catalog.rows(select(sources.id, sources.digest, sources.documents, sources.tokens))
    held = {source_id for segment in generation.segments for source_id in segment.source_ids.tolist()}
    return {
        xxh3_64_hexdigest(f"{row.id} {row.documents} {row.tokens} {row.digest}".encode()): row.id
        for row in described
        if row.id in held
    }


def text_blocks(documents: Iterable[Any], vocabulary: Vocabulary, tokenizer: Tokenizer) -> Iterator[Block]:
    """Documents that are each a text, a list of tokens, or a dict of those by modality."""
    main, remaining = vocabulary.modality(), iter(documents)
    while some := list(islice(remaining, _TEXTS_A_BLOCK)):
        fielded = [document if isinstance(document, Mapping) else {main: document} for document in some]
        total = csr_array((len(some), len(vocabulary)))
        for name in {vocabulary.modality(name) for document in fielded for name in document}:
            values = list(plain_documents([document.get(name, "") for document in fielded]))
            fields, row_of = tokenizer.encode_values(values), vocabulary.row_of[name]
            rows = np.array([row_of.get(term, -1) for term in fields.terms.texts()], np.int32)
            total += _count(rows[fields.ids], None, np.append(0, fields.ends), len(vocabulary))
        yield Block.of(total)


def _edges(text: SectionText, start: int, stop: int) -> Array:
    """The positions between documents [start, stop), with both ends."""
    n_fields_before = text.field_documents.searchsorted(np.arange(start, stop + 1))
    return np.where(n_fields_before > 0, text.field_ends[n_fields_before - 1], 0)


def _rows_by_term_id(view: ModalityView, vocabulary: Vocabulary, modality: str) -> Array:
    span = vocabulary.rows(modality)
    rows = np.full(len(view.totals.frequency), -1, np.int32)
    rows[vocabulary.term_ids(modality, view)] = np.arange(span.start, span.stop)  # unknown ones go to the end
    return rows


def _document_ranges(segment: Segment, sources: Collection[int] | None) -> Iterator[tuple[int, int]]:
    ids, ends = (segment.column(part).read().tolist() for part in (Part.SOURCE_IDS, Part.SOURCE_ENDS))
    start = 0
    for is_wanted, run in groupby(zip(ids, ends, strict=True), lambda source: sources is None or source[0] in sources):
        *_, (_, stop) = run
        if is_wanted:
            yield start, stop
        start = stop


def _read_block(texts: list[tuple[SectionText, Array]], start: int, stop: int, n_words: int, step: int) -> Block:
    total = None
    for text, rows in texts:
        edges = _edges(text, start, stop)
        for first in range(edges[0], edges[-1], 2 * step):  # more than once only for a very long document
            last = min(first + 2 * step, int(edges[-1]))
            weights = text.weights(first, last) if text.section.header.bag else None
            part = _count(rows.take(text.local_ids(first, last)), weights, edges.clip(first, last) - first, n_words)
            total = part if total is None else total + part
    return Block.of(csr_array((stop - start, n_words)) if total is None else total)


def _count(rows: Array, weights: Array | None, offsets: Array, n_words: int) -> csr_array:
    """Sum the tokens of each document by their rows, leaving out row -1."""
    kept = np.flatnonzero(rows >= 0)
    values = np.ones(len(kept), np.float32) if weights is None else weights[kept]
    tokens = values, rows.take(kept), kept.searchsorted(offsets).astype(np.int32)
    # Transposing twice sorts each document in linear time.
    by_word: csc_array = csr_array(tokens, shape=(len(offsets) - 1, n_words)).tocsc()
    by_word.sum_duplicates()
    return by_word.tocsr()
