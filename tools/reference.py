"""Write the command and API references from the code: python -m tools.reference. A test keeps them current."""

import inspect
from collections.abc import Iterator
from pathlib import Path

from typer.main import get_command

import coocdb
from coocdb.cli import make_app

DOCS = Path(__file__).parent.parent / "docs"
_ORIGIN = "`python -m tools.reference` writes this page from the code."
_SHARED_OPTIONS = "--json", "--memory", "--jobs", "--overwrite"


def commands() -> dict:
    return get_command(make_app()).commands


def _option_row(option) -> str:
    names = " / ".join(f"`{name}`" for name in (*option.opts, *option.secondary_opts))
    has_default = option.default not in (None, "") and not option.is_flag
    return f"| {names} | {option.help}{f' Default: {option.default}.' * has_default} |"


def command_page() -> Iterator[str]:
    options = {option.opts[0]: option for command in commands().values() for option in command.params}
    yield f"# Commands\n\n{_ORIGIN} A command's usage names those of these options that it takes:\n"
    yield "| Option | |\n|---|---|"
    yield from (_option_row(options[name]) for name in _SHARED_OPTIONS)
    for name, command in commands().items():
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        own = [one for one in command.params if one not in arguments and one.opts[0] not in _SHARED_OPTIONS]
        shared = [f"[{one.opts[0]}]" for one in command.params if one.opts[0] in _SHARED_OPTIONS]
        yield f"\n## {name}\n\n`{' '.join(['coocdb', name, *(one.metavar for one in arguments), *shared])}`\n"
        yield command.help
        rows = [f"| `{one.metavar}` | {one.help} |" for one in arguments if one.metavar != "STORE"]
        if rows := rows + list(map(_option_row, own)):
            yield "\n".join(["\n| | |\n|---|---|", *rows])


def _entry(name: str, member, with_details: bool = False) -> str:
    text = inspect.getdoc(member)
    assert text, f"{name} has no docstring"
    if callable(member) and not (isinstance(member, type) and issubclass(member, Exception)):
        parameters = [one.replace(annotation=one.empty) for one in inspect.signature(member).parameters.values()]
        name += str(inspect.Signature([one for one in parameters if one.name not in ("self", "cls")]))
    return f"`{name}`\n\n{text}" if with_details else f"- `{name}`: {' '.join(text.split())}"


def _members(kind: type) -> Iterator[str]:
    """Those that the class or its private bases define."""
    bases = [one for one in kind.__mro__[1:] if one.__module__.startswith("coocdb")]
    bases = [one for one in bases if one.__name__ not in coocdb.__all__ and kind is not coocdb.Snapshot]
    defined = {name: member for base in (*bases, kind) for name, member in vars(base).items() if name[0] != "_"}
    for name, member in defined.items():
        function = getattr(member, "__func__", None) or getattr(member, "fget", None) or getattr(member, "func", member)
        if inspect.isfunction(function) and function.__module__.startswith("coocdb"):
            yield _entry(name, function if inspect.isroutine(member) and not hasattr(member, "func") else member)


def api_page() -> Iterator[str]:
    public = {name: getattr(coocdb, name) for name in coocdb.__all__}
    classes = {name: one for name, one in public.items() if isinstance(one, type)}
    errors = {name: one for name, one in classes.items() if issubclass(one, Exception)}
    yield f"# Python API\n\nEach name is in `coocdb`. {_ORIGIN}\n\n## Functions\n"
    yield from (_entry(name, one) for name, one in public.items() if inspect.isfunction(one))
    for name in sorted(classes.keys() - errors.keys(), key=lambda name: (name[0] != "S", name != "Store", name)):
        is_made_by_users = name not in ("Store", "Snapshot", "WordVectors")
        yield f"\n## {name}\n"
        yield _entry(name, classes[name], with_details=True) if is_made_by_users else inspect.getdoc(classes[name])
        if members := list(_members(classes[name])):
            yield "\n".join(["", *members])
    yield "\n## regularizers\n"
    yield from (_entry(one.__name__, one) for one in coocdb.regularizers.BY_NAME.values())
    yield "\n## Errors\n"
    yield from (_entry(name, one) for name, one in errors.items())


def pages() -> dict[Path, str]:
    return {
        DOCS / name: "\n".join(page()) + "\n" for name, page in (("commands.md", command_page), ("api.md", api_page))
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
