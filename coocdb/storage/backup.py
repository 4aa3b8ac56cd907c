"""Copying one generation of a store while it is in use."""

import os
import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from coocdb.disk import disk_errors, file_digest, refusal, require_room, sync_file
from coocdb.errors import StoreExistsError
from coocdb.output_file import unfinished_beside
from coocdb.progress import Progress
from coocdb.storage.block_reader import damage
from coocdb.storage.catalog import Catalog, Manifest
from coocdb.storage.folder import StoreFolder

_COPY_BYTES = 8 << 20


def back_up(catalog: Catalog, destination: Path, progress: Progress) -> int:
    """Write a verified copy, which appears whole or not at all, and return its generation. Takes no lock."""
    draft = StoreFolder(unfinished_beside(destination))
    with disk_errors(destination):
        if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
            raise StoreExistsError(f"{destination} exists. A backup replaces nothing: choose a new or empty folder.")
        try:
            draft.segments.mkdir(parents=True)
            shutil.copymode(catalog.folder.path, draft.path)  # a private store stays private
            while (manifest := _copy(catalog, draft, progress)) is None:
                pass
            draft.announce(manifest.generation)
            for path in (draft.catalog, draft.segments, draft.path):
                sync_file(path)
            if destination.exists():
                destination.rmdir()
            os.rename(draft.path, destination)
            sync_file(destination.parent)
        finally:
            shutil.rmtree(draft.path, ignore_errors=True)
    return manifest.generation


def _copy(catalog: Catalog, draft: StoreFolder, progress: Progress) -> Manifest | None:
    """Copy the latest generation, or nothing if a writer replaced it before its files were open."""
    with ExitStack() as stack:
        with catalog.connect() as connection:
            manifest = Manifest.read(connection)
            paths = [catalog.folder.segment(entry.name) for entry in manifest.segments]
            try:
                files = [stack.enter_context(path.open("rb")) for path in paths]
            except FileNotFoundError as error:
                if catalog.manifest().generation == manifest.generation:
                    raise damage(error.filename, "the file is missing") from None
                return None
            n_bytes = sum(entry.bytes for entry in manifest.segments)
            require_room(draft.path, n_bytes + catalog.folder.catalog.stat().st_size)
            try:
                with closing(sqlite3.connect(draft.catalog)) as copy:
                    connection.connection.backup(copy)  # within the transaction that read the manifest
            except sqlite3.Error as error:
                raise refusal(draft.path.parent, error) from error
        with progress.bar("Copying", n_bytes / 1e6, "MB") as advance:
            for entry, path, file in zip(manifest.segments, paths, files, strict=True):
                target = draft.segment(entry.name)
                with target.open("xb") as out:
                    while block := file.read(_COPY_BYTES):
                        advance(out.write(block) / 1e6)
                if target.stat().st_size != entry.bytes or file_digest(target) != entry.digest:
                    raise damage(path, "it differs from what was written")
                sync_file(target)
    return manifest
