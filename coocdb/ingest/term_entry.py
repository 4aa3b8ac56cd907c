"""Giving a run's terms their ids."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.id_cache import IdCache
from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.storage import schema
from coocdb.storage.folder import StoreFolder
from coocdb.storage.format import Part
from coocdb.storage.section import Section
from coocdb.storage.transaction import Outcome, Transaction

_TERMS_AT_ONCE = 1 << 20


class TermEntry(Protocol):
    def enter(self, modality: str, terms: Strings, frequencies: Array, documents: Array) -> Array:
        """Take distinct terms with their totals, and return their ids."""

    def add_document(self, modality: str, term_ids: Array) -> None:
        """Count one more document for terms that were entered."""


def enter_terms(
    entry: TermEntry,
    modality: str,
    terms: Strings,
    frequencies: Array,
    documents: Array,
    stop: threading.Event | None = None,
) -> Array:
    """`entry.enter`, some terms at a time, which bounds both the memory and the wait after `stop`."""
    term_ids = np.zeros(terms.size, np.int32)
    for start in range(0, terms.size, _TERMS_AT_ONCE):
        if not (stop and stop.is_set()):
            some = slice(start, start + _TERMS_AT_ONCE)
            term_ids[some] = entry.enter(modality, terms.take(some), frequencies[some], documents[some])
    return term_ids


def enter_section(entry: TermEntry, section: Section, terms: Strings) -> Array:
    """Enter the terms of a section that was counted elsewhere, given by local id."""
    totals = section.column(Part.FREQUENCIES).read(), section.column(Part.DOCUMENT_FREQUENCIES).read()
    return enter_terms(entry, section.header.modality, terms, *totals)


class _KnownIds:
    """The ids that an open store's additions have met, so that the next one asks the catalog only about new words."""

    def __init__(self) -> None:
        self.by_modality: dict[str, IdCache] = defaultdict(IdCache)
        self.as_of = Outcome()


_known_ids: WeakKeyDictionary[StoreFolder, _KnownIds] = WeakKeyDictionary()


class CatalogTerms:
    """Enters terms in the catalog."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def enter(self, modality: str, terms: Strings, frequencies: Array, documents: Array) -> Array:
        transaction = self._transaction
        known = _known_ids.setdefault(transaction.folder, _KnownIds())
        if not transaction.follows(known.as_of):
            known.by_modality.clear()
        known.as_of = transaction.outcome
        new_texts: list[str] = []

        def find(texts: list[str]) -> Array:
            ids = transaction.find_terms(modality, texts)
            new = np.flatnonzero(ids < 0)
            ids[new] = transaction.last_id(schema.terms) + 1 + np.arange(len(new))
            new_texts.extend(map(texts.__getitem__, new.tolist()))
            return ids

        term_ids = known.by_modality[modality].ids(terms, find)
        transaction.add_totals(modality, term_ids, frequencies, documents, new_texts)
        return term_ids

    def add_document(self, modality: str, term_ids: Array) -> None:
        ones = np.ones(len(term_ids), np.int64)
        self._transaction.add_totals(modality, term_ids, 0 * ones, ones)


class SegmentTerms:
    """Gives the terms of a segment that is counted again the ids that they have, and leaves the catalog alone."""

    def __init__(self, sections: Sequence[Section], terms: Sequence[Strings]) -> None:
        self._lexicons: dict[str, Lexicon] = defaultdict(Lexicon)
        self._ids: dict[str, Array] = defaultdict(lambda: np.zeros(sum(one.size for one in terms), np.int32))
        for section, own in zip(sections, terms, strict=True):
            modality = section.header.modality
            self._ids[modality][self._lexicons[modality].intern(own)] = section.term_ids

    def enter(self, modality: str, terms: Strings, frequencies: Array, documents: Array) -> Array:
        return self._ids[modality][self._lexicons[modality].intern(terms)]

    def add_document(self, modality: str, term_ids: Array) -> None:
        """The runs hold the totals."""


class PrivateTerms:
    """Numbers terms apart from any catalog. The runs are relabelled when they are merged."""

    def __init__(self) -> None:
        self.lexicons: dict[str, Lexicon] = defaultdict(_lexicon_with_gap)

    def enter(self, modality: str, terms: Strings, frequencies: Array, documents: Array) -> Array:
        return self.lexicons[modality].intern(terms)

    def add_document(self, modality: str, term_ids: Array) -> None:
        """The runs hold the totals."""


def _lexicon_with_gap() -> Lexicon:
    lexicon = Lexicon()
    lexicon.intern(Strings.of([""]))  # takes GAP_TERM_ID
    return lexicon
