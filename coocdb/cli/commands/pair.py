"""coocdb pair."""

from typing import Annotated

from typer import Argument

from coocdb import answers
from coocdb.cli.options import AsJson, Modality, Shift, Smoothing, StorePath
from coocdb.cli.output import print_json, print_table
from coocdb.cli.reading import reading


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
