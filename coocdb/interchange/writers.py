"""One modality's matrix under one measure, in each format."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.interchange.bigartm import NOT_IN_VOWPAL_WABBIT
from coocdb.interchange.selection import Selection
from coocdb.interchange.text_rows import RowText, percent_escaped, spreadsheet_cell
from coocdb.query.matrix import PairMatrix
from coocdb.query.measures import Measure
from coocdb.query.view import ModalityView

_DIGITS = 15
_GLOVE_RECORD = np.dtype([("first", "=i4"), ("second", "=i4"), ("value", "=f8")])
_NOT_IN_GLOVE = re.compile(r"[ \t-\r\0]|^<(?=unk>$)")
_LINE_BREAKS = re.compile("[\n-\r\x1c-\x1e\x85\u2028\u2029]")  # those of str.splitlines
_SIZE_LINE_BYTES = 48


@dataclass
class MatrixWriter:
    """Each `write_` method takes the format's files and returns the number of cells."""

    selection: Selection
    view: ModalityView
    measure: Measure
    matrix: PairMatrix

    @property
    def _value_name(self) -> str:
        return self.measure.counts if self.measure.name == "count" else f"{self.measure.name}_{self.measure.counts}"

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(np.int64 if self.measure.name == "count" else np.float64)

    def _words(self, forbidden: re.Pattern[str]) -> list[str]:
        return self.selection.note_terms(self.matrix.terms, percent_escaped(self.matrix.terms, forbidden))

    def _write_text(self, file: BinaryIO, heads: Iterable[str], labels: Iterable[str], line_a_cell: bool) -> int:
        text = RowText(heads, labels, line_a_cell, _DIGITS)
        return text.write(self.selection.blocks(self.matrix), file, self.selection.resources)

    def write_tsv(self, file: BinaryIO) -> int:
        words = self.selection.note_terms(self.matrix.terms, list(map(spreadsheet_cell, self.matrix.terms)))
        file.write(f"u\tv\t{self._value_name}\n".encode())
        cells = [f"{word}\t" for word in words]
        return self._write_text(file, cells, cells, line_a_cell=True)

    def write_vw(self, file: BinaryIO) -> int:
        words = self._words(NOT_IN_VOWPAL_WABBIT)
        (name,) = percent_escaped([self.view.name], NOT_IN_VOWPAL_WABBIT)
        heads = (f"{word.replace('|', '%7C')} |{name} " for word in words)
        return self._write_text(file, heads, (f"{word}:" for word in words), line_a_cell=False)

    def write_mtx(self, file: BinaryIO, vocabulary: BinaryIO) -> int:
        _write_lines(vocabulary, self._words(_LINE_BREAKS))
        size = self.matrix.shape[0]
        file.write(b"%%MatrixMarket matrix coordinate " + (b"real" if self._dtype.kind == "f" else b"integer"))
        file.write(b" general\n")
        size_line = file.tell()
        file.write(b" " * _SIZE_LINE_BYTES + b"\n")  # the number of cells is known only at the end
        numbers = [f"{number} " for number in range(1, size + 1)]
        n_cells = self._write_text(file, numbers, numbers, line_a_cell=True)
        file.seek(size_line)
        file.write(b"%d %d %d" % (size, size, n_cells))
        return n_cells

    def write_glove(self, file: BinaryIO, vocabulary: BinaryIO) -> int:
        frequencies = np.ceil(self.view.totals.frequency[self.matrix.term_ids]).astype(np.int64).tolist()
        _write_lines(vocabulary, map("{} {}".format, self._words(_NOT_IN_GLOVE), frequencies))

        def records_of(block: tuple[int, Any]) -> Array:
            records = np.empty(block[1].nnz, _GLOVE_RECORD)
            records["first"], records["second"] = _row_numbers(*block) + 1, block[1].indices + 1
            records["value"] = block[1].data
            return records.view(np.uint8)

        for records in self.selection.resources.map(records_of, self.selection.blocks(self.matrix)):
            file.write(records.data)
        return file.tell() // _GLOVE_RECORD.itemsize

    def write_npz(self, file: BinaryIO, vocabulary: BinaryIO) -> int:
        """As `scipy.sparse.save_npz` does. An array's header holds its length, so the cells wait on the disk."""
        _write_lines(vocabulary, self._words(_LINE_BREAKS))
        folder, lengths = Path(file.name).parent, [np.zeros(0, np.int64)]
        with (
            tempfile.TemporaryFile(dir=folder) as columns,
            tempfile.TemporaryFile(dir=folder) as values,
            zipfile.ZipFile(file, "w") as archive,
        ):
            for _, rows in self.selection.blocks(self.matrix):
                lengths.append(np.diff(rows.indptr))
                columns.write(rows.indices.astype(np.int32, copy=False).data)
                values.write(rows.data.data)
            offsets = offsets_of(np.concatenate(lengths))
            n_cells = int(offsets[-1])
            small = {"format": b"csr", "shape": self.matrix.shape, "_is_array": True}
            for name, value in (small | {"indptr": offsets.astype(np.int32) if n_cells < 2**31 else offsets}).items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(value), allow_pickle=False)
            for name, spool, dtype in (("indices", columns, np.dtype(np.int32)), ("data", values, self._dtype)):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {"descr": dtype.str, "fortran_order": False, "shape": (n_cells,)}
                    np.lib.format.write_array_header_1_0(member, header)
                    spool.seek(0)
                    shutil.copyfileobj(spool, member, 1 << 20)
        return n_cells

    def write_parquet(self, file: BinaryIO) -> int:
        from coocdb.corpus.parquet import import_pyarrow

        arrow = import_pyarrow()
        words = arrow.array(self.selection.note_terms(self.matrix.terms, self.matrix.terms), arrow.large_string())
        schema = arrow.schema({"u": words.type, "v": words.type, self._value_name: arrow.from_numpy_dtype(self._dtype)})

        def table_of(block: tuple[int, Any]) -> Any:
            return arrow.table(
                [words.take(_row_numbers(*block)), words.take(block[1].indices), block[1].data], schema=schema
            )

        n_cells = 0
        with arrow.parquet.ParquetWriter(file, schema, use_dictionary=["u"], write_statistics=["u"]) as writer:
            for table in self.selection.resources.map(table_of, self.selection.blocks(self.matrix)):
                writer.write_table(table)
                n_cells += len(table)
        return n_cells


def _row_numbers(first_row: int, rows: Any) -> Array:
    return np.arange(first_row, first_row + rows.shape[0], dtype=np.int32).repeat(np.diff(rows.indptr))


def _write_lines(file: BinaryIO, lines: Iterable[str]) -> None:
    file.write("".join(f"{line}\n" for line in lines).encode())
