"""Time topic models beside BigARTM, tomotopy and scikit-learn, and time updates, wiki66 and the commands."""

import json
from pathlib import Path

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation

import coocdb
from coocdb.models.blocks import matrix_blocks
from coocdb.models.engine import Corpus, Engine, random_phi
from coocdb.models.reference import Reference
from coocdb.models.regularizers import Coherence, TopWords
from coocdb.models.vocabulary import matrix_vocabulary
from coocdb.query.measures import measure_of
from coocdb.resources import Resources
from tools import measure, topic_corpora
from tools.measure import timed

PASSES = 30
GIBBS_SWEEPS = 200


class Bench:
    def __init__(self, data: Path, work: Path, sizes: list[int]) -> None:
        self.data, self.work, self.sizes = data, work, sizes
        self.news, self.store = topic_corpora.newsgroups(data, work), topic_corpora.wiki_half(data, work, 0)
        self.vocabulary = matrix_vocabulary(self.news.matrix, self.news.terms)
        self.corpus = Corpus(matrix_blocks(self.news.matrix))
        self.passes(self.engine(8, Coherence(), TopWords(start=0)), 1)  # loads the kernels and the store's pages

    def engine(self, start: int | np.ndarray, *regularizers) -> Engine:
        phi = random_phi(len(self.vocabulary), start, 0) if isinstance(start, int) else start
        reference = Reference(self.store._current(), Resources.of())
        return Engine(self.vocabulary, phi, Resources.of(), regularizers=regularizers, reference=reference)

    def passes(self, engine: Engine, number: int) -> list[float]:
        return [timed(engine.offline_pass, self.corpus)[0] for _ in range(number)]

    def perplexity(self, phi: np.ndarray) -> float:
        """Every tool's Phi is scored in the same way."""
        return self.engine(phi.astype(np.float32)).perplexity(self.corpus)

    def peer(self, name: str, *arguments) -> float:
        packages = measure.BIGARTM_PACKAGES if name == "bigartm" else ("tomotopy",)
        script = Path(__file__).with_name("topic_peers.py")
        output = measure.run(measure.peer_python(self.work, name, packages), script, name, self.work, *arguments).output
        return json.loads(output.splitlines()[-1])["seconds_a_pass"]

    def beside_bigartm(self, n_passes: int, *regularizers):
        for size in self.sizes:
            engine = self.engine(size, *regularizers)
            np.save(self.work / "start.npy", engine.phi)
            theirs = self.peer("bigartm", size, n_passes, *(one.tau for one in regularizers))
            preparing, _ = timed(engine.check, regularizers)
            seconds = self.passes(engine, 1)
            difference = np.abs(engine.phi - np.load(self.work / "bigartm1.npy")).max()
            ours = np.median(seconds + self.passes(engine, n_passes - 1))
            perplexities = map(self.perplexity, (engine.phi, np.load(self.work / f"bigartm{n_passes}.npy")))
            times = f"{ours:.3f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x", f"{preparing:.1f}"
            yield size, n_passes, *times, *(f"{one:.1f}" for one in perplexities), f"{difference:.0e}"

    def plsa(self) -> None:
        measure.print_table(BESIDE_BIGARTM, self.beside_bigartm(6))

    def coherence(self) -> None:
        pairs = Reference(self.store._current(), Resources.of()).pairs(self.vocabulary, None)
        cells = pairs.matrix(measure_of("ppmi", "df"), "df", Coherence.min_count).tocoo()
        lines = map("{} {} {:.8g}\n".format, cells.row.tolist(), cells.col.tolist(), cells.data.tolist())
        (self.work / "pairs.txt").write_text("".join(lines))
        print(f"\nThe coherence regularizer, with {cells.nnz:,} cells:")
        measure.print_table(BESIDE_BIGARTM, self.beside_bigartm(3, Coherence()))

    def top_words(self) -> None:
        def rows():
            for size in self.sizes:
                plain, regularizer = self.engine(size), TopWords()
                self.passes(plain, regularizer.start)
                regularized = plain.fork([regularizer])
                # In turns, so that both meet the same noise.
                turns = [self.passes(plain, 1) + self.passes(regularized, 1) for _ in range(regularizer.start, PASSES)]
                without, with_it = np.mean(turns, axis=0)
                yield size, f"{without:.3f}", f"{with_it:.3f}", f"{with_it / without - 1:+.0%}"

        measure.print_table(["Topics", "Plain, s a pass", "Top-word, s a pass", "Added"], rows())

    def lda(self) -> None:
        def rows():
            size, matrix = self.sizes[0], self.news.matrix
            seconds = self.peer("tomotopy", size, GIBBS_SWEEPS) * GIBBS_SWEEPS
            yield "tomotopy", GIBBS_SWEEPS, seconds, np.load(self.work / "tomotopy.npy")
            seconds, model = timed(LatentDirichletAllocation(size, max_iter=3, n_jobs=-1, random_state=0).fit, matrix)
            yield "scikit-learn", 3, seconds, model.components_.T
            seconds, model = timed(coocdb.TopicModel(size).fit, matrix)
            yield "coocdb", PASSES, seconds, model.components_.T

        measure.print_table(
            [f"{self.sizes[0]} topics", "Passes", "Seconds", "s a pass", "Perplexity"],
            ((name, n, f"{s:.1f}", f"{s / n:.3f}", f"{self.perplexity(phi):.0f}") for name, n, s, phi in rows()),
        )

    def update(self) -> None:
        texts = [self.news.texts[index] for index in np.random.default_rng(0).permutation(len(self.news.texts))]
        n_old = len(texts) * 10 // 11
        with coocdb.create(measure.fresh(self.work / "growing.cooc")) as store:
            store.add(texts[:n_old])
            cases = [(size, ()) for size in self.sizes[:2]] + [(self.sizes[0], ["top-words"])]
            models = [coocdb.TopicModel(size, regularizers=own).fit(store) for size, own in cases]
            store.add(texts[n_old:])

        def rows():
            for (size, own), model in zip(cases, models, strict=True):
                before = model.top_words()
                updating, _ = timed(model.partial_fit, store.path)
                fitting, anew = timed(coocdb.TopicModel(size, regularizers=own).fit, store.path)
                kept = np.mean([len({*old} & {*new}) / 10 for old, new in zip(before, model.top_words(), strict=True)])
                ratios = f"{fitting / updating:.1f}x", f"{model.perplexity() / anew.perplexity() - 1:+.1%}"
                yield size, own[0] if own else "none", f"{updating:.2f}", f"{fitting:.2f}", *ratios, f"{kept:.0%}"

        header = ["Topics", "Regularizer", "Update, s", "Refit, s", "Ratio", "Perplexity", "Top words kept"]
        measure.print_table(header, rows())

    def commands(self) -> None:
        text, file = measure.wiki(self.data, self.work)[1], self.work / "bench.topics"
        wiki = topic_corpora.prepared(
            self.work / "wiki66.cooc", lambda new: new.add_files(text), tokenizer="whitespace"
        )
        lectures = topic_corpora.postnauka(self.data, self.work)

        def rows():
            for store, options in (
                (lectures, ""),
                (lectures, "--max-perplexity-loss 0.1"),
                (wiki, "--topics 100 --passes 5"),
                (wiki, "--topics 25 --passes 5"),
                (wiki, "--topics 25 --passes 5 --memory 128MiB"),
            ):
                run = measure.run(*measure.COOCDB, "train", store.path, file, *options.split(), "--overwrite", "--json")
                size = f"{json.loads(run.output)['terms']['text']:,}"
                yield f"`train {store.path.name} {options}`", size, f"{run.seconds:.1f}", run.memory_bytes >> 20
            run = measure.run(*measure.COOCDB, "topics", file)
            yield "`topics`", size, f"{run.seconds:.1f}", run.memory_bytes >> 20

        measure.print_table(["Command", "Words", "Seconds", "Peak MiB"], rows())


BESIDE_BIGARTM = [
    *("Topics", "Passes", "coocdb, s a pass", "BigARTM", "Ratio", "Reading pairs, s"),
    *("Perplexity", "BigARTM's", "Largest gap in Phi after one pass"),
]
PARTS = "plsa", "coherence", "top_words", "lda", "update", "commands"

if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--topics", nargs="+", type=int, default=[25, 100, 400])
    arguments = parser.parse_args()
    print(measure.machine())
    bench = Bench(arguments.data, arguments.work, arguments.topics)
    for part in arguments.only:
        getattr(bench, part)()
