"""Remembering the ids of strings, in bulk."""

import threading
from collections.abc import Callable

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.forking import no_fork

_MAX_STRINGS = 1 << 20
_NOT_ASKED = np.iinfo(np.int64).min


class IdCache:
    """Several times as fast as a large dict, whose lookups wait for memory one after another."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lexicon = Lexicon()
        self._ids = np.zeros(0, np.int64)

    def ids(self, strings: Strings, find: Callable[[list[str]], Array]) -> Array:
        """The id of each string. `find` gives those of the texts not met before, distinct and nearly sorted."""
        with no_fork(), self._lock:
            if self._lexicon.n_terms > _MAX_STRINGS:
                self._lexicon, self._ids = Lexicon(), np.zeros(0, np.int64)
            entries = self._lexicon.intern(strings)
            if len(self._ids) < self._lexicon.n_terms:
                self._ids = np.append(self._ids, np.full(self._lexicon.n_terms, _NOT_ASKED))
            known = self._ids
        ids = known[entries]
        if len(new := np.flatnonzero(ids == _NOT_ASKED)):
            new = new[np.sort(np.unique(entries[new], return_index=True)[1])]
            new = new[strings.rough_order(new)]  # an index is three times as fast when visited in order
            known[entries[new]] = find(strings.texts(new))
            ids = known[entries]
        return ids
