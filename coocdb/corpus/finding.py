"""From what the user named (files, folders, globs, URLs) to open files, in order."""

import glob
import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from coocdb.corpus.files import SAMPLE_BYTES, Content, FileLike, InputFile, folder_resolver, is_url, split_name
from coocdb.corpus.formats import EXTENSIONS, open_content
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.uci import is_docword, vocabulary_name
from coocdb.errors import InputError, UsageError
from coocdb.storage.folder import StoreFolder

_AHEAD_BYTES = 256 << 20  # of each file that is unpacked before its turn


@dataclass
class FoundFiles:
    files: list[InputFile] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # in folders, with an extension of no known format


def find_files(named: Iterable[FileLike] | FileLike, options: ReadOptions) -> FoundFiles:
    found, real_path = FoundFiles(), folder_resolver()
    for one in [named] if isinstance(named, str | os.PathLike) else named:
        if not isinstance(one, str | os.PathLike):
            raise UsageError(f"add_files takes paths and URLs, not a {type(one).__name__}. For documents use add.")
        paths = []
        for path, is_in_folder in _expand_url(str(one)) if is_url(one) else _expand(os.path.expanduser(one)):
            extension = "".join(split_name(path)[0].rsplit(".", 1)[1:])
            if is_in_folder and not options.format and extension not in EXTENSIONS and extension.strip("0123456789"):
                found.left_out.append(path)
            else:
                paths.append(path)
        if not paths:
            raise InputError(f"{one} holds no file of a known format. Name the files, or give --format.")
        found.files += [InputFile(one if path == "-" else path, real_path) for path in paths]
    vocabularies = {(os.path.dirname(one.name), vocabulary_name(one)) for one in found.files if is_docword(one)}
    if vocabularies:
        found.files = [one for one in found.files if (os.path.dirname(one.name), one.plain_name) not in vocabularies]
    return found


def _expand(path: str) -> Iterator[tuple[str, bool]]:
    is_pattern = glob.has_magic(path) and not os.path.lexists(path)
    matches = sorted(glob.glob(path, recursive=True)) if is_pattern else [path]
    if not matches:
        raise InputError(f"No file matches {path}. Check the pattern.")
    for match in matches:
        if not os.path.isdir(match):
            yield match, False
        elif not (is_pattern and "**" in path):  # which has matched the files below by itself
            yield from ((one, True) for one in _walk(match, set()))


def _walk(folder: str, seen: set[str]) -> Iterator[str]:
    """The files below a folder, but for hidden ones and stores."""
    if (real := os.path.realpath(folder)) in seen or StoreFolder(folder).catalog.exists():
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise InputError(f"Cannot list {folder}: {error.strerror}. Check the permissions.") from None
    for entry in entries:
        if not entry.name.startswith("."):
            yield from _walk(entry.path, seen) if entry.is_dir() else [entry.path]


def _expand_url(url: str) -> list[tuple[str, bool]]:
    if url.lower().startswith("http"):
        return [(url, False)]
    from fsspec.core import url_to_fs

    try:
        system, path = url_to_fs(url)
        if glob.has_magic(path):
            return [(system.unstrip_protocol(one), False) for one in sorted(system.glob(path)) if system.isfile(one)]
        if system.isdir(path):
            return [(system.unstrip_protocol(one), True) for one in sorted(system.find(path))]
    except Exception as error:
        raise InputFile(url).refusal(error) from None
    return [(url, False)]


def open_in_turn(
    files: Sequence[InputFile], options: ReadOptions, jobs: int, scratch: Path
) -> Generator[Content, None, None]:
    """Each file's content. A codec works on one core, so several packed files are unpacked side by side."""

    def unpack(file: InputFile) -> Content:
        content = open_content(file, options)
        try:
            content.spool(scratch, _AHEAD_BYTES, stop)
        except BaseException:
            content.close()
            raise
        return content

    slow = deque(
        file for file in files if file.path and file.packing and (file.n_bytes or SAMPLE_BYTES) >= SAMPLE_BYTES
    )
    if len(slow) < 2 or jobs < 2:
        slow.clear()
    ahead: dict[InputFile, Future[Content]] = {}
    stop, pool = threading.Event(), ThreadPoolExecutor(jobs)
    try:
        for file in files:
            while slow and len(ahead) <= jobs:
                ahead[slow[0]] = pool.submit(unpack, slow[0])
                slow.popleft()
            with ahead.pop(file).result() if file in ahead else open_content(file, options) as content:
                yield content
    finally:
        stop.set()
        pool.shutdown()
        for future in ahead.values():
            if not future.exception():
                future.result().close()
