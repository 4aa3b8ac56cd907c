"""What the regularizers do to topics: quality over three seeds, and the published findings, with plots."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.linear_model import LogisticRegression

import coocdb
from coocdb.figures import new_figure, saved
from coocdb.models.engine import Corpus, Engine, random_phi
from coocdb.models.fitting import Fitting
from coocdb.models.regularizers import KL, Coherence, TopWords
from coocdb.models.training import Trainer
from tools import measure, topic_corpora

MAX_LOSS = 0.1
MEASURES = "ppmi_tf", "ppmi_df", "c_npmi"
N_TOPICS = 32
FINDINGS_PASSES = 20
PUBLISHED_DECAY = 0.6
# Each tau is only where the search begins.
REGULARIZERS = {
    "KL, tf": KL(1000, decay=PUBLISHED_DECAY, min_count=5),
    "KL, df": KL(1000, decay=PUBLISHED_DECAY, min_count=5, counts="df"),
    "KL, documents": KL(10, decay=PUBLISHED_DECAY, counts="document"),
    "coherence, tf": Coherence(1, decay=PUBLISHED_DECAY, counts="tf"),
    "coherence, df": Coherence(10, decay=PUBLISHED_DECAY),
    "coherence, tf, no decay": Coherence(0.001, counts="tf"),
    "coherence, df, no decay": Coherence(),
    "top-word": TopWords(),
}
SWEPT = "coherence, df", "top-word"


class Study:
    """A corpus, the store that regularizers read, and the store that scores the topics."""

    def __init__(self, name, documents, vocabulary, reference, judge, sizes) -> None:
        self.name, self.documents, self.sizes = name, documents, sizes
        self.options = {"vocabulary": vocabulary, "reference": reference}
        self.scorers = {one: judge.scorer(one) for one in MEASURES}

    def scores(self, topics) -> dict[str, float]:
        return {name: scorer.score(topics).mean for name, scorer in self.scorers.items()}

    def searches(self, cases):
        """The trials for each (number of topics, regularizer). A trial's coherence is a dict by measure."""
        scorer = SimpleNamespace(score=lambda topics: SimpleNamespace(mean=self.scores(topics)))
        with Fitting.of(coocdb.TopicModel(**self.options).get_params(), self.documents) as fitting:
            vocabulary = fitting.choose_vocabulary()
            trainer = Trainer(Corpus(fitting.blocks(vocabulary)), FINDINGS_PASSES)
            for size, regularizer in cases:
                phi = random_phi(len(vocabulary), size, 0)
                engine = Engine(vocabulary, phi, fitting.resources, reference=fitting.reference)
                yield trainer.tune(engine, regularizer, MAX_LOSS, scorer)[1]


def chosen(trials):
    return next(trial for trial in trials if trial.chosen)


def cells(tau, loss, scores, diversity) -> list[str]:
    return [f"{tau:.3g}", f"{loss:+.1%}", *(f"{scores[name]:.3f}" for name in MEASURES), f"{diversity:.1%}"]


def quality(study: Study, news=None) -> None:
    def accuracy(model) -> float:
        features, training = np.sqrt(model.transform(study.documents)), news.is_training
        classifier = LogisticRegression(C=10, max_iter=300).fit(features[training], news.labels[training])
        return classifier.score(features[~training], news.labels[~training])

    kinds = {"PLSA": {}, "top-word": {"tune": "top-words"}, "coherence, df": {"tune": "coherence"}}
    kinds["top-word, shift 2"] = {"tune": "top-words:shift=2"}
    kinds["top-word, df"] = {"tune": "top-words:counts=df,tau=1"}
    models, rows, plain = {}, [], None
    for name, tuned in kinds.items():
        options = study.options | tuned | ({"max_perplexity_loss": MAX_LOSS} if tuned else {})
        models[name] = own = [
            coocdb.TopicModel(N_TOPICS, random_state=s, **options).fit(study.documents) for s in range(3)
        ]
        topics = [model.top_words() for model in own]
        scores = {one: np.mean([study.scores(words)[one] for words in topics]) for one in MEASURES}
        tau = np.mean([chosen(model.trade_off_).tau for model in own]) if tuned else 0
        loss = np.mean(
            [one.perplexity() / plsa.perplexity() - 1 for one, plsa in zip(own, models["PLSA"], strict=True)]
        )
        diversity = np.mean([study.scorers[MEASURES[0]].score(words).diversity for words in topics])
        plain = plain or scores
        ratios = [f"{scores[one] / plain[one]:.2f}x" for one in MEASURES[:2]]
        rows.append(
            [
                name,
                *cells(tau, loss, scores, diversity),
                *ratios,
                f"{np.mean([*map(accuracy, own)]):.3f}" if news else "-",
            ]
        )
    measure.print_table(
        [study.name, "tau", "Perplexity", *MEASURES, "Diversity", "tf ratio", "df ratio", "Accuracy"], rows
    )
    before, after = (models[name][0].top_words(8) for name in ("PLSA", "top-word"))
    measure.print_table(
        ["Topic", "PLSA", "Top-word"], ([n, " ".join(before[n]), " ".join(after[n])] for n in range(0, N_TOPICS, 6))
    )


def strengths(studies: list[Study], plots: Path) -> None:
    figure = new_figure(width=9, height=6.5)
    for study, row in zip(studies, figure.subplots(len(studies), 2), strict=True):
        found = dict(zip(REGULARIZERS, study.searches((N_TOPICS, one) for one in REGULARIZERS.values()), strict=True))
        best = {"PLSA": found["top-word"][0]} | {name: chosen(trials) for name, trials in found.items()}
        rows = ([name, *cells(one.tau, one.loss, one.coherence, one.diversity)] for name, one in best.items())
        measure.print_table([study.name, "tau", "Perplexity", *MEASURES, "Diversity"], rows)
        for axes, scored in zip(row, MEASURES, strict=False):
            for name, trials in found.items():
                points = [(100 * one.loss, one.coherence[scored]) for one in trials if one.loss is not None]
                axes.plot(*zip(*(point for point in points if point[0] < 40), strict=True), ".-", label=name)
            axes.axvline(100 * MAX_LOSS, color="0.6", linestyle="--")
            axes.set(title=study.name, xlabel="perplexity lost, %", ylabel=scored)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    saved(figure, plots / "strength.png", overwrite=True)


def numbers_of_topics(studies: list[Study], plots: Path) -> None:
    figure = new_figure(width=9, height=3.4)
    for study, axes in zip(studies, figure.subplots(1, len(studies)), strict=True):
        searches = study.searches((size, REGULARIZERS[name]) for name in SWEPT for size in study.sizes)
        found = {name: [next(searches) for _ in study.sizes] for name in SWEPT}
        curves = {"PLSA": [trials[0] for trials in found[SWEPT[0]]]} | {
            name: [*map(chosen, found[name])] for name in SWEPT
        }
        values = {name: [trial.coherence["ppmi_df"] for trial in trials] for name, trials in curves.items()}
        rows = ([name, *(f"{value:.3f}" for value in own)] for name, own in values.items())
        measure.print_table([f"{study.name}, ppmi_df", *map(str, study.sizes)], rows)
        for name, own in values.items():
            axes.plot(study.sizes, own, ".-", label=name)
        axes.set(title=study.name, xlabel="topics", ylabel="ppmi_df")
        axes.legend()
    saved(figure, plots / "topics.png", overwrite=True)


if __name__ == "__main__":
    parser, parts = measure.parser(__doc__), ("quality", "strengths", "topics")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--plots", type=Path, help="the folder for the pictures; by default the work folder")
    arguments = parser.parse_args()
    print(measure.machine())
    folders = arguments.data, arguments.work
    news, lectures = topic_corpora.newsgroups(*folders), topic_corpora.postnauka(*folders)
    halves = [topic_corpora.wiki_half(*folders, parity) for parity in (0, 1)]
    english = Study("20 Newsgroups", news.matrix, news.terms, *halves, [4, 16, 48])
    russian = Study("PostNauka", lectures, None, lectures, lectures, [2, 8, 24, 48])
    if "quality" in arguments.only:
        quality(english, news)
        quality(russian)
    if "strengths" in arguments.only:
        strengths([english, russian], arguments.plots or arguments.work)
    if "topics" in arguments.only:
        numbers_of_topics([english, russian], arguments.plots or arguments.work)
