"""The one commit point: everything that a writer does becomes visible in a single SQLite transaction."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, Table, delete, insert, update

from coocdb.arrays import Array
from coocdb.errors import CoocdbError
from coocdb.storage import schema
from coocdb.storage.catalog import STATEMENT_ROWS, Catalog, Manifest, SegmentEntry, find_term_ids
from coocdb.storage.database import writing_engine
from coocdb.storage.folder import ASK_THE_CATALOG, StoreFolder, disk_errors, file_digest, sync_file
from coocdb.storage.format import GAP_TERM_ID


@contextmanager
def write_transaction(catalog: Catalog) -> Iterator["Transaction"]:
    """Hold the writer's lock. Whatever is not committed when the context ends leaves no trace."""
    folder = catalog.folder
    with folder.locked():
        try:
            with writing_engine(folder.catalog).connect() as connection:
                transaction = Transaction(folder, connection)
                _tidy(folder, transaction.manifest)
                yield transaction
        except BaseException:
            with suppress(CoocdbError):  # the first error is the one to report
                _tidy(folder, catalog.manifest())  # read afresh: a failed commit may have taken effect
            raise
        _tidy(folder, transaction.manifest)


def _tidy(folder: StoreFolder, manifest: Manifest) -> None:
    folder.sweep([entry.name for entry in manifest.segments])
    folder.announce(manifest.generation)


class Transaction:
    """One thread at a time may use it."""

    def __init__(self, folder: StoreFolder, connection: Connection) -> None:
        self.folder = folder
        self.connection = connection
        self.manifest = Manifest.read(connection)
        self._modality_ids = dict(self.manifest.modality_ids)

    def last_id(self, table: Table) -> int:
        """The highest id that a table has ever had."""
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return self.connection.exec_driver_sql(query, (table.name,)).scalar() or 0

    def add_terms(self, modality: str, texts: Sequence[str], frequencies: Array, documents: Array) -> Array:
        """Add to the totals of distinct terms, entering the new ones, and return their ids."""
        known: dict[str, int] = {}
        if modality in self._modality_ids:
            known = find_term_ids(self.connection, self._modality_ids[modality], texts)
        else:
            entered = self.connection.execute(insert(schema.modalities).values(name=modality))
            self._modality_ids[modality] = entered.lastrowid
        known[""] = GAP_TERM_ID
        term_ids = np.fromiter(map(known.get, texts, repeat(-1)), np.int64, len(texts))
        new = np.flatnonzero(term_ids < 0)
        term_ids[new] = self.last_id(schema.terms) + 1 + np.arange(len(new))
        order = np.flatnonzero(term_ids != GAP_TERM_ID)
        order = order[np.argsort(term_ids[order])]  # the table is then visited page by page
        row = f"(?, {self._modality_ids[modality]}, ?, ?, ?)"
        for start in range(0, len(order), STATEMENT_ROWS):
            some = order[start : start + STATEMENT_ROWS]
            some_texts = map(texts.__getitem__, some.tolist())
            rows = zip(
                term_ids[some].tolist(), some_texts, frequencies[some].tolist(), documents[some].tolist(), strict=True
            )
            self.connection.exec_driver_sql(
                f"INSERT INTO terms (id, modality_id, text, frequency, documents) VALUES {','.join([row] * len(some))} "
                "ON CONFLICT (id) DO UPDATE SET "
                "frequency = frequency + excluded.frequency, documents = documents + excluded.documents",
                tuple(chain.from_iterable(rows)),
            )
        return term_ids

    def add_one_document(self, term_ids: Array) -> None:
        """Count one more document for each of these terms."""
        self.connection.exec_driver_sql(
            "UPDATE terms SET documents = documents + 1 WHERE id = ?", [(term_id,) for term_id in term_ids.tolist()]
        )

    def commit(self, n_kept: int, new_segment: Path | None, main_modality: str | None = None) -> None:
        """Publish a new generation, in which `new_segment` replaces all but the first `n_kept` live ones."""
        self.connection.execute(delete(schema.segments).where(schema.segments.c.position >= n_kept))
        if new_segment is not None:
            entry = self._seal(new_segment)
            self.connection.execute(insert(schema.segments).values(position=n_kept, **entry._asdict()))
        self.connection.execute(
            update(schema.store).values(
                generation=self.manifest.generation + 1, main_modality=self.manifest.main_modality or main_modality
            )
        )
        manifest = Manifest.read(self.connection)
        self.folder.announce(ASK_THE_CATALOG)
        self.connection.commit()
        self.manifest = manifest

    def _seal(self, path: Path) -> SegmentEntry:
        with disk_errors(path), ThreadPoolExecutor(1) as pool:
            digest = pool.submit(file_digest, path)
            sync_file(path)
            sync_file(self.folder.segments)
            return SegmentEntry(path.stem, path.stat().st_size, digest.result())
