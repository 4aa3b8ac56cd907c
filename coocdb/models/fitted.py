"""What a trained topic model is, apart from its settings, and how it grows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.models.inputs import Tokenization
from coocdb.models.training import Trial
from coocdb.models.vocabulary import Vocabulary

_REVIVAL = 1e-3  # EM multiplies, so a word needs some weight in a topic before new documents can move it there


@dataclass
class Fitted:
    vocabulary: Vocabulary
    phi: Array  # (words, topics)
    counts: Array  # n_wt
    tokenization: Tokenization
    history: list[dict[str, float]]
    n_passes: int  # how far the regularizers' schedules have come
    n_documents: int
    n_skipped: int
    perplexity: float
    sources: list[str] = field(default_factory=list)  # marks of what was read from stores
    is_of_one_store: bool = False  # if so, reading that store again gives all the counts
    word_lists: dict[str, Any] = field(default_factory=dict)  # what the settings that name files held
    trials: list[Trial] = field(default_factory=list)
    theta: Array | None = None  # of a model of word pairs: each word's topics

    def grown(self, vocabulary: Vocabulary) -> tuple[Array, Array]:
        """A starting Phi and n_wt for another vocabulary. A new word is equally likely in every living topic."""
        rows = vocabulary.rows_in(self.vocabulary)
        phi, counts = self.phi[rows], self.counts[rows]
        phi[rows < 0] = counts[rows < 0] = 0
        phi += (np.where(rows < 0, 1, _REVIVAL) * vocabulary.shares).astype(np.float32)[:, None]
        phi[:, ~self.phi.any(axis=0)] = 0
        return phi, counts
