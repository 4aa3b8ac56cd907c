"""A model as one file: numpy's .npz, with the arrays and one JSON text. Loading runs no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Set
from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any

import numpy as np

from coocdb.errors import FormatVersionError, InputError, UsageError
from coocdb.models.fitted import Fitted
from coocdb.models.inputs import Tokenization
from coocdb.models.regularizer import Regularizer, State
from coocdb.models.regularizers import BY_NAME
from coocdb.models.training import Trial
from coocdb.models.vocabulary import Vocabulary
from coocdb.output_file import output_file
from coocdb.reader import Reader
from coocdb.settings import Settings

KIND = "coocdb topic model"
VERSION = 1
_NAMES = {kind: name for name, kind in BY_NAME.items()}
_OF_THIS_MACHINE = "memory", "jobs", "progress"
_AS_THEY_ARE = "history", "n_passes", "n_documents", "n_skipped", "perplexity", "sources", "is_of_one_store"


@dataclass(frozen=True)
class Unsaved(Regularizer):
    """Stands for a regularizer that held code or a matrix of the user's, and stops whatever would need it."""

    _: KW_ONLY
    name: str = ""
    of_theta: bool = False

    @property
    def changes_theta(self) -> bool:
        return self.of_theta

    def check(self, state: State) -> None:
        raise UsageError(
            f"The model was trained with your own {self.name}, which a file cannot hold. "
            "Give it again in Python: model.set_params(regularizers=[...]), or tune=... if it was tuned."
        )


def save(path: str | os.PathLike[str], parameters: Mapping[str, Any], fitted: Fitted, overwrite: bool) -> None:
    vocabulary = fitted.vocabulary
    saved = {key: value for key, value in parameters.items() if key not in _OF_THIS_MACHINE} | fitted.word_lists
    if (reference := saved["reference"]) is not None:
        folder = reference._current().catalog.folder.path if isinstance(reference, Reader) else reference
        saved["reference"] = os.path.abspath(os.path.expanduser(folder))
    if isinstance(saved["random_state"], np.random.RandomState):
        saved["random_state"] = None
    header = {
        "kind": KIND,
        "version": VERSION,
        "parameters": saved,
        "settings": asdict(fitted.tokenization.settings),
        "vocabulary": {"terms": vocabulary.terms, "weights": vocabulary.weights, "too_common": vocabulary.too_common},
        "trials": fitted.trials,
    } | {key: getattr(fitted, key) for key in _AS_THEY_ARE}
    text = np.frombuffer(json.dumps(header, default=_plain).encode(), np.uint8)
    with output_file(path, overwrite) as file:
        np.savez(file, header=text, phi=fitted.phi, counts=fitted.counts, frequencies=vocabulary.frequencies)


def load(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Fitted]:
    try:
        with open(os.path.expanduser(path), "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["kind"] != KIND:
                raise ValueError(header["kind"])
            if header["version"] > VERSION:
                raise FormatVersionError(f"{path} was saved by a newer coocdb. Upgrade coocdb.")
            phi, counts = (np.ascontiguousarray(arrays[name], np.float32) for name in ("phi", "counts"))
            vocabulary = Vocabulary(frequencies=arrays["frequencies"], **header["vocabulary"])
        n_terms = sum(map(len, vocabulary.terms.values()))
        if not phi.shape == counts.shape == (n_terms, phi.shape[-1]) or n_terms != len(vocabulary):
            raise ValueError(phi.shape)
        parameters = header["parameters"]
        parameters |= {key: _regularizers(parameters[key]) for key in ("regularizers", "tune")}
        trials, plain = [Trial(*trial) for trial in header["trials"]], {key: header[key] for key in _AS_THEY_ARE}
        tokenization = Tokenization(Settings(**header["settings"]))
        return parameters, Fitted(vocabulary, phi, counts, tokenization, trials=trials, **plain)
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"{path} is not a topic model of coocdb's, or is damaged. `coocdb train` makes one."
        ) from error


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if not isinstance(value, Regularizer):
        return value.tolist() if hasattr(value, "tolist") else sorted(value) if isinstance(value, Set) else list(value)
    options = {one.name: getattr(value, one.name) for one in fields(value)}
    if type(value) in _NAMES and isinstance(options.get("f", ""), str):
        return {"regularizer": _NAMES[type(value)]} | options
    name = value.name if isinstance(value, Unsaved) else type(value).__name__
    return {"regularizer": None, "tau": value.tau, "name": name, "of_theta": value.changes_theta}


def _regularizers(saved: Any) -> Any:
    if isinstance(saved, dict):
        kind = saved.pop("regularizer")
        return (Unsaved if kind is None else BY_NAME[kind])(**saved)
    return list(map(_regularizers, saved)) if isinstance(saved, list) else saved
