"""Answers in the shape that they have as JSON. Each names its generation, so pass a snapshot."""

import math
from dataclasses import asdict
from typing import Any, TypeAlias

from coocdb.errors import UnknownTermError
from coocdb.query.measures import MEASURES
from coocdb.reader import Snapshot
from coocdb.store import Store

Answer: TypeAlias = dict[str, Any]

PAIR_MEASURES = tuple(name for name in MEASURES if name != "count")


def info(store: Store) -> Answer:
    return asdict(store.info()) | {"batches": [batch._asdict() for batch in store.batches()]}


def terms(snapshot: Snapshot, **options: Any) -> Answer:
    return {"terms": [entry._asdict() for entry in snapshot.terms(**options)], "generation": snapshot.generation}


def pair(
    snapshot: Snapshot, first: str, second: str, shift: float = 1, smoothing: float = 1, modality: str | None = None
) -> Answer:
    """A pair's counts and each measure. Minus infinity, which JSON lacks, becomes None."""
    answer: Answer = {"u": first, "v": second, **snapshot.count(first, second, modality=modality)._asdict()}
    for name in PAIR_MEASURES:
        options = {"shift": shift, "smoothing": smoothing} if name in ("pmi", "ppmi") else {}
        for counts in ("tf",) if name == "g2" else ("tf", "df"):
            score = snapshot.score(first, second, name, counts, modality=modality, **options)
            answer[f"{name}_{counts}"] = score if math.isfinite(score) else None
    return answer | {"generation": snapshot.generation}


def neighbors(snapshot: Snapshot, word: str, measure: str = "logdice", counts: str = "tf", **options: Any) -> Answer:
    found = snapshot.neighbors(word, measure=measure, counts=counts, **options)
    listed = [neighbor._asdict() for neighbor in found]
    return {"word": word, "measure": measure, "counts": counts, "neighbors": listed, "generation": snapshot.generation}


def unknown_word(snapshot: Snapshot, error: UnknownTermError) -> str:
    """The error's message, with the words that may have been meant."""
    spellings = snapshot.near_spellings(error.word, modality=error.modality)
    return f"{error} Did you mean {', '.join(map(repr, spellings))}?" if spellings else str(error)
