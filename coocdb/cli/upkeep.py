"""The commands that look after a store."""

from dataclasses import asdict

from typer import Exit

import coocdb
from coocdb.cli.options import AsJson, Jobs, StorePath
from coocdb.cli.output import counted, note, print_json, shows_progress


def compact(store: StorePath, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Merge a store's segments into one, for faster reads and less disk."""
    with coocdb.open(store) as opened:
        opened.compact(jobs=jobs, progress=shows_progress())
        after = opened.info()
    if as_json:
        return print_json({"segments": after.segments, "bytes": after.bytes, "generation": after.generation})
    print(f"The store has {counted(after.segments, 'segment')} and {counted(after.bytes, 'byte')}.")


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
