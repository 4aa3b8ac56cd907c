"""A pair matrix as lines of text, and words made safe for them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.errors import UsageError
from coocdb.interchange.text_kernels import NUMBER_BYTES, format_rows
from coocdb.resources import Resources

_SPARE = bytes(16)
_FORMULA_START = re.compile(r"['\t\r\n]|\s*[-=+@＝＋－＠]")
_NEEDS_QUOTES = re.compile(r'["\t\r\n,;]')


class RowText:
    """A line is a row's head, followed by a label and a value for one of its cells or for all."""

    def __init__(
        self, heads: Iterable[str], labels: Iterable[str], line_a_cell: bool, precision: int, with_diagonal: bool = True
    ) -> None:
        self._heads, self._labels = _packed(heads), _packed(labels)
        self._head_sizes, self._label_sizes = np.diff(self._heads[1]), np.diff(self._labels[1]).astype(np.int32)
        self._line_a_cell = line_a_cell
        self._precision = precision
        self._with_diagonal = with_diagonal

    def write(self, blocks: Iterable[tuple[int, Any]], file: BinaryIO, resources: Resources) -> int:
        """Write blocks of rows, and return the number of cells."""
        total = 0
        for text, n_cells in resources.map(self._format, blocks):
            file.write(text.data)
            total += n_cells
        return total

    def _format(self, block: tuple[int, Any]) -> tuple[Array, int]:
        first_row, rows = block
        lengths, head_sizes = np.diff(rows.indptr), self._head_sizes[first_row : first_row + rows.shape[0]]
        room = (head_sizes * (lengths if self._line_a_cell else 1)).sum() + self._label_sizes.take(rows.indices).sum()
        text = np.empty(room + NUMBER_BYTES * rows.nnz + len(_SPARE), np.uint8)
        cells = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False), rows.data.view(np.int64)
        precision = self._precision * (rows.dtype.kind == "f")
        size, n_cells = format_rows(
            cells, first_row, self._heads, self._labels, precision, self._line_a_cell, self._with_diagonal, text
        )
        return text[:size], n_cells


def _packed(texts: Iterable[str]) -> tuple[Array, Array]:
    encoded = list(map(str.encode, texts))
    return np.frombuffer(b"".join([*encoded, _SPARE]), np.uint8), offsets_of(list(map(len, encoded)))


def percent_escaped(words: Sequence[str], forbidden: re.Pattern[str]) -> list[str]:
    """The words, with each byte of what a format cannot hold written as in a URL."""
    escaped = list(words)
    changed = [index for index, word in enumerate(words) if forbidden.search(word)]
    taken = set(words) if changed else set()
    for index in changed:
        escaped[index] = forbidden.sub(lambda found: "%" + found[0].encode().hex("%").upper(), words[index])
        if escaped[index] in taken:
            raise UsageError(
                f"This format cannot hold {words[index]!r}, and its escaped form {escaped[index]!r} is taken. "
                "Leave one out with --vocabulary, or export to parquet."
            )
        taken.add(escaped[index])
    return escaped


def spreadsheet_cell(word: str) -> str:
    """A cell that a spreadsheet takes as text. One leading apostrophe is always ours."""
    if _FORMULA_START.match(word):
        word = "'" + word
    return '"' + word.replace('"', '""') + '"' if _NEEDS_QUOTES.search(word) else word
