"""coocdb info."""

import coocdb
from coocdb import answers
from coocdb.cli.options import AsJson, StorePath
from coocdb.cli.output import print_fields, print_json, print_table
from coocdb.query.results import Batch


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
