"""What the readers of all formats share."""

import codecs
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.files import Content, Read
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError
from coocdb.settings import MAX_RECORD_BYTES

BOM = codecs.BOM_UTF8
ENCODING_REMEDY = "Save the file as UTF-8 or give its --encoding (such as utf-16, cp1252, cp1251)"
_EXAMPLES = 5


@dataclass
class Findings:
    """What readers have to report."""

    notes: dict[str, str] = field(default_factory=dict)  # one for each subject
    n_bad: int = 0
    first_bad: list[tuple[str, int, str]] = field(default_factory=list)

    def include(self, other: "Findings") -> None:
        self.notes = other.notes | self.notes
        self.n_bad += other.n_bad
        self.first_bad = sorted(self.first_bad + other.first_bad)[:_EXAMPLES]


@dataclass
class Reading:
    """The means and the findings of one addition's readers."""

    options: ReadOptions
    tokenizer: Tokenizer
    chunk_bytes: int
    modality: str  # of text that names none
    scratch: Path
    findings: Findings = field(default_factory=Findings)
    lock: threading.Lock = field(default_factory=threading.Lock)


class FileReader(ABC):
    """Looks at a file when it is made, and then cuts what is new of it into jobs."""

    place = "line"
    has_independent_lines = False  # whether reading may start after any line feed

    def __init__(
        self, content: Content, reading: Reading, format: str, known_recipe: dict[str, Any] | None = None
    ) -> None:
        self.known_recipe = known_recipe  # from an earlier look at the same file
        self.name = content.file.name
        self.format = format
        self.content = content
        self.reading = reading
        self.options = reading.options
        # What decides the documents that the content gives. It is stored with the source.
        self.recipe: dict[str, Any] = {"format": format}
        if self.options.modality:
            self.recipe["modality"] = self.options.modality
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Learn the file's layout, and leave the content unread."""

    @abstractmethod
    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        """`read` starts at the beginning or where `resumes` agreed to, and must be read to its end."""

    def resumes(self, before: bytes, after: bytes) -> bool:
        """Whether a file that once ended between these bytes has only gained documents."""
        return before.endswith((b"\n", b"\r")) or after.startswith((b"\n", b"\r"))

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}, {self.place} {line}: {cause}")

    def reject(self, line: int, cause: str, remedy: str = "Correct it") -> None:
        """Refuse a malformed record or, if asked to, count it as skipped."""
        if not self.options.skip_bad:
            raise self.error(line, f"{cause}. {remedy}, or skip such records with --skip-bad.")
        found = self.name, line, f"{self.name}, {self.place} {line}: {cause}"
        with self.reading.lock:
            self.reading.findings.include(Findings(n_bad=1, first_bad=[found]))

    def line_blocks(self, read: Read, first_line: int = 1, size: int = 0) -> Iterator[tuple[bytes, int]]:
        """Runs of whole lines that end in a newline, each with the number of its first line."""
        return self.whole_lines(with_plain_newlines(read, size or self.reading.chunk_bytes), first_line)

    def whole_lines(self, blocks: Iterable[bytes], line: int) -> Iterator[tuple[bytes, int]]:
        waiting = bytearray()
        for block in blocks:
            if end := block.rfind(b"\n") + 1:
                lines = b"".join((waiting, memoryview(block)[:end]))
                yield lines, line
                line += count_lines(lines)
                waiting.clear()
            waiting += memoryview(block)[end:]
            self.require_short(len(waiting), line)
        if waiting:
            yield bytes(waiting + b"\n"), line

    def require_short(self, n_bytes: int, line: int) -> None:
        if n_bytes > MAX_RECORD_BYTES:
            raise self.error(line, f"the record is longer than {MAX_RECORD_BYTES >> 20} MiB. Split it.")


def with_plain_newlines(read: Read, size: int) -> Iterator[bytes]:
    """Blocks without a byte-order mark, in which every line ends in a line feed."""
    block, after_return = read(size).removeprefix(BOM), False
    while block:
        start, after_return = int(after_return and block.startswith(b"\n")), block.endswith(b"\r")
        yield block[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block[start:]
        block = read(size)


def count_lines(data: bytes, ending: int = 10) -> int:
    if len(data) < 1 << 13:
        return data.count(ending)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ending))


def flaw_in(data: bytes, complete: bool = True) -> tuple[int, str] | None:
    """Where and why bytes are not UTF-8 text. If not `complete`, the last character may be cut short."""
    try:
        if not data.isascii():
            codecs.utf_8_decode(data, "strict", complete)
    except UnicodeDecodeError as error:
        return error.start, f"found byte 0x{data[error.start]:02x}, which is not UTF-8"
    offset = data.find(b"\0")
    return None if offset < 0 else (offset, "found a NUL byte, as in UTF-16 or a binary file")
