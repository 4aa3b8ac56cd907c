"""Ranked lists of words: a word's neighbours, the vocabulary, and near spellings."""

from collections.abc import Sequence

import numpy as np

from coocdb.arrays import Array, whole_if_possible
from coocdb.errors import UsageError
from coocdb.query.measures import Measure, measure_of
from coocdb.query.results import Neighbor, TermEntry
from coocdb.query.view import ModalityView, is_encodable

_TRUSTED_COUNT = 5


def neighbors(
    view: ModalityView, word: str, top: int | None, measure: Measure, min_count: int | None, min_frequency: float
) -> list[Neighbor]:
    term = view.term(word)
    ids, counts = view.row(term)
    keep = (ids != term.id) & (view.totals.frequency[ids] >= min_frequency)
    if measure.name == "g2":  # it is large also for words that avoid each other
        keep &= view.scores(measure_of("pmi"), term.id, ids, counts) > 0
    pair_counts = counts[int(measure.counts == "df")]
    keep &= pair_counts >= (_default_min_count(pair_counts[keep], top) if min_count is None else min_count)
    ids, counts = ids[keep], counts[:, keep]
    if measure.name == "conditional":  # how likely each neighbour is, given the word
        scores = view.scores(measure, ids, np.array([term.id]), counts)
    else:
        scores = view.scores(measure, term.id, ids, counts)
    order, words = view.ranked(ids, top, scores)
    return list(map(Neighbor, words, scores[order].tolist(), *counts[:, order].tolist()))


def _default_min_count(pair_counts: Array, top: int | None) -> int:
    """Enough to keep chance meetings out, lowered to fill the list, and 1 only if no pair was seen twice."""
    for threshold in range(_TRUSTED_COUNT, 2, -1):
        if top is not None and np.count_nonzero(pair_counts >= threshold) >= top:
            return threshold
    return 2 if np.any(pair_counts >= 2) else 1


def terms(view: ModalityView, top: int | None, min_frequency: float, prefix: str) -> list[TermEntry]:
    frequency = view.totals.frequency
    if prefix:
        prefix = view.catalog.settings.normalize(prefix)
        ids = np.array(view.catalog.ids_with_prefix(view.modality_id, prefix) if is_encodable(prefix) else [], np.int64)
        ids = ids[ids < len(frequency)]
    else:
        ids = np.arange(len(frequency))
    ids = ids[(frequency[ids] > 0) & (frequency[ids] >= min_frequency)]
    order, words = view.ranked(ids, top)
    frequencies = map(whole_if_possible, frequency[ids[order]].tolist())
    return list(map(TermEntry, words, frequencies, view.totals.documents[ids[order]].tolist()))


def near_spellings(view: ModalityView, word: str, top: int) -> list[str]:
    """Terms within two edits, the nearest and then the most frequent first."""
    from rapidfuzz import distance, process

    text = view.catalog.settings.normalize(word)
    reach = 1 if len(text) < 5 else 2
    edits = {
        candidate: n_edits
        for some in view.catalog.texts_of_length(view.modality_id, len(text) - reach, len(text) + reach)
        for candidate, n_edits, _ in process.extract_iter(
            text, some, scorer=distance.OSA.distance, processor=str.lower, score_cutoff=reach
        )
    }
    ids = view.term_ids(list(edits))
    return view.ranked(ids[ids >= 0], top, -np.array(list(edits.values()))[ids >= 0])[1]


def chosen_terms(view: ModalityView, min_frequency: float, vocabulary: Sequence[str] | None) -> tuple[Array, list[str]]:
    """The ids and texts of a matrix's rows: those of `vocabulary`, or the ranked terms that have pairs counted."""
    frequency = view.totals.frequency
    if vocabulary is not None:
        if isinstance(vocabulary, str):
            raise UsageError("vocabulary must be a list of words, not one str.")
        words = list(dict.fromkeys(map(view.catalog.settings.normalize, vocabulary)))
        ids = view.term_ids(words)
        chosen = np.flatnonzero(frequency[ids] >= min_frequency)
        return ids[chosen], [words[index] for index in chosen.tolist()]
    chosen = (frequency > 0) & (frequency >= min_frequency)
    if word_list := view.catalog.settings.word_list:
        listed = np.zeros(len(frequency), bool)
        listed[view.term_ids(view.catalog.listed_words())] = True
        chosen &= listed == (word_list == "vocabulary")
    ids = np.flatnonzero(chosen)
    order, words = view.ranked(ids)
    return ids[order], words
