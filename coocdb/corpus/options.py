"""How files are to be read."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from coocdb.errors import UsageError

FORMATS = ("text", "vw", "uci", "json", "csv", "tsv", "parquet")
UNITS = ("line", "paragraph", "file")
_ALIASES = {"txt": "text", "jsonl": "json", "ndjson": "json", "vowpal_wabbit": "vw", "bow_uci": "uci"}


@dataclass
class ReadOptions:
    """Each option applies to the formats that have a use for it. docs/input.md describes them."""

    format: str | None = None
    encoding: str | None = None
    skip_bad: bool = False
    modality: str | None = None
    unit: str = "line"
    text_field: Sequence[str] = ()
    field: Sequence[str] = ()
    tag_field: Sequence[str] = ()
    tag_separator: str | None = None
    title_field: str | None = None
    delimiter: str | None = None
    header: bool = True
    ordered: bool = False
    titles: bool | None = None
    uci_vocabulary: str | os.PathLike[str] | None = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> "ReadOptions":
        names = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - names):
            raise UsageError(f"There is no option {unknown[0]!r}. Choose from: {', '.join(names)}.")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        self.format = self.format and _ALIASES.get(self.format.lower(), self.format.lower())
        for what, value, choices in (("format", self.format or "text", FORMATS), ("unit", self.unit, UNITS)):
            if value not in choices:
                raise UsageError(f"There is no {what} {value!r}. Choose from: {', '.join(choices)}.")
        self.text_field, self.field, self.tag_field = map(_names, (self.text_field, self.field, self.tag_field))
        self.delimiter = "\t" if self.delimiter in ("\\t", "tab") else self.delimiter
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError(f"The delimiter must be one character and no quote, not {self.delimiter!r}.")
        if self.modality is not None:
            require_modality_name(self.modality)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"There is no encoding {self.encoding!r}. Try utf-16, cp1252 or cp1251.") from None
        if self.encoding and codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            self.encoding = None


def require_modality_name(name: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise UsageError(f"A modality's name must be printable text, not {name!r}.")
    return name


def _names(names: Any) -> list[str]:
    return list(dict.fromkeys(map(str, [names] if isinstance(names, str | int) else names)))
