"""Plain text, one document a line."""

import codecs
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError


def read_lines(
    read: Callable[[int], bytes], name: str, tokenizer: Tokenizer, chunk_bytes: int, first_line: int = 1
) -> Iterator[ChunkJob]:
    """Cut a stream into runs of whole lines, and a line longer than a chunk into pieces."""
    rest, line, in_long_line = b"", first_line, False
    for block in _with_plain_newlines(read, chunk_bytes):
        data = rest + block
        if in_long_line and (end := data.find(b"\n")) >= 0:
            yield partial(_encode_lines, data[: end + 1], name, line, tokenizer)
            data, line, in_long_line = data[end + 1 :], line + 1, False
        end = data.rfind(b"\n") + 1
        lines, rest = data[:end], data[end:]
        if lines:
            yield partial(_encode_lines, lines, name, line, tokenizer)
            line += int(np.count_nonzero(np.frombuffer(lines, np.uint8) == 10))
        elif len(rest) >= chunk_bytes:
            require_text(rest, name, line, complete=False)
            piece, rest = tokenizer.cut(rest)
            yield partial(encode_piece, piece, tokenizer, unfinished=True)
            in_long_line = True
    if rest or in_long_line:
        yield partial(_encode_lines, rest + b"\n", name, line, tokenizer)


def _with_plain_newlines(read: Callable[[int], bytes], size: int) -> Iterator[bytes]:
    after_return = False
    while block := read(size):
        start, after_return = int(after_return and block.startswith(b"\n")), block.endswith(b"\r")
        yield block[start:].replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block[start:]


def require_text(data: bytes, name: str, first_line: int, complete: bool = True) -> None:
    """Refuse bytes that are not UTF-8 text. If not `complete`, the last character may be cut short."""
    offset, what = data.find(b"\0"), "a NUL byte, as in UTF-16 or a binary file"
    try:
        if not data.isascii():
            codecs.utf_8_decode(data, "strict", complete)
    except UnicodeDecodeError as error:
        offset, what = error.start, f"byte 0x{data[error.start]:02x}, which is not UTF-8"
    if offset >= 0:
        line = first_line + data.count(b"\n", 0, offset)
        raise InputError(f"{name}, line {line}: found {what}. Save the file as UTF-8 text.")


def _encode_lines(lines: bytes, name: str, first_line: int, tokenizer: Tokenizer) -> Chunk:
    require_text(lines, name, first_line)
    ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == 10)
    return Chunk(len(ends), [tokenizer.encode_text(lines, ends)])


def encode_piece(piece: bytes, tokenizer: Tokenizer, unfinished: bool) -> Chunk:
    return Chunk(1, [tokenizer.encode_text(piece, np.array([len(piece)]))], unfinished=unfinished)
