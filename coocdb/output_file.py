"""Writing files that appear whole or not at all, and replace nothing unasked."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from coocdb.disk import disk_errors, sync_file
from coocdb.errors import UsageError


def require_writable(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Refuse a path that `output_file` would refuse. Call it before long work."""
    target = Path(path).expanduser()
    with disk_errors(target):
        if target.exists() and not target.is_file():
            raise UsageError(f"{target} is a folder or a device. Name a file.")
        if not overwrite and os.path.lexists(target):
            raise UsageError(f"{target} exists. Choose another path, or replace it with --overwrite.")
        if not target.parent.is_dir():
            raise UsageError(f"There is no folder {target.parent}. Create it, or choose another path.")
    return target


def unfinished_beside(target: Path) -> Path:
    """A hidden name on the same disk, from which a rename is atomic."""
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.part")


@contextmanager
def output_file(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[BinaryIO]:
    """A seekable binary file that takes its name when the context ends without an error."""
    with output_files([path], overwrite) as (file,):
        yield file


@contextmanager
def output_files(paths: Sequence[str | os.PathLike[str]], overwrite: bool = False) -> Iterator[list[BinaryIO]]:
    """`output_file` for files that belong together: none takes its name until all are on the disk."""
    targets = [require_writable(path, overwrite) for path in paths]
    drafts = [unfinished_beside(target) for target in targets]
    try:
        with disk_errors(targets[0]):
            with ExitStack() as stack:
                yield [stack.enter_context(draft.open("xb")) for draft in drafts]
            for draft in drafts:
                sync_file(draft)
            for target in targets:
                require_writable(target, overwrite)  # it may have appeared meanwhile
            for draft, target in zip(drafts, targets, strict=True):
                if target.exists():
                    draft.chmod(target.stat().st_mode)  # a private file stays private
                draft.replace(target)
            sync_file(targets[0].parent)
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
