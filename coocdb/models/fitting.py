"""From an estimator's settings and documents to a trained model."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from coocdb.errors import UsageError
from coocdb.models import checks
from coocdb.models.blocks import Block, matrix_blocks
from coocdb.models.documents import source_marks, store_blocks, stored_modality
from coocdb.models.engine import Corpus, Engine, Online, random_phi, require_memory
from coocdb.models.fitted import Fitted
from coocdb.models.inputs import Tokenization, blocks_of, checked_matrix, is_matrix, is_store, opened, stored
from coocdb.models.reference import Reference
from coocdb.models.regularizer import Regularizer
from coocdb.models.regularizers import TopWords, regularizer_of
from coocdb.models.training import Trainer, Trial, best_measure, scorer_of
from coocdb.models.vocabulary import TermFilter, Vocabulary, matrix_vocabulary, word_list
from coocdb.reader import Reader
from coocdb.resources import Resources

_RULES = {
    **dict.fromkeys(("n_topics", "n_passes", "n_iterations"), checks.COUNT),
    **dict.fromkeys(("min_frequency", "min_documents"), checks.NOT_NEGATIVE.by_modality()),
    **dict.fromkeys(("batch_size", "jobs"), checks.COUNT.or_none()),
    **dict.fromkeys(("vocabulary", "stop_words"), checks.WORDS.or_none()),
    "max_share": checks.SHARE.by_modality(),
    "max_terms": checks.COUNT.by_modality(),
    "max_perplexity_loss": checks.POSITIVE.or_none(),
    "delay": checks.NOT_NEGATIVE,
    "forgetting": checks.SHARE,
}


def planned_regularizers(parameters: Mapping[str, Any]) -> tuple[list[Regularizer], Regularizer | None]:
    """Those of fixed strength, and the one to tune, if any. That is the listed one of its kind, if there is one."""
    given, tune = parameters["regularizers"] or (), parameters.get("tune")
    fixed = [regularizer_of(one) for one in ([given] if isinstance(given, str | Regularizer) else given)]
    if parameters.get("max_perplexity_loss") is None:
        if tune is not None:
            raise UsageError("tune names the regularizer that max_perplexity_loss is spent on. Give both.")
        return fixed, None
    tuned = TopWords(start=min(TopWords.start, parameters["n_passes"] // 2)) if tune is None else regularizer_of(tune)
    if tune is None or (isinstance(tune, str) and ":" not in tune):
        tuned = next((one for one in fixed if type(one) is type(tuned)), tuned)
    return [one for one in fixed if one != tuned], tuned


def regularizers_of(parameters: Mapping[str, Any], fitted: Fitted) -> list[Regularizer]:
    fixed, tuned = planned_regularizers(parameters)
    taus = [trial.tau for trial in fitted.trials if trial.chosen]
    return fixed + [replace(tuned, tau=tau) for tau in taus if tuned is not None]


class Fitting:
    """One call of fit or partial_fit. It holds one generation of each store from start to end."""

    def __init__(self, parameters: Mapping[str, Any], documents: Any, old: Fitted | None, stack: ExitStack) -> None:
        checks.require(parameters, **_RULES)
        self.options = options = SimpleNamespace(**parameters)
        self.resources = Resources.of(options.memory, options.jobs, options.progress)
        self._stack = stack
        self._is_lasting = is_store(documents)
        read = {key: _with_files_read(parameters[key]) for key in ("vocabulary", "stop_words")}
        self.word_lists = {key: words for key, words in read.items() if words is not parameters[key]}
        self._filter = TermFilter(**{one.name: parameters[one.name] for one in fields(TermFilter)} | read)
        self.tokenization = old.tokenization if old else Tokenization()
        self._store: Reader | None = None
        self._matrix: Any = None
        if is_matrix(documents):
            self._matrix = checked_matrix(documents, len(old.vocabulary) if old else None)
        else:
            self._store = stack.enter_context(stored(documents, self.tokenization, options.memory, options.jobs))
            function = getattr(documents, "_tokenizer", None) or self.tokenization.function
            self.tokenization = Tokenization(self._store.settings, function)
        self._reference_store = self._store
        if options.reference is not None:
            self._reference_store = stack.enter_context(opened(options.reference))
        store = self._reference_store
        self.reference = Reference(store._current(), self.resources) if store else None

    @classmethod
    @contextmanager
    def of(
        cls, parameters: Mapping[str, Any], documents: Any, old: Fitted | None = None, known: Reference | None = None
    ) -> Iterator["Fitting"]:
        with ExitStack() as stack:
            fitting = cls(parameters, documents, old, stack)
            if known and fitting.reference:
                fitting.reference.take_over(known)
            yield fitting

    def fit(self, held_out: Any = None, phi: Any = None) -> Fitted:
        vocabulary = self.choose_vocabulary()
        return self.train(vocabulary, self.blocks(vocabulary), held_out, phi)

    def train(
        self,
        vocabulary: Vocabulary,
        blocks: Iterable[Block],
        held_out: Any = None,
        phi: Any = None,
        extra: Sequence[Corpus] = (),
    ) -> Fitted:
        options = self.options
        engine = self.engine(vocabulary, self._start(vocabulary, phi), options.n_iterations, options.n_passes)
        tuned = planned_regularizers(vars(options))[1]
        trainer, trials = replace(self._trainer(vocabulary, blocks, held_out), extra=extra), list[Trial]()
        if tuned is None:
            run = trainer.finish(engine)
        else:
            run, trials = trainer.tune(engine, tuned, options.max_perplexity_loss, self.default_scorer(vocabulary))
        return self.result(run.engine, trainer.corpus, run.history, self.marks(), trials)

    def engine(self, vocabulary: Vocabulary, phi: Any, n_iterations: int, n_passes: int | None) -> Engine:
        """With the regularizers of fixed strength. Refuses any that cannot work, or would not start in `n_passes`."""
        fixed, tuned = planned_regularizers(vars(self.options))
        options: dict[str, Any] = self._engine_options(fixed) | {"n_iterations": n_iterations}
        engine = Engine(vocabulary, phi, self.resources, **options)
        engine.check(everything := [*fixed, *filter(None, [tuned])])
        for late in (one for one in everything if n_passes and one.start >= n_passes):
            raise UsageError(
                f"{type(late).__name__} starts after {late.start} passes, and there are only {n_passes}. "
                "Raise the passes or lower its start."
            )
        if self.options.reference is not None and self.reference:
            self.reference.pairs(vocabulary, None)  # refuses a store that lacks the model's words
        return engine

    def update(self, old: Fitted, n_passes: int, held_out: Any = None) -> Fitted:
        self.require_same_kind(old)
        marks, seen = self.marks(), set(old.sources)
        has_grown = old.is_of_one_store and not seen.isdisjoint(marks)
        unseen = {marks[mark] for mark in marks.keys() - seen} if marks else None
        if marks and not unseen and (marks.keys() == seen or not has_grown):
            return old
        vocabulary = self._updated_vocabulary(old, has_grown, unseen)
        new = self.blocks(vocabulary, unseen)
        everything = self.blocks(vocabulary) if has_grown else new
        regularizers, (phi, settled) = regularizers_of(vars(self.options), old), old.grown(vocabulary)
        options = self._engine_options(regularizers)
        engine = Engine.resumed(vocabulary, phi, settled, old.n_passes, self.resources, **options)
        engine.check(regularizers)
        trainer = self._trainer(vocabulary, everything, held_out)
        has_new_words = any(block.counts.any() for block in new)
        if not (has_new_words or has_grown):
            n_new = sum(block.n_documents for block in new)
            return replace(old, n_documents=old.n_documents + n_new, n_skipped=old.n_skipped + n_new)
        with self.resources.progress.bar("Updating", n_passes + has_grown, "passes") as advance:
            # The old documents' turn comes last: it finds the new words in them, and forgets what was removed.
            for corpus, counts in [(new, settled)] * (n_passes * has_new_words) + [(everything, None)] * has_grown:
                engine.offline_pass(Corpus(corpus), settled=counts)
                engine.n_passes = old.n_passes  # an update holds the schedules where training left them
                advance(1)
        history = [*old.history, {"perplexity": engine.perplexity(trainer.corpus)} | trainer.scores(engine)]
        fitted = self.result(engine, trainer.corpus, history, marks if has_grown else {*seen, *marks}, old.trials)
        if not has_grown:
            fitted.is_of_one_store = False
            fitted.n_documents += old.n_documents
            fitted.n_skipped += old.n_skipped
        return fitted

    def choose_vocabulary(self) -> Vocabulary:
        if self._store is None:
            if replace(self._filter, vocabulary=None) != TermFilter() or self.options.modalities is not None:
                raise UsageError("Every column of a matrix is modelled. Choose the words when you build the matrix.")
            vocabulary = matrix_vocabulary(self._matrix, self._filter.vocabulary)
        else:
            generation = self._store._current()
            if not generation.segments:
                raise UsageError("There are no documents with words to train on. Add some first.")
            weights = self._weights(generation.view().name)
            vocabulary = self._filter.choose({name: generation.view(name) for name in weights}, weights)
        return _not_empty(vocabulary)

    def blocks(self, vocabulary: Vocabulary, sources: set[int] | None = None) -> Iterable[Block]:
        free_bytes = require_memory(len(vocabulary), self.options.n_topics, self.resources)
        if self._store is None:
            return matrix_blocks(self._matrix)
        share = 2 if sources is None else 8
        return store_blocks(self._store._current(), vocabulary, self.resources, free_bytes // share, sources)

    def default_scorer(self, vocabulary: Vocabulary) -> Any:
        """For the first measure asked for, or else the best one that the reference allows; None without a reference."""
        if self._reference_store is None:
            return None
        measures = self.options.coherence or best_measure(self._reference_store, vocabulary)
        return next(iter(self._scorers(vocabulary, measures).values()))

    def _scorers(self, vocabulary: Vocabulary, measures: Any) -> dict[str, Any]:
        if not measures:
            return {}
        if self._reference_store is None:
            raise UsageError("Coherence needs word pairs, and a matrix has none. Give a store as the reference.")
        options = {"memory": max(self.resources.budget_bytes // 8, 1024), "jobs": self.resources.jobs}
        names = [measures] if isinstance(measures, str) else measures
        return {name: scorer_of(self._reference_store, vocabulary, name, **options) for name in names}

    def _weights(self, main: str) -> dict[str, float]:
        given = self.options.modalities or main
        names = [given] if isinstance(given, str) else given
        weights = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, 1.0)
        for name, weight in weights.items():
            checks.require({f"The weight of {name!r}": weight}, **{f"The weight of {name!r}": checks.POSITIVE})
        for name, value in vars(self._filter).items():
            if isinstance(value, Mapping) and not value.keys() <= weights.keys():
                raise UsageError(f"A dict as {name} gives a value for each modality, of: {', '.join(weights)}.")
        return {name: float(weight) for name, weight in weights.items()}

    @cached_property
    def seed(self) -> int | None:
        seed = self.options.random_state
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        checks.require({"random_state": seed}, random_state=checks.SEED.or_none())
        return seed

    def _start(self, vocabulary: Vocabulary, phi: Any) -> Any:
        shape = len(vocabulary), self.options.n_topics
        require_memory(*shape, self.resources)
        if phi is None:
            return random_phi(*shape, self.seed)
        phi = np.asarray(phi, np.float32)
        if phi.shape != shape or not (phi.min() >= 0 and 0 < phi.max() < np.inf):
            raise UsageError(f"phi must be finite, not negative, and of shape {shape}: (terms, topics).")
        return phi

    def _engine_options(self, regularizers: list[Regularizer]) -> dict[str, Any]:
        return {"n_iterations": self.options.n_iterations, "regularizers": regularizers, "reference": self.reference}

    def _trainer(self, vocabulary: Vocabulary, blocks: Iterable[Block], held_out: Any) -> Trainer:
        options = self.options
        online = options.batch_size and Online(options.batch_size, options.delay, options.forgetting)
        trainer = Trainer(Corpus(blocks), options.n_passes, online, None, self._scorers(vocabulary, options.coherence))
        if held_out is not None:
            reading = blocks_of(held_out, vocabulary, self.tokenization, self.resources, again=True)
            trainer.held_out = Corpus(self._stack.enter_context(reading))
        return trainer

    def marks(self) -> dict[str, int]:
        return source_marks(self._store._current()) if self._store and self._is_lasting else {}

    def require_same_kind(self, old: Fitted) -> None:
        if self.options.n_topics != old.phi.shape[1]:
            raise UsageError(f"The model has {old.phi.shape[1]} topics, and an update keeps them. Train a new one.")
        now, before = self.tokenization.settings, old.tokenization.settings
        if (now.tokenizer, now.lowercase) != (before.tokenizer, before.lowercase):
            raise UsageError("This store has another tokenizer or case than the model's. Train a new model on it.")

    def _updated_vocabulary(self, old: Fitted, has_grown: bool, unseen: set[int] | None) -> Vocabulary:
        if self._store is None:
            return replace(old.vocabulary, frequencies=old.vocabulary.frequencies + self._matrix.sum(axis=0))
        generation, weights = self._store._current(), old.vocabulary.weights
        if not generation.segments:
            return old.vocabulary
        names = {name: stored_modality(generation, old.vocabulary, name) for name in old.vocabulary.terms}
        held = {name: stored for name, stored in names.items() if stored in generation.manifest.modality_ids}
        if not held:
            raise UsageError(f"The store has none of the model's modalities: {', '.join(names)}.")
        views = {name: generation.view(stored) for name, stored in held.items()}
        chosen = self._filter.choose(views, weights, old.vocabulary)
        if has_grown:
            return _not_empty(chosen)
        frequencies = np.zeros(len(chosen))
        for block in self.blocks(chosen, unseen):
            frequencies += np.bincount(block.words, block.counts, len(chosen))
        return old.vocabulary.joined(replace(chosen, frequencies=frequencies))

    def result(
        self, engine: Engine, corpus: Corpus, history: list[dict[str, float]], marks: Iterable[str], trials: list[Trial]
    ) -> Fitted:
        collapsed = np.flatnonzero(~engine.phi[engine.vocabulary.rows()].any(axis=0)).tolist()
        if collapsed:
            logging.getLogger("coocdb").warning(
                f"{len(collapsed)} of {engine.n_topics} topics collapsed and have no words: "
                f"{', '.join(map(str, collapsed))}. Unless you are selecting topics, weaken the regularizers."
            )
        return Fitted(
            vocabulary=engine.vocabulary,
            phi=engine.phi,
            counts=engine.counts,
            tokenization=self.tokenization,
            history=history,
            n_passes=engine.n_passes,
            n_documents=corpus.n_documents,
            n_skipped=corpus.n_empty,
            perplexity=history[-1]["perplexity"],
            sources=sorted(marks),
            is_of_one_store=self._is_lasting,
            word_lists=self.word_lists,
            trials=trials,
        )


def _with_files_read(words: Any) -> Any:
    if isinstance(words, Mapping):
        return {key: _with_files_read(value) for key, value in words.items()}
    return word_list(words) if isinstance(words, str | os.PathLike) and words != "auto" else words


def _not_empty(vocabulary: Vocabulary) -> Vocabulary:
    for name in vocabulary.terms:
        if not vocabulary.frequencies[vocabulary.rows(name)].any():
            raise UsageError(
                f"The vocabulary of modality {name!r} is empty: no word of the documents passes the word lists and "
                "the frequency bounds. Loosen them."
            )
    return vocabulary
