"""Opening input files: compressed or not, on disk or piped in."""

import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TypeAlias

from fsspec.compression import compr
from fsspec.utils import infer_compression

from coocdb.errors import InputError

FileLike: TypeAlias = str | os.PathLike[str]
STANDARD_INPUT = "-"


class InputFile:
    """A file that is known to exist. `path` identifies it across additions, and is None for a pipe."""

    def __init__(self, file: FileLike) -> None:
        self._location = None if file == STANDARD_INPUT else Path(file).expanduser()
        self.name = _printable(self._location or "standard input")
        self.path: str | None = None
        self.n_bytes: int | None = None
        if self._location is None:
            return
        with self.errors():
            size = self._location.stat().st_size
        if self._location.is_dir():
            raise InputError(f"{self.name} is a folder. Name the files in it.")
        if self._location.is_file():
            self.path, self.n_bytes = _printable(self._location.resolve()), size

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Turn a failure to read or unpack the file into InputError."""
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"There is no file {self.name}. Check the path.") from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
            raise InputError(f"Cannot read {self.name}: {error}. Check that it is whole and readable.") from error

    @contextmanager
    def open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """The content, unpacked as the extension says, and the stored bytes beneath it."""
        with ExitStack() as stack:
            with self.errors():
                stored = sys.stdin.buffer if self._location is None else stack.enter_context(self._location.open("rb"))
                compression = infer_compression(self.name)
                if compression == "zip" and len(zipfile.ZipFile(stored).namelist()) != 1:
                    raise InputError(f"{self.name} does not hold exactly one file. Unpack it, and add its files.")
                content = stack.enter_context(compr[compression](stored, mode="rb")) if compression else stored
            yield content, stored


def read_word_list(file: FileLike) -> list[str]:
    """The words of a file that has one on each line."""
    source = InputFile(file)
    with source.open() as (content, _), source.errors():
        data = content.read()
    try:
        lines = [line.strip() for line in io.StringIO(data.decode("utf-8-sig"), newline=None)]
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source.name}, line {number}: not UTF-8. Save the file as UTF-8 text.") from None
    for number, line in enumerate(lines, 1):
        if len(line.split()) > 1 or "\0" in line:
            raise InputError(f"{source.name}, line {number}: {line[:60]!r} is not one word. Put one word on each line.")
    return [line for line in lines if line]


def _printable(name: FileLike) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
