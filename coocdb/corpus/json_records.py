"""JSON records: one on each line, in an array, or one after another over several lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import orjson

from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.corpus.files import SAMPLE_BYTES, Read
from coocdb.corpus.format_kernels import find_json_ends
from coocdb.corpus.reading import BOM, ENCODING_REMEDY, count_lines, flaw_in, with_plain_newlines
from coocdb.corpus.records import RecordReader, text_fields, values_at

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
        self.learn_lists(self._values(sample))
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
                yield partial(self._split_values, data, ends.tolist(), line, is_opened), len(data)
                line += count_lines(data)
                is_opened = self._level == 0 or not data.endswith(b"]")
            self.require_short(len(waiting), line)
        if waiting.strip() or (is_opened and self._level):
            line += waiting[: len(waiting) - len(waiting.lstrip())].count(b"\n")
            raise self.error(line, "the JSON is cut short or its brackets do not match from here on. Correct it.")

    def _split_values(self, data: bytes, ends: list[int], line: int, is_opened: bool) -> tuple[list[bytes], list[int]]:
        texts = [data[start:stop] for start, stop in pairwise([0, *ends])]
        lines = list(accumulate((text.count(b"\n") for text in texts), initial=line))
        for index, text in enumerate(texts):
            value = text.lstrip()
            if self._level:
                value = (value if is_opened else value.removeprefix(b"[")).lstrip()
                is_opened = not text.endswith(b"]")
            lines[index] += text.count(b"\n", 0, len(text) - len(value))
            texts[index] = value[:-1] if self._level or value == b"," else value
        return texts, lines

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
