"""The command line: a thin twin of the Python API. Each command imports what it needs, so all start quickly."""

import sys

import typer

from coocdb.cli import add, demo, lookup, upkeep
from coocdb.errors import CoocdbError

app = typer.Typer(
    help="A database for word co-occurrence: count once, keep adding, look pairs up.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
COMMANDS = (
    add.add,
    lookup.info,
    lookup.terms,
    lookup.pair,
    lookup.neighbors,
    upkeep.compact,
    upkeep.check,
    demo.demo,
)


def main() -> None:
    # Typer takes milliseconds to build each command, so only the one asked for is built.
    wanted = [command for command in COMMANDS if [command.__name__] == sys.argv[1:2]]
    app.callback()(lambda: None)
    for command in wanted or COMMANDS:
        app.command()(command)
    try:
        app(prog_name="coocdb")
    except CoocdbError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
