"""Counts of words and pairs, summed over sections. Each section is asked only for what it has not yet given."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from coocdb.arrays import Array, inverse_of
from coocdb.query.view import ModalityView
from coocdb.storage.format import Part
from coocdb.storage.phrases import Phrases
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment

SectionKey: TypeAlias = tuple[str, int]
Phrase: TypeAlias = tuple[int, ...]  # term ids

_PHRASE_BYTES = 400  # what Python takes to remember a word


class Request(NamedTuple):
    """Pairs to count in a section, as indices into `phrases`. A phrase paired with itself asks for its own count."""

    segment: Segment
    section: Section
    phrases: Phrases
    numbers: Array  # the cache's lasting number for each phrase, ascending
    first: Array
    second: Array


class Counted(NamedTuple):
    counts: Array
    total: int


class Counter(Protocol):
    def count(self, view: ModalityView, requests: Sequence[Request]) -> list[Counted]: ...

    def keep_only(self, keys: Collection[SectionKey]) -> None: ...


class IndexCounter:
    """Reads the pair index, at the store's window. `counts` is "tf" or "df"."""

    def __init__(self, counts: str) -> None:
        self._is_df = counts == "df"

    def count(self, view: ModalityView, requests: Sequence[Request]) -> list[Counted]:
        return [
            self._count(ModalityView(view.catalog, view.name, view.modality_id, [one.segment]), one) for one in requests
        ]

    def _count(self, alone: ModalityView, request: Request) -> Counted:
        term_ids, own = request.phrases.ids, request.first == request.second
        counts = np.zeros(len(own), np.int64)
        counts[~own] = alone.counts(term_ids[request.first[~own]], term_ids[request.second[~own]])[int(self._is_df)]
        marginals = request.section.column(Part.DOCUMENT_FREQUENCIES if self._is_df else Part.TF_SUMS)
        local_ids = request.section.local_ids(term_ids[request.first[own]])
        counts[own] = marginals.read(0, int(local_ids.max(initial=0)) + 1, padding=1)[local_ids]
        return Counted(counts, alone.df_total if self._is_df else alone.tf_total)

    def keep_only(self, keys: Collection[SectionKey]) -> None:
        pass


class _Known(NamedTuple):
    keys: Array  # ascending, and ending in one above all others
    counts: Array
    total: int


_NOTHING = _Known(np.array([np.iinfo(np.int64).max]), np.zeros(1, np.int64), 0)


class CountCache:
    """A section never changes, so what it gave stays true. Sections that left the store are forgotten."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._numbers: dict[Phrase, int] = {}
        self._known: dict[SectionKey, _Known] = {}

    @property
    def n_bytes(self) -> int:
        return _PHRASE_BYTES * len(self._numbers) + sum(2 * known.keys.nbytes for known in self._known.values())

    def numbers(self, phrases: Iterable[Phrase]) -> list[int]:
        """Each phrase's lasting number; -1 for the empty one."""
        known = self._numbers
        return [known.setdefault(phrase, len(known)) if phrase else -1 for phrase in phrases]

    def counts(
        self, view: ModalityView, parts: Sequence[tuple[Segment, Section]], first: Array, second: Array
    ) -> Counted:
        """The counts of pairs of numbers, summed over the parts. A pair with -1 has 0."""
        keys, places = np.unique(np.minimum(first, second) << 32 | np.maximum(first, second), return_inverse=True)
        n_unknown = int(keys.searchsorted(0))
        keys, phrases = keys[n_unknown:], Phrases.of(self._numbers)
        self._known = {section.key: self._known.get(section.key, _NOTHING) for _, section in parts}
        self._counter.keep_only(self._known)
        requests, asked = [], []
        for segment, section in parts:
            known = self._known[section.key]
            new = keys[known.keys[known.keys.searchsorted(keys)] != keys]
            if len(new):
                numbers = np.flatnonzero(np.bincount(np.concatenate([new >> 32, new & 0xFFFFFFFF])))
                indices = inverse_of(numbers, len(self._numbers)).astype(np.int64)
                own = phrases.take(numbers)
                requests.append(Request(segment, section, own, numbers, indices[new >> 32], indices[new & 0xFFFFFFFF]))
                asked.append(new)
        for request, new, counted in zip(requests, asked, self._counter.count(view, requests), strict=True):
            known = self._known[request.section.key]
            at = known.keys.searchsorted(new)
            self._known[request.section.key] = _Known(
                np.insert(known.keys, at, new), np.insert(known.counts, at, counted.counts), counted.total
            )
        sums = np.zeros(n_unknown + len(keys), np.int64)
        for known in self._known.values():
            sums[n_unknown:] += known.counts[known.keys.searchsorted(keys)]
        return Counted(sums[places], sum(known.total for known in self._known.values()))
