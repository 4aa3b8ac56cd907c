"""Records with named fields, whatever their format: which fields to read, and what their values mean."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from coocdb.corpus.draft import Draft
from coocdb.corpus.options import ReadOptions, require_modality_name
from coocdb.corpus.reading import FileReader
from coocdb.corpus.tokenizer import TokenLines, Value
from coocdb.errors import InputError, UsageError
from coocdb.settings import DEFAULT_MODALITY

_USUAL_NAMES = ("content", "contents", "body", "document", "sentence", "review", "tweet", "abstract", "tokens")
MISSING = object()
# As pandas writes a list into a cell.
_QUOTED_ITEM = re.compile(r"""'[^'\\]*'|"[^"\\]*\"""")
_QUOTED_LIST = re.compile(rf"\[(?:(?:{_QUOTED_ITEM.pattern}),? ?)*\]")


class Column(NamedTuple):
    name: str
    modality: str
    kind: str  # "text", "field", "tags" or "title"


def further_fields(options: ReadOptions) -> list[Column]:
    """The fields that are modalities of their own, each given as NAME or NAME=MODALITY."""
    return [
        Column(name, require_modality_name(modality or name), kind)
        for kind, given in (("field", options.field), ("tags", options.tag_field))
        for name, _, modality in (one.partition("=") for one in given)
    ]


def _folded(name: str) -> str:
    return name.strip().casefold()


def matching(wanted: str, names: Sequence[str]) -> list[str]:
    """The names that are the wanted one, or else those that differ from it only in case and padding."""
    return [name for name in names if name == wanted] or [name for name in names if _folded(name) == _folded(wanted)]


def text_fields(names: Sequence[str], options: ReadOptions) -> list[str]:
    """The text fields asked for, or else those of `names` that are usually one."""
    taken = [column.name for column in further_fields(options)] + [options.title_field]
    free = [name for name in names if name not in taken]
    return list(options.text_field) or matching("text", free) or [one for one in free if _folded(one) in _USUAL_NAMES]


class RecordReader(FileReader):
    hint = ""  # what else may be wrong when a field is not found

    def choose_columns(self, names: Sequence[str], lone: Sequence[str] = (), all_known: bool = True) -> None:
        """Match the options to a file's fields. If just one is `lone`, it is the text for want of a better."""
        options, listing = self.options, ", ".join(repr(name[:40]) for name in names[:30]) or "none"
        texts = list(dict.fromkeys(text_fields(names, options) or lone))
        if len(texts) != 1 and not options.text_field:
            raise InputError(f"{self.name}: name the field with the text (--text-field). It has: {listing}.{self.hint}")
        further, modality = further_fields(options), self.reading.modality
        if not options.modality and any(column.modality == modality for column in further):
            modality = DEFAULT_MODALITY
        wanted = [Column(name, modality, "text") for name in texts] + further
        wanted += [Column(options.title_field, "", "title")] if options.title_field else []
        self.columns = []
        for column in wanted:
            found = matching(column.name, names)
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} fields named {column.name!r}. Rename all but one.")
            if not found and all_known:
                raise InputError(f"{self.name} has no field {column.name!r}. It has: {listing}.{self.hint}")
            self.columns.append(column._replace(name=found[0]) if found else column)
        counted = [column for column in self.columns if column.kind != "title"]
        if len({column[:2] for column in counted}) < len(counted):
            raise UsageError("A field is named twice for one modality, and would be counted twice. Name it once.")
        self.recipe["fields"] = {one.name: "" if one.kind == "text" else one.modality for one in counted}
        self._passages: set[str] = set()

    def learn_lists(self, sample: Sequence[Sequence[Any]]) -> None:
        """A column's lists hold tokens, unless most of their items have spaces and so are passages of text."""
        for column, values in zip(self.columns, sample, strict=True):
            items = [item for value in values if isinstance(value, list) for item in value if isinstance(item, str)]
            if column.kind != "tags" and 2 * sum(" " in item.strip() for item in items) > len(items):
                self._passages.add(column.name)

    def put(self, draft: Draft, values: Sequence[Sequence[Any]], lines: Sequence[int]) -> None:
        """Add records to a draft, given each column's values and each record's line."""
        bad: dict[int, str] = {}
        converted = [self._convert(column, some, bad) for column, some in zip(self.columns, values, strict=True)]
        if bad:
            for index in sorted(bad):
                self.reject(lines[index], bad[index])
            converted = [[value for index, value in enumerate(some) if index not in bad] for some in converted]
        by_modality = defaultdict(list)
        for column, some in zip(self.columns, converted, strict=True):
            by_modality[column.modality].append(some)
        (titles,) = by_modality.pop("", [[]])
        draft.add(by_modality, [title.decode() for title in titles])

    def _convert(self, column: Column, values: Sequence[Any], bad: dict[int, str]) -> Any:
        if values and isinstance(values[0], TokenLines):
            return values
        if column.kind != "tags":
            with suppress(TypeError, UnicodeEncodeError):
                if column.name in self._passages or set(map(type, values)) != {list}:
                    return list(map(str.encode, values))
                "".join(map("".join, values)).encode()
                return values
        converted: list[Value] = []
        for index, value in enumerate(values):
            try:
                converted.append(self._value(column, value))
            except (TypeError, UnicodeEncodeError) as error:
                cause = error if isinstance(error, TypeError) else "holds half of a character (a lone surrogate)"
                bad.setdefault(index, f"the field {column.name!r} {cause}")
                converted.append(b"")
        return converted

    def _value(self, column: Column, value: Any) -> Value:
        if value is MISSING and column.kind == "text":
            raise TypeError("is missing")
        if isinstance(value, list) and column.kind != "title":
            items = value if set(map(type, value)) == {str} else [_text(item) for item in value]
            joined = "\n".join(items).encode()
            if column.kind != "tags":
                return joined if column.name in self._passages else items
        elif column.kind == "tags":
            text, separator = _text(value), self.options.tag_separator
            text.encode()
            if _QUOTED_LIST.fullmatch(text):
                items = [item[1:-1] for item in _QUOTED_ITEM.findall(text)]
            else:
                items = text.split(separator) if separator else [text]
        else:
            return _text(value).encode()
        return list(filter(None, map(str.strip, items)))


def _text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        raise TypeError("holds an object or nested lists, not text (reach inside an object with outer.inner)")
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise TypeError("holds bytes that are not UTF-8") from None
    return "" if value is None or value is MISSING or value != value else str(value)


def values_at(records: Sequence[dict[str, Any]], name: str) -> list[Any]:
    """Each record's value of a field. Dots in the name reach into nested objects, and into lists of them."""
    if "." not in name:
        return [record.get(name, MISSING) for record in records]
    return [record[name] if name in record else _nested(record, name.split(".")) for record in records]


def _nested(value: Any, keys: list[str]) -> Any:
    for index, key in enumerate(keys):
        if isinstance(value, list):
            return [_nested(item, keys[index:]) for item in value]
        if not isinstance(value, dict):
            return None if value is None else MISSING
        value = value.get(key, MISSING)
    return value
