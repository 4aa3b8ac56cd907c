"""Plain text: a document for each line, paragraph or file."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.corpus.files import SAMPLE_BYTES, Read
from coocdb.corpus.reading import ENCODING_REMEDY, FileReader, count_lines, flaw_in, with_plain_newlines
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError

_BLANK_LINES = re.compile(rb"\r[ \t\f\r]*\r")
_MAX_BLANK_BYTES = 4096
_NUMBERED_LINES = re.compile(rb"\S*?[01] [^\n]*\n\S*?[12] [^\n]*\n\S*?[23] ")


class TextReader(FileReader):
    """Within this reader a line feed ends a document, and a return stands for a line break inside one."""

    def prepare(self) -> None:
        self.has_independent_lines = self.options.unit == "line"
        if self.options.unit != "line":
            self.recipe["unit"] = self.options.unit
        elif not self.options.format and _NUMBERED_LINES.match(self.content.head()):
            self.reading.findings.notes.setdefault(
                "numbered",
                f"The lines of {self.name} begin with numbered labels, which were counted as words. "
                "--format vw reads such labels as titles.",
            )

    def resumes(self, before: bytes, after: bytes) -> bool:
        if self.options.unit != "paragraph":
            return self.options.unit == "line" and super().resumes(before, after)
        gap = before[len(before.rstrip()) :] + after[: len(after) - len(after.lstrip())]
        return after.isspace() or len((gap + b".").splitlines()) > 2

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        """Cut the stream into runs of whole documents, and a document longer than a chunk into pieces."""
        tokenizer, chunk_bytes = self.reading.tokenizer, self.reading.chunk_bytes
        rest, line, in_long_line = b"", first_line, False
        blocks = self._blocks(read)
        if tokenizer.function:  # it must see each document whole
            blocks = (lines for lines, _ in self.whole_lines(blocks, line))
        for block in blocks:
            data = rest + block
            if in_long_line and (end := data.find(b"\n") + 1):
                yield self._piece_job(data[:end], line, unfinished=False)
                data, line, in_long_line = data[end:], line + self._count_lines(data[:end]), False
            end = data.rfind(b"\n") + 1
            lines, rest = data[:end], data[end:]
            if lines:
                yield self._job(lines, line)
                line += self._count_lines(lines)
            elif len(rest) >= chunk_bytes:
                require_text(rest, self.name, line, complete=False, remedy=ENCODING_REMEDY)
                piece, rest = tokenizer.cut(rest)
                yield self._piece_job(piece, line, unfinished=True)
                line, in_long_line = line + self._count_lines(piece), True
        if in_long_line:
            yield self._piece_job(rest, line, unfinished=False)
        elif rest:
            yield self._job(rest + b"\n", line)

    def _blocks(self, read: Read) -> Iterator[bytes]:
        unit, blank = self.options.unit, b""
        for block in with_plain_newlines(read, self.reading.chunk_bytes):
            if unit != "line":
                block = block.replace(b"\n", b"\r")
            if unit == "paragraph":
                block = blank + block
                end = max(len(block.rstrip()), len(block) - _MAX_BLANK_BYTES)
                block, blank = _BLANK_LINES.sub(lambda gap: gap[0][:-1] + b"\n", block[:end]), block[end:]
            yield block

    def _count_lines(self, data: bytes) -> int:
        return count_lines(data) + (count_lines(data, 13) if self.options.unit != "line" else 0)

    def _piece_job(self, piece: bytes, line: int, unfinished: bool) -> ChunkJob:
        if not unfinished:  # earlier pieces of the document have been counted, so it cannot be skipped
            require_text(piece, self.name, line, remedy=ENCODING_REMEDY)
        return partial(encode_piece, piece, self.reading.tokenizer, self.reading.modality, unfinished)

    def _job(self, lines: bytes, line: int) -> ChunkJob:
        job = DraftJob(partial(self._fill, lines, line), len(lines), self.reading.tokenizer)
        return job if len(lines) < SAMPLE_BYTES or job.tokenizer.function else partial(self._encode, lines, job)

    def _encode(self, lines: bytes, careful_job: DraftJob) -> Chunk:
        if flaw_in(lines):
            return careful_job()
        ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == 10)
        return Chunk(len(ends), [self.reading.tokenizer.encode_text(lines, ends, self.reading.modality)])

    def _fill(self, lines: bytes, line: int, draft: Draft) -> None:
        documents = lines[:-1].split(b"\n")
        if self.options.unit != "line":
            documents = [document.replace(b"\r", b"\n") for document in documents]
        if flaw_in(lines):
            documents = list(self._valid(documents, line))
        draft.add({self.reading.modality: [documents]})

    def _valid(self, documents: list[bytes], line: int) -> Iterator[bytes]:
        for document in documents:
            if flaw := flaw_in(document):
                self.reject(line + document.count(b"\n", 0, flaw[0]), flaw[1], ENCODING_REMEDY)
            else:
                yield document
            line += 1 + document.count(b"\n")


def require_text(
    data: bytes, name: str, first_line: int, complete: bool = True, remedy: str = "Save the file as UTF-8 text"
) -> None:
    """Refuse bytes that are not UTF-8 text. If not `complete`, the last character may be cut short."""
    if flaw := flaw_in(data, complete):
        raise InputError(f"{name}, line {first_line - 1 + len(data[: flaw[0] + 1].splitlines())}: {flaw[1]}. {remedy}.")


def encode_piece(piece: bytes, tokenizer: Tokenizer, modality: str | None, unfinished: bool) -> Chunk:
    return Chunk(1, [tokenizer.encode_text(piece, np.array([len(piece)]), modality)], unfinished=unfinished)
