"""coocdb extract."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coocdb
from coocdb.cli.options import AsJson, Counts, Jobs, MinCount, MinFrequency, StorePath, Vocabulary
from coocdb.cli.output import counted, print_json, shows_progress
from coocdb.storage.folder import StoreFolder


def extract(
    store: StorePath,
    destination: Annotated[Path, Argument(metavar="DEST", help="A new folder.")],
    min_count: MinCount = 1,
    shift: Annotated[float | None, Option(help="Keep only pairs with PMI above ln s.", show_default=False)] = None,
    counts: Counts = "tf",
    min_frequency: MinFrequency = 0,
    vocabulary: Vocabulary = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Make a small read-only copy without the text, whose scores equal the original's."""
    with coocdb.open(store) as opened:
        report = opened.extract(
            destination,
            min_count=min_count,
            shift=shift,
            counts=counts,
            min_frequency=min_frequency,
            vocabulary=vocabulary,
            jobs=jobs,
            progress=shows_progress(),
        )
    n_bytes = sum(file.stat().st_size for file in StoreFolder(destination).path.rglob("*") if file.is_file())
    if as_json:
        return print_json(asdict(report) | {"bytes": n_bytes})
    print(f"Kept {counted(report.cells, 'cell')} of {counted(report.terms, 'term')}, in {counted(n_bytes, 'byte')}.")
