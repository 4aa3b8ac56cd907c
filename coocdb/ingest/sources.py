"""Telling new content from what a store already has, so that nothing is counted twice."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import xxhash

from coocdb.corpus.files import Content
from coocdb.corpus.reading import FileReader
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

    def row(self) -> tuple[Any, ...]:
        return tuple((vars(self) | {"options": _encode_options(self.options)}).values())


SOURCE_COLUMNS = [field.name for field in fields(Source)]
_RELATED = f"SELECT {', '.join(SOURCE_COLUMNS)} FROM sources WHERE path = ? OR head_digest = ?"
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


class SourceRegistry:
    """The sources in the catalog and those of the addition under way."""

    def __init__(self, transaction: Transaction, allow_repeats: bool, allow_changes: bool) -> None:
        self.added: list[Source] = []
        self._transaction = transaction
        self._allow_repeats = allow_repeats
        self._allow_changes = allow_changes
        self._last_id = transaction.last_id(schema.sources)
        self._added_by_key: dict[str, list[Source]] = defaultdict(list)

    def new_source(self, path: str | None, options: dict[str, Any]) -> Source:
        return Source(self._last_id + len(self.added) + 1, path, options)

    def register(self, source: Source) -> None:
        self.added.append(source)
        for key in filter(None, (source.path, source.head_digest)):
            self._added_by_key[key].append(source)

    def open(self, reader: FileReader) -> NewContent | None:
        """A file's new content, or None if the store has all of it."""
        content = reader.content
        source = self.new_source(content.file.path, reader.recipe)
        source.head_digest = xxhash.xxh3_128_hexdigest(content.head(_HEAD_BYTES))
        known_bytes: int | None = 0
        if related := self._related(source):
            if content.file.n_bytes is None:  # only a file on disk can be read twice
                content.spool(self._transaction.folder.segments)
            known_bytes = self._known_bytes(reader, related)
            content.rewind()
        if known_bytes is None:
            return None
        new = NewContent(content, source)
        if known_bytes:
            new.skip(known_bytes)
        self.register(source)
        return new

    def _related(self, source: Source) -> list[Source]:
        if self._allow_repeats:
            return []
        keys = source.path, source.head_digest
        related = [added for key in keys if key for added in self._added_by_key.get(key, ())]
        for rows in plain_rows(self._transaction.connection, _RELATED, *keys) if self._last_id else ():
            related += [Source(row[0], row[1], json.loads(row[2]), *row[3:]) for row in rows]
        return [one for one in related if one.end_byte and _share_text(one.options, source.options)]

    def _known_bytes(self, reader: FileReader, related: list[Source]) -> int | None:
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
                    f"({_difference(same[0].options, reader.recipe)}). Read it as before, add it to a new store, "
                    "or count it a second time with --allow-repeats."
                )
            if not (after := content.peek(_CONTEXT_BYTES)):
                return None
            matched_bytes = end_byte
            if reader.resumes(before, after) and not alike[0].options.get("cut_short"):
                known_bytes = end_byte
        versions = [one for one in related if one.path is not None and one.path == file.path]
        latest_bytes = max(versions, key=lambda one: one.id).end_byte if versions else 0
        if known_bytes < max(latest_bytes, matched_bytes) and not self._allow_changes:
            raise SourceConflictError(
                f"{file.name} was added before and has since changed in more than new lines at its end. "
                "To count it as well as the old content, add it under a new batch name (--name)."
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
