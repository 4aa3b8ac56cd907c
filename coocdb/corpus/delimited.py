"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from operator import methodcaller

from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.draft import DraftJob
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
        self._header_starts = {mark + name for name in (self._header or [])[:1] for mark in ("", "\ufeff")}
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
        blocks = ((self._decoded(block), len(block), line) for block, line in self.line_blocks(read, first_line))
        for lines, n_bytes, line in blocks:
            n_above = max(0, self._first_row_line - line)
            lines, line = lines[n_above:], line + n_above
            if self._width and (cells := self._regular_cells(lines)):
                yield self._job(cells, range(line, line + len(lines)), n_bytes)
                continue
            cells, numbers, n_bytes = [], [], 0
            for row, number, size in self._rows(deque(lines), (more for more, _, _ in blocks), line):
                cells += row
                numbers.append(number)
                n_bytes += size
                if n_bytes >= self.reading.chunk_bytes:
                    yield self._job(cells, numbers, n_bytes)
                    cells, numbers, n_bytes = [], [], 0
            if cells:
                yield self._job(cells, numbers, n_bytes)

    def _job(self, cells: list[str], lines: Sequence[int], n_bytes: int) -> ChunkJob:
        values = [cells[index :: self._width] for index in self._indices]
        return DraftJob(partial(self.put, values=values, lines=lines), n_bytes, self.reading.tokenizer)

    def _reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._delimiter, strict=True, skipinitialspace=True)

    def _regular_cells(self, lines: list[str]) -> list[str] | None:
        """The cells, in one step, if each line is a well-formed row."""
        delimiter, width, text = self._delimiter, self._width, "".join(lines)
        if '"' in text:
            cells: list[str] = []
            try:
                # No row outlives its turn, which spares the garbage collector.
                ends = [len(cells) for _ in map(cells.extend, self._reader(lines))]
            except csv.Error:
                return None
            is_regular = ends == list(range(width, width * len(lines) + 1, width))
        else:
            cells = text[:-1].replace("\n", delimiter).split(delimiter)
            is_regular = set(map(methodcaller("count", delimiter), lines)) == {width - 1}
        return cells if is_regular and not self._has_flaws and self._header_starts.isdisjoint(cells[::width]) else None

    def _decoded(self, block: bytes) -> list[str]:
        lines = block.splitlines(keepends=True)
        with suppress(UnicodeDecodeError):
            if b"\0" not in block:
                return list(map(bytes.decode, lines))
        self._has_flaws = True
        return [line.decode(errors="surrogateescape") for line in lines]

    def _rows(self, again: deque[str], more: Iterator[list[str]], number: int) -> Iterator[tuple[list[str], int, int]]:
        """Each row that begins on the lines in `again`, with its line and size. A quoted cell may reach into `more`."""
        delimiter, width = self._delimiter, self._width
        used: list[str] = []  # by the row at hand

        def next_line() -> str:
            if not again:
                again.extend(next(more))
            used.append(again.popleft())
            return used[-1]

        quoted_rows = self._reader(iter(next_line, None))
        row: list[str] | None
        while again:
            line = again.popleft()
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
                    quoted_rows = self._reader(iter(next_line, None))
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
            if row and self._has_flaws and (flaw := flaw_in("".join(row).encode(errors="surrogateescape"))):
                self.reject(number, flaw[1], ENCODING_REMEDY)
            elif row and not (row[0] in self._header_starts and self._is_header(row)):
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
            return row + [""] * (self._width - len(row))
        self.reject(line, f"the row has {len(row)} cells, not {self._width}", "Quote the cells that hold a delimiter")
        return None

    def _is_header(self, row: list[str]) -> bool:
        """As where files were joined."""
        return [cell.strip(" \ufeff") for cell in row] == [name.strip(" ") for name in self._header or ()]
