"""Word embeddings as a scikit-learn estimator."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from coocdb.arrays import Array
from coocdb.errors import InputError, UsageError
from coocdb.models import archive, checks, model_file
from coocdb.models.inputs import rereadable
from coocdb.models.pair_fitting import PairFitting
from coocdb.models.topic_model import NotFittedError
from coocdb.resources import DEFAULT_MEMORY
from coocdb.vectors.space import WordVectors
from coocdb.vectors.training import DIMENSIONS, Training

_RULES = {
    "method": checks.one_of(*DIMENSIONS),
    "vectors": checks.one_of("phi_bayes", "theta"),
    "measure": checks.one_of("ppmi", "count"),
    "dim": checks.COUNT.or_none(),
    "n_passes": checks.COUNT.or_none(),
    "subsample": checks.NOT_NEGATIVE.or_none(),
    "shift": checks.POSITIVE.or_none(),
    "power": checks.NOT_NEGATIVE,
    "sparsity": checks.Rule(
        lambda value: checks.NOT_NEGATIVE.holds(value) and value < 1, "from 0 and below 1"
    ).or_none(),
}
_ONLY_FOR = {
    "probabilistic": ("levels", "vectors", "measure", "sparsity", "regularizers", "batch_size", "n_iterations"),
    "svd": ("power",),
}


class WordEmbedding(TransformerMixin, BaseEstimator):
    """Word vectors from the pairs of a store, its path, or texts. After `fit`, `vectors_` is a WordVectors.

    `method` "probabilistic" gives sparse vectors whose `dim` dimensions are topics, or with `levels` a hierarchy of
    them; "svd" gives dense ones. docs/vectors.md describes each setting. `transform` gives documents' vectors.
    """

    def __init__(
        self,
        dim: int | None = None,
        *,
        method: str = "probabilistic",
        levels: Any = None,
        window: int | None = None,
        vocabulary: Any = None,
        min_frequency: Any = 5,
        max_terms: Any = None,
        stop_words: Any = None,
        modalities: Any = None,
        subsample: float | None = 1e-5,
        measure: str = "ppmi",
        shift: float | None = None,
        vectors: str = "theta",
        sparsity: float | None = None,
        power: float = 0.25,
        n_passes: int | None = None,
        n_iterations: int = 2,
        batch_size: int | None = None,
        regularizers: Any = (),
        parent_weight: float = 0.1,
        link_sparsing: float = 0.3,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.dim = dim
        self.method = method
        self.levels = levels
        self.window = window
        self.vocabulary = vocabulary
        self.min_frequency = min_frequency
        self.max_terms = max_terms
        self.stop_words = stop_words
        self.modalities = modalities
        self.subsample = subsample
        self.measure = measure
        self.shift = shift
        self.vectors = vectors
        self.sparsity = sparsity
        self.power = power
        self.n_passes = n_passes
        self.n_iterations = n_iterations
        self.batch_size = batch_size
        self.regularizers = regularizers
        self.parent_weight = parent_weight
        self.link_sparsing = link_sparsing
        self.memory = memory
        self.jobs = jobs
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train anew."""
        return self._fit(X, None, self.n_passes)

    def partial_fit(self, X: Any, y: Any = None, *, n_passes: int | None = None) -> Self:
        """Fit all the pairs of a store that has grown, starting from the present vectors. Topics keep their numbers."""
        if not hasattr(self, "vectors_"):
            return self.fit(X)
        return self._fit(X, self.vectors_, n_passes)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `transform` of the same documents, which may be an iterator."""
        documents = rereadable(X)
        return self.fit(documents).transform(documents)

    def transform(self, X: Any) -> Array:
        """The average of each document's word vectors. `vectors_.documents` has more ways."""
        return self._trained.documents(X, memory=self.memory, jobs=self.jobs)

    def save(self, path: archive.PathLike, *, overwrite: bool = False) -> None:
        """As `WordVectors.save`."""
        self._trained.save(path, overwrite=overwrite)

    @classmethod
    def load(cls, path: archive.PathLike) -> Self:
        """From the native form, to update it. To use vectors, `load_model` is enough."""
        vectors = WordVectors.load(path)
        if "parameters" not in vectors.training:
            raise InputError(f"{path} holds bare vectors, which cannot be updated. Save the native form, such as .npz.")
        embedding = cls(**model_file.restored(vectors.training["parameters"]))
        embedding.vectors_ = vectors
        return embedding

    @property
    def _trained(self) -> WordVectors:
        if not hasattr(self, "vectors_"):
            raise NotFittedError("The vectors are not trained yet. Call fit first.")
        return self.vectors_

    def _fit(self, X: Any, old: WordVectors | None, n_passes: int | None) -> Self:
        parameters = self.get_params(deep=False)
        self._check(parameters | {"n_passes": n_passes})
        # Common words are the contexts that tell parts of speech apart, so none is left out for that.
        with PairFitting.start(parameters | {"max_share": 1, "n_passes": 1}, X) as fitting:
            fitting.options.n_passes = n_passes
            if old:
                fitting.require_grown(old.training["sources"])
                if self.method != old.training["parameters"]["method"]:
                    raise UsageError("An update keeps the vectors' method. Train new ones.")
            vectors = Training(fitting, old).run()
            vectors.training["parameters"] = model_file.storable(parameters | fitting.word_lists)
        self.vectors_ = vectors
        return self

    def _check(self, parameters: dict[str, Any]) -> None:
        checks.require(parameters, **_RULES)
        defaults = WordEmbedding().get_params()
        for method, names in _ONLY_FOR.items():
            for name in names if method != self.method else ():
                if str(parameters[name]) != str(defaults[name]) and parameters[name] not in (None, []):
                    raise UsageError(f"{name} applies to the method {method}, not to {self.method}.")
        if self.dim is not None and self.levels is not None:
            raise UsageError("levels give the dimensions. Leave dim out.")
        if self.shift is not None and self.measure == "count":
            raise UsageError("shift applies to the measure ppmi, not to count.")
