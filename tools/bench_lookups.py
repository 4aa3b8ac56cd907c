"""Looking pairs up: against scipy in memory, in a store of many small additions, and from the command line."""

import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

import coocdb
from tools import measure
from tools.measure import COOCDB, best_seconds, fresh, print_table

N_SINGLE, N_BULK = 20_000, 200_000


def microseconds_each(lookup: Callable[..., object], first: Sequence[object], second: Sequence[object]) -> float:
    """The best of several passes, so the later ones are warm."""
    return best_seconds(lambda: deque(map(lookup, first[:N_SINGLE], second[:N_SINGLE]), 0), 4) / N_SINGLE * 1e6


def samples(store: coocdb.Store) -> dict[str, np.ndarray]:
    """Pairs of ranks in the list of terms."""
    random = np.random.default_rng(0)
    frequencies = np.array([entry.frequency for entry in store.terms()])
    return {
        "any words": random.integers(len(frequencies), size=(2, N_BULK)),
        "words drawn by frequency": random.choice(len(frequencies), (2, N_BULK), p=frequencies / frequencies.sum()),
        "the 1,000 most frequent": random.integers(1000, size=(2, N_BULK)),
    }


def against_scipy(store: coocdb.Store) -> Iterator[list[str]]:
    matrix, terms = store.matrix("count")
    cells = np.random.default_rng(0).integers(matrix.nnz, size=N_BULK)
    stored = np.array([matrix.indptr.searchsorted(cells, "right") - 1, matrix.indices[cells]])
    for name, (rows, columns) in ({"stored cells": stored} | samples(store)).items():
        first, second = ([terms[rank] for rank in ranks.tolist()] for ranks in (rows, columns))
        assert np.array_equal(store.counts(first, second).tf, matrix[rows, columns])
        single = microseconds_each(lambda row, column: matrix[row, column], rows.tolist(), columns.tolist())
        bulk = best_seconds(lambda rows=rows, columns=columns: matrix[rows, columns], 1) / N_BULK * 1e6
        for call, ours, theirs in (
            ("count", microseconds_each(store.count, first, second), single),
            ("score", microseconds_each(store.score, first, second), single),
            ("counts", best_seconds(lambda a=first, b=second: store.counts(a, b)) / N_BULK * 1e6, bulk),
        ):
            yield [name, f"`{call}`", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def after_small_additions(path: Path, corpus: Path) -> Iterator[list[str]]:
    with coocdb.create(fresh(path), tokenizer="whitespace") as store, corpus.open(encoding="utf-8") as lines:
        seconds = best_seconds(lambda: [store.add([line]) for line in islice(lines, 1000)], 1)
        grown = store.snapshot()
        store.compact()
        terms = [entry.word for entry in store.terms()]
        for name, ranks in samples(store).items():
            pairs = [[terms[rank] for rank in side] for side in ranks.tolist()]
            before, after = (microseconds_each(reader.count, *pairs) for reader in (grown, store.snapshot()))
            yield [name, f"{before:.2f}", f"{after:.2f}", f"{before / after:.2f}"]
        print(f"\nThe additions took {seconds:.0f} ms each and left {grown.info().segments} segments.")
    shutil.rmtree(path)


def whole_calls(store: coocdb.Store) -> Iterator[list[str]]:
    commands = {
        '`python -c "import numpy, sqlalchemy, lmdb"`': (sys.executable, "-c", "import numpy, sqlalchemy, lmdb"),
        "`coocdb pair STORE jazz blues`": (*COOCDB, "pair", store.path, "jazz", "blues"),
        "`coocdb neighbors STORE jazz`": (*COOCDB, "neighbors", store.path, "jazz"),
        "`coocdb terms STORE`": (*COOCDB, "terms", store.path),
        "`coocdb info STORE`": (*COOCDB, "info", store.path),
    }
    rounds = [[measure.run(*command).seconds for command in commands.values()] for _ in range(7)]
    yield from ([name, f"{seconds:.3f}"] for name, seconds in zip(commands, np.median(rounds, axis=0), strict=True))
    for name, call in {
        '`neighbors("jazz")`': lambda: store.neighbors("jazz"),
        '`neighbors("the")`': lambda: store.neighbors("the"),
        '`matrix("ppmi", min_count=5)`': lambda: store.matrix("ppmi", min_count=5),
        '`matrix_blocks("ppmi")`, all cells': lambda: deque(store.matrix_blocks("ppmi"), 0),
        "`check()`": store.check,
    }.items():
        yield [name, f"{best_seconds(call, 2):.3f}"]


def main() -> None:
    arguments = measure.parser(__doc__).parse_args()
    wiki10, wiki66 = measure.wiki(arguments.data, arguments.work)
    path = arguments.work / "lookups.cooc"
    print(measure.machine())
    with coocdb.create(fresh(path), tokenizer="whitespace") as store:
        store.add_files([wiki66])
        print_table(["Pairs of", "Call", "µs a pair", "scipy, µs", "Times faster"], against_scipy(store))
        print_table(["Call", "Seconds"], whole_calls(store))
    header = ["Pairs of", "After 1,000 additions, µs", "Compacted, µs", "Ratio"]
    print_table(header, after_small_additions(path, wiki10))


if __name__ == "__main__":
    main()
