"""coocdb check."""

from dataclasses import asdict

from typer import Exit

import coocdb
from coocdb.cli.options import AsJson, StorePath
from coocdb.cli.output import note, print_json


def check(store: StorePath, as_json: AsJson = False) -> None:
    """Verify every file of a store. Exits with 1 if anything is damaged."""
    with coocdb.open(store) as opened:
        report = opened.check()
    if as_json:
        print_json({"ok": report.ok} | asdict(report))
    else:
        print("\n".join(report.problems) or f"Generation {report.generation} is whole.")
    if not report.ok:
        note("The store is damaged. Restore it from a backup, or build it again from its sources.")
        raise Exit(1)
