"""coocdb compact."""

import coocdb
from coocdb.cli.options import AsJson, Jobs, StorePath
from coocdb.cli.output import counted, print_json, shows_progress


def compact(store: StorePath, jobs: Jobs = None, as_json: AsJson = False) -> None:
    """Merge a store's segments into one, for faster reads and less disk."""
    with coocdb.open(store) as opened:
        opened.compact(jobs=jobs, progress=shows_progress())
        after = opened.info()
    if as_json:
        return print_json({"segments": after.segments, "bytes": after.bytes, "generation": after.generation})
    print(f"The store has {counted(after.segments, 'segment')} and {counted(after.bytes, 'byte')}.")
