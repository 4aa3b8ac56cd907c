"""Opening input files: compressed or not, on disk, at a URL or piped in."""

import codecs
import io
import lzma
import os
import shutil
import stat
import sys
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeAlias
from urllib.parse import urlsplit

import xxhash
from fsspec.compression import compr
from fsspec.utils import compressions

from coocdb.disk import disk_errors
from coocdb.errors import CoocdbError, InputError, install_hint

FileLike: TypeAlias = str | os.PathLike[str]
Read: TypeAlias = Callable[[int], bytes]  # gives fewer bytes than asked only at the end
STANDARD_INPUT = "-"
SAMPLE_BYTES = 1 << 16
_COPY_BYTES = 1 << 20
_READ_ERRORS = OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile
_OPTIONAL_CODECS = {"zst": "zstandard", "lz4": "lz4"}


def is_url(file: FileLike) -> bool:
    return isinstance(file, str) and "://" in file and not os.path.exists(file)


def split_name(name: str) -> tuple[str, str | None]:
    """A file's own name in lower case, without the extension of its compression; and that extension."""
    name = name.rpartition(os.sep)[2].rpartition("/")[2].lower()
    stem, _, extension = name.rpartition(".")
    return (stem, extension) if stem and (extension in compressions or extension in _OPTIONAL_CODECS) else (name, None)


class InputFile:
    """A URL, or a file that is known to exist. `path` identifies it across additions, and is None for a pipe."""

    def __init__(self, file: FileLike, real_path: Callable[[str], str] = os.path.realpath) -> None:
        self.is_url = is_url(file)
        self.location: str = os.path.expanduser(file)
        self.path: str | None = None
        self.n_bytes: int | None = None  # known only of a file on disk
        self.opened: Content | None = None  # a pipe that was looked into
        self._is_standard_input = file == STANDARD_INPUT
        self.name = "standard input" if self._is_standard_input else _printable(self.location)
        if self.is_url:
            # Passwords and signed queries stay out of the catalog and of messages.
            scheme, host, path, query, _ = urlsplit(self.name)
            self.name = f"{scheme}://{host.rpartition('@')[2]}{path}"
            self.path = f"{self.name}?{xxhash.xxh64_hexdigest(query.encode())}" if query else self.name
        elif not self._is_standard_input:
            try:
                status = os.stat(self.location)
            except OSError as error:
                raise self.refusal(error) from None
            if stat.S_ISDIR(status.st_mode):
                raise InputError(f"{self.name} is a folder. Name a file in it.")
            if stat.S_ISREG(status.st_mode):
                self.path, self.n_bytes = _printable(real_path(self.location)), status.st_size
        self.plain_name, self.packing = split_name(self.name)

    def refusal(self, error: Exception) -> Exception:
        """A failure to fetch, read or unpack the file as InputError, and any other error as it is."""
        if isinstance(error, FileNotFoundError):
            return InputError(f"There is no file {self.name}. Check the path.")
        if isinstance(error, ImportError):
            return InputError(f"Cannot read {self.name}: {error}. HTTP needs an extra. {install_hint('url')}")
        # Each remote file system and optional codec has errors of its own.
        if isinstance(error, _READ_ERRORS) or ((self.is_url or self.packing) and not isinstance(error, CoocdbError)):
            cause = getattr(error, "message", None) or str(error).replace(self.location, self.name)
            return InputError(f"Cannot read {self.name}: {cause}. Check that it is whole and readable.")
        return error

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self.refusal(error) from None

    def open_stored(self, stack: ExitStack) -> IO[bytes]:
        if self._is_standard_input:
            return sys.stdin.buffer
        if not self.is_url:
            return stack.enter_context(open(self.location, "rb", buffering=SAMPLE_BYTES))
        from fsspec.core import url_to_fs

        system, path = url_to_fs(self.location)
        streaming = {"block_size": 0} if "http" in system.protocol else {}  # not every server takes ranges
        return stack.enter_context(system.open(path, "rb", **streaming))


class Content:
    """An open file's bytes, unpacked as its extension says and, if given an encoding, turned into UTF-8."""

    def __init__(self, file: InputFile, encoding: str | None = None) -> None:
        self.file = file
        self.is_plain = file.n_bytes is not None and not file.packing and not encoding
        self._encoding = encoding
        self._stack = ExitStack()
        self._head = bytearray()
        self._position = 0
        self._stored: IO[bytes]
        try:
            self._open()
        except Exception as error:
            self.close()
            raise file.refusal(error) from None

    def __enter__(self) -> "Content":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def _open(self) -> None:
        file = self.file
        self._spool: IO[bytes] | None = None
        self._ended = self._all_spooled = False
        if self.is_plain and (file.n_bytes or 0) < SAMPLE_BYTES:  # one of many, perhaps, so with few system calls
            descriptor = os.open(file.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
            try:
                data = os.read(descriptor, SAMPLE_BYTES)
            finally:
                os.close(descriptor)
            if len(data) == file.n_bytes:
                self._head += data
                self._stored, self._ended = io.BytesIO(data), True
                return
        self._stream = self._stored = file.open_stored(self._stack)
        if file.packing == "zip":
            self._stream = self._only_member()
        elif file.packing:
            if file.packing not in compressions:
                raise InputError(f"{file.name} needs a codec: pip install {_OPTIONAL_CODECS[file.packing]}.")
            self._stream = self._stack.enter_context(compr[compressions[file.packing]](self._stored, mode="rb"))
        self._read_some = _transcoding(self._stream.read, self._encoding, file) if self._encoding else self._stream.read

    def _only_member(self) -> IO[bytes]:
        if self.file.n_bytes is None:  # an archive's list is at its end
            self._stored = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, self._stored)
        archive = zipfile.ZipFile(self._stored)
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"{self.file.name} does not hold exactly one file. Unpack it, and add its files.")
        self.file.plain_name = os.path.basename(names[0]).lower()
        return self._stack.enter_context(archive.open(names[0]))

    def _pull(self, size: int) -> bytes:
        if self._ended and not self._spool:
            return b""
        blocks = [self._spool.read(size)] if self._spool else []
        size -= sum(map(len, blocks))
        try:
            while size > 0 and not self._ended:
                blocks.append(self._read_some(size))
                size -= len(blocks[-1])
                self._ended = not blocks[-1]
        except Exception as error:
            raise self.file.refusal(error) from None
        return b"".join(filter(None, blocks))

    def head(self, size: int = SAMPLE_BYTES, start: int = 0) -> bytes:
        """Some of the beginning, which stays unread. Call it before `read`."""
        if start + size > len(self._head):
            self._head += self._pull(start + size - len(self._head))
        return bytes(self._head[start : start + size])

    def preview(self) -> Read:
        """Reads as `head` does."""
        position = 0

        def read(size: int) -> bytes:
            nonlocal position
            position += size
            return self.head(size, position - size)

        return read

    def read(self, size: int) -> bytes:
        block = bytes(self._head[self._position : self._position + size])
        block += self._pull(size - len(block))
        self._position += len(block)
        return block

    def skip_to(self, position: int) -> None:
        if self.is_plain and position > len(self._head):
            self._position = self._stored.seek(position)
        while self._position < position and self.read(min(_COPY_BYTES, position - self._position)):
            pass

    def stored_bytes_read(self) -> int:
        return self._position if self.is_plain or self.file.n_bytes is None else self._stored.tell()

    def spool(self, folder: Path, limit: float = float("inf"), stop: threading.Event | None = None) -> None:
        """Unpack into a nameless file, from which reading is quick and can be repeated. Call it before `read`."""
        if self.is_plain or self._all_spooled:
            return
        with disk_errors(folder):
            spool = self._stack.enter_context(tempfile.SpooledTemporaryFile(_COPY_BYTES, dir=str(folder)))  # noqa: SIM115
            spool.write(self._head)
            while spool.tell() < limit and not (stop and stop.is_set()) and (block := self._pull(_COPY_BYTES)):
                spool.write(block)
            spool.seek(len(self._head))
        self._spool, self._all_spooled = spool, self._ended

    def seekable(self) -> Any:
        """All of a spooled or plain file, for reading in any order."""
        return self._spool or self._stored

    def rewind(self) -> None:
        """Start again. What is not a file on disk must have been spooled."""
        if self._position > len(self._head):
            if self._all_spooled or self.is_plain:
                self.seekable().seek(len(self._head))
                self._ended = self._all_spooled
            else:
                self.close()
                self._head.clear()
                self._open()
        self._position = 0


def _transcoding(read: Callable[[int], bytes], encoding: str, file: InputFile) -> Callable[[int], bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    waiting, line = io.BytesIO(), 1

    def read_some(size: int) -> bytes:
        nonlocal waiting, line
        while not (block := waiting.read(size)):
            data = read(_COPY_BYTES)
            try:
                text = decoder.decode(data, final=not data).encode()
            except UnicodeError as error:
                line += data[: getattr(error, "start", 0)].count(b"\n")
                raise InputError(f"{file.name}, line {line}: not {encoding}. Give its real --encoding.") from None
            if not data and not text:
                break
            waiting, line = io.BytesIO(text), line + text.count(b"\n")
        return block

    return read_some


def identity_of(file: FileLike) -> str | None:
    """The `path` that a file had when it was added. It need not exist any more."""
    return InputFile(file).path if is_url(file) else _printable(os.path.realpath(os.path.expanduser(file)))


def folder_resolver() -> Callable[[str], str]:
    """`os.path.realpath` for many files in few folders."""
    real_folder = lru_cache(None)(os.path.realpath)

    def real_path(path: str) -> str:
        folder, separator, name = path.rpartition(os.sep)
        if os.altsep or os.path.islink(path):
            return os.path.realpath(path)
        return real_folder(folder + separator).rstrip(os.sep) + os.sep + name

    return real_path


def read_text_lines(file: InputFile, encoding: str | None = None) -> list[str]:
    """The stripped lines of a small file."""
    with Content(file, encoding) as content:
        data = b"".join(iter(lambda: content.read(_COPY_BYTES), b""))
    try:
        return [line.strip() for line in io.StringIO(data.decode("utf-8-sig"), newline=None)]
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file.name}, line {number}: not UTF-8. Save the file as UTF-8 text.") from None


def read_word_list(file: FileLike) -> list[str]:
    """The words of a file that has one on each line."""
    source = InputFile(file)
    lines = read_text_lines(source)
    for number, line in enumerate(lines, 1):
        if len(line.split()) > 1 or "\0" in line:
            raise InputError(f"{source.name}, line {number}: {line[:60]!r} is not one word. Put one word on each line.")
    return [line for line in lines if line]


def _printable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
