"""Time and peak memory of every command, public method and endpoint, on corpora of many shapes."""

import json
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from scipy.sparse import random_array

import coocdb
from coocdb.cli import make_app
from tools import measure
from tools.bench_service import batch_of, get, post, send_all, served
from tools.measure import COOCDB, Measured, fresh
from tools.shapes import Shape, add_unmerged, all_shapes

Timings = Iterator[tuple[str, Measured]]
N_BULK, N_TEXTS = 100_000, 1000
TOPICS = {"n_topics": 20, "n_passes": 5}
# Each of these commands makes that one call of a store's.
TIMED_AS_COMMANDS = {"add_files", "backup", "check", "compact", "export", "extract", "merge", "remove"}


class Bench:
    """One shape's store, the questions that it is asked, and the models trained on it."""

    def __init__(self, shape: Shape, work: Path) -> None:
        self.folder = fresh(work / "shapes")
        self.folder.mkdir()
        self.store, self.copy, self.model, self.vectors = (self.folder / name for name in ("s", "copy", "m", "v.npz"))
        self.adding = measure.run(*COOCDB, "add", self.store, shape.input, *shape.options)
        if shape.n_segments > 1:
            add_unmerged(self.store, shape)
        with coocdb.open(self.store) as store:
            self.info, listed = store.info(), store.terms(50_000)
        self.words, random = [entry.word for entry in listed], np.random.default_rng(0)
        self.min_frequency = listed[min(len(listed) // 4, 10_000)].frequency
        self.u, self.v = self.words[0], self.words[200]
        self.topics = random.choice(self.words[50:3000], (100, 10)).tolist()
        self.pairs = random.choice(np.array(self.words, object), (2, N_BULK)).tolist()
        self.texts = [" ".join(self.pairs[0][start::N_TEXTS]) for start in range(N_TEXTS)]
        self.files = {
            "more.txt": self.texts,
            "topics.txt": map(" ".join, self.topics),
            "rated.txt": (f"{topic[0]} {topic[1]} {number}" for number, topic in enumerate(self.topics)),
            "labelled.jsonl": (json.dumps({"text": text, "label": n % 2}) for n, text in enumerate(self.texts)),
        }
        for name, lines in self.files.items():
            (self.folder / name).write_text("\n".join(lines), encoding="utf-8")

    def commands(self) -> Timings:
        store, copy, file = self.store, self.copy, self.folder.joinpath
        yield "add", self.adding
        for command, *arguments in (
            ("info", store),
            ("terms", store),
            ("pair", store, self.u, self.v),
            ("neighbors", store, self.u),
            ("concordance", store, self.u, self.v),
            ("coherence", store, file("topics.txt")),
            ("check", store),
            ("export", store, file("pairs.npz"), "--measure", "ppmi", "--min-count", 2),
            ("extract", store, file("extract"), "--min-count", 5),
            ("train", store, self.model, "--topics", TOPICS["n_topics"], "--passes", TOPICS["n_passes"]),
            ("topics", self.model),
            ("embed", store, self.vectors, "--dim", 100, "--min-frequency", self.min_frequency),
            ("similar", self.vectors, self.v),
            ("evaluate", self.vectors, "--pairs", file("rated.txt"), "--documents", file("labelled.jsonl")),
            ("backup", store, copy),
            ("add, 1,000 more", copy, file("more.txt")),
            ("compact", copy),
            ("remove", copy, file("more.txt")),
            ("merge", copy, store, "--allow-repeats", "--compact"),
        ):
            yield command, measure.run(*COOCDB, command.split(",")[0], *arguments)
        fresh(copy)

    def methods(self) -> Timings:
        matrix = random_array((N_TEXTS, len(self.words)), density=100 / len(self.words), rng=0)
        queries: dict[str, Callable[[coocdb.Store], object]] = {
            "info": lambda store: store.info(),
            "batches, listed_words, snapshot": lambda store: (store.batches(), store.listed_words(), store.snapshot()),
            "count": lambda store: store.count(self.u, self.v),
            "score": lambda store: store.score(self.u, self.v),
            "counts": lambda store: store.counts(*self.pairs),
            "scores": lambda store: store.scores(*self.pairs),
            "neighbors": lambda store: store.neighbors(self.u),
            "terms": lambda store: store.terms(1000),
            "near_spellings": lambda store: store.near_spellings(self.v + "q"),
            "matrix": lambda store: store.matrix(min_count=2, min_frequency=self.min_frequency),
            "matrix_blocks": lambda store: deque(store.matrix_blocks(), 0),
            "coherence, scorer": lambda store: store.coherence(self.topics),
            "explain": lambda store: store.explain(self.topics[0]),
            "concordance": lambda store: store.concordance(self.u, self.v),
        }
        for name, query in queries.items():
            yield name, measure.call(partial(self._just_opened, query))
        yield from self._models()
        with coocdb.open(self.store) as store:
            model, embedding = coocdb.load_model(self.model), coocdb.WordEmbedding.load(self.vectors)
            yield "add", measure.call(partial(store.add, self.texts))
            yield "TopicModel.partial_fit", measure.call(partial(model.partial_fit, store))
            yield "WordEmbedding.partial_fit", measure.call(partial(embedding.partial_fit, store))
            yield "add_matrix", measure.call(partial(store.add_matrix, matrix, self.words))

    def _just_opened(self, query: Callable[[coocdb.Store], object]) -> None:
        with coocdb.open(self.store) as store:
            query(store)

    def _models(self) -> Timings:
        model, space = coocdb.load_model(self.model), coocdb.load_model(self.vectors)
        plain, of_pairs = coocdb.TopicModel(**TOPICS), TOPICS | {"min_frequency": self.min_frequency}
        regularized = coocdb.TopicModel(**TOPICS, regularizers="top-words:start=2")
        for name, call in {
            "TopicModel.fit, top-words": lambda: regularized.fit(self.store),
            "TopicModel.transform, perplexity": lambda: (model.transform(self.texts), model.perplexity(self.texts)),
            "TopicModel.to_pyldavis": lambda: model.to_pyldavis(self.store),
            "TopicModel.top_words, save, load": lambda: self._round_trip(model),
            "sweep_topics, 5 and 10": lambda: list(coocdb.sweep_topics(plain, self.store, [5, 10])),
            "TopicHierarchy.fit, 5 and 10": lambda: coocdb.TopicHierarchy([5, 10], plain).fit(self.store),
            "BTM.fit": lambda: coocdb.BTM(**of_pairs).fit(self.store),
            "WNTM.fit": lambda: coocdb.WNTM(**of_pairs).fit(self.store),
            "WordVectors.similar": lambda: space.similar(self.v),
            "WordVectors.documents": lambda: [space.documents(self.texts, way) for way in ("average", "inference")],
            "WordVectors.search": lambda: space.search(self.texts[:10], self.texts),
            "WordVectors.top_words, save, load": lambda: self._round_trip(space),
        }.items():
            yield name, measure.call(call)

    def _round_trip(self, model) -> None:
        model.top_words()
        model.save(file := self.folder / "saved", overwrite=True)
        coocdb.load_model(file)

    def endpoints(self) -> Timings:
        start = time.perf_counter()
        with served(self.store, "--model", self.vectors) as (port, pid):
            server = psutil.Process(pid)
            yield "serve, until it answers", measure.call(lambda: send_all(port, [get("/info")]), server, start)
            requests = {
                "/info": get("/info"),
                "/pair": get("/pair", u=self.u, v=self.v),
                "/pairs": batch_of(list(islice(zip(*self.pairs, strict=True), 10_000))),
                "/neighbors": get("/neighbors", word=self.u),
                "/terms": get("/terms", prefix=self.v[0]),
                "/spellings": get("/spellings", word=self.v + "q"),
                "/concordance": get("/concordance", u=self.u, v=self.v),
                "/coherence": post("/coherence", topics=self.topics),
                "/service/{measure}": get("/service/npmi", words=" ".join(self.topics[0])),
                "/topics": get("/topics"),
                "/similar": get("/similar", word=self.v),
            }
            ((_, spec, _),) = send_all(port, [get("/openapi.json")])
            assert requests.keys() == json.loads(spec)["paths"].keys()
            for path, request in requests.items():
                yield path, measure.call(partial(self._ask, port, request), server)

    @staticmethod
    def _ask(port: int, request: bytes) -> None:
        ((status, body, _),) = send_all(port, [request])
        assert status == 200, body


def require_all_timed(tables: dict[str, dict[str, list[str]]]) -> None:
    timed = {part: {name for row in rows for name in row.split(", ")} for part, rows in tables.items()}
    commands = {command.callback.__name__ for command in make_app().registered_commands}
    assert commands - timed["commands"] == {"demo", "serve"}
    methods = {name for name in dir(coocdb.Store) if name[0] != "_" and callable(getattr(coocdb.Store, name))}
    assert methods - timed["methods"] == TIMED_AS_COMMANDS | {"close"}


def main() -> None:
    parser = measure.parser(__doc__)
    parser.add_argument("--shapes", nargs="+", help="by default, all")
    arguments = parser.parse_args()
    shapes = all_shapes(arguments.data, arguments.work)
    names = arguments.shapes or list(shapes)
    tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for number, name in enumerate(["tiny", *names]):  # the first round compiles and loads the kernels
        if number == 1:
            tables.clear()
        bench = Bench(shapes[name], arguments.work)
        for size in "documents", "tokens", "terms", "cells", "bytes":
            tables["sizes"][f"{size}, millions"].append(f"{getattr(bench.info, size) / 1e6:.3g}")
        for part, scale in zip(("commands", "endpoints", "methods"), (1, 1000, 1000), strict=True):
            for row, run in getattr(bench, part)():
                seconds = run.seconds * scale
                cell = f"{seconds:,.{1 if seconds < 10 else 0}f} / {run.memory_bytes >> 20}"
                tables[part][row].append(cell)
                print(name, row, cell, sep=": ", file=sys.stderr)
    fresh(bench.folder)
    require_all_timed(tables)
    print(measure.machine())
    for title, rows in zip(TITLES, tables.values(), strict=True):
        measure.print_table([title, *names], ([row, *cells] for row, cells in rows.items()))


TITLES = "Store", "Command: s / peak MiB", "Endpoint: ms / the service's peak MiB", "Method: ms / MiB gained"

if __name__ == "__main__":
    main()
