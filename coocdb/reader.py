"""The queries that a store and its snapshots both answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UnknownTermError, UsageError
from coocdb.query import listings
from coocdb.query.generation import Generation
from coocdb.query.measures import measure_of
from coocdb.query.results import Neighbor, PairCount, PairCounts, StoreInfo, TermEntry
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.settings import Settings

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from coocdb.coherence.measures import Top, Width
    from coocdb.coherence.report import CoherenceReport, Explanation
    from coocdb.coherence.scorer import Scorer
    from coocdb.query.concordance import Passage
    from coocdb.query.matrix import PairMatrix


class Reader(ABC):
    """Each call answers from one generation."""

    @abstractmethod
    def _current(self) -> Generation: ...

    @abstractmethod
    def close(self) -> None:
        """Let go of the files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def settings(self) -> Settings:
        return self._current().catalog.settings

    @property
    def generation(self) -> int:
        """The number of commits so far."""
        return self._current().number

    def snapshot(self) -> "Snapshot":
        """A read-only view of the present generation, which later writes do not change."""
        return Snapshot(self._current())

    def info(self) -> StoreInfo:
        """Sizes and settings."""
        return self._current().info()

    def __contains__(self, word: str) -> bool:
        try:
            self._current().view().term(word)
        except UnknownTermError:
            return False
        return True

    def count(self, first: str, second: str, *, modality: str | None = None) -> PairCount:
        """A pair's tf and df. Known words never seen together give 0; an unknown one raises UnknownTermError."""
        view = self._current().view(modality)
        return tuple.__new__(PairCount, view.count(view.term(first), view.term(second)))

    def score(
        self,
        first: str,
        second: str,
        measure: str = "ppmi",
        counts: str = "tf",
        *,
        shift: float = 1,
        smoothing: float = 1,
        modality: str | None = None,
    ) -> float:
        """A pair's association. conditional is P(first | second)."""
        chosen, view = measure_of(measure, counts, shift, smoothing), self._current().view(modality)
        return view.score(chosen, view.term(first), view.term(second))

    def counts(self, first: Iterable[str], second: Iterable[str], *, modality: str | None = None) -> PairCounts:
        """tf and df of each (first[i], second[i]). Unknown words are marked in `known`."""
        view = self._current().view(modality)
        first_ids, second_ids = pair_ids(view, first, second)
        tf, df = view.counts(first_ids, second_ids)
        return PairCounts(tf, df, known=(first_ids >= 0) & (second_ids >= 0))

    def scores(
        self,
        first: Iterable[str],
        second: Iterable[str],
        measure: str = "ppmi",
        counts: str = "tf",
        *,
        shift: float = 1,
        smoothing: float = 1,
        modality: str | None = None,
    ) -> Array:
        """The association of each (first[i], second[i]). NaN marks a pair with an unknown word."""
        chosen, view = measure_of(measure, counts, shift, smoothing), self._current().view(modality)
        first_ids, second_ids = pair_ids(view, first, second)
        values = view.scores(chosen, first_ids, second_ids, view.counts(first_ids, second_ids))
        return np.where((first_ids >= 0) & (second_ids >= 0), values, np.nan)

    def neighbors(
        self,
        word: str,
        top: int | None = 10,
        measure: str = "logdice",
        counts: str = "tf",
        *,
        min_count: int | None = None,
        min_frequency: float = 0,
        shift: float = 1,
        smoothing: float = 1,
        modality: str | None = None,
    ) -> list[Neighbor]:
        """The other words most associated with a word, best first.

        `min_count` defaults to 5, lowered as far as 2 to fill the list, and to 1 only if no pair was seen twice.
        """
        chosen, view = measure_of(measure, counts, shift, smoothing), self._current().view(modality)
        return listings.neighbors(view, word, _checked_top(top), chosen, min_count, min_frequency)

    def terms(
        self, top: int | None = None, *, min_frequency: float = 0, prefix: str = "", modality: str | None = None
    ) -> list[TermEntry]:
        """Terms with their frequencies, by falling frequency and then by text."""
        return listings.terms(self._current().view(modality), _checked_top(top), min_frequency, prefix)

    def near_spellings(self, word: str, top: int = 5, *, modality: str | None = None) -> list[str]:
        """Terms that a mistyped word may stand for."""
        return listings.near_spellings(self._current().view(modality), word, top)

    def matrix(
        self,
        measure: str = "ppmi",
        counts: str = "tf",
        *,
        min_count: int = 1,
        min_frequency: float = 0,
        vocabulary: Sequence[str] | None = None,
        shift: float = 1,
        smoothing: float = 1,
        subsample: float | None = None,
        modality: str | None = None,
        jobs: int | None = None,
    ) -> tuple["csr_array", list[str]]:
        """The square matrix of a measure, and its terms: by falling frequency, or as in `vocabulary`.

        `subsample`, such as 1e-5, damps the words above that share of the tokens, as word2vec does on average.
        """
        blocks = self.matrix_blocks(
            measure,
            counts,
            min_count=min_count,
            min_frequency=min_frequency,
            vocabulary=vocabulary,
            shift=shift,
            smoothing=smoothing,
            subsample=subsample,
            modality=modality,
            jobs=jobs,
        )
        return blocks.whole(), blocks.terms

    def matrix_blocks(
        self,
        measure: str = "ppmi",
        counts: str = "tf",
        *,
        min_count: int = 1,
        min_frequency: float = 0,
        vocabulary: Sequence[str] | None = None,
        shift: float = 1,
        smoothing: float = 1,
        subsample: float | None = None,
        modality: str | None = None,
        jobs: int | None = None,
    ) -> "PairMatrix":
        """`matrix`, streamed: the result has `terms`, and yields (first row, csr_array) for blocks of rows."""
        from coocdb.query.matrix import PairMatrix

        chosen, view = measure_of(measure, counts, shift, smoothing), self._current().view(modality)
        return PairMatrix(view, chosen, min_count, min_frequency, vocabulary, Resources.of(jobs=jobs), subsample)

    def coherence(
        self, topics: Any, measure: str = "c_npmi", *, vocabulary: Any = None, **options: Any
    ) -> "CoherenceReport":
        """Score topics: lists of words or of (word, weight), a dict of them, a fitted model, a file's path,
        or a topic-word matrix with its `vocabulary`. The options are those of `scorer`.
        """
        return self.scorer(measure, memory=None, **options).score(topics, vocabulary=vocabulary)

    def explain(self, topic: Any, measure: str = "c_npmi", **options: Any) -> "Explanation":
        """One topic's pairs, its words' scores and its weakest word. The options are those of `scorer`."""
        return self.scorer(measure, memory=None, **options).explain(topic)

    def scorer(
        self,
        measure: str = "c_npmi",
        *,
        width: "Width | None" = None,
        top: "Top" = 10,
        shift: float = 1,
        missing: str = "floor",
        modality: str | None = None,
        memory: int | str | None = "512MiB",
        jobs: int | None = None,
    ) -> "Scorer":
        """A scorer to keep: its `score(topics)` follows the store and reads only new words and segments.

        c_npmi, c_uci, c_v and u_mass count windows of `width` tokens, or with "document" whole documents;
        by default 10, 10, 110 and "document". ppmi_tf, ppmi_df, pmi_tf and pmi_df read the pair index.
        `top` is how many words of each topic count: a number, several to average over, or None for all.
        A word that the store lacks takes the measure's "floor"; `missing` may also be "drop" or "raise".
        `memory` bounds what is kept between calls; None keeps nothing.
        """
        from coocdb.coherence.measures import Method
        from coocdb.coherence.scorer import Scorer

        method = Method.of(measure, width, top, shift, missing)
        resources = Resources.of(jobs=jobs) if memory is None else Resources.of(memory, jobs)
        return Scorer(self._current, method, modality, resources, keep=memory is not None)

    def concordance(
        self,
        first: str,
        second: str | None = None,
        *,
        top: int | None = 20,
        offset: int = 0,
        context: int = 6,
        window: int | None = None,
        modality: str | None = None,
    ) -> "list[Passage]":
        """Where a word or phrase stands, or two of them within `window` (by default the store's), in text order.

        Skips `offset` passages, and gives `context` tokens on each side.
        """
        from coocdb.query.concordance import concordance

        generation, words = self._current(), [first] if second is None else [first, second]
        return concordance(generation, generation.view(modality), words, _checked_top(top), offset, context, window)


class Snapshot(Reader):
    """One generation of a store, with its queries. It keeps that generation's files until it is closed or dropped."""

    def __init__(self, generation: Generation) -> None:
        self._generation: Generation | None = generation

    def _current(self) -> Generation:
        if self._generation is None:
            raise UsageError("The snapshot is closed. Take a new one.")
        return self._generation

    def close(self) -> None:
        self._generation = None


def pair_ids(view: ModalityView, first: Iterable[str], second: Iterable[str]) -> tuple[Array, Array]:
    if isinstance(first, str) or isinstance(second, str):
        raise UsageError("Bulk lookups take two lists of words. For one pair use count or score.")
    first_ids, second_ids = (view.term_ids(one if isinstance(one, list) else list(one)) for one in (first, second))
    if len(first_ids) != len(second_ids):
        raise UsageError(f"The lists must be equally long, not {len(first_ids)} and {len(second_ids)} words.")
    return first_ids, second_ids


def _checked_top(top: int | None) -> int | None:
    if top is not None and top < 0:
        raise UsageError(f"top must not be negative, and is {top}.")
    return top
