"""What readers hand to the counter: self-contained pieces of a corpus, as token ids."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from coocdb.arrays import Array
from coocdb.corpus.lexicon import Strings


@dataclass
class Fields:
    """The fields of one modality in a chunk, end to end."""

    modality: str | None  # None for the store's main modality
    terms: Strings  # normalized, and perhaps with repeats; the empty string is a dropped token
    term_counts: Array  # each at least 1
    ids: Array  # an index into `terms` for each position
    ends: Array  # the position after each field
    documents: Array  # each field's document in the chunk; never falling
    weights: Array | None = None  # a positive weight for each position makes these fields bags

    @property
    def n_dropped(self) -> int:
        return int(self.term_counts[self.terms.are_empty()].sum())

    @property
    def n_tokens(self) -> float:
        if self.weights is None:
            return len(self.ids) - self.n_dropped
        return float(self.weights[~self.terms.are_empty()[self.ids]].sum())


@dataclass
class Chunk:
    """Whole documents, or a piece of one document that is a single long field."""

    n_documents: int
    fields: list[Fields]  # at most one for each modality
    titles: dict[int, str] = field(default_factory=dict)
    unfinished: bool = False  # the next chunk is another piece of this document
    n_absent: int = 0  # further documents that the source counts and gives no tokens

    def without_empty(self) -> "Chunk":
        """The same chunk without the fields and documents that have no tokens."""
        has_tokens = np.zeros(self.n_documents, bool)
        filled = []
        for fields in self.fields:
            keep = np.diff(fields.ends, prepend=0) > 0
            has_tokens[fields.documents[keep]] = True
            if keep.any():
                filled.append((fields, keep))
        numbers = np.cumsum(has_tokens) - 1
        return Chunk(
            int(has_tokens.sum()),
            [replace(one, ends=one.ends[keep], documents=numbers[one.documents[keep]]) for one, keep in filled],
            {int(numbers[document]): title for document, title in self.titles.items() if has_tokens[document]},
            self.unfinished,
        )


# Readers cut their input cheaply and leave the tokenizing to a job, so that it can run on any thread.
ChunkJob: TypeAlias = Callable[[], Chunk]
