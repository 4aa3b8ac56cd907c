"""Word vectors, hierarchies and short-text models, beside gensim's skip-gram and bitermplus.

python -m tools.bench_vectors DATA WORK [--only PART...]

Defaults were chosen on every third line of MEN, so the other two thirds are shown too.
"""

import json
import lzma
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import normalized_mutual_info_score

import coocdb
from coocdb.vectors.evaluation import read_rated_pairs
from tools import measure
from tools.topic_corpora import prepared

PARTS = "speed", "quality", "use", "grid", "categories", "imdb", "short_texts", "translation"
RATINGS = "MEN", "MEN, untuned two thirds", "SimLex-999", "WS-353"
PUBLISHED = {
    "published probabilistic, 400 (Ostroukhov, 2019)": (0.607, "", 0.219, 0.508),
    "published GloVe, 300 (the same source)": (0.737, "", 0.371, 0.543),
}
GRID = {
    "theta, offline, 300": {},
    "phi_bayes, offline": {"vectors": "phi_bayes"},
    "theta, online": {"batch_size": 3000},
    "phi_bayes, online": {"vectors": "phi_bayes", "batch_size": 3000},
    "100 dimensions": {"dim": 100},
    "500 dimensions": {"dim": 500},
    "counts in place of PPMI, nothing cut": {"measure": "count", "sparsity": 0},
    **{
        text: {"regularizers": [text]}
        for text in (
            "sparse-theta:tau=0.1,start=2",
            "smooth-theta:tau=0.1",
            "sparse-phi:tau=0.1,start=2",
            "sparse-phi:tau=1,start=2",
            "decorrelation:tau=1e4",
        )
    },
}


class Benchmark:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.own = data, work, work / "vectors"
        self.own.mkdir(parents=True, exist_ok=True)
        men, simlex, ws = (read_rated_pairs(data / f"wordsim/{name}.tsv") for name in ("men", "simlex999", "ws353"))
        self.rated = men, men[1::3] + men[2::3], simlex, ws

    def speed(self) -> None:
        """Whole processes, from the text on."""
        store = measure.fresh(self.own / "wiki66.cooc")
        text = measure.wiki(self.data, self.work)[1]
        adding = measure.run(*measure.COOCDB, "add", store, text, "--tokenizer", "whitespace", "--window", 5)
        kinds = {"probabilistic": "", "svd": " --method svd", "hierarchy": " --levels 20,100,400"}
        runs = {
            f"`add`, then `embed{options}`": measure.run(*measure.COOCDB, *self._embedding(name, *options.split()))
            for name, options in kinds.items()
        }
        for run in runs.values():
            run.seconds, run.memory_bytes = run.seconds + adding.seconds, max(run.memory_bytes, adding.memory_bytes)
        python = measure.peer_python(self.work, "gensim", ["gensim"])
        peer = measure.run(python, Path(__file__).with_name("skipgram_peer.py"), text, self.own / "skipgram.bin")
        rows = (
            (name, f"{run.seconds:.1f}", f"{peer.seconds / run.seconds:.1f}", run.memory_bytes >> 20)
            for name, run in ({"skip-gram": peer} | runs).items()
        )
        measure.print_table(["From text to vectors", "Seconds", "Times faster", "Peak MiB"], rows)

    def use(self) -> None:
        """Of the vectors that `speed` left. The update follows an addition of 300 newsgroup posts to a copy."""
        space = coocdb.load_model(saved := self.own / "probabilistic.npz")
        for name in "updated.npz", "exported.bin", "exported.txt":
            seconds = measure.best_seconds(partial(space.save, self.own / name, overwrite=True), 1)
            print(f"\nSaving {name}: {seconds:.1f} s, {(self.own / name).stat().st_size / 2**20:.0f} MiB")
        grown = shutil.copytree(self.own / "wiki66.cooc", measure.fresh(self.own / "grown.cooc"))
        with coocdb.open(grown) as store:
            store.add(one["text"] for one in self._records("labelled/20ng.jsonl.xz")[:300])
        self._time(
            {
                "similar": ("similar", saved, "jaguar"),
                "similar, word2vec text": ("similar", self.own / "exported.txt", "jaguar"),
                "evaluate --pairs": ("evaluate", saved, "--pairs", self.data / "wordsim/men.tsv"),
                "embed --update": ("embed", grown, self.own / "updated.npz", "--update"),
            }
        )
        print("\nAfter the update:", *self._scores(coocdb.load_model(self.own / "updated.npz")))
        print(f"\nsimilar from Python: {measure.best_seconds(lambda: space.similar('jaguar')) * 1e3:.1f} ms")

    def quality(self) -> None:
        """Of the files that `speed` left."""

        def rows(store: coocdb.Store) -> Iterator[tuple[object, ...]]:
            for name in "skipgram.bin", "svd.npz", "probabilistic.npz", "hierarchy.npz":
                space = coocdb.load_model(self.own / name)
                described = f"{space.zeros:.0%}", f"{store.coherence(space.top_words()).mean:.3f}"
                yield name, *self._scores(space), *described

        with coocdb.open(self.own / "wiki66.cooc") as store:
            measure.print_table(["vectors", *RATINGS, "zeros", "c_npmi"], rows(store))
        self._print_coverage(coocdb.load_model(self.own / "probabilistic.npz"))

    def grid(self) -> None:
        text = measure.wiki(self.data, self.work)[1]
        store = prepared(self.own / "wiki66.cooc", lambda new: new.add_files([text]), tokenizer="whitespace", window=5)

        def rows() -> Iterator[tuple[object, ...]]:
            for name, options in GRID.items():
                space = coocdb.WordEmbedding(**{"dim": 300, "min_frequency": 50} | options).fit(store).vectors_
                yield name, *self._scores(space), " / ".join(self._scores(space, "dot"))
            yield from ((name, *scores, "") for name, scores in PUBLISHED.items())

        measure.print_table(["vectors", *RATINGS, "the same by dot product"], rows())

    def categories(self) -> None:
        train, test = self._split("20ng")
        store = self._stored("20ng", train, text_field="text", tag_field="label")
        texts, labels = [one["text"] for one in test], np.array([one["label"] for one in test])
        rows, spaces = [], {}
        for weight in 0.1, 1, 3:
            embedding = coocdb.WordEmbedding(min_frequency=10, modalities={"text": 1, "label": weight})
            space = spaces[weight] = embedding.fit(store).vectors_
            predicted = np.array(space.terms("label"))[space.predict(texts, "label").argmax(axis=1)]
            rows.append((weight, f"{np.mean(predicted == labels):.3f}"))
        measure.print_table(["weight of the labels", "accuracy"], rows)
        nearest = {label: spaces[1].similar(label, 6, modality="label") for label in sorted(space.terms("label"))}
        listed = ((label, " ".join(one.word for one in found)) for label, found in nearest.items())
        measure.print_table(["label", "nearest words"], listed)

    def imdb(self) -> None:
        store = self._stored("imdb", self._split("imdb")[0], text_field="text")
        models = {
            "Wikipedia": coocdb.load_model(self.own / "probabilistic.npz"),
            "the training reviews": coocdb.WordEmbedding(min_frequency=20).fit(store),
        }
        rows = (
            (name, score.features, f"{score.accuracy:.3f}", f"{score.f1:.3f}")
            for name, model in models.items()
            for score in coocdb.evaluate_classification(
                model, self.data / "labelled/imdb.jsonl.xz", split_field="split"
            )
        )
        measure.print_table(["vectors from", "features", "accuracy", "F1"], rows)

    def short_texts(self) -> None:
        """From texts in memory to each text's topic, with bitermplus's window and every word."""
        records = self._records("labelled/searchsnippets.jsonl.xz")
        texts, labels = [one["text"] for one in records], [one["label"] for one in records]
        (file := self.own / "snippets.txt").write_text("\n".join(texts))
        python = measure.peer_python(self.work, "bitermplus", ["bitermplus"])

        def peer(seed: int) -> tuple[float, list[int]]:
            found = json.loads(
                measure.run(python, Path(__file__).with_name("bitermplus_peer.py"), file, 8, seed).output
            )
            return found["seconds"], found["topics"]

        def ours(kind: type, seed: int, **options: object) -> tuple[float, list[int]]:
            start = time.perf_counter()
            model = kind(8, min_documents=1, stop_words=None, random_state=seed, **options)
            topics = model.fit_transform(texts).argmax(axis=1)
            return time.perf_counter() - start, topics

        def row(name: str, runs: list[tuple[float, list[int]]]) -> tuple[object, ...]:
            scores = [normalized_mutual_info_score(labels, topics) for _, topics in runs]
            seconds = np.mean([seconds for seconds, _ in runs])
            return name, f"{np.mean(scores):.3f}", " ".join(f"{one:.3f}" for one in scores), f"{seconds:.2f}"

        ours(coocdb.BTM, 0)  # loads the kernels
        seeds = 1, 2, 3
        rows = [row(kind.KIND, [ours(kind, seed, window=14) for seed in seeds]) for kind in (coocdb.BTM, coocdb.WNTM)]
        rows.append(row("TopicModel", [ours(coocdb.TopicModel, seed) for seed in seeds]))
        rows.append(row("bitermplus", [peer(seed) for seed in seeds]))
        measure.print_table(["model", "NMI", "by seed", "seconds"], rows)

    def translation(self) -> None:
        pages = self._records("parallel/libreoffice_help_en_ru.jsonl.xz")
        pages = [pages[index] for index in np.random.default_rng(0).permutation(len(pages))]
        test, train = pages[: len(pages) // 5], pages[len(pages) // 5 :]
        store = self._stored("help", train, text_field="en", modality="en", field="ru")
        space = coocdb.WordEmbedding(modalities=["en", "ru"]).fit(store).vectors_

        def rows() -> Iterator[tuple[object, ...]]:
            for method in "average", "inference":
                for source, target in ("en", "ru"), ("ru", "en"):
                    queries, documents = ([page[name] for page in test] for name in (source, target))
                    found = space.search(queries, documents, 1, modality=source, to=target, method=method, why=0)
                    right = sum(bool(best) and best[0][0] == number for number, best in enumerate(found))
                    yield method, f"{source} to {target}", f"{right / len(test):.3f}"

        measure.print_table(["documents by", "direction", f"first of {len(test)}"], rows())
        words = "table", "font", "print", "date"
        measure.print_table(
            ["word", "nearest"], ((w, [one.word for one in space.similar(w, 3, to="ru")]) for w in words)
        )

    def _time(self, commands: dict[str, tuple[object, ...]]) -> None:
        runs = ((name, measure.run(*measure.COOCDB, *arguments)) for name, arguments in commands.items())
        rows = ((name, f"{run.seconds:.1f}", f"{run.memory_bytes / 2**30:.2f}") for name, run in runs)
        measure.print_table(["command", "seconds", "GiB"], rows)

    def _embedding(self, name: str, *options: object) -> tuple[object, ...]:
        return (
            "embed",
            self.own / "wiki66.cooc",
            self.own / f"{name}.npz",
            "--min-frequency",
            50,
            "--overwrite",
            *options,
        )

    def _scores(self, space: coocdb.WordVectors, similarity: str = "cosine") -> list[str]:
        return [f"{coocdb.evaluate_similarity(space, pairs, similarity).spearman:.3f}" for pairs in self.rated]

    def _print_coverage(self, space: coocdb.WordVectors) -> None:
        shares = [f"{coocdb.evaluate_similarity(space, pairs).coverage:.1%}" for pairs in self.rated]
        print(f"\n{len(space.terms()):,} words; coverage {', '.join(shares)}")

    def _records(self, name: str) -> list[dict[str, str]]:
        with lzma.open(self.data / name) as lines:
            return list(map(json.loads, lines))

    def _split(self, name: str) -> list[list[dict[str, str]]]:
        records = self._records(f"labelled/{name}.jsonl.xz")
        return [[one for one in records if one["split"] == split] for split in ("train", "test")]

    def _stored(self, name: str, records: list[dict[str, str]], **options: object) -> coocdb.Store:
        def fill(store: coocdb.Store) -> None:
            (file := self.own / f"{name}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
            store.add_files([file], **options)

        return prepared(self.own / f"{name}.cooc", fill)


if __name__ == "__main__":
    parser = measure.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    print(measure.machine())
    benchmark = Benchmark(arguments.data, arguments.work)
    for part in arguments.only:
        getattr(benchmark, part)()
