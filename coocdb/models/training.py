"""Passes of the engine with their scores, and the search for a regularizer's strength."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from coocdb.errors import UsageError
from coocdb.models.documents import stored_modality
from coocdb.models.engine import Corpus, DivergedError, Engine, Online
from coocdb.models.ranking import top_terms
from coocdb.models.regularizer import Regularizer
from coocdb.models.vocabulary import Vocabulary
from coocdb.reader import Reader

TOP_WORDS_SCORED = 10
_MAX_TRIALS = 12
_CLOSE_ENOUGH = 0.93  # of the allowed loss
_NARROW_ENOUGH = 1.03  # the ratio of a strength that is too high to one that is not
_LONGEST_STEP = 30.0


class Run(NamedTuple):
    """A finished fit. Each pass has its `perplexity` and any other scores that were asked for."""

    engine: Engine
    history: list[dict[str, float]]
    perplexity: float


class Trial(NamedTuple):
    """One strength that the search tried. The scores are None if the model collapsed."""

    tau: float
    perplexity: float | None
    loss: float | None  # the share by which perplexity exceeds that at a strength of 0
    coherence: float | None
    diversity: float | None
    chosen: bool = False


@dataclass
class Trainer:
    corpus: Corpus
    n_passes: int
    online: Online | None = None
    held_out: Corpus | None = None
    scorers: dict[str, Any] = field(default_factory=dict)  # by measure, for after each pass
    extra: Sequence[Corpus] = ()  # pseudo-documents, which no score counts

    def advance(self, engine: Engine, history: list[dict[str, float]], stop: int, title: str = "Training") -> None:
        with engine.resources.progress.bar(title, stop - engine.n_passes, "passes") as advance:
            while engine.n_passes < stop:
                if self.online:
                    history.append({"perplexity": engine.online_pass(self.corpus, *self.extra, online=self.online)})
                else:
                    perplexity = engine.offline_pass(self.corpus, *self.extra)
                    if history:  # a pass measures the Phi that the one before it left
                        history[-1] = history[-1] | {"perplexity": perplexity}
                    history.append({"perplexity": perplexity})
                history[-1] |= self.scores(engine)
                advance(1)

    def finish(self, engine: Engine, history: Sequence[dict[str, float]] = (), title: str = "Training") -> Run:
        passes = list(history)
        self.advance(engine, passes, self.n_passes, title)
        passes[-1] = passes[-1] | {"perplexity": engine.perplexity(self.corpus)}
        return Run(engine, passes, passes[-1]["perplexity"])

    def scores(self, engine: Engine) -> dict[str, float]:
        scores = {"held_out_perplexity": engine.perplexity(self.held_out)} if self.held_out else {}
        topics = scored_topics(engine) if self.scorers else []
        return scores | {measure: scorer.score(topics).mean for measure, scorer in self.scorers.items()}

    def tune(self, engine: Engine, tuned: Regularizer, max_loss: float, scorer: Any) -> tuple[Run, list[Trial]]:
        """The run with the largest strength found whose perplexity is within `max_loss` of that without `tuned`.

        The passes before `tuned` starts are made once. `scorer`, if any, only reports.
        """
        shared: list[dict[str, float]] = []
        self.advance(engine, shared, tuned.start)
        best = plain = self.finish(engine.fork(engine.regularizers), shared, "Unregularized")
        trials, sign = [_trial(0.0, plain, plain, scorer)], math.copysign(1, tuned.tau)

        def loss_at(strength: float) -> float:
            nonlocal best
            tau = sign * strength
            try:
                run = self.finish(engine.fork([*engine.regularizers, replace(tuned, tau=tau)]), shared, f"tau {tau:g}")
            except DivergedError:
                trials.append(Trial(tau, None, None, None, None))
                return math.inf
            trials.append(_trial(tau, run, plain, scorer))
            if (loss := run.perplexity / plain.perplexity - 1) <= max_loss:
                best = run
            return loss

        chosen = sign * largest_within(loss_at, abs(tuned.tau), max_loss)
        return best, sorted((one._replace(chosen=one.tau == chosen) for one in trials), key=lambda one: abs(one.tau))


def largest_within(loss_at: Callable[[float], float], guess: float, max_loss: float) -> float:
    """Search for the largest strength whose loss is at most `max_loss`. Each one accepted exceeds those before it."""
    if not guess:
        raise UsageError("The search for a strength starts from the regularizer's tau, which must not be 0.")
    low, low_loss, high, high_loss, strength = 0.0, 0.0, math.inf, math.inf, guess
    aim = max_loss * (1 + _CLOSE_ENOUGH) / 2
    for _ in range(_MAX_TRIALS):
        if (loss := loss_at(strength)) <= max_loss:
            low, low_loss = strength, loss
        else:
            high, high_loss = strength, loss
        if low_loss >= _CLOSE_ENOUGH * max_loss or high <= low * _NARROW_ENOUGH:
            break
        if low and high < math.inf:
            # The loss is close to a power of the strength, so interpolate their logarithms.
            has_slope = low_loss > 0 and high_loss < math.inf
            share = math.log(aim / low_loss) / math.log(high_loss / low_loss) if has_slope else 0.5
            strength = low * (high / low) ** min(max(share, 0.15), 0.85)
        else:
            step = min(max(aim / loss, 1 / _LONGEST_STEP), _LONGEST_STEP) if loss > 0 else _LONGEST_STEP
            strength *= max(step, 1.3) if low else min(step, 1 / 1.3)
        strength = float(f"{strength:.3g}")
    return low


def best_measure(store: Reader, vocabulary: Vocabulary) -> str:
    """c_npmi, unless the store lacks the text or its word order."""
    generation = store._current()
    view = generation.view(stored_modality(generation, vocabulary))
    return "ppmi_tf" if not store.settings.keep_documents else "c_npmi" if view.ordered else "u_mass"


def scorer_of(store: Reader, vocabulary: Vocabulary, measure: str, **options: Any) -> Any:
    """For the topics of a model's main modality."""
    return store.scorer(measure, modality=stored_modality(store._current(), vocabulary), **options)


def scored_topics(engine: Engine) -> list[list[str]]:
    """The top words of the topics that have not collapsed, in the main modality."""
    vocabulary = engine.vocabulary
    terms = vocabulary.terms[vocabulary.modality()]
    topics = top_terms(engine.phi[vocabulary.rows()], terms, TOP_WORDS_SCORED, engine.resources)
    return [[term for term, _ in topic] for topic in topics if topic]


def quality(topics: list[list[str]], scorer: Any) -> tuple[float | None, float]:
    """The coherence of the topics that have words, if it can be scored, and the share of distinct words in them."""
    topics, words = list(filter(None, topics)), [word for topic in topics for word in topic]
    coherence = scorer.score(topics).mean if scorer and len(words) > len(topics) else None
    return coherence, len(set(words)) / len(words)


def _trial(tau: float, run: Run, plain: Run, scorer: Any) -> Trial:
    loss = run.perplexity / plain.perplexity - 1
    return Trial(tau, run.perplexity, loss, *quality(scored_topics(run.engine), scorer))
