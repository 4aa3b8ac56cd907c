"""coocdb remove."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument

import coocdb
from coocdb.cli.options import AsJson, Jobs, Memory, StorePath
from coocdb.cli.output import counted, print_json, shows_progress
from coocdb.resources import DEFAULT_MEMORY


def remove(
    store: StorePath,
    batches: Annotated[list[str], Argument(metavar="BATCH...", help="A batch's name or id, or an added file's path.")],
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Take batches or files out of a store, as if they had never been added."""
    with coocdb.open(store) as opened:
        report = opened.remove(*batches, memory=memory, jobs=jobs, progress=shows_progress())
    if as_json:
        return print_json(asdict(report))
    print(f"Removed {counted(report.documents, 'document')} and {counted(report.tokens, 'token')}.")
