"""The commands that read a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coocdb
from coocdb import answers
from coocdb.cli.options import AsJson, Counts, MinFrequency, Modality, PairMeasure, Shift, Smoothing, StorePath, Top
from coocdb.cli.output import print_fields, print_json, print_table
from coocdb.errors import CoocdbError, UnknownTermError
from coocdb.query.results import Batch, Neighbor, TermEntry
from coocdb.reader import Snapshot


@contextmanager
def reading(path: Path) -> Iterator[Snapshot]:
    """One generation of a store. An unknown word is reported with its near spellings."""
    with coocdb.open(path) as store, store.snapshot() as snapshot:
        try:
            yield snapshot
        except UnknownTermError as error:
            raise CoocdbError(answers.unknown_word(snapshot, error)) from None


def info(store: StorePath, as_json: AsJson = False) -> None:
    """Show a store's sizes, settings and batches."""
    with coocdb.open(store) as opened:
        answer = answers.info(opened)
    if as_json:
        return print_json(answer)
    modalities, batches = answer.pop("modalities"), answer.pop("batches")
    print_fields(answer)
    if len(modalities) > 1:
        print()
        print_table(
            ["modality", *next(iter(modalities.values()))], ([name, *one.values()] for name, one in modalities.items())
        )
    if batches:
        print(f"\nbatches, the last {len(batches[-10:])} of {len(batches)}:")
        print_table(Batch._fields, (list((batch | {"name": batch["name"] or "-"}).values()) for batch in batches[-10:]))


def terms(
    store: StorePath,
    top: Top = 20,
    min_frequency: MinFrequency = 0,
    prefix: Annotated[str, Option(help="List only words that begin so.", show_default=False)] = "",
    modality: Modality = None,
    as_json: AsJson = False,
) -> None:
    """List the most frequent words."""
    with reading(store) as snapshot:
        answer = answers.terms(snapshot, top=top or None, min_frequency=min_frequency, prefix=prefix, modality=modality)
    if as_json:
        return print_json(answer)
    print_table(TermEntry._fields, (list(entry.values()) for entry in answer["terms"]))


def pair(
    store: StorePath,
    first: Annotated[str, Argument(metavar="U", help="A word.")],
    second: Annotated[str, Argument(metavar="V", help="Another, or the same.")],
    shift: Shift = 1,
    smoothing: Smoothing = 1,
    modality: Modality = None,
    as_json: AsJson = False,
) -> None:
    """Show a pair's counts and every association measure."""
    with reading(store) as snapshot:
        answer = answers.pair(snapshot, first, second, shift=shift, smoothing=smoothing, modality=modality)
    if as_json:
        return print_json(answer)
    print_pair(answer)


def print_pair(answer: answers.Answer) -> None:
    rows = [["count", answer["tf"], answer["df"]]]
    rows += [[name, answer[f"{name}_tf"], answer.get(f"{name}_df")] for name in answers.PAIR_MEASURES]
    print_table([f"{answer['u']!r} and {answer['v']!r}", "tf", "df"], rows)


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
