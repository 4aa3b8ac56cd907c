"""SQLite engines set up for one writer and many readers."""

import os
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, QueuePool, create_engine, event

from coocdb.disk import refusal
from coocdb.errors import CoocdbError, CorruptStoreError
from coocdb.forking import before_fork

_BUSY_SECONDS = 60
_WRITER_CACHE_KIB = 64 << 10
_LOG_PAGES = 1 << 14  # successive additions change the same pages, which one checkpoint then copies once
_DAMAGE_CODES = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR

_reading_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _close_idle_connections() -> None:
    for engine in list(_reading_engines):
        engine.dispose()


before_fork(_close_idle_connections)  # an SQLite connection must not cross a fork


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def reading_engine(path: Path) -> Engine:
    """Connections that change nothing. Any thread may draw one.

    Without the right to write, they may take no locks: the caller must see that the file did not change meanwhile.
    """
    writable = is_writable(path)

    def connect() -> sqlite3.Connection:
        if writable:  # so that the last connection can remove the log
            connection = _connect(path, "mode=rw")
        elif not Path(f"{path}-wal").exists():
            connection = _connect(path, "immutable=1")
        elif Path(f"{path}-shm").exists():
            connection = _connect(path, "mode=ro")
        else:  # a copy with a log but no index for it, which SQLite builds in memory only in this mode
            connection = _connect(path, f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none")
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("PRAGMA query_only = ON")
        return connection

    pool = QueuePool(connect, max_overflow=-1) if writable else NullPool(connect)  # type: ignore[arg-type]
    engine = _engine(path, pool, "BEGIN")
    _reading_engines.add(engine)
    return engine


def writing_engine(path: Path, create: bool = False) -> Engine:
    """Connections whose commits survive a power cut. Needs the writer's lock."""

    def connect() -> sqlite3.Connection:
        connection = _connect(path, "mode=rwc" if create else "mode=rw")
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("PRAGMA temp_store = MEMORY")  # or each large statement journals to a file elsewhere
        connection.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
        connection.execute(f"PRAGMA cache_size = -{_WRITER_CACHE_KIB}")
        return connection

    return _engine(path, NullPool(connect), "BEGIN IMMEDIATE")  # type: ignore[arg-type]


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.as_uri()}?{mode}"
    return sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)


def _engine(path: Path, pool: Any, begin_statement: str) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), pool=pool)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(begin_statement)  # the driver sends none before a SELECT

    event.listen(engine, "handle_error", lambda context: _explained(context.original_exception, path))
    return engine


def _explained(error: BaseException, path: object) -> CoocdbError | None:
    if not isinstance(error, sqlite3.Error) or not hasattr(error, "sqlite_errorcode"):
        return None
    if error.sqlite_errorcode & 0xFF in _DAMAGE_CODES:
        return CorruptStoreError(f"{path} is damaged or is no coocdb catalog ({error}). Restore it from a backup.")
    return refusal(path, error)


def plain_rows(connection: Connection, query: str, *parameters: object) -> Iterator[list[Any]]:
    """A query's rows as the driver's tuples, some at a time: several times faster than SQLAlchemy's rows."""
    try:
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(query, parameters)
            while rows := cursor.fetchmany(1 << 16):
                yield list(rows)
    except sqlite3.Error as error:
        raise _explained(error, connection.engine.url.database) or error from error
