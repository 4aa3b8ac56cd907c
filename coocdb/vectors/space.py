"""Trained word vectors, and what they answer. Looking words up needs numpy alone, so it starts quickly."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coocdb.arrays import Array, normalized_rows, offsets_of, unit_rows
from coocdb.errors import UnknownTermError, UsageError
from coocdb.models import archive, checks
from coocdb.models.tree import topic_tree
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import DEFAULT_MEMORY, parse_memory
from coocdb.settings import DEFAULT_MODALITY, DEFAULT_WINDOW, Settings, TokenizerFunction
from coocdb.vectors import word2vec

KIND = "word embedding"
SIMILARITIES = "cosine", "dot"
FEWEST_KEPT = 4  # topics of a word
_WORDS_A_REASON = 5
_FLOOR_SHARE = 0.9


class UnknownWordError(UnknownTermError):
    """A word that has no vector."""

    def __init__(self, word: str, modality: str, spellings: Sequence[str] = ()) -> None:
        super().__init__(word, modality)
        self.spellings = spellings

    def __str__(self) -> str:
        hint = f" Did you mean {', '.join(map(repr, self.spellings))}?" if self.spellings else ""
        return f"The model has no term {self.word!r} in modality {self.modality!r}.{hint}"


class Shared(NamedTuple):
    """A dimension that two vectors share. The contributions of all dimensions add up to their similarity."""

    dimension: int
    contribution: float
    words: list[str]


class Similar(NamedTuple):
    word: str
    similarity: float
    shared: list[Shared]


@dataclass(eq=False, repr=False)
class WordVectors:
    """A vector for each term of each modality, all in one space.

    `values` has a row for each term. If the dimensions are topics, it holds p(t|w), one block for each of the
    `levels`, and `phi` holds p(w|t); otherwise `phi` is None. `vectors` is the form to compare by cosine.
    """

    vocabulary: Vocabulary
    values: Array
    settings: Settings
    levels: list[int]
    phi: Array | None = None
    shares: Array | None = None  # p(t)
    psi: list[Array] = field(default_factory=list)  # p(child|parent), as (parents, children)
    training: dict[str, Any] = field(default_factory=dict)  # what an update needs, as JSON
    tokenizer: TokenizerFunction | None = None  # the store's own, which a file cannot hold
    _top_words: dict[tuple[int, bool], list[str]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, model: Any) -> "WordVectors":
        """The vectors of any model of coocdb's. A topic model gives p(t|w)."""
        if isinstance(model, WordVectors) or hasattr(model, "vectors_"):
            return getattr(model, "vectors_", model)
        models = getattr(model, "_models", [model])
        fitted, shares = models[0]._fitted, [one.topic_shares_.astype(np.float32) for one in models]
        phis, (settings, function) = [one.fitted_.phi for one in models], fitted.tokenization
        values = np.hstack([normalized_rows(phi * own) for phi, own in zip(phis, shares, strict=True)])
        topics = np.hstack(phis), np.concatenate(shares), getattr(model, "psi_", [])
        return cls(fitted.vocabulary, values, settings, list(map(len, shares)), *topics, tokenizer=function)

    @property
    def dim(self) -> int:
        """The number of dimensions, in all levels."""
        return self.values.shape[1]

    @property
    def zeros(self) -> float:
        """The share of entries that are 0."""
        return 1 - np.count_nonzero(self.values) / self.values.size

    @property
    def blocks(self) -> list[slice]:
        """Each level's dimensions."""
        return [slice(*ends) for ends in pairwise(offsets_of(self.levels).tolist())]

    @cached_property
    def vectors(self) -> Array:
        """A row of length 1 for each term. This is what a word2vec file gets."""
        return self.comparable(self.values)

    def comparable(self, values: Array) -> Array:
        """The cosine of probabilities sees only their peaks, so they are flattened by a fourth root.

        They are then lowered by nearly the smallest of the top fifth, or the long tail would outweigh the rest.
        """
        if self.phi is None:
            return unit_rows(values)
        roots = np.sqrt(np.sqrt(values))
        for own, size in zip(self.blocks, self.levels, strict=True):
            block = roots[..., own]
            floor, n_counted = np.where(block > 0, block, 1).min(axis=-1), max(FEWEST_KEPT, size // 5)
            if np.count_nonzero(block, axis=-1).max() > n_counted:
                floor = np.maximum(floor, np.partition(block, -n_counted, axis=-1)[..., -n_counted])
            block -= _FLOOR_SHARE * np.minimum(floor, size**-0.25)[..., None]
            block.clip(min=0, out=block)
        return self.joined(roots)

    def joined(self, values: Array) -> Array:
        """Rows of length 1, in which a level's length goes by its number of topics: coarse ones blur a similarity."""
        for own, size in zip(self.blocks, self.levels, strict=True):
            values[..., own] = unit_rows(values[..., own]) * (size / self.dim)
        return unit_rows(values) if len(self.levels) > 1 else values

    def terms(self, modality: str | None = None) -> list[str]:
        """A modality's terms, by falling frequency."""
        return self.vocabulary.terms[self.vocabulary.modality(modality)]

    def row(self, word: str, modality: str | None = None) -> int:
        """A word's row, or -1. It passes through the store's normalization."""
        if not isinstance(word, str):
            raise UsageError(f"A word must be a str, not {word!r}.")
        rows = self.vocabulary.row_of[self.vocabulary.modality(modality)]
        return rows.get(word, rows.get(self.settings.normalize(word), -1))

    def __contains__(self, word: str) -> bool:
        return self.row(word) >= 0

    def __getitem__(self, word: str) -> Array:
        return self.comparable(self.values[self._known(word, None)])

    def compared(self, similarity: str) -> Array:
        """The rows whose dot products are that similarity."""
        if similarity not in SIMILARITIES:
            raise UsageError(f"There is no similarity {similarity!r}. Choose from: {', '.join(SIMILARITIES)}.")
        return self.vectors if similarity == "cosine" else self.values

    def similarity(self, first: str, second: str, similarity: str = "cosine") -> float:
        """Of two words of the main modality: "cosine" or "dot"."""
        matrix = self.compared(similarity)
        return float(matrix[self._known(first, None)] @ matrix[self._known(second, None)])

    def similar(
        self,
        words: str | Sequence[str],
        top: int | None = 10,
        *,
        modality: str | None = None,
        to: str | None = None,
        similarity: str = "cosine",
        why: int = 3,
    ) -> list[Similar]:
        """The terms nearest to a word of `modality`, or to the mean of several, each with `why` shared dimensions.

        They are of the modality `to`, by default the main one.
        """
        checks.require({"top": top, "why": why}, top=checks.COUNT.or_none(), why=checks.SEED)
        matrix, span = self.compared(similarity), self.vocabulary.rows(to)
        asked = [self._known(word, modality) for word in ([words] if isinstance(words, str) else words)]
        if not asked:
            raise UsageError("Give at least one word.")
        query = matrix[asked].mean(axis=0)
        query = unit_rows(query) if similarity == "cosine" else query
        scores, terms = matrix[span] @ query, self.terms(to)
        nearest = [index for index in largest(scores, top and top + len(asked)) if index + span.start not in asked]
        return [
            Similar(terms[index], float(scores[index]), self.shared(query, matrix[span.start + index], why))
            for index in nearest[:top]
        ]

    def shared(self, first: Array, second: Array, top: int) -> list[Shared]:
        """The dimensions that add most to the dot product of two vectors."""
        products = first * second
        return [
            Shared(dimension, float(products[dimension]), self._reason(dimension, bool(first[dimension] < 0)))
            for dimension in largest(products, top)
            if products[dimension] > 0
        ]

    def top_words(self, top: int = 10, *, modality: str | None = None, weights: bool = False) -> list[list[Any]]:
        """Each dimension's likeliest terms, or (term, weight) with `weights`. Without topics, those highest in it."""
        checks.require({"top": top}, top=checks.COUNT)
        columns = self._described[self.vocabulary.rows(modality)].T
        listed = [_heaviest(column, self.terms(modality), top) for column in np.ascontiguousarray(columns)]
        return listed if weights else [[term for term, _ in own] for own in listed]

    def tree(self, top: int = 10, *, modality: str | None = None) -> list[dict[str, Any]]:
        """The dimensions as nodes with `children`, level by level."""
        words = self.top_words(top, modality=modality)
        shares = np.full(self.dim, 1 / self.dim) if self.shares is None else self.shares
        return topic_tree([words[own] for own in self.blocks], [shares[own] for own in self.blocks], self.psi)

    def documents(self, documents: Any, method: str = "average", **options: Any) -> Array:
        """A vector for each document, in the space of `vectors`: its words' "average", or Theta by "inference".

        Documents are texts, token lists, dicts of those by modality, or a store. With `modality`, only that one is
        read, and plain texts are of it. A document without known words gets zeros. Takes `memory` and `jobs`.
        """
        from coocdb.vectors.documents import document_vectors

        return document_vectors(self, documents, method, **options)

    def predict(self, documents: Any, to: str, **options: Any) -> Array:
        """p(term|document) for the `terms` of the modality `to`, such as labels, from the main modality's words."""
        from coocdb.vectors.documents import term_probabilities

        return term_probabilities(self, documents, to, **options)

    def search(
        self, queries: Any, documents: Any, top: int | None = 10, **options: Any
    ) -> list[list[tuple[int, float, list[Shared]]]]:
        """For each query, the nearest documents as (number, similarity, shared dimensions).

        Queries are of `modality` and documents of `to`, as in `similar`; other options are those of `documents`.
        """
        from coocdb.vectors.documents import search

        return search(self, queries, documents, top, **options)

    def save(self, path: archive.PathLike, *, overwrite: bool = False) -> None:
        """word2vec text for .txt and .vec, word2vec binary for .bin and .w2v, and otherwise the native form."""
        vocabulary = self.vocabulary
        if word2vec.is_word2vec(path):
            prefixes = {name: f"{name}|" for name in vocabulary.terms} | {vocabulary.modality(): ""}
            words = [prefixes[name] + term for name, terms in vocabulary.terms.items() for term in terms]
            return word2vec.write(path, words, self.vectors, overwrite)
        header = {"terms": vocabulary.terms, "settings": asdict(self.settings), "levels": self.levels}
        held = self.values != 0
        arrays = {"frequencies": vocabulary.frequencies, "held": np.packbits(held), "values": self.values[held]}
        if self.phi is not None:
            arrays |= {"phi": self.phi, "shares": self.shares} | {f"psi{i}": one for i, one in enumerate(self.psi)}
        archive.write(path, KIND, header | {"training": self.training}, arrays, overwrite)

    @classmethod
    def load(cls, path: archive.PathLike, *, memory: int | str = DEFAULT_MEMORY) -> "WordVectors":
        """From the native form or, by its extension, a word2vec file."""
        if word2vec.holds_word2vec(path):
            words, values = word2vec.read(path, parse_memory(memory))
            settings = Settings(DEFAULT_WINDOW, "words", all(word == word.lower() for word in words), False)
            zipf = 1 / np.arange(1, len(words) + 1)  # such a file has no frequencies, but lists its words by them
            return cls(Vocabulary({DEFAULT_MODALITY: words}, zipf), values, settings, [values.shape[1]])
        with archive.reading(path, KIND) as (header, arrays):
            vocabulary, levels = Vocabulary(header["terms"], arrays["frequencies"]), header["levels"]
            values = np.zeros((sum(map(len, vocabulary.terms.values())), sum(levels)), np.float32)
            values[np.unpackbits(arrays["held"], count=values.size).view(bool).reshape(values.shape)] = arrays["values"]
            loaded = cls(vocabulary, values, Settings(**header["settings"]), levels, training=header["training"])
            if "phi" in arrays:
                loaded.phi, loaded.shares = arrays["phi"].reshape(values.shape), arrays["shares"]
                loaded.psi = [arrays[f"psi{level}"] for level in range(len(levels) - 1)]
        return loaded

    @property
    def _described(self) -> Array:
        return self.vectors if self.phi is None else self.phi

    def _reason(self, dimension: int, is_negative: bool) -> list[str]:
        if (dimension, is_negative) not in self._top_words:
            column = self._described[self.vocabulary.rows(), dimension] * (-1 if is_negative else 1)
            heaviest = _heaviest(column, self.terms(), _WORDS_A_REASON)
            self._top_words[dimension, is_negative] = [term for term, _ in heaviest]
        return self._top_words[dimension, is_negative]

    def _known(self, word: str, modality: str | None) -> int:
        if (row := self.row(word, modality)) < 0:
            from rapidfuzz import distance, process

            options = {"scorer": distance.OSA.distance, "processor": str.lower, "score_cutoff": 1 + (len(word) >= 5)}
            near = process.extract(word, self.terms(modality), **options)  # type: ignore[call-overload]
            raise UnknownWordError(word, self.vocabulary.modality(modality), [term for term, *_ in near])
        return row


def largest(values: Array, top: int | None) -> list[int]:
    """The indices of the largest values, falling; of equal ones, the earlier first."""
    indices = np.arange(len(values))
    if top and top < len(values):
        indices = np.flatnonzero(values >= np.partition(values, -top)[-top])
    return indices[np.argsort(-values[indices], kind="stable")][:top].tolist()


def _heaviest(column: Array, terms: list[str], top: int) -> list[tuple[str, float]]:
    return [(terms[row], float(column[row])) for row in largest(column, top) if column[row] > 0]
