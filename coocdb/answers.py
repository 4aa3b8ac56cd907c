"""Answers in the shape that they have as JSON. Each names its generation, so pass a snapshot."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from coocdb.errors import StaleSnapshotError, UnknownTermError, UsageError
from coocdb.query import pair_columns
from coocdb.query.measures import MEASURES
from coocdb.reader import Snapshot, pair_ids
from coocdb.store import MAX_ATTEMPTS, Store

if TYPE_CHECKING:
    from coocdb.coherence.report import Explanation

Answer: TypeAlias = dict[str, Any]
Result = TypeVar("Result")

PAIR_MEASURES = tuple(name for name in MEASURES if name != "count")


def from_latest(store: Store, question: Callable[[Snapshot], Result]) -> Result:
    """Ask one generation of a live store; a newer one if a removal overtakes the question."""
    for _ in range(MAX_ATTEMPTS - 1):
        with suppress(StaleSnapshotError):
            return question(store.snapshot())
    return question(store.snapshot())


def info(store: Store) -> Answer:
    while True:  # the catalog has only the latest batches, so a commit in between would mix two generations
        sizes, batches = store.info(), store.batches()
        if store.generation == sizes.generation:
            return asdict(sizes) | {"batches": [batch._asdict() for batch in batches]}


def terms(snapshot: Snapshot, **options: Any) -> Answer:
    return {"terms": [entry._asdict() for entry in snapshot.terms(**options)], "generation": snapshot.generation}


def spellings(snapshot: Snapshot, word: str, **options: Any) -> Answer:
    return {"word": word, "spellings": snapshot.near_spellings(word, **options), "generation": snapshot.generation}


def pair(
    snapshot: Snapshot,
    first: str,
    second: str,
    shift: float = 1,
    smoothing: float = 1,
    modality: str | None = None,
    measures: Sequence[str] = PAIR_MEASURES,
) -> Answer:
    """A pair's counts and each measure. Minus infinity, which JSON lacks, becomes None."""
    generation, columns = snapshot._current(), pair_columns.columns_of(tuple(measures), shift, smoothing)
    values = pair_columns.of_one(generation.view(modality), first, second, columns)
    return {"u": first, "v": second, **values, "generation": generation.number}


def pairs(
    snapshot: Snapshot,
    first: list[str],
    second: list[str],
    measures: Sequence[str] = ("ppmi",),
    shift: float = 1,
    smoothing: float = 1,
    modality: str | None = None,
) -> Answer:
    """The numbers of `pair` as arrays, with `known`. JSON has null for their NaN and minus infinity."""
    view, columns = snapshot._current().view(modality), pair_columns.columns_of(tuple(measures), shift, smoothing)
    values = pair_columns.of_many(view, *pair_ids(view, first, second), columns)
    return {**values, "generation": snapshot.generation}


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


def unknown(snapshot: Snapshot, error: UnknownTermError) -> Answer:
    """What a program gets for an unknown word. Near spellings would take a pass over the vocabulary."""
    return {"error": str(error), "word": error.word, "generation": snapshot.generation}


def unknown_word(snapshot: Snapshot, error: UnknownTermError) -> str:
    """The error's message, with the words that may have been meant."""
    spellings = snapshot.near_spellings(error.word, modality=error.modality)
    return f"{error} Did you mean {', '.join(map(repr, spellings))}?" if spellings else str(error)
