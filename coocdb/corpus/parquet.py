"""Parquet tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.corpus.files import Read
from coocdb.corpus.records import RecordReader, values_at
from coocdb.errors import InputError, UsageError, install_hint

_BATCH_ROWS = 1024


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UsageError(f"Parquet needs pyarrow. {install_hint('parquet')}") from None
    return pyarrow


class ParquetReader(RecordReader):
    place = "row"

    def prepare(self) -> None:
        self._arrow = import_pyarrow()
        self.content.spool(self.reading.scratch)
        stream = self.content.seekable()
        position = stream.tell()
        with self._errors():
            self._table = self._arrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = self._table.schema_arrow.names
        stream.seek(position)
        nested = [path for path in self._paths() if "." in path and path not in names]
        self.choose_columns(names + nested, lone=names)

    def _paths(self) -> Iterator[str]:
        return (column.path.replace(".list.element", "").replace(".list.item", "") for column in self._table.schema)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (self._arrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read {self.name} as Parquet: {error} Check that it is whole.") from None

    def resumes(self, before: bytes, after: bytes) -> bool:
        return False

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        while read(1 << 20):  # for the digest
            pass
        names, row = self._table.schema_arrow.names, 1
        outer = [column.name if column.name in names else column.name.split(".")[0] for column in self.columns]
        with self._errors():
            for batch in self._table.iter_batches(_BATCH_ROWS, columns=list(dict.fromkeys(outer)), use_threads=False):
                if row == 1:
                    self.learn_lists(self._values(batch[:100], outer))
                step = max(1, len(batch) * self.reading.chunk_bytes // max(1, batch.nbytes))
                for start in range(0, len(batch), step):
                    part = batch[start : start + step]
                    yield DraftJob(partial(self._fill, part, outer, row + start), part.nbytes, self.reading.tokenizer)
                row += len(batch)

    def _values(self, batch: Any, outer: list[str]) -> list[list[Any]]:
        return [
            batch[name].to_pylist() if name == column.name else values_at(batch.select([name]).to_pylist(), column.name)
            for column, name in zip(self.columns, outer, strict=True)
        ]

    def _fill(self, batch: Any, outer: list[str], first_row: int, draft: Draft) -> None:
        with self._errors():
            values = self._values(batch, outer)
        self.put(draft, values, range(first_row, first_row + len(batch)))
