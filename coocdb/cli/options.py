"""Arguments and options that several commands share, so that each has one name everywhere."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from coocdb.query.measures import MEASURES

StorePath = Annotated[Path, Argument(metavar="STORE", help="The store's folder.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
AllowRepeats = Annotated[bool, Option("--allow-repeats", help="Count content that the store has again.")]
Compact = Annotated[bool, Option("--compact", help="Leave a single segment.")]
Memory = Annotated[str, Option(help="Memory budget, such as 512MiB.")]
Jobs = Annotated[int | None, Option(help="Threads. By default, one for each core.", show_default=False)]
Modality = Annotated[str | None, Option(help="By default, the main one.", show_default=False)]
Top = Annotated[int, Option(min=0, help="How many to list; 0 for all.")]
MinFrequency = Annotated[float, Option(help="Leave out words seen fewer times than this.")]
PairMeasure = Annotated[str, Option(help=f"One of {', '.join(MEASURES)}.")]
Counts = Annotated[str, Option(help="tf counts position pairs, df counts documents.")]
Shift = Annotated[float, Option(help="s in PMI - ln s.")]
Smoothing = Annotated[float, Option(help="Power of the second word's marginal in PMI; 0.75 is usual.")]
MinCount = Annotated[int, Option(help="Leave out pairs seen fewer times than this.")]
Vocabulary = Annotated[Path | None, Option(help="Keep only these words; one a line.", show_default=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
