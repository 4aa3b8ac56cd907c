"""coocdb merge."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

import coocdb
from coocdb.cli.commands.add import print_report
from coocdb.cli.opening import opened_or_created
from coocdb.cli.options import AllowRepeats, AsJson, Compact, Jobs, Memory, StorePath
from coocdb.cli.output import print_json, shows_progress
from coocdb.resources import DEFAULT_MEMORY
from coocdb.storage.catalog import create_catalog
from coocdb.storage.folder import StoreFolder


def merge(
    store: StorePath,
    others: Annotated[list[Path], Argument(metavar="OTHER...", help="Stores with the same settings. They stay.")],
    allow_repeats: AllowRepeats = False,
    compact: Compact = False,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Add all that other stores hold to a store, creating it if it is missing."""

    def create() -> None:
        with coocdb.open(others[0]) as model:
            create_catalog(StoreFolder(store), model.settings, model.listed_words())

    with opened_or_created(store, create) as opened:
        report = opened.merge(
            *others, allow_repeats=allow_repeats, compact=compact, memory=memory, jobs=jobs, progress=shows_progress()
        )
    if as_json:
        return print_json(asdict(report))
    print_report(report)
