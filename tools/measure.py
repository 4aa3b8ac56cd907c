"""What the benchmarks share: corpora, peers' environments, timing and tables."""

import argparse
import lzma
import os
import platform
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

COOCDB = (sys.executable, "-m", "coocdb")
BIGARTM_PACKAGES = ("bigartm10", "protobuf==3.20.3", "numpy<2", "pandas<2.2", "six", "setuptools")
_WIKI10_LINES = 3567


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments of every benchmark."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of corpora")
    arguments.add_argument("work", type=Path, help="a scratch folder; what is prepared there is reused")
    arguments.add_argument("--peers", type=Path, help="the folder of peers' scripts; by default beside the data")
    return arguments


def peer_script(arguments: argparse.Namespace, name: str) -> Path:
    return (arguments.peers or arguments.data.resolve().parent / "peers") / name


def peer_python(work: Path, name: str, packages: Sequence[str]) -> Path:
    """The interpreter of an environment of a peer's own, made on first use."""
    environment = work / f"{name}-env"
    if not (environment / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", *packages], check=True)
        (environment / "ready").touch()
    return environment / "bin/python"


def wiki(data: Path, work: Path) -> tuple[Path, Path]:
    """wiki10 and wiki66, unpacked."""
    small, large = work / "wiki10.txt", work / "wiki66.txt"
    if not small.exists():
        work.mkdir(parents=True, exist_ok=True)
        with large.open("wb") as out:
            for part in sorted(data.glob("wiki/part-*.txt.xz")):
                with lzma.open(part) as text:
                    shutil.copyfileobj(text, out)
        with large.open("rb") as lines:
            small.write_bytes(b"".join(islice(lines, _WIKI10_LINES)))
    return small, large


def fresh(path: Path) -> Path:
    """The path, with nothing left at it."""
    shutil.rmtree(path, ignore_errors=True)
    return path


def folder_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


@dataclass
class Measured:
    seconds: float
    memory_bytes: int  # peak resident memory, less file mappings
    disk_bytes: int  # peak size of the watched folder
    output: str


@contextmanager
def _sampled(process: psutil.Process, watch: Path | None, period: float) -> Iterator[Measured]:
    measured, done = Measured(0, 0, 0, ""), threading.Event()

    def sample() -> None:
        while not done.wait(period):
            measured.memory_bytes = max(measured.memory_bytes, _own_memory(process))
            measured.disk_bytes = max(measured.disk_bytes, folder_bytes(watch) if watch else 0)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield measured
    finally:
        done.set()
    measured.memory_bytes = max(measured.memory_bytes, _own_memory(process))


def _own_memory(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - memory.shared
    return 0


def run(*command: object, watch: Path | None = None) -> Measured:
    """Time a whole process, sampling its memory and a folder's size."""
    os.sync()
    start = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    with _sampled(process, watch, 0.05) as measured:
        measured.output = process.communicate()[0]
        measured.seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, str(command))
    return measured


def call(function: Callable[[], object], server: psutil.Process | None = None, start: float = 0) -> Measured:
    """Time a call. The memory is the peak of the `server` that it asks, or else what this process gained."""
    before = 0 if server else _own_memory(psutil.Process())
    with _sampled(server or psutil.Process(), None, 0.02) as measured:
        start = start or time.perf_counter()
        function()
        measured.seconds = time.perf_counter() - start
    measured.memory_bytes = max(0, measured.memory_bytes - before)
    return measured


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def best_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    return min(timed(function)[0] for _ in range(repeats))


def machine() -> str:
    """The first line that every benchmark prints."""
    vectors = "AVX-512" if get_host_cpu_features().get("avx512f") else "no AVX-512"
    cores = f"{os.cpu_count()} cores ({get_host_cpu_name()}, {vectors})"
    return f"{cores}, {psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs. Each row appears as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
