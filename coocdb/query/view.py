"""One modality of one generation: its terms, their totals, and pair counts summed over the segments."""

from collections.abc import Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UnknownTermError, UsageError
from coocdb.forking import cached_property
from coocdb.query.measures import Measure
from coocdb.settings import MAX_TOKEN_BYTES
from coocdb.storage.catalog import Catalog
from coocdb.storage.format import GAP_TERM_ID, Part
from coocdb.storage.segment import Segment

if TYPE_CHECKING:
    from coocdb.corpus.id_cache import IdCache

UNKNOWN = -1
_CACHED_WORDS = 1 << 20
_WORTH_A_KERNEL = 256


class Totals(NamedTuple):
    """Totals of one term as numbers, or of many as arrays."""

    frequency: Any
    documents: Any  # bags included
    tf_marginal: Any
    df_marginal: Any  # ordered documents only
    df_sum: Any


_TOTALS_PARTS = Part.FREQUENCIES, Part.DOCUMENT_FREQUENCIES, Part.TF_SUMS, Part.DOCUMENT_FREQUENCIES, Part.DF_SUMS


class Term(NamedTuple):
    id: int
    local_ids: tuple[int, ...]  # in each ordered section, or -1
    totals: Totals


class ModalityView:
    """Everything is read when first needed and then kept. Safe to share between threads."""

    def __init__(self, catalog: Catalog, name: str, modality_id: int, segments: Sequence[Segment]) -> None:
        self.catalog = catalog
        self.name = name
        self.modality_id = modality_id
        self.parts = [(one, section) for one in segments for section in one.sections if section.header.modality == name]
        self.sections = [section for _, section in self.parts]
        self.ordered = [section for section in self.sections if not section.header.bag]
        self.tf_total = sum(section.header.tf_total for section in self.ordered)
        self.df_total = sum(section.header.n_documents for section in self.ordered)
        self._terms: dict[str, Term] = {}
        self._term_ids: dict[str, int] = {}
        self._smoothed_totals: dict[Measure, float] = {}

    def term(self, word: str) -> Term:
        """The term for a word. Reads only its own totals."""
        term = self._terms.get(word)
        if term is None:
            term_id = self._catalog_ids([word])[0]
            sums: list[Any] = [0] * len(_TOTALS_PARTS)
            local_ids = [section.local_id(term_id) for section in self.sections]
            for section, local_id in zip(self.sections, local_ids, strict=True):
                for index, part in enumerate(_TOTALS_PARTS[:2] if section.header.bag else _TOTALS_PARTS):
                    sums[index] += section.column(part)[local_id] if local_id >= 0 else 0
            if not sums[0]:
                self.catalog.require_no_removal()
                raise UnknownTermError(word, self.name)
            if len(self._terms) >= _CACHED_WORDS:
                self._terms = {}
            ordered = (one for section, one in zip(self.sections, local_ids, strict=True) if not section.header.bag)
            term = self._terms[word] = Term(term_id, tuple(ordered), Totals(*sums))
        return term

    def term_ids(self, words: Sequence[str]) -> Array:
        """The id of each word, or UNKNOWN."""
        if len(words) >= _WORTH_A_KERNEL:
            from coocdb.corpus.lexicon import Strings

            try:
                strings = Strings.of(words)
            except (TypeError, UnicodeEncodeError):
                return self._find_ids(words)  # names or marks the word at fault
            if (strings.edges[1::2] - strings.edges[::2]).max() <= MAX_TOKEN_BYTES:
                return self._id_cache.ids(strings, self._find_ids)
        cache = self._term_ids = self._term_ids if len(self._term_ids) < _CACHED_WORDS else {}
        if new := [word for word in words if not isinstance(word, str) or word not in cache]:
            cache.update(zip(new, self._find_ids(new).tolist(), strict=True))
        return np.fromiter(map(cache.__getitem__, words), np.int64, len(words))

    @cached_property
    def _id_cache(self) -> "IdCache":
        from coocdb.corpus.id_cache import IdCache

        return IdCache()

    def _find_ids(self, words: Sequence[str]) -> Array:
        ids = np.array(self._catalog_ids(words), np.int64)
        ids[self.totals.frequency.take(ids, mode="clip") == 0] = UNKNOWN  # entered by a later generation
        if UNKNOWN in ids:
            self.catalog.require_no_removal()
        return ids

    def _catalog_ids(self, words: Sequence[str]) -> list[int]:
        for word in words:
            if not isinstance(word, str):
                raise UsageError(f"A word must be a str, not {word!r}.")
        texts = list(map(self.catalog.settings.normalize, words))
        storable = [text for text in texts if len(text) <= MAX_TOKEN_BYTES and is_encodable(text)]
        return list(map(self.catalog.term_ids(self.modality_id, storable).get, texts, repeat(UNKNOWN)))

    @cached_property
    def totals(self) -> Totals:
        """Arrays indexed by term id. They are 0 for ids of no term, the first and the last included."""
        size = max((int(section.term_ids.max()) for section in self.sections), default=0) + 2
        totals = Totals(*(np.zeros(size, part.dtype) for part in _TOTALS_PARTS))
        for section in self.sections:
            for array, part in zip(totals[:2] if section.header.bag else totals, _TOTALS_PARTS, strict=False):
                array[section.term_ids] += section.column(part).read()
                array[GAP_TERM_ID] = 0
        return totals

    @cached_property
    def n_terms(self) -> int:
        return int(np.count_nonzero(self.totals.frequency))

    def may_reach(self, min_count: int, counts: str) -> Array:
        """By term id, False where the totals show that no pair of the term has so high a count."""
        totals = self.totals
        # A pair's tf is its df, plus at most all that the row's tf has beyond its df.
        return totals.df_marginal + (totals.tf_marginal - totals.df_sum) * (counts == "tf") >= min_count

    def ranked(self, term_ids: Array, top: int | None = None, scores: Array | None = None) -> tuple[Array, list[str]]:
        """Indices into `term_ids` by falling score, then falling frequency, then text; and their texts."""
        keys = [-self.totals.frequency[term_ids]] if scores is None else [-self.totals.frequency[term_ids], -scores]
        indices = np.arange(len(term_ids))
        if top is not None and 0 < top < len(indices):
            indices = np.flatnonzero(keys[-1] <= np.partition(keys[-1], top - 1)[top - 1])
        texts = self.catalog.texts(term_ids[indices].tolist())
        order = np.array(sorted(range(len(texts)), key=texts.__getitem__), np.int64)
        order = order[np.lexsort([key[indices[order]] for key in keys])][:top]
        return indices[order], [texts[index] for index in order.tolist()]

    def count(self, first: Term, second: Term) -> tuple[int, int]:
        tf = df = 0
        for section, row, column in zip(self.ordered, first[1], second[1]):  # noqa: B905  (a keyword slows zip down)
            if row >= 0 and column >= 0:
                section_tf, section_df = section.count(row, column)
                tf += section_tf
                df += section_df
        return tf, df

    def counts(self, first_ids: Array, second_ids: Array) -> Array:
        """tf and df of pairs of term ids, with shape (2, pairs). A pair with UNKNOWN has 0."""
        counts = np.zeros((2, len(first_ids)), np.int64)
        for section in self.ordered:
            rows, columns = section.local_ids(first_ids), section.local_ids(second_ids)
            if len(rows) >= _WORTH_A_KERNEL:
                from coocdb.storage.rows import add_pair_counts

                add_pair_counts(section, rows, columns, counts)
            elif len(held := np.flatnonzero((rows >= 0) & (columns >= 0))):
                counts[:, held] += np.array(list(map(section.count, rows[held].tolist(), columns[held].tolist()))).T
        return counts

    def row(self, term: Term) -> tuple[Array, Array]:
        """The ids of a term's neighbours, and their counts with shape (2, neighbours)."""
        ids, counts = [np.zeros(0, np.int32)], [np.zeros((0, 2), np.int64)]
        for section, row in zip(self.ordered, term.local_ids, strict=True):
            if row >= 0:
                columns, section_counts = section.row(row)
                ids.append(section.term_ids[columns])
                counts.append(section_counts)
        if len(ids) <= 2:
            return ids[-1], counts[-1].T
        distinct, places = np.unique(np.concatenate(ids), return_inverse=True)
        sums = np.zeros((2, len(distinct)), np.int64)
        for summed, values in zip(sums, np.concatenate(counts).T, strict=True):
            np.add.at(summed, places, values)
        return distinct, sums

    def marginals(self, measure: Measure, totals: Totals) -> tuple[Any, Any, int]:
        """What these terms give a measure as its first word and as its second, and the total."""
        marginal, total = (totals[2], self.tf_total) if measure.counts == "tf" else (totals[3], self.df_total)
        if measure.smoothing != 1:
            if measure not in self._smoothed_totals:
                everything = self.totals.tf_marginal if measure.counts == "tf" else self.totals.df_marginal
                self._smoothed_totals[measure] = float(np.sum(everything**measure.smoothing)) or 1.0
            return marginal, marginal**measure.smoothing * (total / self._smoothed_totals[measure]), total
        if measure.name == "conditional" and measure.counts == "df":
            return marginal, totals.df_sum, total
        return marginal, marginal, total

    def score(self, measure: Measure, first: Term, second: Term) -> float:
        first_marginal, _, total = self.marginals(measure, first.totals)
        pair = self.count(first, second)[measure.counts == "df"]
        return measure.of_one(pair, first_marginal, self.marginals(measure, second.totals)[1], total)

    def scores(self, measure: Measure, first_ids: Array | int, second_ids: Array, counts: Array) -> Array:
        """The measure for pairs of term ids, given their counts with shape (2, pairs)."""
        first, _, total = self.marginals(measure, Totals(*(array[first_ids] for array in self.totals)))
        _, second, _ = self.marginals(measure, Totals(*(array[second_ids] for array in self.totals)))
        return measure.of_many(counts[int(measure.counts == "df")], first, second, total)


def is_encodable(text: str) -> bool:
    """Whether the text has no lone surrogate, as a command line in another encoding gives."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)
