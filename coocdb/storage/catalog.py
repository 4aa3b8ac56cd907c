"""Creating a store's catalog, and reading it."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, func, insert, select

from coocdb.disk import disk_errors, sync_file
from coocdb.errors import FormatVersionError, StaleSnapshotError, StoreExistsError, StoreNotFoundError
from coocdb.forking import no_fork
from coocdb.settings import Settings
from coocdb.storage import schema
from coocdb.storage.block_reader import damage
from coocdb.storage.database import is_writable, plain_rows, reading_engine, writing_engine
from coocdb.storage.folder import StoreFolder
from coocdb.storage.format import FORMAT_VERSION
from coocdb.storage.segment import Segment

REVISION = f"{FORMAT_VERSION:04}"
STATEMENT_ROWS = 500  # many rows a statement keep the per-row work inside SQLite


class SegmentEntry(NamedTuple):
    name: str
    bytes: int
    digest: str


@dataclass(frozen=True)
class Manifest:
    """What one commit published."""

    generation: int
    last_purge: int  # the latest generation that removed anything
    main_modality: str | None
    modality_ids: dict[str, int]
    segments: list[SegmentEntry]

    @classmethod
    def read(cls, connection: Connection) -> "Manifest":
        store, segments, modalities = schema.store.c, schema.segments.c, schema.modalities.c
        generation, last_purge, main_modality = connection.execute(
            select(store.generation, store.last_purge, store.main_modality)
        ).one()
        entries = connection.execute(select(segments.name, segments.bytes, segments.digest).order_by(segments.position))
        modality_ids = {row.name: row.id for row in connection.execute(select(modalities.name, modalities.id))}
        return cls(generation, last_purge, main_modality, modality_ids, [SegmentEntry(*entry) for entry in entries])


def create_catalog(folder: StoreFolder, settings: Settings, listed_words: Collection[str]) -> None:
    """Make an empty store. It appears whole or not at all."""

    def require_vacant() -> None:
        if folder.catalog.exists():
            raise StoreExistsError(f"{folder.path} is a store already. Open it, or choose another path.")
        if not folder.is_vacant():
            raise StoreExistsError(f"{folder.path} exists and is not a coocdb store. Choose a new or empty folder.")

    with disk_errors(folder.path):
        require_vacant()
        folder.segments.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        require_vacant()
        for leftover in folder.path.glob(f"{folder.unfinished_catalog.name}*"):
            leftover.unlink()
        with writing_engine(folder.unfinished_catalog, create=True).begin() as connection:
            schema.metadata.create_all(connection, checkfirst=False)
            connection.execute(insert(schema.alembic_version).values(version_num=REVISION))
            connection.execute(
                insert(schema.store).values(generation=0, last_purge=0, is_extract=False, **asdict(settings))
            )
            if listed_words:
                connection.execute(insert(schema.listed_words), [{"text": word} for word in sorted(listed_words)])
        os.replace(folder.unfinished_catalog, folder.catalog)
        folder.announce(0)
        sync_file(folder.path)
        sync_file(folder.path.parent)


def find_term_ids(connection: Connection, modality_id: int, texts: Sequence[str]) -> dict[str, int]:
    """The ids of those texts that the catalog knows."""
    found: dict[str, int] = {}
    for start in range(0, len(texts), STATEMENT_ROWS):
        some = texts[start : start + STATEMENT_ROWS]
        query = f"SELECT text, id FROM terms WHERE modality_id = ? AND text IN ({','.join('?' * len(some))})"
        for rows in plain_rows(connection, query, modality_id, *some):
            found.update(rows)
    return found


class Catalog:
    """Reads for any thread. Terms are only ever looked up one need at a time, so opening costs nothing."""

    def __init__(self, folder: StoreFolder) -> None:
        self.folder = folder
        if not folder.catalog.is_file():
            if not folder.path.exists():
                raise StoreNotFoundError(f"There is no store at {folder.path}. `coocdb add` creates one.")
            raise StoreNotFoundError(f"{folder.path} is not a coocdb store: it has no {folder.catalog.name}.")
        self._is_writable = is_writable(folder.catalog)
        self._generation: int | None = None
        self._engine = reading_engine(folder.catalog)
        try:
            self._require_current_format()
            ((self.is_extract, *row),) = self.rows(
                select(schema.store.c.is_extract, *(schema.store.c[field.name] for field in fields(Settings)))
            )
        except BaseException:
            self.close()
            raise
        self.settings = Settings(*row)

    def close(self) -> None:
        with no_fork():  # a child would inherit the mutex that SQLite holds while it closes
            self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection, whose statements all see one generation."""
        stamp = None if self._is_writable else self.folder.catalog.stat().st_mtime_ns
        try:
            with no_fork(), self._engine.connect() as connection:
                yield connection
        finally:
            if stamp is not None and stamp != self.folder.catalog.stat().st_mtime_ns:
                raise StaleSnapshotError(f"{self.folder.path} changed under a reader without write access. Ask again.")

    def as_of(self, generation: int) -> "Catalog":
        """The catalog for readers of one generation: it will not take a term removed since for an unknown one."""
        pinned = copy(self)
        pinned._generation = generation
        return pinned

    def require_no_removal(self) -> None:
        if self._generation is not None and self.manifest().last_purge > self._generation:
            raise StaleSnapshotError(
                f"Words were removed from {self.folder.path} after generation {self._generation}. Take a new snapshot."
            )

    def _require_current_format(self) -> None:
        ((revision,),) = self.rows(select(schema.alembic_version))
        if not (revision.isdecimal() and int(revision) <= FORMAT_VERSION):
            raise FormatVersionError(
                f"{self.folder.path} has format {revision}, newer than this coocdb's {REVISION}. Upgrade coocdb."
            )
        if revision != REVISION:
            from coocdb.storage.migrate import upgrade

            with self.folder.locked(), writing_engine(self.folder.catalog).begin() as connection:
                upgrade(connection)

    def rows(self, query: Executable) -> Sequence[Any]:
        with self.connect() as connection:
            return connection.execute(query).all()

    def manifest(self) -> Manifest:
        with self.connect() as connection:
            return Manifest.read(connection)

    def open_segments(self, manifest: Manifest, already_open: Sequence[Segment] = ()) -> tuple[Manifest, list[Segment]]:
        """The manifest's segments, or those of a later one if a writer has deleted them meanwhile."""
        opened = {segment.name: segment for segment in already_open}
        while True:
            with disk_errors(self.folder.segments):
                try:
                    for name, size, _ in manifest.segments:
                        if name not in opened:
                            opened[name] = Segment(self.folder.segment(name), size)
                    return manifest, [opened[entry.name] for entry in manifest.segments]
                except FileNotFoundError:
                    latest = self.manifest()
            if latest.generation == manifest.generation:
                raise damage(self.folder.segment(name), "the file is missing")
            manifest = latest

    def term_ids(self, modality_id: int, texts: Sequence[str]) -> dict[str, int]:
        with self.connect() as connection:
            return find_term_ids(connection, modality_id, texts)

    def texts(self, term_ids: Sequence[int]) -> list[str]:
        query = "SELECT text FROM json_each(?) CROSS JOIN terms ON terms.id = value ORDER BY json_each.rowid"
        with self.connect() as connection:
            texts = [text for rows in plain_rows(connection, query, json.dumps(term_ids)) for (text,) in rows]
        if len(texts) != len(term_ids):
            self.require_no_removal()
            raise damage(self.folder.catalog, "it lacks terms that the segments hold")
        return texts

    def ids_with_prefix(self, modality_id: int, prefix: str) -> list[int]:
        terms = schema.terms.c
        in_range = terms.text.between(prefix, prefix + "\U0010ffff")
        rows = self.rows(select(terms.id).where(terms.modality_id == modality_id, in_range))
        self.require_no_removal()
        return [row.id for row in rows]

    def texts_of_length(self, modality_id: int, shortest: int, longest: int) -> Iterator[list[str]]:
        """All texts with a length in this range, some at a time."""
        query = "SELECT text FROM terms WHERE modality_id = ? AND length(text) BETWEEN ? AND ?"
        with self.connect() as connection:
            for rows in plain_rows(connection, query, modality_id, shortest, longest):
                yield [text for (text,) in rows]

    def listed_words(self) -> list[str]:
        return [row.text for row in self.rows(select(schema.listed_words))]

    def batches(self) -> Sequence[Any]:
        """Each batch's id, name and time, with its numbers of sources, documents and tokens."""
        sources = schema.sources.c
        totals = func.count(), func.sum(sources.documents), func.sum(sources.tokens)
        query = select(schema.batches, *totals).join(schema.sources).group_by(schema.batches.c.id)
        return self.rows(query.order_by(schema.batches.c.id))
