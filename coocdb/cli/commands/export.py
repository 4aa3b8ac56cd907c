"""coocdb export."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import coocdb
from coocdb.cli.options import (
    AsJson,
    Counts,
    Jobs,
    MinCount,
    MinFrequency,
    Overwrite,
    PairMeasure,
    Shift,
    Smoothing,
    StorePath,
    Vocabulary,
)
from coocdb.cli.output import counted, note, print_json, shows_progress


def export(
    store: StorePath,
    out: Annotated[Path, Argument(metavar="OUT", help="A file; for bigartm, a folder.")],
    format: Annotated[
        str | None,
        Option(help="bigartm, glove, npz, mtx, tsv, parquet or vw. By default the extension says.", show_default=False),
    ] = None,
    measure: PairMeasure = "count",
    counts: Counts = "tf",
    min_count: MinCount = 1,
    min_df: Annotated[int | None, Option(help="For bigartm's df files, in place of --min-count.")] = None,
    min_frequency: MinFrequency = 0,
    vocabulary: Vocabulary = None,
    shift: Shift = 1,
    smoothing: Smoothing = 1,
    modality: Annotated[str | None, Option(help="By default, the main one; for bigartm, all.")] = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Write the pairs in another tool's format."""
    with coocdb.open(store) as opened:
        report = opened.export(
            out,
            format,
            measure,
            counts,
            min_count=min_count,
            min_df=min_df,
            min_frequency=min_frequency,
            vocabulary=vocabulary,
            shift=shift,
            smoothing=smoothing,
            modality=modality,
            overwrite=overwrite,
            jobs=jobs,
            progress=shows_progress(),
        )
    if as_json:
        return print_json(asdict(report))
    if report.escaped_terms:
        note(f"Escaped {counted(report.escaped_terms, 'term')} that the format cannot hold as written.")
    print(f"Wrote {counted(report.cells, 'cell')} of {counted(report.terms, 'term')} to {', '.join(report.files)}.")
