"""The command line: a thin twin of the Python API."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
from collections.abc import Sequence

import typer

from coocdb.cli import commands
from coocdb.errors import CoocdbError

# At the default, the collector walks all objects again and again while libraries load and records are parsed.
_OBJECTS_A_COLLECTION = 200_000


def make_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """The application. If the arguments name a command, only that one is loaded, so that it starts quickly."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="A database for word co-occurrence: count once, keep adding, look pairs up.")(lambda: None)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [name for name in names if name in arguments[:1]] or names:
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    return app


def main() -> None:
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)  # collecting at exit would take a tenth of a short command's time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a corpus's characters
    try:
        make_app(sys.argv[1:])(prog_name="coocdb")
    except CoocdbError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
