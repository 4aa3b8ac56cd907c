"""coocdb terms."""

from typing import Annotated

from typer import Option

from coocdb import answers
from coocdb.cli.options import AsJson, MinFrequency, Modality, StorePath, Top
from coocdb.cli.output import print_json, print_table
from coocdb.cli.reading import reading
from coocdb.query.results import TermEntry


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
