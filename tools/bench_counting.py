"""Adding a corpus: against DuckDB and BigARTM, under memory budgets and thread counts, and as a store grows."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tools import measure
from tools.measure import COOCDB, Measured, fresh, print_table

IN_100_ADDITIONS = """
import sys, coocdb
with coocdb.create(sys.argv[1], tokenizer="whitespace") as store:
    for file in sys.argv[2:]:
        store.add_files([file])
"""


def add(store: Path, corpus: Path, *options: object, tokenizer: str = "whitespace") -> Measured:
    return measure.run(*COOCDB, "add", store, corpus, "--tokenizer", tokenizer, *options, watch=store)


def median_build(store: Path, corpus: Path, *options: object, tokenizer: str = "whitespace") -> Measured:
    runs = [add(fresh(store), corpus, *options, tokenizer=tokenizer) for _ in range(3)]
    return sorted(runs, key=lambda run: run.seconds)[1]


def totals(store: Path) -> tuple[int, int, int]:
    info = json.loads(measure.run(*COOCDB, "info", store, "--json").output)
    return info["terms"], info["cells"], info["modalities"]["text"]["tf_total"]


def against_peers(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    duckdb = (
        measure.peer_python(arguments.work, "duckdb", ["duckdb"]),
        measure.peer_script(arguments, "duckdb_count.py"),
    )
    found = []

    def rows() -> Iterator[list[object]]:
        for corpus in (wiki10, wiki66):
            ours = median_build(store, corpus)
            found.append([corpus.stem, *totals(store), measure.folder_bytes(store)])
            runs = {"coocdb": ours, "coocdb, `words` tokenizer": median_build(store, corpus, tokenizer="words")}
            runs["DuckDB"] = measure.run(*duckdb, corpus, 10)
            assert json.loads(runs["DuckDB"].output)["tf"] == found[-1][3]
            if corpus == wiki10:
                python = measure.peer_python(arguments.work, "bigartm", measure.BIGARTM_PACKAGES)
                script = measure.peer_script(arguments, "bigartm_peer.py")
                with tempfile.TemporaryDirectory(dir=arguments.work) as out:
                    runs["BigARTM, with its PPMI files"] = peer = measure.run(python, script, "count", corpus, 10, out)
                peer.seconds = json.loads(peer.output)["seconds"]  # without converting its input
            for name, run in runs.items():
                yield [
                    corpus.stem,
                    name,
                    f"{run.seconds:.1f}",
                    f"{run.seconds / ours.seconds:.2f}",
                    run.memory_bytes >> 20,
                ]

    print_table(["Corpus", "Tool", "Seconds", "Times coocdb's", "Peak MiB"], rows())
    header = ["Corpus", "Terms", "Cells", "Sum of tf", "Bytes on disk"]
    print_table(header, ([name, *(f"{number:,}" for number in numbers)] for name, *numbers in found))


def under_budgets(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    found = set()

    def rows() -> Iterator[list[object]]:
        for memory in ("2GiB", "1GiB", "512MiB", "256MiB"):
            for jobs in dict.fromkeys([os.cpu_count(), 1]):
                run = add(fresh(store), wiki66, "--memory", memory, "--jobs", jobs)
                found.add(totals(store))
                temporary = max(0, run.disk_bytes - measure.folder_bytes(store))
                yield [memory, jobs, f"{run.seconds:.1f}", run.memory_bytes >> 20, f"{temporary / 1e6:.0f}"]

    print_table(["`--memory`", "`--jobs`", "Seconds", "Peak MiB", "Temporary disk, MB"], rows())
    assert len(found) == 1, found


def as_it_grows(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    lines = wiki66.read_bytes().splitlines(keepends=True)
    with tempfile.TemporaryDirectory(dir=arguments.work) as scratch:
        parts = [Path(scratch, f"{index}.txt") for index in range(100)]
        for index, part in enumerate(parts):
            part.write_bytes(b"".join(lines[len(lines) * index // 100 : len(lines) * (index + 1) // 100]))
        whole = median_build(store, wiki66)
        expected = totals(store)
        to_full = sorted(add(store, part).seconds for part in parts[20:80:20])[1]
        to_empty = sorted(add(fresh(store), part).seconds for part in parts[20:80:20])[1]
        in_parts = measure.run(sys.executable, "-c", IN_100_ADDITIONS, fresh(store), *parts)
    n_segments = len(list(store.glob("segments/*")))
    compaction = measure.run(*COOCDB, "compact", store)
    assert totals(store) == expected
    rows = [
        ("1% more, to wiki66", to_full, "the same to an empty store", to_empty),
        ("wiki66 in 100 additions from one process", in_parts.seconds, "one build", whole.seconds),
        (f"`compact` of the {n_segments} segments that these leave", compaction.seconds, "one build", whole.seconds),
    ]
    header = ["Work", "Seconds", "Against", "Seconds", "Ratio"]
    print_table(header, ([work, f"{a:.2f}", base, f"{b:.2f}", f"{a / b:.2f}"] for work, a, base, b in rows))


def first_use(arguments: argparse.Namespace, store: Path, wiki10: Path, wiki66: Path) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command, environment = [*COOCDB, "demo"], os.environ | {"NUMBA_CACHE_DIR": cache}
        cold, warm = (
            measure.best_seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True), 1)
            for _ in range(2)
        )
    print_table(["`coocdb demo`", "Seconds"], [["first run", f"{cold:.1f}"], ["later runs", f"{warm:.1f}"]])


def run_tables(
    description: str | None, tables: dict[str, Callable[[argparse.Namespace, Path, Path, Path], None]]
) -> None:
    parser = measure.parser(description)
    parser.add_argument("--only", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    corpora, store = measure.wiki(arguments.data, arguments.work), arguments.work / "counting.cooc"
    add(fresh(store), corpora[0], "--memory", "128MiB")  # compiles the kernels
    print(measure.machine())
    for name in arguments.only:
        tables[name](arguments, store, *corpora)
    shutil.rmtree(store)


if __name__ == "__main__":
    run_tables(
        __doc__, {"peers": against_peers, "budgets": under_budgets, "growth": as_it_grows, "first-use": first_use}
    )
