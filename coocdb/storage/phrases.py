"""Many short sequences of ids, in two arrays."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array, offsets_of


class Phrases(NamedTuple):
    """Sequences of ids, end to end. A word is a phrase of one."""

    ids: Array
    offsets: Array

    @classmethod
    def of(cls, phrases: Collection[Sequence[int]]) -> "Phrases":
        ids = np.fromiter(chain.from_iterable(phrases), np.int64)
        return cls(ids, offsets_of(list(map(len, phrases))))

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def take(self, indices: Array) -> "Phrases":
        lengths = self.lengths[indices]
        offsets = offsets_of(lengths)
        return Phrases(
            self.ids[np.repeat(self.offsets[indices] - offsets[:-1], lengths) + np.arange(offsets[-1])], offsets
        )
