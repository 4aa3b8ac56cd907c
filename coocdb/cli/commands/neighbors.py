"""coocdb neighbors."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from typer import Argument, Option

from coocdb import answers
from coocdb.cli.options import AsJson, Counts, MinFrequency, Modality, PairMeasure, Shift, Smoothing, StorePath, Top
from coocdb.cli.output import print_json, print_table
from coocdb.cli.reading import reading
from coocdb.cli.streaming import STANDARD_INPUT, answer_stream
from coocdb.errors import UnknownTermError
from coocdb.query.results import Neighbor
from coocdb.reader import Snapshot

_LINES_AT_ONCE = 16  # an answer may be as long as the vocabulary


def neighbors(
    store: StorePath,
    word: Annotated[str, Argument(metavar="WORD", help="A word; or -, for a word on each line of input.")],
    top: Top = 10,
    measure: PairMeasure = "logdice",
    counts: Counts = "tf",
    min_count: Annotated[
        int | None,
        Option(help="Leave out rarer pairs. By default 5, lowered as far as 2 to fill the list.", show_default=False),
    ] = None,
    min_frequency: MinFrequency = 0,
    shift: Shift = 1,
    smoothing: Smoothing = 1,
    modality: Modality = None,
    as_json: AsJson = False,
) -> None:
    """List the words most associated with a word."""
    ask = partial(
        answers.neighbors,
        measure=measure,
        counts=counts,
        top=top or None,
        min_count=min_count,
        min_frequency=min_frequency,
        shift=shift,
        smoothing=smoothing,
        modality=modality,
    )
    if word == STANDARD_INPUT:
        return answer_stream(store, partial(_answer_lines, ask), _cells, as_json, most_lines=_LINES_AT_ONCE)
    with reading(store) as snapshot:
        answer = ask(snapshot, word)
    if as_json:
        return print_json(answer)
    print_neighbors(answer)


def print_neighbors(answer: answers.Answer) -> None:
    header = [answer["measure"] if field == "score" else field for field in Neighbor._fields]
    print_table(header, (list(neighbor.values()) for neighbor in answer["neighbors"]))


def _answer_lines(ask: Callable[..., answers.Answer], lines: list[str], snapshot: Snapshot) -> list[answers.Answer]:
    replies = []
    for line in lines:
        try:
            replies.append(ask(snapshot, line.strip()))
        except UnknownTermError as error:
            replies.append(answers.unknown(snapshot, error))
    return replies


def _cells(answer: answers.Answer) -> list[Any]:
    if "error" in answer:
        return [answer["word"], None]
    return [answer["word"], *(neighbor[field] for neighbor in answer["neighbors"] for field in ("word", "score"))]
