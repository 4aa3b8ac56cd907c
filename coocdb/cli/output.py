"""Results go to standard output; notes and progress go to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def print_json(answer: Mapping[str, Any]) -> None:
    print(json.dumps(answer, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns: text to the left, numbers to the right."""
    rows = list(rows)
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligns = [str.ljust if not rows or isinstance(rows[0][index], str) else str.rjust for index in range(len(header))]
    for line in lines:
        print("  ".join(align(cell, width) for align, cell, width in zip(aligns, line, widths, strict=True)).rstrip())


def print_fields(fields: Mapping[str, Any]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        print(f"{name:<{width}}  {_cell(value)}")


def note(message: str) -> None:
    print(message, file=sys.stderr)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def counted(number: float, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]  # a corpus must not steer the terminal
