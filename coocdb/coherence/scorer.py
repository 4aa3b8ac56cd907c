"""Scoring topics against a store's latest generation."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from coocdb.arrays import Array
from coocdb.coherence.counts import CountCache, Counter, IndexCounter
from coocdb.coherence.measures import MAX_TOP, WHOLE_DOCUMENT, Method
from coocdb.coherence.report import CoherenceReport, Explanation, PairScore, TopicScore, TopScores, WordScore
from coocdb.coherence.topics import Topic, one_topic, read_topics
from coocdb.errors import DocumentsNotKeptError, UnknownTermError, UsageError
from coocdb.query.generation import Generation
from coocdb.query.matching import Match, Matcher
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment

MAX_PAIRS = 20_000_000


class _Tables(NamedTuple):
    """The counts behind some topics."""

    words: list[list[str]]
    matches: dict[str, Match]
    groups: list[tuple[list[int], Array]]  # topics of one length, and their counts shaped (topics, words, words)
    missing: list[list[str]]
    total: int
    generation: int
    settings: dict[str, Any]


class Scorer:
    """Remembers counts by segment and word, so it reads only what is new, and always answers as a fresh one would.

    Get one from `store.scorer`. It keeps at most the resources' budget between calls. Threads may share it.
    """

    def __init__(
        self, current: Callable[[], Generation], method: Method, modality: str | None, resources: Resources, keep: bool
    ) -> None:
        self._current = current
        self._method = method
        self._modality = modality
        self._resources = resources
        self._counts_bytes = resources.budget_bytes // 4 * keep
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        counter: Counter
        if counts := self._method.definition.counts:
            counter = IndexCounter(counts)
        else:
            from coocdb.coherence.windows import WindowCounter

            width = self._method.width if isinstance(self._method.width, int) else None
            counter = WindowCounter(width, self._resources, 3 * self._counts_bytes)
        self._cache, self._matcher = CountCache(counter), Matcher()

    def score(self, topics: Any, *, vocabulary: Any = None) -> CoherenceReport:
        """Score topics in any form that `store.coherence` takes."""
        method = self._method
        given = read_topics(topics, vocabulary, max(method.tops, default=None))
        tables = self._tables(given)
        by_top = {}
        for top in method.tops or [max(map(len, tables.words))]:
            scores = np.empty(len(given))
            for indices, counts in tables.groups:
                scores[indices] = method.scores(counts[:, :top, :top], tables.total)
            listed = [tables.matches[word] for words in tables.words for word in words[:top]]
            by_top[top] = TopScores(scores.tolist(), fmean(scores.tolist()), len(set(listed)) / len(listed))
        means = list(map(fmean, zip(*(one.scores for one in by_top.values()), strict=True)))
        return CoherenceReport(
            measure=method.measure,
            mean=fmean(means),
            coverage=1 - sum(map(len, tables.missing)) / sum(map(len, tables.words)),
            diversity=by_top[max(by_top)].diversity,
            generation=tables.generation,
            settings=tables.settings,
            topics=[
                TopicScore(topic.label, score, words, missing, 1 - len(missing) / len(words) if words else 0.0)
                for topic, score, words, missing in zip(given, means, tables.words, tables.missing, strict=True)
            ],
            by_top=by_top,
            matched={word: text for word, (text, ids) in tables.matches.items() if ids and (text != word or ids[1:])},
        )

    def explain(self, topic: Any) -> Explanation:
        """The pairs and words behind one topic's score, at the longest `top`."""
        method = self._method
        tables = self._tables([one_topic(topic)])
        (words,), (missing,), ((_, counts),) = tables.words, tables.missing, tables.groups
        if method.missing == "drop":
            kept = np.flatnonzero(np.diagonal(counts[0]))
            words, counts = [words[index] for index in kept], counts[:, kept][:, :, kept]
        values, own = method.pair_values(counts, tables.total), np.diagonal(counts, axis1=1, axis2=2)
        scores = list(map(WordScore, words, method.word_scores(values, own > 0)[0].tolist(), own[0].tolist()))
        return Explanation(
            measure=method.measure,
            score=float(method.scores(counts, tables.total)[0]),
            weakest=min(reversed(scores), key=lambda one: (one.n > 0, one.score)).word if scores else None,
            words=scores,
            missing=missing,
            pairs=[
                PairScore(words[u], words[v], float(values[0, u, v]), int(counts[0, u, v]))
                for u, v in combinations(range(len(words)), 2)
            ],
            total=tables.total,
            generation=tables.generation,
            settings=tables.settings,
        )

    def _tables(self, topics: Sequence[Topic]) -> _Tables:
        generation = self._current()
        view = generation.view(self._modality)
        parts = self._parts(view)
        with self._lock:
            try:
                words, matches = self._top_words(view, topics)
                groups, total = self._count(view, parts, words, self._numbers(view, matches))
            finally:
                if self._counts_bytes < self._cache.n_bytes:
                    self._forget()
        missing: list[list[str]] = [[] for _ in topics]
        for indices, counts in groups:
            for row, place in np.argwhere(np.diagonal(counts, axis1=1, axis2=2) == 0).tolist():
                missing[indices[row]].append(words[indices[row]][place])
        if self._method.missing == "raise" and any(missing):
            raise UnknownTermError(next(filter(None, missing))[0], view.name)
        return _Tables(words, matches, groups, missing, total, generation.number, self._settings(view))

    def _parts(self, view: ModalityView) -> list[tuple[Segment, Section]]:
        """The sections that the measure counts in."""
        method = self._method
        if not view.parts:
            raise UsageError("The store has no documents to score topics against. Add some first.")
        if method.width is not None and not view.catalog.settings.keep_documents:
            raise DocumentsNotKeptError(
                f"{method.measure} needs the documents, and the store holds counts only. "
                "Use ppmi_tf, ppmi_df, pmi_tf or pmi_df, or build a store that keeps its documents."
            )
        parts = [part for part in view.parts if method.width == WHOLE_DOCUMENT or not part[1].header.bag]
        if not parts:
            raise UsageError(
                f"Modality {view.name!r} holds only bags of words, which have no windows for {method.measure}. "
                f"Use u_mass, or c_npmi with the width {WHOLE_DOCUMENT!r}."
            )
        return parts

    def _top_words(self, view: ModalityView, topics: Sequence[Topic]) -> tuple[list[list[str]], dict[str, Match]]:
        """Each topic's first words that stand for different things."""
        top = reach = max(self._method.tops, default=MAX_TOP + 1)
        while True:
            matches = self._matcher.match(view, {word for topic in topics for word in topic.words[:reach]})
            words = [_distinct(topic.words[:reach], matches)[:top] for topic in topics]
            if all(len(own) == top or len(topic.words) <= reach for own, topic in zip(words, topics, strict=True)):
                break
            reach *= 2
        longest, n_pairs = max(map(len, words)), sum(len(own) * (len(own) - 1) // 2 for own in words)
        if longest < 2:
            raise UsageError(
                "No topic has two different words, so there is no pair to score. A topic is a list of words."
            )
        if longest > MAX_TOP or n_pairs > MAX_PAIRS:
            raise UsageError(
                f"A call scores at most {MAX_TOP:,} words of a topic and {MAX_PAIRS:,} pairs in all. "
                "Lower top, or score the topics in parts."
            )
        return words, {word: matches[word] for own in words for word in own}

    def _numbers(self, view: ModalityView, matches: dict[str, Match]) -> dict[str, int]:
        """The cache's number for each word, or -1 if the measure cannot count it."""
        numbers = dict(zip(matches, self._cache.numbers(ids for _, ids in matches.values()), strict=True))
        if self._method.definition.counts:
            for word, match in matches.items():
                if len(match.term_ids) > 1:
                    raise UsageError(
                        f"{word!r} is a phrase, and {self._method.measure} reads the pair index, which holds single "
                        "terms. Use c_npmi, c_uci, c_v or u_mass, which find phrases in the text."
                    )
            if kind := view.catalog.settings.word_list:
                listed = set(view.catalog.listed_words())
                numbers |= {
                    word: -1 for word, (text, _) in matches.items() if (text in listed) == (kind == "stop_words")
                }
        return numbers

    def _count(
        self, view: ModalityView, parts: list[tuple[Segment, Section]], words: list[list[str]], numbers: dict[str, int]
    ) -> tuple[list[tuple[list[int], Array]], int]:
        by_length = defaultdict(list)
        for index, own in enumerate(words):
            by_length[len(own)].append(index)
        firsts, seconds = [], []
        for length, indices in by_length.items():
            table = np.array([[numbers[word] for word in words[index]] for index in indices], np.int64)
            rows, columns = np.triu_indices(length)
            firsts.append(table[:, rows].ravel())
            seconds.append(table[:, columns].ravel())
        counts, total = self._cache.counts(view, parts, np.concatenate(firsts), np.concatenate(seconds))
        groups, start = [], 0
        for (length, indices), first in zip(by_length.items(), firsts, strict=True):
            rows, columns = np.triu_indices(length)
            table = np.empty((len(indices), length, length), np.int64)
            triangles = counts[start : start + len(first)].reshape(len(indices), len(rows))
            table[:, rows, columns] = table[:, columns, rows] = triangles
            groups.append((indices, table))
            start += len(first)
        return groups, total

    def _settings(self, view: ModalityView) -> dict[str, Any]:
        method, store = self._method, view.catalog.settings
        own = {"window": store.window, "shift": method.shift} if method.width is None else {"width": method.width}
        shared = {"top": list(method.tops) or None, "missing": method.missing, "modality": view.name}
        return own | shared | {"tokenizer": store.tokenizer, "lowercase": store.lowercase}


def _distinct(words: list[str], matches: dict[str, Match]) -> list[str]:
    firsts: dict[Match, str] = {}
    for word in words:
        firsts.setdefault(matches[word], word)
    return list(firsts.values())
