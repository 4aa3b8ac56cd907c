"""word2vec's text and binary files. The extension tells which, and GloVe's text without a header is read too."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

import numpy as np
import orjson

from coocdb.arrays import Array
from coocdb.errors import InputError, UsageError
from coocdb.models.archive import PathLike
from coocdb.output_file import output_file

_NAME = re.compile(r"\.(?:(txt|vec)|(bin|w2v))(\.(?:gz|bz2|xz|zip|zst))?$", re.IGNORECASE)
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r\n?|\n)")
_BINARY_WORD = re.compile(rb"\n?([^ ]{0,4096}) ")


def is_word2vec(path: PathLike) -> bool:
    return bool(_NAME.search(os.fspath(path)))


def holds_word2vec(path: PathLike) -> bool:
    """A topic model may be saved under any name, model.bin too."""
    with suppress(OSError):
        if os.path.isfile(name := os.path.expanduser(path)) and not name.lower().endswith(".zip"):
            with open(name, "rb") as file:
                return is_word2vec(path) and file.read(4) != b"PK\x03\x04"
    return is_word2vec(path)


def require_plain(path: PathLike) -> None:
    if (name := _NAME.search(os.fspath(path))) and name[3]:
        raise UsageError(f"Vectors are written uncompressed. Leave {name[3]} out of the name.")


def write(path: PathLike, words: Sequence[str], matrix: Array, overwrite: bool) -> None:
    """White space in a word, which the format cannot hold, is written as in a URL: %20."""
    require_plain(path)
    names = [re.sub(r"\s", lambda space: quote(space[0]), word) for word in words]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise UsageError(f"Two terms would both be written as {twice!r}. Save the native form, such as vectors.npz.")
    is_binary = _is_binary(path)
    with output_file(path, overwrite) as file:
        file.write(b"%d %d\n" % matrix.shape)
        for name, row in zip(names, np.ascontiguousarray(matrix, "<f4"), strict=True):
            file.write(b"%b %b\n" % (name.encode(), row.tobytes() if is_binary else _as_text(row)))


def read(path: PathLike, budget_bytes: int) -> tuple[list[str], Array]:
    """The words and their vectors. Of a word that comes twice, the first counts."""
    from coocdb.corpus.files import Content, InputFile

    source = InputFile(path)
    with Content(source) as content:
        data = bytearray()
        while piece := content.read(1 << 24):
            data += piece
            if max(len(data), source.n_bytes or 0) > budget_bytes:
                raise UsageError(f"{source.name} is larger than the memory budget. Raise memory.")
    header = _HEADER.match(data)
    shape = header and (int(header[1]), int(header[2]))
    if _is_binary(path):
        if not (header and shape) or shape[0] * (4 * shape[1] + 1) > len(data):
            raise InputError(f"{source.name} is not word2vec binary, or is cut short. Name a text file .txt or .vec.")
        words, rows = _binary_rows(data, header.end(), *shape, source.name)
    else:
        words, rows = _text_rows(data, shape, source.name)
    if not rows or not len(rows[0]):
        raise InputError(f"{source.name} holds no vectors. Each line must have a word and its numbers.")
    first_rows = dict(zip(reversed(words), reversed(rows), strict=True))
    words = list(dict.fromkeys(words))
    matrix = np.array([first_rows[word] for word in words], np.float32)
    for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)):
        raise InputError(f"{source.name}: the vector of {words[row]!r} is not finite. Remove it, or train again.")
    return words, matrix


def _is_binary(path: PathLike) -> bool:
    return bool((name := _NAME.search(os.fspath(path))) and name[2])


def _as_text(row: Array) -> bytes:
    return orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].replace(b",", b" ")


def _binary_rows(data: bytearray, at: int, n_words: int, dim: int, name: str) -> tuple[list[str], list[Array]]:
    words, rows = [], []
    for number in range(1, n_words + 1):
        word = _BINARY_WORD.match(data, at)
        if word is None or (at := word.end() + 4 * dim) > len(data):
            raise InputError(f"{name} breaks off at word {number:,} of {n_words:,}. Check that it is whole.")
        words.append(word[1].decode(errors="replace"))  # the original tool cuts long words inside a character
        rows.append(np.frombuffer(data, "<f4", dim, word.end()))
    if data[at:].strip():
        raise InputError(f"{name} is not word2vec binary: more follows its last word. Name a text file .txt or .vec.")
    return words, rows


def _text_rows(data: bytearray, shape: tuple[int, int] | None, name: str) -> tuple[list[str], list[Array]]:
    lines = ((number, line) for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1))
    filled = ((number, cells) for number, line in lines if (cells := bytes(line).split()))
    words, rows, dim = [], [], shape and shape[1]
    if shape:
        next(filled)
    for number, (word, *numbers) in filled:
        dim = dim or len(numbers)
        try:
            words.append(word.decode())
            rows.append(np.array(numbers, np.float32).reshape(dim))
        except ValueError:
            raise InputError(
                f"{name}, line {number}: expected a word in UTF-8 and {dim} numbers, separated by spaces. "
                "Mend the line; if the file is binary, name it .bin."
            ) from None
    if shape and len(rows) != shape[0]:
        raise InputError(
            f"{name} has {len(rows):,} words, and its first line says {shape[0]:,}. Check that it is whole."
        )
    return words, rows
