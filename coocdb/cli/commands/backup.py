"""coocdb backup."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import coocdb
from coocdb.cli.options import AsJson, StorePath
from coocdb.cli.output import print_json, shows_progress


def backup(
    store: StorePath,
    destination: Annotated[Path, Argument(metavar="DEST", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Write a verified copy of a store, which may be in use meanwhile."""
    with coocdb.open(store) as opened:
        generation = opened.backup(destination, progress=shows_progress())
    if as_json:
        return print_json({"path": str(destination), "generation": generation})
    print(f"Copied generation {generation} to {destination}.")
