"""The one commit point: everything that a writer does becomes visible in a single SQLite transaction."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
from sqlalchemy import Connection, Table, delete, insert, update

from coocdb.arrays import Array
from coocdb.disk import disk_errors, file_digest, sync_file
from coocdb.errors import CoocdbError, UsageError
from coocdb.storage import schema
from coocdb.storage.catalog import STATEMENT_ROWS, Catalog, Manifest, SegmentEntry, find_term_ids
from coocdb.storage.database import plain_rows, writing_engine
from coocdb.storage.finished_runs import finished_run_files
from coocdb.storage.folder import ASK_THE_CATALOG, StoreFolder
from coocdb.storage.format import GAP_TERM_ID
from coocdb.storage.segment import Segment


@contextmanager
def write_transaction(catalog: Catalog, resumable: bool = False) -> Iterator["Transaction"]:
    """Hold the writer's lock. Whatever is not committed when the context ends leaves no trace.

    A `resumable` one finds the finished runs of one that was killed, and leaves its own if it is interrupted.
    """
    folder = catalog.folder
    if catalog.is_extract:
        raise UsageError(f"{folder.path} is an extract, which is read-only. Change the original, and extract again.")
    with folder.locked():
        try:
            with writing_engine(folder.catalog).connect() as connection:
                transaction = Transaction(catalog, connection)
                _tidy(folder, transaction.manifest, keep_finished_runs=resumable)
                yield transaction
        except BaseException as error:
            with suppress(CoocdbError):  # the first error is the one to report
                manifest = catalog.manifest()  # read afresh: a failed commit may have taken effect
                _tidy(folder, manifest, keep_finished_runs=resumable and isinstance(error, KeyboardInterrupt))
            raise
        with suppress(CoocdbError):  # the commit stands, and the next writer tidies up
            _tidy(folder, transaction.manifest, keep_finished_runs=False)


def _tidy(folder: StoreFolder, manifest: Manifest, keep_finished_runs: bool) -> None:
    kept = [folder.segment(entry.name) for entry in manifest.segments]
    folder.sweep(kept + finished_run_files(folder.segments) if keep_finished_runs else kept)
    folder.announce(manifest.generation)


@dataclass
class Outcome:
    """The generation that a transaction committed, if it did."""

    generation: int | None = None


class Transaction:
    """One thread at a time may use it."""

    def __init__(self, catalog: Catalog, connection: Connection) -> None:
        self.catalog = catalog
        self.folder = catalog.folder
        self.connection = connection
        self.manifest = Manifest.read(connection)
        self.outcome = Outcome()
        self.main_modality = self.manifest.main_modality
        self.modality_ids = dict(self.manifest.modality_ids)
        self._has_purged = False

    def live_segments(self) -> list[Segment]:
        return self.catalog.open_segments(self.manifest)[1]

    def last_id(self, table: Table) -> int:
        """The highest id that a table has ever had."""
        query = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        return self.connection.exec_driver_sql(query, (table.name,)).scalar() or 0

    def follows(self, outcome: Outcome) -> bool:
        """Whether the term ids that held under an outcome still do: it is this one's, or the previous commit's."""
        return outcome is self.outcome or (outcome.generation == self.manifest.generation and not self._has_purged)

    def find_terms(self, modality: str, texts: Sequence[str]) -> Array:
        """The id of each text, or -1 if it is new."""
        modality_id = self.modality_ids.get(modality)
        known = find_term_ids(self.connection, modality_id, texts) if modality_id else {}
        known[""] = GAP_TERM_ID
        return np.fromiter(map(known.get, texts, repeat(-1)), np.int64, len(texts))

    def add_totals(
        self, modality: str, term_ids: Array, frequencies: Array, documents: Array, new_texts: Sequence[str] = ()
    ) -> None:
        """Add to the totals of distinct terms. Those with the highest ids are new, and have `new_texts`."""
        if modality not in self.modality_ids:
            entered = self.connection.execute(insert(schema.modalities).values(name=modality))
            self.modality_ids[modality] = entered.lastrowid
        change = "frequency = frequency + excluded.frequency, documents = documents + excluded.documents"
        self._write_totals(change, modality, term_ids, frequencies, documents, new_texts)

    def reset_totals(self, modality: str, term_ids: Array, frequencies: Array, documents: Array) -> None:
        """Give terms these totals, and purge those that are left in no document."""
        left = documents > 0
        change = "frequency = excluded.frequency, documents = excluded.documents"
        self._write_totals(change, modality, term_ids[left], frequencies[left], documents[left], ())
        self.delete_rows(schema.terms, term_ids[~left].tolist())
        self._has_purged, self.outcome = True, Outcome()

    def delete_rows(self, table: Table, ids: Sequence[int]) -> None:
        query = f"DELETE FROM {table.name} WHERE id IN (SELECT value FROM json_each(?))"
        self.connection.exec_driver_sql(query, (json.dumps(ids),))

    def _write_totals(
        self, change: str, modality: str, ids: Array, frequencies: Array, documents: Array, new_texts: Sequence[str]
    ) -> None:
        order = np.flatnonzero(ids != GAP_TERM_ID)
        order = order[np.argsort(ids[order])]  # the table is then visited page by page
        texts = chain(repeat("", len(order) - len(new_texts)), new_texts)
        row = f"(?, {self.modality_ids[modality]}, ?, ?, ?)"
        for start in range(0, len(order), STATEMENT_ROWS):
            some = order[start : start + STATEMENT_ROWS]
            values: list[object] = [None] * (4 * len(some))
            values[0::4], values[1::4] = ids[some].tolist(), islice(texts, len(some))
            values[2::4], values[3::4] = frequencies[some].tolist(), documents[some].tolist()
            self.connection.exec_driver_sql(
                f"INSERT INTO terms (id, modality_id, text, frequency, documents) VALUES {','.join([row] * len(some))} "
                f"ON CONFLICT (id) DO UPDATE SET {change}",
                tuple(values),
            )

    def commit(self, segments: Sequence[Path | SegmentEntry]) -> None:
        """Publish a new generation that consists of these files, oldest first."""
        live = {self.folder.segment(entry.name): entry for entry in self.manifest.segments}
        entries = [one if isinstance(one, SegmentEntry) else live.get(one) or seal(one) for one in segments]
        self.connection.execute(delete(schema.segments))
        for position, entry in enumerate(entries):
            self.connection.execute(insert(schema.segments), {"position": position} | entry._asdict())
        generation = self.manifest.generation + 1
        changes = {"generation": generation, "main_modality": self.main_modality}
        self.connection.execute(
            update(schema.store), changes | ({"last_purge": generation} if self._has_purged else {})
        )
        manifest = Manifest.read(self.connection)
        self.folder.announce(ASK_THE_CATALOG)
        self.connection.commit()
        self.manifest, self.outcome.generation = manifest, generation
        if self._has_purged:
            self._wipe_traces()

    def _wipe_traces(self) -> None:
        """secure_delete leaves copies of deleted text in the log, and in the slack of pages that were once split."""
        with suppress(CoocdbError):  # the commit stands, even if there is no room for this
            for statement in ("PRAGMA busy_timeout = 5000", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
                list(plain_rows(self.connection, statement))


def seal(path: Path) -> SegmentEntry:
    """Make a segment durable, and describe it for the catalog."""
    with disk_errors(path), ThreadPoolExecutor(1) as pool:
        digest = pool.submit(file_digest, path)
        sync_file(path)
        sync_file(path.parent)
        return SegmentEntry(path.stem, path.stat().st_size, digest.result())
