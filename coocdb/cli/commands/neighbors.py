"""coocdb neighbors."""

from typing import Annotated

from typer import Argument, Option

from coocdb import answers
from coocdb.cli.options import AsJson, Counts, MinFrequency, Modality, PairMeasure, Shift, Smoothing, StorePath, Top
from coocdb.cli.output import print_json, print_table
from coocdb.cli.reading import reading
from coocdb.query.results import Neighbor


def neighbors(
    store: StorePath,
    word: Annotated[str, Argument(metavar="WORD", help="A word.")],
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
    with reading(store) as snapshot:
        answer = answers.neighbors(
            snapshot,
            word,
            measure,
            counts,
            top=top or None,
            min_count=min_count,
            min_frequency=min_frequency,
            shift=shift,
            smoothing=smoothing,
            modality=modality,
        )
    if as_json:
        return print_json(answer)
    print_neighbors(answer)


def print_neighbors(answer: answers.Answer) -> None:
    header = [answer["measure"] if field == "score" else field for field in Neighbor._fields]
    print_table(header, (list(neighbor.values()) for neighbor in answer["neighbors"]))
