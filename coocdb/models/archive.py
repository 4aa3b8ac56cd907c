"""A model as one file: numpy's .npz, with the arrays and one JSON text. Loading runs no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import CoocdbError, FormatVersionError, InputError
from coocdb.output_file import output_file

PathLike: TypeAlias = str | os.PathLike[str]
Header: TypeAlias = dict[str, Any]

VERSION = 1
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, NotImplementedError


def write(path: PathLike, kind: str, header: Header, arrays: Mapping[str, Any], overwrite: bool) -> None:
    text = json.dumps({"kind": f"coocdb {kind}", "version": VERSION} | header, default=_plain)
    with output_file(path, overwrite) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def reading(path: PathLike, kind: str | None = None) -> Iterator[tuple[Header, Mapping[str, Array]]]:
    """The header, and the arrays, each read when asked for. What goes wrong in the context is reported as damage."""
    try:
        with open(os.path.expanduser(path), "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            header["kind"] = str(header["kind"]).split("coocdb ")[1]
            if header["version"] > VERSION:
                raise FormatVersionError(f"{path} was saved by a newer coocdb. Upgrade coocdb.")
            if kind not in (None, header["kind"]):
                raise InputError(f"{path} holds another kind of model ({header['kind']}), and is not a {kind}.")
            yield header, arrays
    except CoocdbError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a {kind or 'model'} of coocdb's, or is damaged. `coocdb train` or `coocdb embed` makes one."
        ) from error


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else sorted(value) if isinstance(value, Set) else list(value)
