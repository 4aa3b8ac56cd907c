"""coocdb concordance."""

from pathlib import PurePath
from typing import Annotated

from typer import Argument, Option

from coocdb import answers
from coocdb.cli.options import AsJson, Modality, StorePath, Top
from coocdb.cli.output import note, print_json, print_table
from coocdb.cli.reading import reading


def concordance(
    store: StorePath,
    first: Annotated[str, Argument(metavar="U", help="A word or a phrase.")],
    second: Annotated[str | None, Argument(metavar="[V]", help="Another, near the first.", show_default=False)] = None,
    top: Top = 20,
    offset: Annotated[int, Option(help="How many passages to skip.")] = 0,
    context: Annotated[int, Option(help="Tokens to show on each side.")] = 6,
    window: Annotated[
        int | None, Option(help="How far apart U and V may be. By default, the store's window.", show_default=False)
    ] = None,
    modality: Modality = None,
    as_json: AsJson = False,
) -> None:
    """Show the passages behind a word or a pair."""
    with reading(store) as snapshot:
        answer = answers.concordance(
            snapshot, first, second, top=top or None, offset=offset, context=context, window=window, modality=modality
        )
    if as_json:
        return print_json(answer)
    passages = answer["passages"]
    if not passages:
        return note("No passages.")
    width = max(len(passage["left"]) for passage in passages)
    print_table(
        ["source", "document", "passage"],
        (
            [
                one["title"] or PurePath(one["source"] or "-").name,
                one["document"],
                f"{one['left']:>{width}} [{one['match']}] {one['right']}",
            ]
            for one in passages
        ),
    )
    if answer["more"]:
        note(f"There are more. --offset {offset + top} goes on, and --top 0 lists all.")
