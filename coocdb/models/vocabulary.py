"""The rows of Phi: which terms a model has, and how they are chosen from a store."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.query.listings import chosen_terms
from coocdb.query.view import ModalityView
from coocdb.settings import DEFAULT_MODALITY
from coocdb.store import words_to_list

AUTO_MIN_DOCUMENTS = 5
AUTO_MAX_SHARE = 0.3
AUTO_MAX_TERMS = 100_000
# An automatic filter that would leave fewer terms than this is not meant for such a corpus, and is skipped.
_FEWEST_AFTER_STOP_WORDS = 10
_FEWEST_AFTER_BOUNDS = 200
_LONGEST_TAG_FIELD = 8


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Each modality's terms, end to end. The first modality is the model's main one."""

    terms: dict[str, list[str]]
    frequencies: Array  # one for each row
    weights: dict[str, float] = field(default_factory=dict)  # 1 for a modality that is not named
    too_common: dict[str, list[str]] = field(default_factory=dict)  # left out, and to stay out of updates
    found_ids: dict[Any, Array] = field(default_factory=dict, repr=False)  # spares `term_ids` the catalog

    def __len__(self) -> int:
        return len(self.frequencies)

    def modality(self, name: str | None = None) -> str:
        if name is not None and name not in self.terms:
            raise UsageError(f"The model has no modality {name!r}. It has: {', '.join(self.terms)}.")
        return next(iter(self.terms)) if name is None else name

    def rows(self, modality: str | None = None) -> slice:
        sizes = [len(terms) for terms in self.terms.values()]
        index = list(self.terms).index(self.modality(modality))
        return slice(sum(sizes[:index]), sum(sizes[: index + 1]))

    @cached_property
    def row_of(self) -> dict[str, dict[str, int]]:
        """By modality, then by term."""
        starts = {name: self.rows(name).start for name in self.terms}
        return {name: {term: row for row, term in enumerate(terms, starts[name])} for name, terms in self.terms.items()}

    @cached_property
    def row_weights(self) -> Array:
        weights = np.array([self.weights.get(name, 1) for name in self.terms], np.float32)
        return weights.repeat([len(terms) for terms in self.terms.values()])

    @cached_property
    def shares(self) -> Array:
        """Each term's share of its modality's tokens. A term never seen counts as seen once."""
        parts = np.split(self.frequencies, [self.rows(name).stop for name in self.terms][:-1])
        return np.concatenate([np.where(part > 0, part, 1) / (part.sum() or len(part)) for part in parts])

    def term_ids(self, modality: str, view: ModalityView) -> Array:
        """A store's ids of a modality's terms; -1 for those that it lacks."""
        found = self.found_ids.get(_ids_key(modality, view))
        return view.term_ids(self.terms[modality]) if found is None else found

    def rows_in(self, other: "Vocabulary") -> Array:
        """Each term's row in another vocabulary, or -1."""
        places = [other.row_of.get(name, {}).get(term, -1) for name, terms in self.terms.items() for term in terms]
        return np.array(places, np.int64)

    def joined(self, other: "Vocabulary") -> "Vocabulary":
        """The terms of both with their frequencies added, by falling frequency and then by text."""
        terms, frequencies = {}, list[float]()
        for name in self.terms:
            found: Counter[str] = Counter()
            for one in (self, other):
                if name in one.terms:
                    found.update(dict(zip(one.terms[name], one.frequencies[one.rows(name)].tolist(), strict=True)))
            terms[name] = sorted(sorted(found), key=found.__getitem__, reverse=True)
            frequencies += map(found.__getitem__, terms[name])
        return replace(self, terms=terms, frequencies=np.array(frequencies, np.float64), found_ids={})


def _ids_key(modality: str, view: ModalityView) -> Any:
    return modality, *(section.key for section in view.sections)


@dataclass(frozen=True)
class TermFilter:
    """None and "auto" choose by themselves. A value applies to the first modality; a dict gives one for each."""

    vocabulary: Any = None
    min_frequency: Any = None
    min_documents: Any = None
    max_share: Any = None
    max_terms: Any = None
    stop_words: Any = "auto"

    def choose(
        self, views: Mapping[str, ModalityView], weights: Mapping[str, float], old: Vocabulary | None = None
    ) -> Vocabulary:
        """The chosen terms of these modalities, each by falling frequency and then by text.

        The terms of an `old` vocabulary stay as long as the store holds them.
        """
        terms, too_common, found_ids, frequencies = {}, {}, {}, []
        for index, (name, view) in enumerate(views.items()):
            ids, terms[name], common_ids = self._of_modality(name, index == 0)._apply(view, index == 0)
            if old is None:
                too_common[name] = view.ranked(common_ids)[1]
            else:
                too_common[name] = old.too_common.get(name, [])
                found = dict(zip(terms[name], ids.tolist(), strict=True))
                others = [term for term in old.terms[name] if term not in found]
                found |= zip(others, view.term_ids(others).tolist(), strict=True)
                found |= dict.fromkeys(too_common[name], -1)
                held = sorted(term for term, term_id in found.items() if term_id >= 0)
                ids = np.fromiter(map(found.__getitem__, held), np.int64, len(held))
                order = np.argsort(-view.totals.frequency[ids], kind="stable")
                ids, terms[name] = ids[order], [held[place] for place in order.tolist()]
            found_ids[_ids_key(name, view)] = ids
            frequencies.append(view.totals.frequency[ids])
        return Vocabulary(terms, np.concatenate(frequencies), dict(weights), too_common, found_ids)

    def _of_modality(self, name: str, is_first: bool) -> "TermFilter":
        given = {one.name: getattr(self, one.name) for one in fields(self)}
        by_name = {key: value[name] for key, value in given.items() if isinstance(value, Mapping) and name in value}
        plain = {key: value for key, value in given.items() if is_first and not isinstance(value, Mapping)}
        return TermFilter(**plain, **by_name)

    def _apply(self, view: ModalityView, is_first: bool) -> tuple[Array, list[str], Array]:
        """The chosen ids, their terms, and the ids of the terms that are too common."""
        n_documents = sum(section.header.n_documents for section in view.sections)
        n_tokens = sum(section.header.n_tokens for section in view.sections)
        # Labels and authors are worth keeping however rare or common they are.
        automatic = self.vocabulary is None and (is_first or n_tokens > _LONGEST_TAG_FIELD * n_documents)
        frequency, documents = view.totals.frequency, view.totals.documents
        allowed = (frequency > 0) & (frequency >= (self.min_frequency or 0)) & (documents >= (self.min_documents or 0))
        common = documents > (self.max_share or 1) * n_documents
        if automatic:
            has_lower_bound = self.min_frequency is not None or self.min_documents is not None
            usual = allowed & (documents >= (0 if has_lower_bound else AUTO_MIN_DOCUMENTS))
            usually_common = documents > (self.max_share or AUTO_MAX_SHARE) * n_documents
            if np.count_nonzero(usual & ~usually_common) >= _FEWEST_AFTER_BOUNDS:
                allowed, common = usual, usually_common
        ids, terms = self._ranked(view, allowed & ~common)
        if isinstance(self.stop_words, str) and self.stop_words == "auto":
            from coocdb.models.stop_words import carries_meaning

            meaningful = _keeping(ids, terms, carries_meaning) if automatic else (ids, terms)
            ids, terms = meaningful if len(meaningful[0]) >= _FEWEST_AFTER_STOP_WORDS else (ids, terms)
        elif self.stop_words is not None:
            stopped = words_to_list(view.catalog.settings, None, self.stop_words)
            ids, terms = _keeping(ids, terms, lambda term: term not in stopped)
        limit = self.max_terms or (AUTO_MAX_TERMS if automatic else None)
        return ids[:limit], terms[:limit], np.flatnonzero(common)

    def _ranked(self, view: ModalityView, allowed: Array) -> tuple[Array, list[str]]:
        if self.vocabulary is None:
            ids, terms = chosen_terms(view, view.totals.frequency[allowed].min(initial=np.inf), None)
            return ids[allowed[ids]], [terms[index] for index in np.flatnonzero(allowed[ids]).tolist()]
        ids = view.term_ids(word_list(self.vocabulary))
        ids = np.unique(ids[allowed[ids]])
        order, terms = view.ranked(ids)
        return ids[order], terms


def matrix_vocabulary(matrix: Any, names: Any) -> Vocabulary:
    """A matrix's columns as they stand. `names` lists them or maps them to their numbers; by default, the numbers."""
    n_columns = matrix.shape[1]
    listed: Any = range(n_columns) if names is None else names
    terms = list(map(str, sorted(names, key=names.__getitem__) if isinstance(names, Mapping) else word_list(listed)))
    if len(set(terms)) != n_columns or len(terms) != n_columns:
        raise UsageError(f"The vocabulary must name each of {n_columns:,} columns once, and has {len(terms):,} words.")
    return Vocabulary({DEFAULT_MODALITY: terms}, np.asarray(matrix.sum(axis=0, dtype=np.float64)))


def word_list(words: Iterable[str] | str | os.PathLike[str]) -> list[str]:
    """Words given as they are, or as the path of a file with one on each line."""
    if isinstance(words, str | os.PathLike):
        from coocdb.corpus.files import read_word_list

        return read_word_list(words)
    return list(words)


def _keeping(ids: Array, terms: list[str], is_kept: Callable[[str], bool]) -> tuple[Array, list[str]]:
    kept = [index for index, term in enumerate(terms) if is_kept(term)]
    return ids[kept], [terms[index] for index in kept]
