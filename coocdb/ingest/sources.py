"""Telling new content from what a store already has, so that nothing is counted twice."""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import IO

import xxhash
from sqlalchemy import bindparam, or_, select

from coocdb.corpus.files import InputFile
from coocdb.errors import SourceConflictError
from coocdb.storage import schema
from coocdb.storage.folder import disk_errors
from coocdb.storage.transaction import Transaction

_HEAD_BYTES = 1 << 14  # a file is read twice only if its path or this much of its beginning is known
_READ_BYTES = 1 << 20

_RELATED = select(*(column for column in schema.sources.c if column.name != "batch_id")).where(
    or_(schema.sources.c.path == bindparam("path"), schema.sources.c.head_digest == bindparam("head_digest"))
)


@dataclass
class Source:
    """A row of the catalog's sources. The digest covers the content up to `end_byte`, after unpacking."""

    id: int
    path: str | None
    options: str
    head_digest: str | None = None
    digest: str | None = None
    start_byte: int = 0
    end_byte: int = 0
    documents: int = 0
    tokens: float = 0


class NewContent:
    """The part of a file that the store lacks. Reading it to the end completes its source's digest."""

    def __init__(self, file: InputFile, stream: IO[bytes], stored: IO[bytes], source: Source, unread: bytes) -> None:
        self.source = source
        self.first_line = 1
        self._file = file
        self._stream = stream
        self._stored = stored
        self._unread = unread
        self._hash = xxhash.xxh3_128()
        source.digest = self._hash.hexdigest()

    def read(self, size: int) -> bytes:
        block, self._unread = self._unread[:size], self._unread[size:]
        with self._file.errors():
            block += self._stream.read(size - len(block))
        self._hash.update(block)
        self.source.end_byte += len(block)
        self.source.digest = self._hash.hexdigest()
        return block

    def read_until(self, end_byte: int) -> Iterator[bytes]:
        while block := self.read(min(_READ_BYTES, end_byte - self.source.end_byte)):
            yield block

    def stored_bytes_read(self) -> int:
        return self.source.end_byte if self._file.path is None else self._stored.tell()

    def peek(self) -> bytes:
        """The next byte, or none at the end."""
        with self._file.errors():
            self._unread = self._unread or self._stream.read(1)
        return self._unread[:1]


class SourceRegistry:
    """The sources in the catalog and those of the addition under way."""

    def __init__(self, transaction: Transaction, allow_repeats: bool, allow_changes: bool) -> None:
        self.added: list[Source] = []
        self._transaction = transaction
        self._allow_repeats = allow_repeats
        self._allow_changes = allow_changes
        self._last_id = transaction.last_id(schema.sources)
        self._added_by_key: dict[str | None, list[Source]] = defaultdict(list)

    def new_source(self, path: str | None, options: dict[str, object]) -> Source:
        return Source(self._last_id + len(self.added) + 1, path, json.dumps(options, sort_keys=True))

    def register(self, source: Source) -> None:
        self.added.append(source)
        for key in {source.path, source.head_digest} - {None}:
            self._added_by_key[key].append(source)

    @contextmanager
    def open(self, file: InputFile, options: dict[str, object]) -> Iterator[NewContent | None]:
        """A line-based file's new content, or None if the store has all of it."""
        with ExitStack() as stack:
            stream, stored = stack.enter_context(file.open())
            with file.errors():
                head = stream.read(_HEAD_BYTES)
            source = self.new_source(file.path, options)
            source.head_digest = xxhash.xxh3_128_hexdigest(head)
            known_bytes: int | None = 0
            if related := self._related(source):
                if file.path is None:  # a pipe cannot be read twice
                    stream, head = stack.enter_context(self._spool(head, stream)), b""
                known_bytes = self._known_bytes(file, NewContent(file, stream, stored, replace(source), head), related)
                if known_bytes is None:
                    yield None
                    return
                with file.errors():
                    stream.seek(0)
                head = b""
            content = NewContent(file, stream, stored, source, head)
            _skip_known(content, known_bytes or 0)
            self.register(source)
            yield content

    def _related(self, source: Source) -> list[Source]:
        if self._allow_repeats:
            return []
        keys = {"path": source.path, "head_digest": source.head_digest}
        related = (
            [Source(*row) for row in self._transaction.connection.execute(_RELATED, keys)] if self._last_id else []
        )
        related += [added for key in keys.values() for added in self._added_by_key.get(key, ())]
        return [one for one in related if one.options == source.options and one.end_byte]

    def _known_bytes(self, file: InputFile, content: NewContent, related: list[Source]) -> int | None:
        """How much of the beginning the store has as whole lines, or None if it has everything."""
        digests = {(one.end_byte, one.digest) for one in related}
        known_bytes, ends_line = 0, False
        for end_byte in sorted({end_byte for end_byte, _ in digests}):
            for block in content.read_until(end_byte):
                ends_line = block.endswith((b"\n", b"\r"))
            if (content.source.end_byte, content.source.digest) in digests:
                if not content.peek():
                    return None
                if ends_line or content.peek() in b"\r\n":
                    known_bytes = end_byte
        versions = [one for one in related if one.path is not None and one.path == file.path]
        if versions and not self._allow_changes and known_bytes < max(versions, key=lambda one: one.id).end_byte:
            raise SourceConflictError(
                f"{file.name} was added before and has since changed in more than new lines at its end. "
                "To count it as well as the old content, add it under a new batch name (--name)."
            )
        return known_bytes

    @contextmanager
    def _spool(self, head: bytes, stream: IO[bytes]) -> Iterator[IO[bytes]]:
        folder = self._transaction.folder.segments
        with ExitStack() as stack:
            with disk_errors(folder):
                spool = stack.enter_context(tempfile.TemporaryFile(dir=folder))
                spool.write(head)
                shutil.copyfileobj(stream, spool)
                spool.seek(0)
            yield spool


def _skip_known(content: NewContent, known_bytes: int) -> None:
    last = b"\n"
    for block in content.read_until(known_bytes):
        content.first_line += block.count(b"\n")
        last = block[-1:]
    # The known lines may have lacked their last line ending, or half of it.
    for ending, after in ((b"\r", b"\r\n"), (b"\n", b"\n")):
        if last not in after and content.peek() == ending:
            last = content.read(1)
            content.first_line += last == b"\n"
    content.source.start_byte = content.source.end_byte


def with_digest(documents: Iterable[bytes | list[str]], source: Source) -> Iterator[bytes | list[str]]:
    """Pass in-memory documents on, and give the source their digest when they end."""
    digest = xxhash.xxh3_128()
    for document in documents:
        is_text = isinstance(document, bytes)
        data = document if isinstance(document, bytes) else json.dumps(document).encode()
        digest.update(b"%d %d " % (is_text, len(data)))
        digest.update(data)
        yield document
    source.digest = digest.hexdigest()
