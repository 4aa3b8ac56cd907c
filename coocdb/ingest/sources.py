"""Telling new content from what a store already has, so that nothing is counted twice."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, NamedTuple

import xxhash
from sqlalchemy import Connection, insert, select

from coocdb.corpus.files import Content, InputFile
from coocdb.corpus.formats import open_content, reader_for
from coocdb.corpus.reading import FileReader, Reading
from coocdb.errors import SourceConflictError
from coocdb.storage import schema
from coocdb.storage.database import plain_rows
from coocdb.storage.transaction import Transaction

_HEAD_BYTES = 1 << 14  # a file is read twice only if its path or this much of its beginning is known
_READ_BYTES = 1 << 20
_CONTEXT_BYTES = 1 << 12  # on each side of where a file once ended


@dataclass
class Source:
    """A row of the catalog's sources. The digest covers the content up to `end_byte`, unpacked and as UTF-8."""

    id: int
    path: str | None
    options: dict[str, Any]
    head_digest: str | None = None
    digest: str | None = None
    start_byte: int = 0
    end_byte: int = 0
    documents: int = 0
    tokens: float = 0

    def is_repeat_of(self, other: "Source") -> bool:
        same_bytes = (self.digest, self.start_byte) == (other.digest, other.start_byte)
        return same_bytes and not _difference(self.options, other.options)

    def may_overlap(self, other: "Source") -> bool:
        """Of two sources that have the same path or beginning."""
        return self.start_byte < other.end_byte and other.start_byte < self.end_byte

    def row(self) -> tuple[Any, ...]:
        return tuple((vars(self) | {"options": _encode_options(self.options)}).values())


SOURCE_COLUMNS = [field.name for field in fields(Source)]
_encode_options = json.JSONEncoder(sort_keys=True).encode


class NewContent:
    """The part of a file that the store lacks. Reading it to the end completes its source's digest."""

    def __init__(self, content: Content, source: Source) -> None:
        self.source = source
        self.first_line = 1
        self._content = content
        self._unread = b""
        self._hash = xxhash.xxh3_128()
        source.digest = self._hash.hexdigest()

    def read(self, size: int) -> bytes:
        block, self._unread = self._unread[:size], self._unread[size:]
        if block := block + self._content.read(size - len(block)):
            self._hash.update(block)
            self.source.end_byte += len(block)
            self.source.digest = self._hash.hexdigest()
        return block

    def read_until(self, end_byte: int) -> Iterator[bytes]:
        while block := self.read(min(_READ_BYTES, end_byte - self.source.end_byte)):
            yield block

    def peek(self, size: int = 1) -> bytes:
        """The next bytes, or none at the end."""
        self._unread += self._content.read(max(0, size - len(self._unread)))
        return self._unread[:size]

    def skip(self, known_bytes: int) -> None:
        last = b"\n"
        for block in self.read_until(known_bytes):
            self.first_line += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            last = block[-1:]
        # The known lines may have lacked their last line ending, or half of it.
        for ending, after in ((b"\r", b"\r\n"), (b"\n", b"\n")):
            if last not in after and self.peek() == ending:
                self.first_line += last != b"\r"
                last = self.read(1)
        self.source.start_byte = self.source.end_byte


class Cut(NamedTuple):
    """A place in a file where reading can start."""

    byte: int
    line: int


class SourceRegistry:
    """The sources in the catalog, less those being replaced, and the sources of the write under way."""

    def __init__(self, transaction: Transaction, allow_repeats: bool) -> None:
        self.added: list[Source] = []
        self.replaced: dict[int, Source] = {}
        self._connection = transaction.connection
        self._allow_repeats = allow_repeats
        self._last_id = transaction.last_id(schema.sources)
        self._added_by_key: dict[str, list[Source]] = defaultdict(list)

    @property
    def next_id(self) -> int:
        return self._last_id + len(self.added) + 1

    def register(self, source: Source) -> None:
        source.id = self.next_id
        self.added.append(source)
        for key in filter(None, (source.path, source.head_digest)):
            self._added_by_key[key].append(source)

    def stored(self, condition: str, *values: object) -> list[Source]:
        found = read_sources(self._connection, condition, *values) if self._last_id else []
        return [source for source in found if source.id not in self.replaced]

    def related(self, source: Source) -> list[Source]:
        """The sources that may hold some of the same text."""
        if self._allow_repeats:
            return []
        keys = source.path, source.head_digest
        related = [added for key in keys if key for added in self._added_by_key.get(key, ())]
        related += self.stored("path = ? OR head_digest = ?", *keys)
        return [one for one in related if (one.end_byte or one.documents) and _share_text(one.options, source.options)]


def read_sources(connection: Connection, condition: str, *values: object) -> list[Source]:
    query = f"SELECT {', '.join(SOURCE_COLUMNS)} FROM sources WHERE {condition} ORDER BY id"
    return [
        Source(row[0], row[1], json.loads(row[2]), *row[3:])
        for rows in plain_rows(connection, query, *values)
        for row in rows
    ]


def batch_named(transaction: Transaction, name: str | None) -> int | None:
    batches = schema.batches.c
    return None if name is None else transaction.connection.scalar(select(batches.id).where(batches.name == name))


def record_batch(transaction: Transaction, name: str | None, sources: Sequence[Source], added_at: str = "") -> None:
    added_at = added_at or datetime.now(UTC).isoformat(timespec="seconds")
    batch_id = transaction.connection.execute(insert(schema.batches).values(name=name, added_at=added_at)).lastrowid
    transaction.connection.exec_driver_sql(
        f"INSERT INTO sources (batch_id, {', '.join(SOURCE_COLUMNS)}) VALUES (?{', ?' * len(SOURCE_COLUMNS)})",
        [(batch_id, *source.row()) for source in sources],
    )


def source_of(reader: FileReader) -> Source:
    """A file's source, before it is read or registered."""
    head_digest = xxhash.xxh3_128_hexdigest(reader.content.head(_HEAD_BYTES))
    return Source(0, reader.content.file.path, reader.recipe, head_digest)


def new_content(
    reader: FileReader, source: Source, related: Sequence[Source], allow_changes: bool
) -> NewContent | None:
    """What the related sources lack of a file, or None if they have all of it."""
    content, known_bytes = reader.content, 0
    if related:
        if content.file.n_bytes is None:  # only a file on disk can be read twice
            content.spool(reader.reading.scratch)
        if (found := _known_bytes(reader, related, allow_changes)) is None:
            return None
        known_bytes = found
        content.rewind()
    new = NewContent(content, source)
    if known_bytes:
        new.skip(known_bytes)
    return new


def start_of(reading: Reading, file: InputFile, related: Sequence[Source], allow_changes: bool) -> Cut | None:
    """Where `new_content` would begin."""
    with open_content(file, reading.options) as content:
        reader = reader_for(content, reading)
        source = source_of(reader)
        new = new_content(
            reader, source, [one for one in related if _share_text(one.options, source.options)], allow_changes
        )
        return Cut(source.start_byte, new.first_line) if new else None


def is_unbroken(versions: Sequence[Source]) -> bool:
    """Whether a file's sources, oldest first, are its beginning and what it gained, with only line ends between."""
    ends = [0, *(source.end_byte for source in versions)]
    return all(0 <= source.start_byte - end <= 2 for source, end in zip(versions, ends, strict=False))


def _known_bytes(reader: FileReader, related: Sequence[Source], allow_changes: bool) -> int | None:
    """How much of the beginning the store has as whole documents, or None if it has everything."""
    file = reader.content.file
    content = NewContent(reader.content, Source(0, None, {}))
    known_bytes, matched_bytes, before = 0, 0, b""
    for end_byte in sorted({one.end_byte for one in related}):
        for block in content.read_until(end_byte):
            before = (before + block[-_CONTEXT_BYTES:])[-_CONTEXT_BYTES:]
        same = [one for one in related if (one.end_byte, one.digest) == (end_byte, content.source.digest)]
        if not same:
            continue
        alike = [one for one in same if not _difference(one.options, reader.recipe)]
        if not alike:
            raise SourceConflictError(
                f"The store has the content of {file.name}, read in another way "
                f"({_difference(same[0].options, reader.recipe)}). Read it as before, --replace it, "
                "or count it a second time with --allow-repeats."
            )
        if not (after := content.peek(_CONTEXT_BYTES)):
            return None
        matched_bytes = end_byte
        if reader.resumes(before, after) and not alike[0].options.get("cut_short"):
            known_bytes = end_byte
    versions = [one for one in related if one.path is not None and one.path == file.path]
    latest_bytes = max(versions, key=lambda one: one.id).end_byte if versions else 0
    if known_bytes < max(latest_bytes, matched_bytes) and not allow_changes:
        raise SourceConflictError(
            f"{file.name} was added before and has since changed in more than new lines at its end. "
            "--replace puts it in the place of the old content; a new batch name (--name) counts both."
        )
    return known_bytes


def _share_text(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether two readings of one file overlap: they do, unless they take different fields of its records."""
    return not ("fields" in old and "fields" in new and old["fields"].keys().isdisjoint(new["fields"]))


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """How two readings of the same bytes differ, if they do. A file that grew may have further modalities."""
    for key in sorted((old.keys() | new.keys()) - {"bags", "names", "cut_short"}, key=lambda key: key != "format"):
        if old.get(key) != new.get(key):
            return f"{key}: {old.get(key, 'the default')} then, {new.get(key, 'the default')} now"
    for modality, was_bag in old.get("bags", {}).items():
        if new["bags"].get(modality, was_bag) != was_bag:
            return f"{modality!r} was {'a bag, without' if was_bag else 'in order, as with'} --ordered"
    return None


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
