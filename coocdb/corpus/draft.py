"""Documents that are parsed and not yet tokenized."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from coocdb.corpus.chunk import Chunk
from coocdb.corpus.tokenizer import Tokenizer, Value


class Draft:
    def __init__(self) -> None:
        self.n_documents = 0
        self._values: dict[str, list[Value]] = defaultdict(list)
        self._documents: dict[str, list[int]] = defaultdict(list)
        self._titles: dict[int, str] = {}

    def add(self, columns: dict[str, list[Sequence[Value]]], titles: Sequence[str] = ()) -> None:
        """Append documents, given as each modality's columns: one for each field, with a value for each document."""
        first = self.n_documents
        for modality, fields in columns.items():
            self.n_documents = first + len(fields[0])
            numbers = range(first, self.n_documents)
            if len(fields) == 1:
                self._values[modality] += fields[0]
                self._documents[modality] += numbers
            else:
                self._values[modality] += chain.from_iterable(zip(*fields, strict=True))
                self._documents[modality] += sorted([*numbers] * len(fields))
        self._titles.update((number, title) for number, title in enumerate(titles, first) if title)

    def encode(self, tokenizer: Tokenizer) -> Chunk:
        fields = [
            replace(tokenizer.encode_values(values, modality), documents=np.array(self._documents[modality]))
            for modality, values in self._values.items()
            if values
        ]
        return Chunk(self.n_documents, fields, self._titles)


@dataclass
class DraftJob:
    """A job that can share its chunk with others, as those of small files must to be fast."""

    fill: Callable[[Draft], None]
    n_bytes: int
    tokenizer: Tokenizer

    def __call__(self) -> Chunk:
        draft = Draft()
        self.fill(draft)
        return draft.encode(self.tokenizer)
