"""Answers in the shape that they have as JSON. Each names its generation, so pass a snapshot."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeAlias

from coocdb.errors import UnknownTermError, UsageError
from coocdb.query.measures import MEASURES
from coocdb.reader import Snapshot
from coocdb.store import Store

if TYPE_CHECKING:
    from coocdb.coherence.report import Explanation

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


def coherence(snapshot: Snapshot, topics: Any, measures: Sequence[str] = (), **options: Any) -> Answer:
    """The first measure's report, and under `measures` each one's. `topics` are data: a str is never opened as a file.

    Without `measures`: c_npmi, and ppmi_df unless these topics or this store rule it out, as `left_out` then says.
    """
    from coocdb.coherence.measures import measure_name, options_for

    if isinstance(topics, str):
        raise UsageError("The topics must be lists of words, not a text.")
    names = list(dict.fromkeys(map(measure_name, measures))) or ["c_npmi", "ppmi_df"]
    shares = [options_for(name, options) for name in names]
    # An option that no measure takes goes to the first, which says why it cannot.
    shares[0] |= {key: value for key, value in options.items() if not any(key in share for share in shares)}
    reports, left_out = {}, {}
    for name, share in zip(names, shares, strict=True):
        try:
            reports[name] = snapshot.coherence(topics, name, **share)
        except UsageError as error:
            if measures or not reports or share.get("shift", 1) != 1:
                raise
            left_out[name] = str(error)
    first = reports[names[0]]
    return {
        **{key: getattr(first, key) for key in ("measure", "mean", "coverage", "diversity", "settings", "matched")},
        "topics": [
            topic._asdict() | {"scores": {name: report.topics[index].score for name, report in reports.items()}}
            for index, topic in enumerate(first.topics)
        ],
        "measures": {
            name: {key: getattr(report, key) for key in ("mean", "coverage", "missing", "settings")}
            | {"by_top": {str(top): part._asdict() for top, part in report.by_top.items()}}
            for name, report in reports.items()
        },
        "left_out": left_out,
        "generation": snapshot.generation,
    }


def explanation(explained: "Explanation") -> Answer:
    return vars(explained) | {name: [row._asdict() for row in getattr(explained, name)] for name in ("words", "pairs")}


def concordance(
    snapshot: Snapshot, first: str, second: str | None = None, top: int | None = 20, **options: Any
) -> Answer:
    found = snapshot.concordance(first, second, top=top if top is None or top < 0 else top + 1, **options)
    listed = [passage._asdict() for passage in found[:top]]
    return {
        "u": first,
        "v": second,
        "passages": listed,
        "more": len(found) > len(listed),
        "generation": snapshot.generation,
    }


def unknown_word(snapshot: Snapshot, error: UnknownTermError) -> str:
    """The error's message, with the words that may have been meant."""
    spellings = snapshot.near_spellings(error.word, modality=error.modality)
    return f"{error} Did you mean {', '.join(map(repr, spellings))}?" if spellings else str(error)
