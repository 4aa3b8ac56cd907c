"""Documents as weighted words of a numbered vocabulary: the rows of a document-term matrix."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xxhash

from coocdb.arrays import Array, ranges_by_weight
from coocdb.corpus.chunk import Chunk, ChunkJob, Fields
from coocdb.corpus.lexicon import Strings
from coocdb.corpus.objects import plain_documents
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError, UsageError

_CELL_BYTES = 8  # what a cell counts for when chunks are sized


class BagVocabulary:
    def __init__(self, words: Sequence[str], modalities: Sequence[str], tokenizer: Tokenizer) -> None:
        self.size = len(words)
        self.digest = xxhash.xxh3_128_hexdigest("\n".join(words).encode())
        encoded = tokenizer.encode_lists([words])
        self._terms, self._term_of_word = encoded.terms, encoded.ids
        self._modalities = sorted(set(modalities))
        self._modality_of_word = np.array(list(map(self._modalities.index, modalities)), np.int32)

    def encode(self, n_documents: int, documents: Array, words: Array, weights: Array) -> Chunk:
        """A chunk of cells, given in the order of their documents."""
        chunk = Chunk(n_documents, [])
        for number, modality in enumerate(self._modalities):
            kept = np.flatnonzero((self._modality_of_word[words] == number) & (weights > 0))
            terms = self._term_of_word[words[kept]]
            counts = np.bincount(terms)
            used = np.flatnonzero(counts)
            strings = Strings(self._terms.data, self._terms.edges.reshape(-1, 2)[used].ravel())
            ids = (np.cumsum(counts > 0, dtype=np.int32) - 1)[terms]
            ends = np.cumsum(np.bincount(documents[kept], minlength=n_documents))
            weighed = weights[kept].astype(np.float64)
            chunk.fields.append(Fields(modality, strings, counts[used], ids, ends, np.arange(n_documents), weighed))
        return chunk


class DocumentTermMatrix:
    """A caller's matrix, checked. Its vocabulary lists each column's word, or maps words to columns."""

    def __init__(self, matrix: Any, vocabulary: Iterable[str] | Mapping[str, int]) -> None:
        from scipy.sparse import csr_array

        try:
            self._matrix = csr_array(matrix)
        except (TypeError, ValueError) as error:
            raise UsageError(f"Cannot use a {type(matrix).__name__} as a matrix: {error}.") from None
        if isinstance(vocabulary, Mapping):
            if set(vocabulary.values()) != set(range(len(vocabulary))):
                raise UsageError("A vocabulary that is a mapping must give each word a column, counted from 0.")
            vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)
        (words,) = plain_documents([vocabulary])
        if isinstance(words, bytes) or self._matrix.shape[1:] != (len(words),):
            raise UsageError(f"The matrix has shape {self._matrix.shape}. Give a list with a word for each column.")
        self._words = words
        self.n_documents = self._matrix.shape[0]
        weights = self._matrix.data
        if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= 2.0**53) & np.isreal(weights)))):
            row = self._matrix.indptr.searchsorted(bad[0], "right") - 1
            raise InputError(f"Row {row} of the matrix holds {weights[bad[0]]}. Weights must be numbers from 0 up.")

    def digest(self) -> str:
        digest = xxhash.xxh3_128(repr(list(map(str, self._words))).encode())
        for array in (self._matrix.indptr, self._matrix.indices, self._matrix.data):
            digest.update(array.astype(np.float64).data)
        return digest.hexdigest()

    def jobs(self, tokenizer: Tokenizer, modality: str, chunk_bytes: int) -> Iterator[ChunkJob]:
        vocabulary = BagVocabulary(self._words, [modality] * len(self._words), tokenizer)
        for start, stop in ranges_by_weight(np.diff(self._matrix.indptr) + 1, chunk_bytes // _CELL_BYTES):
            rows = self._matrix[start:stop]
            documents = np.arange(stop - start).repeat(np.diff(rows.indptr))
            yield partial(vocabulary.encode, stop - start, documents, rows.indices, rows.data)
