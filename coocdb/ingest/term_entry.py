"""Entering a run's terms in the catalog."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.id_cache import IdCache
from coocdb.corpus.lexicon import Strings
from coocdb.storage import schema
from coocdb.storage.folder import StoreFolder
from coocdb.storage.transaction import Outcome, Transaction


class _KnownIds:
    """The ids that an open store's additions have met, so that the next one asks the catalog only about new words."""

    def __init__(self) -> None:
        self.by_modality: dict[str, IdCache] = defaultdict(IdCache)
        self.as_of = Outcome()


_known_ids: WeakKeyDictionary[StoreFolder, _KnownIds] = WeakKeyDictionary()


def enter_terms(transaction: Transaction, modality: str, terms: Strings, frequencies: Array, documents: Array) -> Array:
    """Add to the totals of distinct terms, and return their ids."""
    known = _known_ids.setdefault(transaction.folder, _KnownIds())
    if not transaction.follows(known.as_of):
        known.by_modality.clear()
    known.as_of = transaction.outcome
    last_id = transaction.last_id(schema.terms)
    texts: list[str] = []

    def find(some: list[str]) -> Array:
        ids = transaction.find_terms(modality, some)
        new = np.flatnonzero(ids < 0)
        ids[new] = last_id + 1 + np.arange(len(new))
        texts.extend(map(some.__getitem__, new.tolist()))
        return ids

    term_ids = known.by_modality[modality].ids(terms, find)
    transaction.add_totals(modality, term_ids, frequencies, documents, texts)
    return term_ids
