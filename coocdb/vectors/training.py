"""From a store's pairs to word vectors."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from coocdb.arrays import Array, normalized_rows, ranges_by_weight
from coocdb.errors import UsageError
from coocdb.models.blocks import BLOCK_CELLS, Block
from coocdb.models.engine import Corpus, Online
from coocdb.models.links import checked_levels, parent_corpus, psi_of
from coocdb.models.pair_documents import NoPairsError, PairCounts, Weighting
from coocdb.models.pair_fitting import PairFitting, only, require_words
from coocdb.models.svd import truncated_svd, width_for
from coocdb.models.tall_matrix import TallMatrix, stacked
from coocdb.models.vocabulary import Vocabulary
from coocdb.vectors.space import FEWEST_KEPT, WordVectors

DIMENSIONS = {"probabilistic": 400, "svd": 300}
_PASSES = {"probabilistic": 5, "svd": 4}
_UPDATE_PASSES = 2
# The start's rank, power of the singular values, and sharpness. Labels lie along the largest singular vectors,
# which a low power would drown.
_START_OF_WORDS, _START_OF_MODALITIES = (400, 0.25, 9), (272, 0.5, 12)
_WINDOW = 5
_WORDS_A_DIMENSION = 5  # at least, unless the number of dimensions is given
_SMOOTHING = 0.75
_SHIFTS = 5, 2  # the first that leaves three words in four enough neighbours, or else none
_ENOUGH_NEIGHBOURS = 100
_REVIVAL = 1e-2  # EM multiplies, so an update must start with some weight everywhere
_MOST_KEPT = 40
_ROWS_SHUFFLED_TOGETHER = 8


@dataclass
class _Level:
    values: Array
    phi: Array
    shares: Array
    psi: list[Array]  # from the level above, if any


class Training:
    """One fit, or one update of the `old` vectors. All that can be refused is refused on construction."""

    def __init__(self, fitting: PairFitting, old: WordVectors | None = None) -> None:
        self._fitting, self._options, self._resources, self._old = fitting, fitting.options, fitting.resources, old
        options, settings = fitting.options, fitting.generation.catalog.settings
        self._vocabulary = fitting.choose_vocabulary()
        self._n_words = self._vocabulary.rows().stop
        self._window = options.window or (min(_WINDOW, settings.window) if settings.keep_documents else settings.window)
        self._n_passes = options.n_passes or (_UPDATE_PASSES if old else _PASSES[options.method])
        automatic = min(DIMENSIONS[options.method], max(min(2, self._n_words), self._n_words // _WORDS_A_DIMENSION))
        self._levels = [options.dim or automatic] if options.levels is None else checked_levels(vars(options))
        if old:
            if (options.dim or options.levels is not None) and self._levels != old.levels:
                raise UsageError(f"The vectors have {old.dim} dimensions, and an update keeps them. Train new ones.")
            self._levels = old.levels
        require_words(self._vocabulary, self._levels[-1], "dimensions")
        self._require_memory()
        if options.method == "probabilistic" and options.regularizers:  # an engine checks them
            n_passes = None if old else self._n_passes
            fitting.engine(self._vocabulary, np.ones((len(self._vocabulary), self._levels[0]), np.float32), 1, n_passes)

    def run(self) -> WordVectors:
        counts = self._fitting.pair_counts(self._vocabulary, self._window)
        if self._options.method == "svd":
            left, values = self._svd(counts, self._levels[0], self._n_passes)
            return self._vectors(left * values**self._options.power)
        starts = self._starts(counts)
        documents = self._documents(counts)
        del counts
        # The engine sees the documents as they are, with the modalities' weights already in them.
        ones = np.ones(len(self._vocabulary))
        vocabulary = replace(self._vocabulary, frequencies=documents.sums(ones, ones, self._resources)[1], weights={})
        levels, parents = [], list[Corpus]()
        for start in starts:
            level, topics = self._level(vocabulary, documents, start, parents)
            levels.append(level)
            if len(levels) < len(self._levels):
                parents = [parent_corpus(topics, vocabulary, self._options.parent_weight, self._options.link_sparsing)]
        values, phi, shares = (
            np.hstack([getattr(one, name) for one in levels]) for name in ("values", "phi", "shares")
        )
        return self._vectors(values, phi, shares, [psi for level in levels for psi in level.psi])

    def _require_memory(self) -> None:
        is_svd = self._options.method == "svd"
        n_floats = 5 * width_for(self._levels[0]) if is_svd else 5 * self._levels[-1] + 3 * sum(self._levels)
        needed = 4 * n_floats * len(self._vocabulary)
        if needed > self._resources.budget_bytes:
            raise UsageError(
                f"{sum(self._levels):,} dimensions for {len(self._vocabulary):,} words need "
                f"{math.ceil(needed / 2**20):,}MiB, more than the memory budget. "
                "Raise memory or min_frequency, or choose fewer dimensions."
            )

    def _svd(self, counts: PairCounts, rank: int, n_passes: int) -> tuple[Array, Array]:
        shift = self._options.shift if self._options.method == "svd" else None
        matrix = counts.documents(Weighting("ppmi", self._options.subsample, _SMOOTHING, shift or 1))
        start = self._old_values() if self._old else None
        return truncated_svd(matrix, rank, n_passes, self._fitting.seed, self._resources, start)

    def _old_values(self) -> Array:
        """For the present vocabulary, with zeros for new words."""
        assert self._old is not None
        rows = self._vocabulary.rows_in(self._old.vocabulary)
        return self._old.values[rows] * (rows >= 0)[:, None]

    def _starts(self, counts: PairCounts) -> Iterator[Array]:
        """Each level's starting p(t|w)."""
        if self._old:
            values = self._old_values()
            return (normalized_rows(values[:, own] + _REVIVAL / (own.stop - own.start)) for own in self._old.blocks)
        rank, power, sharpness = _START_OF_WORDS if len(self._vocabulary.terms) == 1 else _START_OF_MODALITIES
        left, values = self._svd(counts, min(rank, self._levels[-1] + 1), _PASSES["svd"])
        left *= values**power
        return (self._fitting.clustered(left, self._n_words, size, sharpness) for size in self._levels)

    def _documents(self, counts: PairCounts) -> TallMatrix:
        options = self._options
        weighting = Weighting(options.measure, options.subsample, _SMOOTHING, options.shift or 1)
        for shift in _SHIFTS if options.measure == "ppmi" and not options.shift else ():
            with suppress(NoPairsError):
                documents = counts.documents(replace(weighting, shift=shift))
                if np.quantile(documents.lengths[: self._n_words], 0.25) >= _ENOUGH_NEIGHBOURS:
                    return documents
        return counts.documents(weighting)

    def _level(
        self, vocabulary: Vocabulary, documents: TallMatrix, theta: Array, parents: list[Corpus]
    ) -> tuple[_Level, Array]:
        """A level, and its n_wt."""
        options = self._options
        phi = theta * vocabulary.frequencies.astype(np.float32)[:, None]
        engine = self._fitting.engine(vocabulary, phi, options.n_iterations, None)
        del phi
        if self._old:  # an update holds the regularizers' schedules where training left them
            engine.n_passes = self._old.training["passes"] - 1
        shuffled = options.batch_size and _Shuffled(documents, options.batch_size, self._fitting.seed)
        corpus = Corpus(shuffled, theta=theta[shuffled.rows]) if shuffled else Corpus(documents, theta=theta)
        with self._resources.progress.bar(f"{engine.n_topics} topics", self._n_passes, "passes") as advance:
            for _ in range(self._n_passes):
                if shuffled:
                    engine.online_pass(corpus, *parents, online=Online(options.batch_size))
                else:
                    engine.offline_pass(corpus, *parents)
                engine.n_passes -= self._old is not None
                advance(1)
        if shuffled:
            theta[shuffled.rows] = corpus.theta
        shares = normalized_rows(engine.counts.sum(axis=0, dtype=np.float64)).astype(np.float32)
        chances = engine.phi * shares
        # A word with no neighbours has no Theta, and one that is nobody's neighbour has no Phi. Each stands in.
        chosen, other = (theta, chances) if options.vectors == "theta" else (chances, theta)
        values = np.where(chosen.any(axis=1, keepdims=True), chosen, other)
        level = _Level(sparsed(values, options.sparsity), engine.phi, shares, [psi_of(engine, one) for one in parents])
        return level, engine.counts

    def _vectors(
        self, values: Array, phi: Array | None = None, shares: Array | None = None, psi: Sequence[Array] = ()
    ) -> WordVectors:
        """Without the words that got no vector, which other tools would turn into NaN."""
        kept, fitting = np.count_nonzero(values, axis=1) > 0, self._fitting
        training = {
            "window": self._window,
            "passes": self._old.training["passes"] if self._old else self._n_passes,
            "skipped": int(np.count_nonzero(~kept)),
            "sources": sorted(fitting.marks()),
        }
        settings, function = fitting.tokenization
        phi = phi if phi is None or kept.all() else phi[kept]
        vocabulary = only(self._vocabulary, kept)
        return WordVectors(vocabulary, values[kept], settings, self._levels, phi, shares, list(psi), training, function)


def sparsed(chances: Array, sparsity: float | None) -> Array:
    """Each row's largest values, summing to 1. At least that share is zeros, if four values are left."""
    size = chances.shape[1]
    n_kept = min(_MOST_KEPT, size // 5) if sparsity is None else math.floor(round((1 - sparsity) * size, 6))
    if (n_cut := size - max(n_kept, FEWEST_KEPT)) > 0:
        chances = chances.copy()
        np.put_along_axis(chances, np.argpartition(chances, n_cut, axis=1)[:, :n_cut], 0, axis=1)
    return normalized_rows(chances)


class _Shuffled:
    """The rows in a random order. They lie by frequency, and a batch must be a fair sample of them."""

    def __init__(self, matrix: TallMatrix, batch_size: int, seed: int | None) -> None:
        step = min(_ROWS_SHUFFLED_TOGETHER, max(1, batch_size // 64))
        starts = np.random.default_rng(seed).permutation(range(0, matrix.n_rows, step)).tolist()
        runs = [(start, min(start + step, matrix.n_rows)) for start in starts]
        self.rows = np.concatenate([np.arange(*run) for run in runs])
        self._pieces = [piece for run in runs for piece in matrix.pieces(*run)]

    def __iter__(self) -> Iterator[Block]:
        for start, stop in ranges_by_weight(np.array([len(piece.words) for piece in self._pieces]), BLOCK_CELLS):
            yield stacked(self._pieces[start:stop])
