"""What ties a level of topics to the one above: each parent is a pseudo-document, and their Theta is Psi."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models import checks
from coocdb.models.blocks import Block
from coocdb.models.engine import Corpus, Engine
from coocdb.models.regularizer import Regularizer, State
from coocdb.models.vocabulary import Vocabulary

MAX_LINKS = 1 << 20  # between two levels; the engine then reads all the parents in one block
_NEGLIGIBLE = 1e-4  # of a word's count


@dataclass(frozen=True)
class SparseLinks(Regularizer):
    """r_ta = tau n_t (p(a|t) - 1/A): a child t moves from its below-average parents a to the others."""

    def document_term(self, state: State, first: int, theta: Array, counts: Array) -> Any:
        return counts - counts.mean(axis=0)


def checked_levels(parameters: Mapping[str, Any]) -> list[int]:
    checks.require(parameters, parent_weight=checks.POSITIVE, link_sparsing=checks.NOT_NEGATIVE)
    levels = parameters["levels"]
    sizes = list(levels) if isinstance(levels, Sequence | np.ndarray) else []
    if len(sizes) < 2 or not all(map(checks.COUNT.holds, sizes)) or any(a >= b for a, b in pairwise(sizes)):
        raise UsageError(f"levels must be two or more rising numbers of topics, such as 20,100,400, not {levels!r}.")
    if sizes[-2] * sizes[-1] > MAX_LINKS:
        raise UsageError(f"Two levels may have {MAX_LINKS:,} links between them. Choose fewer topics.")
    return list(map(int, sizes))


def parent_corpus(counts: Array, vocabulary: Vocabulary, weight: float, sparsing: float) -> Corpus:
    """From the parents' n_wt. It holds the modalities' weights, which the engine will apply again."""
    kept = np.where(counts > _NEGLIGIBLE * counts.sum(axis=1, keepdims=True), counts, 0)
    documents = Block.of(csr_array((kept / vocabulary.row_weights[:, None]).T))
    return Corpus([documents], weight, regularizers=[SparseLinks(sparsing)])


def psi_of(engine: Engine, parents: Corpus) -> Array:
    """p(child|parent), as (parents, children)."""
    engine = engine.fork(())
    engine.n_iterations = 20
    return np.concatenate(list(engine.infer(parents)))
