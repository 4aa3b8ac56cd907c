"""JSON records: one on each line, in an array, or one after another over several lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from coocdb.arrays import Array
from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.corpus.files import SAMPLE_BYTES, Read
from coocdb.corpus.format_kernels import find_json_ends, join_json_lists
from coocdb.corpus.reading import BOM, ENCODING_REMEDY, count_lines, flaw_in, with_plain_newlines
from coocdb.corpus.records import Column, RecordReader, text_fields, values_at
from coocdb.corpus.tokenizer import TokenLines

_SAMPLE_RECORDS = 100
_LISTS_ON_LINES = re.compile(rb"\[[^\r\n]*\][ \t]*[\r\n]\s*\[")
_OBJECT_ON_A_LINE = re.compile(rb"[^\r\n]*(\}[ \t]*([\r\n]|$)|[\r\n]+\{)")
# Gives the bytes of some records, and the line of each.
_Cut = Callable[[], tuple[list[bytes], Sequence[int]]]


class JsonReader(RecordReader):
    def prepare(self) -> None:
        head = self.content.head().removeprefix(BOM).lstrip()
        self._level: int | None = None  # the depth of the records, unless they are lines
        if head.startswith(b"["):
            self._level = None if _LISTS_ON_LINES.match(head) else 1
        elif head.startswith(b"{") and b"\n" in head and not _OBJECT_ON_A_LINE.match(head):
            self._level = 0
        self._is_table = False
        self.has_independent_lines = self._level is None
        sample: list[dict[str, Any]] = []
        for cut, _ in self._cuts(self.content.preview(), 1, SAMPLE_BYTES):
            texts, lines = cut()
            sample = self._parse(texts[:_SAMPLE_RECORDS], lines, is_sample=True)[0]
            if sample:
                break
        if len(sample) == 1 and (rows := self._rows_inside(sample[0])):
            self._is_table, sample = True, rows[:_SAMPLE_RECORDS]
        names = list(dict.fromkeys(name for record in sample for name in record)) or ["text"]
        is_flat = all(isinstance(value, str | None) for record in sample for value in record.values())
        self.choose_columns(names, lone=names if is_flat else (), all_known=False)
        self.learn_lists(values := self._values(sample))
        lists = [one for one, some in zip(self.columns, values, strict=True) if list in set(map(type, some))]
        is_on_lines = self._level is None and not self._is_table
        self._joins_tokens = is_on_lines and bool(lists) and all(map(self._has_tokens, lists))
        for column in self.columns:
            if column.kind == "text" and sample and not {column.name, column.name.split(".")[0]} & set(names):
                self.choose_columns(names)

    def _rows_inside(self, record: dict[str, Any]) -> list[dict[str, Any]]:
        """The records of an object that only wraps them: in its one list of objects, or by column as pandas does."""
        values = list(record.values())
        are_columns = values and all(isinstance(one, dict) and one.keys() == values[0].keys() for one in values)
        if are_columns and all(map(str.isdecimal, values[0])):
            return [{name: column[row] for name, column in record.items()} for row in values[0]]
        if any(name.split(".")[0] in record for name in text_fields(list(record), self.options)):
            return []
        lists = [one for one in values if isinstance(one, list) and set(map(type, one)) == {dict}]
        return lists[0] if len(lists) == 1 else []

    def resumes(self, before: bytes, after: bytes) -> bool:
        return self._level != 1 and super().resumes(before, after)

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        if self._joins_tokens:
            for lines, first in self.line_blocks(read, first_line):
                yield DraftJob(partial(self._fill_joined, lines, first), len(lines), self.reading.tokenizer)
            return
        for cut, n_bytes in self._cuts(read, first_line, self.reading.chunk_bytes):
            yield DraftJob(partial(self._fill, cut), n_bytes, self.reading.tokenizer)

    def _cuts(self, read: Read, line: int, size: int) -> Iterator[tuple[_Cut, int]]:
        if self._level is None:
            for lines, first in self.line_blocks(read, line, size):
                yield partial(_split_lines, lines, first), len(lines)
            return
        state, waiting, is_opened = np.zeros(3, np.int64), bytearray(), self._level == 0
        for block in with_plain_newlines(read, size):
            ends = np.empty(len(block), np.int64)
            ends = ends[: find_json_ends(np.frombuffer(block, np.uint8), self._level, state, ends)] + len(waiting)
            waiting += block
            if len(ends):
                data = bytes(waiting[: ends[-1]])
                del waiting[: ends[-1]]
                yield partial(self._split_values, data, ends, line, is_opened), len(data)
                line += count_lines(data)
                is_opened = self._level == 0 or not data.endswith(b"]")
            self.require_short(len(waiting), line)
        if waiting.strip() or (is_opened and self._level):
            line += waiting[: len(waiting) - len(waiting.lstrip())].count(b"\n")
            raise self.error(line, "the JSON is cut short or its brackets do not match from here on. Correct it.")

    def _split_values(self, data: bytes, ends: Array, line: int, is_opened: bool) -> tuple[list[bytes], list[int]]:
        """In an array, each range ends in a comma or a bracket, and the first one also holds the opening bracket."""
        codes = np.frombuffer(data, np.uint8)
        values = [data[start:stop].lstrip() for start, stop in pairwise([0, *ends.tolist()])]
        for index in np.flatnonzero(np.append(not is_opened, codes[ends[:-1] - 1] == 93)) if self._level else ():
            values[index] = values[index].removeprefix(b"[").lstrip()
        starts = ends - np.fromiter(map(len, values), np.int64, len(values))
        lines = line + np.flatnonzero(codes == 10).searchsorted(starts)
        return [value[:-1] if self._level or value == b"," else value for value in values], lines.tolist()

    def _parse(self, texts: list[bytes], lines: Sequence[int], is_sample: bool = False) -> tuple[list, Sequence[int]]:
        try:
            records = list(map(orjson.loads, texts))
            if set(map(type, records)) == {dict}:
                return records, lines
        except orjson.JSONDecodeError:
            pass
        records, good_lines = [], []
        is_quiet = is_sample and self.options.skip_bad  # they are counted when they are read
        for text, line in zip(texts, lines, strict=False):
            if not (text := text.removeprefix(BOM)).strip():
                continue
            try:
                record = _loads(text)
            except (ValueError, RecursionError) as error:
                if not is_quiet and (flaw := flaw_in(text)):
                    self.reject(line + text.count(b"\n", 0, flaw[0]), flaw[1], ENCODING_REMEDY)
                elif not is_quiet:
                    self.reject(line + getattr(error, "lineno", 1) - 1, f"not JSON ({getattr(error, 'msg', error)})")
                continue
            if record is None or isinstance(record, dict | str | list):
                records.append(record if isinstance(record, dict) else {"text": record})
                good_lines.append(line)
            elif not is_quiet:
                self.reject(line, f"expected an object, a text or a list of tokens, not {record!r}")
        return records, good_lines

    def _values(self, records: list[dict[str, Any]]) -> list[list[Any]]:
        return [values_at(records, column.name) for column in self.columns]

    def _fill_joined(self, lines: bytes, first_line: int, draft: Draft) -> None:
        """Lists of tokens are parsed as one string each, unless these lines hold anything irregular."""
        joined = np.empty(len(lines), np.uint8)
        size = join_json_lists(np.frombuffer(lines, np.uint8), joined)
        values = None
        if size >= 0:
            texts, numbers = _split_lines(joined[:size].tobytes(), first_line)
            with suppress(AttributeError, TypeError, ValueError):
                records = list(map(orjson.loads, texts))
                records = [{"text": one} for one in records] if set(map(type, records)) == {list} else records
                values = list(map(self._joined_values, self.columns, self._values(records)))
        if values is None:
            return self._fill(partial(_split_lines, lines, first_line), draft)
        self.put(draft, values, numbers)

    def _has_tokens(self, column: Column) -> bool:
        return column.kind in ("text", "field") and column.name not in self._passages

    def _joined_values(self, column: Column, values: list[Any]) -> list[Any]:
        kinds = set(map(type, values))
        if list not in kinds:
            return values
        if kinds != {list} or not self._has_tokens(column):
            raise ValueError("not all are lists of tokens")
        return [TokenLines("\n".join([*tokens, ""]).encode()) for tokens in values]

    def _fill(self, cut: _Cut, draft: Draft) -> None:
        records, lines = self._parse(*cut())
        if self._is_table:
            found = [
                (row, line)
                for one, line in zip(records, lines, strict=False)
                for row in self._rows_inside(one) or [one]
            ]
            records, lines = [row for row, _ in found], [line for _, line in found]
        self.put(draft, self._values(records), lines)


def _split_lines(lines: bytes, first_line: int) -> tuple[list[bytes], Sequence[int]]:
    texts = lines.split(b"\n")[:-1]
    return texts, range(first_line, first_line + len(texts))


def _loads(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        # Python itself writes NaN, which is not JSON.
        return json.loads(text.decode().rstrip().removesuffix(","), strict=False)
