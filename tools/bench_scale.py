"""Ten times wiki66 with five million terms, upkeep at wiki66's size, and adding on a Dask cluster."""

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import xxhash
from distributed import Client, LocalCluster

import coocdb
from tools import measure
from tools.bench_counting import add, median_build, run_tables
from tools.measure import COOCDB, fresh, print_table


def ten_copies(store: Path, wiki66: Path, out: Path) -> None:
    """In copy k, the words seen under 100 times get the suffix k."""
    with coocdb.open(store) as counted:
        marked = {word: f"{word}\0" if frequency < 100 else word for word, frequency, _ in counted.terms()}
    with wiki66.open(encoding="utf-8") as lines:
        text = "".join(" ".join(map(marked.__getitem__, line.split())) + "\n" for line in lines).encode()
    with out.open("wb") as copies:
        for k in range(10):
            copies.write(text.replace(b"\0", str(k).encode()))


def large(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    def row(name: str, run: measure.Measured) -> list[object]:
        info, size = json.loads(measure.run(*COOCDB, "info", store, "--json").output), measure.folder_bytes(store)
        pair = statistics.median(measure.run(*COOCDB, "pair", store, "jazz", "blues").seconds for _ in range(7))
        times = f"{run.seconds:.1f}", f"{run.seconds / info['tokens'] * 1e9:.0f}"
        disk = f"{size / 1e9:.2f}", f"{max(1, run.disk_bytes / size):.2f}"
        return [name, f"{info['tokens']:,}", f"{info['terms']:,}", *times, run.memory_bytes >> 20, *disk, f"{pair:.2f}"]

    def rows() -> Iterator[list[object]]:
        yield row("wiki10", median_build(store, wiki10))
        yield row("wiki66", median_build(store, wiki66))
        ten_copies(store, wiki66, corpus := arguments.work / "wiki660.txt")
        yield row("ten copies", add(fresh(store), corpus))
        corpus.unlink()

    header = ["Corpus", "Tokens", "Terms", "Seconds", "ns a token", "Peak MiB", "GB", "Peak disk, times", "`pair`, s"]
    print_table(header, rows())


def upkeep(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    other, small = arguments.work / "other.cooc", arguments.work / "small.txt"
    small.write_text("a single short document\n")

    def stopped_and_resumed() -> Iterator[tuple[str, float]]:
        options = "--tokenizer", "whitespace", "--memory", "512MiB"
        yield "`add --memory 512MiB`", add(fresh(store), wiki66, *options[2:]).seconds
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job passes on that it ignores Ctrl-C
        process = subprocess.Popen([*COOCDB, "add", fresh(store), wiki66, *options], stderr=subprocess.DEVNULL)
        while len(list(store.glob("segments/*.done"))) < 2:
            time.sleep(0.05)
        time.sleep(0.3)
        yield (
            "from Ctrl-C, after two of its runs, to its exit",
            measure.best_seconds(lambda: (process.send_signal(signal.SIGINT), process.wait()), 1),
        )
        resumed = add(store, wiki66, *options[2:], "--json")
        assert json.loads(resumed.output)["resumed_runs"] >= 2
        yield "the same `add` again", resumed.seconds

    def rows() -> Iterator[tuple[str, float]]:
        yield from stopped_and_resumed()
        add(store, small, "--compact")
        yield "`remove` of one document from its one segment", measure.run(*COOCDB, "remove", store, small).seconds
        yield "`backup`", measure.run(*COOCDB, "backup", store, fresh(other)).seconds
        yield "`check`", measure.run(*COOCDB, "check", other).seconds
        add(fresh(other), wiki10)
        merge = "merge", other, store, "--allow-repeats", "--compact"
        yield "`merge --compact` into wiki10", measure.run(*COOCDB, *merge).seconds

    print_table(["On wiki66", "Seconds"], ([name, f"{seconds:.1f}"] for name, seconds in rows()))
    shutil.rmtree(other)


def counts_digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with coocdb.open(path) as store:
        digest.update(repr(store.terms()).encode())
        for counts in ("tf", "df"):
            matrix, _ = store.matrix("count", counts)
            for array in (matrix.indptr, matrix.indices, matrix.data):
                digest.update(array.data)
    return digest.hexdigest()


def cluster(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    def rows(client: Client) -> Iterator[list[str]]:
        scheduler = "--scheduler", client.scheduler.address
        add(fresh(store), wiki10, *scheduler)  # the workers load their kernels
        local, expected = median_build(store, wiki66).seconds, counts_digest(store)
        yield ["local, 2 threads", f"{local:.1f}", "1.00"]
        victim = min(client.run(os.getpid).values())
        for name in ("2 workers of 1 thread", "the same, one killed midway and restarted"):
            if "killed" in name:
                threading.Timer(local / 2, os.kill, [victim, signal.SIGKILL]).start()
            seconds = (
                add(fresh(store), wiki66, *scheduler) if "killed" in name else median_build(store, wiki66, *scheduler)
            ).seconds
            assert counts_digest(store) == expected
            yield [name, f"{seconds:.1f}", f"{seconds / local:.2f}"]

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as workers, Client(workers) as client:
        print_table(["Adding wiki66", "Seconds", "Times local"], rows(client))


if __name__ == "__main__":
    run_tables(__doc__, {"large": large, "upkeep": upkeep, "cluster": cluster})
