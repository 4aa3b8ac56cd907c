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
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import psutil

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


def run(*command: object, watch: Path | None = None) -> Measured:
    """Time a whole process, sampling its memory and a folder's size."""
    os.sync()
    start = time.perf_counter()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    measured, done = Measured(0, 0, 0, ""), threading.Event()

    def sample() -> None:
        while not done.wait(0.05):
            with suppress(psutil.Error):
                memory = process.memory_info()
                measured.memory_bytes = max(measured.memory_bytes, memory.rss - memory.shared)
            measured.disk_bytes = max(measured.disk_bytes, folder_bytes(watch) if watch else 0)

    threading.Thread(target=sample, daemon=True).start()
    measured.output = process.communicate()[0]
    measured.seconds = time.perf_counter() - start
    done.set()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, str(command))
    return measured


def best_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores ({platform.machine()}), {memory:.0f} GiB, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs. Each row appears as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
