"""Coherence beside topica and gensim; rescoring; corpora of other shapes; the commands; agreement with people."""

import json
import os
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
from scipy.stats import spearmanr

import coocdb
from coocdb.coherence.measures import DEFINITIONS
from tools import measure
from tools.measure import timed

PEER_PACKAGES = ("gensim==4.4.0", "topica==0.62.*")
RATED_SETS = ("lau2016_wiki", "hoyle2021_wikitext")
COMPARED = ("c_npmi", "c_v")
REPEATS = 5


def just_opened(path: Path, topics: list[list[str]], name: str) -> tuple[float, list[float]]:
    """The median time to open a store and score, and the scores."""

    def score() -> list[float]:
        with coocdb.open(path) as store:
            return store.coherence(topics, name).scores

    runs = [timed(score) for _ in range(REPEATS)]
    return median(seconds for seconds, _ in runs), runs[0][1]


def link_or_copy(source: str, target: str) -> None:
    (os.link if source.endswith(".mdb") else shutil.copy)(source, target)  # a segment never changes


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.work = work
        self.texts = dict(zip(("wiki10", "wiki66"), measure.wiki(data, work), strict=True))
        self.stores = {name: text.with_suffix(".cooc") for name, text in self.texts.items()}
        for name, path in self.stores.items():
            if not path.exists():
                with coocdb.create(path, tokenizer="whitespace") as store:
                    store.add_files(self.texts[name])
        self.rated = {}
        for name in RATED_SETS:
            rows = [line.split("\t") for line in (data / "topics" / f"{name}.tsv").read_text().splitlines()]
            self.rated[name] = [(words.split(), float(rating)) for words, rating in rows]
        self.topics = {name: [words for words, _ in self.covered(name, RATED_SETS[0])] for name in self.stores}
        with coocdb.open(self.stores["wiki66"]) as store:
            store.coherence([["new york", "city"]], "c_v")  # loads the kernels
            store.coherence(self.topics["wiki66"], "ppmi_df")
            frequent = [term.word for term in store.terms(100)]
        self.frequent = [frequent[start : start + 10] for start in range(0, 100, 10)]

    def covered(self, corpus: str, rated_set: str) -> list[tuple[list[str], float]]:
        """The rated topics whose every word is a term of the corpus, as the peers need."""
        with coocdb.open(self.stores[corpus]) as store:
            return [topic for topic in self.rated[rated_set] if all(word in store for word in topic[0])]

    def peers(self) -> Iterator[list[object]]:
        """Corpus | Topics | Measure | coocdb | Peer | Its time | Ratio | Mean | Peer's mean | Largest difference"""
        python, jobs_file = measure.peer_python(self.work, "coherence", PEER_PACKAGES), self.work / "coherence.json"
        rated, hundred = self.topics["wiki66"], {"100 rated": self.topics["wiki10"][:100]}
        frequent = {"1 of the 10 most frequent words": self.frequent[:1], "10 of the 100 most frequent": self.frequent}
        for peer, corpus, sets in (
            ("topica", "wiki66", {f"{len(rated)} rated": rated} | frequent),
            ("topica", "wiki10", hundred),
            ("gensim", "wiki10", hundred),
        ):
            jobs = [(title, name) for title in sets for name in COMPARED]
            jobs_file.write_text(json.dumps([[name, sets[title]] for title, name in jobs]))
            script = Path(__file__).with_name("coherence_peer.py")
            results = json.loads(measure.run(python, script, peer, self.texts[corpus], jobs_file).output)
            for (title, name), (peer_seconds, peer_scores) in zip(jobs, results, strict=True):
                seconds, scores = just_opened(self.stores[corpus], sets[title], name)
                times = [ms(seconds), peer, f"{peer_seconds:.2f} s", f"{peer_seconds / seconds:.0f}x"]
                means = [f"{np.mean(one):.7f}" for one in (scores, peer_scores)]
                yield [corpus, title, name, *times, *means, f"{np.abs(np.subtract(scores, peer_scores)).max():.0e}"]

    def rescoring(self) -> Iterator[list[object]]:
        """Measure | `coherence` | Kept scorer, first call | After a 1% addition | Ratio | One new word in each topic"""
        topics, path = self.topics["wiki66"], measure.fresh(self.work / "coherence.cooc")
        seen = {word for topic in topics for word in topic}
        others = dict.fromkeys(word for topic, _ in self.rated[RATED_SETS[1]] for word in topic if word.isalpha())
        changed = [
            [*own[:9], new] for own, new in zip(topics, (one for one in others if one not in seen), strict=False)
        ]
        with self.texts["wiki66"].open() as lines, coocdb.open(self.stores["wiki66"]) as store:
            addition = list(islice(lines, store.info().documents // 100))

        def grow(name: str) -> list[float]:
            shutil.copytree(self.stores["wiki66"], measure.fresh(path), copy_function=link_or_copy)
            with coocdb.open(path) as store:
                scorer = store.scorer(name)
                first, _ = timed(scorer.score, topics)
                store.add(addition)
                again, report = timed(scorer.score, topics)
                assert report == store.coherence(topics, name)
                return [first, again, timed(scorer.score, changed)[0]]

        for name in (*COMPARED, "u_mass", "ppmi_df"):
            first, again, moved = np.median([grow(name) for _ in range(3)], axis=0)
            fresh = just_opened(self.stores["wiki66"], topics, name)[0]
            yield [name, ms(fresh), ms(first), ms(again), f"{min(fresh, first) / again:.1f}x", ms(moved)]
        measure.fresh(path)

    def agreement(self) -> Iterator[list[object]]:
        """Measure | Lau, covered | Lau, all | Hoyle, covered | Hoyle, all"""
        sets = [part for name in RATED_SETS for part in (self.covered("wiki66", name), self.rated[name])]
        yield ["topics", *map(len, sets)]
        with coocdb.open(self.stores["wiki66"]) as store:
            for name, width in [*((name, None) for name in DEFINITIONS), ("c_npmi", 110), ("c_npmi", "document")]:
                cells = []
                for rated in sets:
                    try:
                        scores = store.coherence([words for words, _ in rated], name, width=width).scores
                        cells.append(f"{spearmanr(scores, [rating for _, rating in rated]).statistic:.2f}")
                    except coocdb.UsageError:
                        cells.append("has phrases")
                yield [f"{name}, width {width}" if width else name, *cells]


def main() -> None:
    parts = ("peers", "rescoring", "agreement")
    parser = measure.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    bench = Bench(arguments.data, arguments.work)
    print(measure.machine())
    for part in (getattr(bench, name) for name in arguments.only):
        measure.print_table(part.__doc__.split(" | "), part())


if __name__ == "__main__":
    main()
