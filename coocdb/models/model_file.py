"""A topic model and its settings as a header and arrays, for an archive."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, fields
from typing import Any

import numpy as np

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models.archive import Header
from coocdb.models.fitted import Fitted
from coocdb.models.inputs import Tokenization
from coocdb.models.regularizer import Regularizer, State
from coocdb.models.regularizers import BY_NAME
from coocdb.models.training import Trial
from coocdb.models.vocabulary import Vocabulary
from coocdb.reader import Reader
from coocdb.settings import Settings

_NAMES = {kind: name for name, kind in BY_NAME.items()}
_OF_THIS_MACHINE = "memory", "jobs", "progress"
_OF_REGULARIZERS = "regularizers", "tune"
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


def storable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """An estimator's settings as plain data, without those that belong to one process."""
    saved = {key: _plain(value) for key, value in parameters.items() if key not in _OF_THIS_MACHINE}
    if (reference := saved.get("reference")) is not None:
        folder = reference._current().catalog.folder.path if isinstance(reference, Reader) else reference
        saved["reference"] = os.path.abspath(os.path.expanduser(folder))
    if isinstance(saved["random_state"], np.random.RandomState):
        saved["random_state"] = None
    return saved


def restored(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _regularizers(value) if key in _OF_REGULARIZERS else value for key, value in saved.items()}


def pack(parameters: Mapping[str, Any], fitted: Fitted) -> tuple[Header, dict[str, Array]]:
    vocabulary = fitted.vocabulary
    header = {
        "parameters": storable({**parameters, **fitted.word_lists}),
        "settings": asdict(fitted.tokenization.settings),
        "vocabulary": {"terms": vocabulary.terms, "weights": vocabulary.weights, "too_common": vocabulary.too_common},
        "trials": fitted.trials,
    } | {key: getattr(fitted, key) for key in _AS_THEY_ARE}
    arrays = {"phi": fitted.phi, "counts": fitted.counts, "frequencies": vocabulary.frequencies}
    return header, arrays | ({} if fitted.theta is None else {"theta": fitted.theta})


def unpack(header: Header, arrays: Mapping[str, Array], prefix: str = "") -> tuple[dict[str, Any], Fitted]:
    phi, counts = (np.ascontiguousarray(arrays[prefix + name], np.float32) for name in ("phi", "counts"))
    theta = arrays[f"{prefix}theta"].reshape(phi.shape) if f"{prefix}theta" in arrays else None
    vocabulary = Vocabulary(frequencies=arrays[f"{prefix}frequencies"], **header["vocabulary"])
    n_terms = sum(map(len, vocabulary.terms.values()))
    if not phi.shape == counts.shape == (n_terms, phi.shape[-1]) or n_terms != len(vocabulary):
        raise ValueError(phi.shape)
    trials, plain = [Trial(*trial) for trial in header["trials"]], {key: header[key] for key in _AS_THEY_ARE}
    tokenization = Tokenization(Settings(**header["settings"]))
    return restored(header["parameters"]), Fitted(
        vocabulary, phi, counts, tokenization, trials=trials, theta=theta, **plain
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if not isinstance(value, Regularizer):
        return value
    options = {one.name: getattr(value, one.name) for one in fields(value)}
    if type(value) in _NAMES and isinstance(options.get("f", ""), str):
        return {"regularizer": _NAMES[type(value)]} | options
    name = value.name if isinstance(value, Unsaved) else type(value).__name__
    return {"regularizer": None, "tau": value.tau, "name": name, "of_theta": value.changes_theta}


def _regularizers(saved: Any) -> Any:
    if isinstance(saved, dict):
        kind = (options := dict(saved)).pop("regularizer")
        return (Unsaved if kind is None else BY_NAME[kind])(**options)
    return list(map(_regularizers, saved)) if isinstance(saved, list) else saved
