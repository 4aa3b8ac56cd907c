"""Topic models of rising size, each tied to the one before."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone

from coocdb.arrays import Array
from coocdb.errors import UsageError
from coocdb.models import archive, model_file
from coocdb.models.engine import Corpus, Engine, require_memory
from coocdb.models.fitting import Fitting
from coocdb.models.inputs import rereadable
from coocdb.models.links import checked_levels, parent_corpus, psi_of
from coocdb.models.topic_model import NotFittedError, TopicModel
from coocdb.models.tree import topic_tree

_KIND = "topic hierarchy"
_OWN = "levels", "parent_weight", "link_sparsing"


class TopicHierarchy(TransformerMixin, BaseEstimator):
    """`levels` are numbers of topics; `model` is a TopicModel whose other settings every level takes.

    A level reads the documents and, with `parent_weight`, the topics above it as pseudo-documents.
    `link_sparsing` leaves each topic fewer parents; 0 turns it off.
    After `fit`, `models_` holds a TopicModel for each level, and `psi_[i]` is p(child|parent) as (parents, children).
    """

    def __init__(
        self,
        levels: Any = (10, 50),
        model: TopicModel | None = None,
        *,
        parent_weight: float = 0.1,
        link_sparsing: float = 0.3,
    ) -> None:
        self.levels = levels
        self.model = model
        self.parent_weight = parent_weight
        self.link_sparsing = link_sparsing

    def fit(self, X: Any, y: Any = None, *, held_out: Any = None) -> Self:
        """Train each level in turn, from the top."""
        sizes, held_out = checked_levels(vars(self)), rereadable(held_out)
        if self.model is not None and type(self.model) is not TopicModel:
            raise UsageError("A hierarchy's model must be a TopicModel. For word pairs, use WordEmbedding(levels=...).")
        parameters = (self.model or TopicModel()).get_params(deep=False)
        models: list[TopicModel] = []
        psi: list[Array] = []
        with Fitting.of(parameters | {"n_topics": sizes[-1]}, X) as fitting:
            vocabulary, parents = fitting.choose_vocabulary(), list[Corpus]()
            require_memory(len(vocabulary), sum(sizes), fitting.resources)
            blocks = fitting.blocks(vocabulary)
            for size in sizes:
                fitting.options.n_topics = size
                fitted = fitting.train(vocabulary, blocks, held_out, extra=parents)
                models.append(TopicModel(**parameters | {"n_topics": size})._keep(fitted, fitting.reference))
                psi += [psi_of(Engine(vocabulary, fitted.phi, fitting.resources), one) for one in parents]
                parents = [parent_corpus(fitted.counts, vocabulary, self.parent_weight, self.link_sparsing)]
        self.models_, self.psi_ = models, psi
        return self

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> Array:
        """`fit`, then `transform` of the same documents, which may be an iterator."""
        documents = rereadable(X)
        return self.fit(documents, **options).transform(documents)

    def transform(self, X: Any) -> Array:
        """Each level's Theta, side by side."""
        documents = rereadable(X)
        return np.hstack([model.transform(documents) for model in self._models])

    def top_words(self, top: int = 10, *, level: int = -1, **options: Any) -> list[list[Any]]:
        """Of one level, by default the finest."""
        return self._models[level].top_words(top, **options)

    def tree(self, top: int = 10, *, modality: str | None = None) -> list[dict[str, Any]]:
        """The topics as nodes with `words`, `share`, `parents` and `children`."""
        words = [model.top_words(top, modality=modality) for model in self._models]
        return topic_tree(words, [model.topic_shares_ for model in self.models_], self.psi_)

    def save(self, path: archive.PathLike, *, overwrite: bool = False) -> None:
        """Write one file of arrays and JSON. It appears whole or not at all."""
        packed = [model_file.pack(model.get_params(deep=False), model.fitted_) for model in self._models]
        arrays = {f"{level}/{name}": array for level, (_, own) in enumerate(packed) for name, array in own.items()}
        arrays |= {f"{level}/psi": links for level, links in enumerate(self.psi_)}
        header = {"models": [own for own, _ in packed]} | {name: getattr(self, name) for name in _OWN}
        archive.write(path, _KIND, header, arrays, overwrite)

    @classmethod
    def load(cls, path: archive.PathLike) -> Self:
        """Open what `save` wrote."""
        with archive.reading(path, _KIND) as (header, arrays):
            unpacked = [model_file.unpack(own, arrays, f"{level}/") for level, own in enumerate(header["models"])]
            models = [TopicModel(**parameters)._keep(fitted, None) for parameters, fitted in unpacked]
            hierarchy = cls(model=clone(models[-1]), **{name: header[name] for name in _OWN})
            hierarchy.models_, hierarchy.psi_ = models, [arrays[f"{level}/psi"] for level in range(len(models) - 1)]
        return hierarchy

    @property
    def _models(self) -> list[TopicModel]:
        if not hasattr(self, "models_"):
            raise NotFittedError("The hierarchy is not trained yet. Call fit first.")
        return self.models_
