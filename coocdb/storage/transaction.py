"""The one commit point: everything that a writer does becomes visible in a single SQLite transaction."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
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


@dataclass
class Outcome:
    """The generation that a transaction committed, if it did."""

    generation: int | None = None


class Transaction:
    """One thread at a time may use it."""

    def __init__(self, folder: StoreFolder, connection: Connection) -> None:
        self.folder = folder
        self.connection = connection
        self.manifest = Manifest.read(connection)
        self.outcome = Outcome()
        self._modality_ids = dict(self.manifest.modality_ids)

    def last_id(self, table: Table) -> int:
        """The highest id that a table has ever had."""
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return self.connection.exec_driver_sql(query, (table.name,)).scalar() or 0

    def follows(self, outcome: Outcome) -> bool:
        """Whether the outcome is this transaction's own, or that of the commit just before it."""
        return outcome is self.outcome or outcome.generation == self.manifest.generation

    def find_terms(self, modality: str, texts: Sequence[str]) -> Array:
        """The id of each text, or -1 if it is new."""
        modality_id = self._modality_ids.get(modality)
        known = find_term_ids(self.connection, modality_id, texts) if modality_id else {}
        known[""] = GAP_TERM_ID
        return np.fromiter(map(known.get, texts, repeat(-1)), np.int64, len(texts))

    def add_totals(
        self, modality: str, term_ids: Array, frequencies: Array, documents: Array, new_texts: Sequence[str] = ()
    ) -> None:
        """Add to the totals of distinct terms. Those with the highest ids are new, and have `new_texts`."""
        if modality not in self._modality_ids:
            entered = self.connection.execute(insert(schema.modalities).values(name=modality))
            self._modality_ids[modality] = entered.lastrowid
        order = np.flatnonzero(term_ids != GAP_TERM_ID)
        order = order[np.argsort(term_ids[order])]  # the table is then visited page by page
        texts = chain(repeat("", len(order) - len(new_texts)), new_texts)
        row = f"(?, {self._modality_ids[modality]}, ?, ?, ?)"
        for start in range(0, len(order), STATEMENT_ROWS):
            some = order[start : start + STATEMENT_ROWS]
            values: list[object] = [None] * (4 * len(some))
            values[0::4], values[1::4] = term_ids[some].tolist(), islice(texts, len(some))
            values[2::4], values[3::4] = frequencies[some].tolist(), documents[some].tolist()
            self.connection.exec_driver_sql(
                f"INSERT INTO terms (id, modality_id, text, frequency, documents) VALUES {','.join([row] * len(some))} "
                "ON CONFLICT (id) DO UPDATE SET "
                "frequency = frequency + excluded.frequency, documents = documents + excluded.documents",
                tuple(values),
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
        self.manifest, self.outcome.generation = manifest, manifest.generation

    def _seal(self, path: Path) -> SegmentEntry:
        with disk_errors(path), ThreadPoolExecutor(1) as pool:
            digest = pool.submit(file_digest, path)
            sync_file(path)
            sync_file(self.folder.segments)
            return SegmentEntry(path.stem, path.stat().st_size, digest.result())
