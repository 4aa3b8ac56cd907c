"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.corpus.files import SAMPLE_BYTES, Read
from coocdb.corpus.reading import ENCODING_REMEDY, flaw_in
from coocdb.corpus.records import RecordReader, matching, text_fields
from coocdb.corpus.text import require_text
from coocdb.settings import MAX_RECORD_BYTES

_SAMPLE_ROWS = 20
_NO_DELIMITER = "\x1f"
_DECLARATION = re.compile(r'"?sep=([^"\n])"?\n')  # Excel's


class DelimitedReader(RecordReader):
    hint = " If the first row is data, give --no-header and the column's number."

    def prepare(self) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
        sample = next(self.line_blocks(self.content.preview(), size=SAMPLE_BYTES), (b"", 1))[0]
        checked = sample.partition(b"\n")[0] if self.options.skip_bad else sample
        require_text(checked, self.name, 1, remedy=ENCODING_REMEDY)
        text = sample.decode(errors="replace")
        declared = _DECLARATION.match(text)
        self._first_row_line = 2 if declared else 1
        text = text[declared.end() if declared else 0 :]
        given = self.options.delimiter or (declared and declared[1])
        delimiters = given or ("\t,;" if self.format == "tsv" else ",;\t|")
        layouts = [(*self._layout(text, delimiter), delimiter) for delimiter in delimiters]
        _, names, n_lines, self._delimiter = max(layouts, key=lambda layout: layout[0])
        self._first_row_line += n_lines
        self._width, self._header = len(names), names if self.options.header else None
        if self._width == 1 and not given and self._header:
            self._delimiter = _NO_DELIMITER
        names = self._header or [str(number) for number in range(1, self._width + 1)]
        self.choose_columns(names or ["text"], lone=() if self._header else names, all_known=bool(names))
        self._indices = [names.index(column.name) for column in self.columns if names]
        self.recipe |= {"format": "csv", "header": self.options.header}

    def _layout(self, text: str, delimiter: str) -> tuple[tuple[bool, bool, int], list[str], int]:
        """How well a delimiter fits, the header or first row that it gives, and the lines before the data."""
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = list(islice(((row, reader.line_num) for row in reader if "".join(row).strip()), _SAMPLE_ROWS))
        if not rows:
            return (False, False, 0), [], text.count("\n")
        n_above = 0
        for row, line in rows if self.options.header else ():
            n_filled = sum(bool(cell.strip()) for cell in row)
            # A title above the header has fewer cells than it.
            if n_filled > n_above and any(matching(name, row) for name in text_fields(row, self.options)):
                return (True, True, len(row)), row, line
            n_above = max(n_above, n_filled)
        first, line = rows[0]
        is_even = len(first) > 1 and 2 * sum(len(row) == len(first) for row, _ in rows) > len(rows)
        return (False, is_even, len(first) * is_even), first, line * self.options.header

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        self._has_flaws = False
        lines = chain.from_iterable(self._decoded(block) for block, _ in self.line_blocks(read, first_line))
        start = max(first_line, self._first_row_line)
        rows, row_lines, n_bytes = [], [], 0
        for row, line, size in self._rows(islice(lines, start - first_line, None), start):
            if self._has_flaws and (flaw := flaw_in("".join(row).encode(errors="surrogateescape"))):
                self.reject(line, flaw[1], ENCODING_REMEDY)
                continue
            rows.append(row)
            row_lines.append(line)
            n_bytes += size
            if n_bytes >= self.reading.chunk_bytes:
                yield DraftJob(partial(self._fill, rows, row_lines), n_bytes, self.reading.tokenizer)
                rows, row_lines, n_bytes = [], [], 0
        if rows:
            yield DraftJob(partial(self._fill, rows, row_lines), n_bytes, self.reading.tokenizer)

    def _decoded(self, block: bytes) -> list[str]:
        lines = block.splitlines(keepends=True)
        with suppress(UnicodeDecodeError):
            if b"\0" not in block:
                return list(map(bytes.decode, lines))
        self._has_flaws = True
        return [line.decode(errors="surrogateescape") for line in lines]

    def _rows(self, lines: Iterator[str], number: int) -> Iterator[tuple[list[str], int, int]]:
        """Each row of data, with its line and its size."""
        delimiter, width, header = self._delimiter, self._width, self._header
        again: deque[str] = deque()  # lines to read next
        used: list[str] = []  # by the row at hand

        def next_line() -> str:
            used.append(again.popleft() if again else next(lines))
            return used[-1]

        quoted_rows = csv.reader(iter(next_line, None), delimiter=delimiter, strict=True, skipinitialspace=True)
        row: list[str] | None
        while line := again.popleft() if again else next(lines, ""):
            n_lines, size = 1, len(line)
            if '"' not in line:
                row = line[:-1].split(delimiter)
            else:
                again.appendleft(line)
                used.clear()
                try:
                    row = next(quoted_rows)
                except csv.Error as error:
                    row = None
                    quoted_rows = csv.reader(iter(next_line, None), quoted_rows.dialect)
                    if "end of data" in str(error) and not self._is_unquoted(row, used):
                        self.recipe["cut_short"] = True  # what is appended later may finish this row
                is_unquoted = delimiter == "\t" and self._is_unquoted(row, used)
                if row is None or is_unquoted:
                    again.extendleft(reversed(used[1:]))  # a stray quote must not swallow good rows
                    row = line[:-1].split(delimiter) if is_unquoted else None
                    if row is None:
                        self.reject(number, "a quote is not closed, or not doubled inside a quoted cell")
                elif len(used) > 1:
                    n_lines, size = len(used), sum(map(len, used))
            if row is not None and len(row) != width:
                row = self._fitted(row, number)
            if row is not None and row != header:
                yield row, number, size
            number += n_lines

    def _is_unquoted(self, row: list[str] | None, lines: list[str]) -> bool:
        """Many TSV files have no quoting, and a quote in them is plain text."""
        if self._delimiter != "\t" or lines[0].count("\t") + 1 != self._width:
            return False
        if row is None or len(row) != self._width:
            return True
        return len(lines) > 1 and all(line.count("\t") + 1 == self._width for line in lines)

    def _fitted(self, row: list[str], line: int) -> list[str] | None:
        if not "".join(row).strip():
            return None
        if len(row) > self._width and not "".join(row[self._width :]).strip():
            return row[: self._width]
        if len(row) < self._width and self._header and not "".join(self._header[len(row) :]).strip():
            return row
        self.reject(line, f"the row has {len(row)} cells, not {self._width}", "Quote the cells that hold a delimiter")
        return None

    def _fill(self, rows: list[list[str]], lines: list[int], draft: Draft) -> None:
        self.put(draft, [[row[index] for row in rows] for index in self._indices], lines)
