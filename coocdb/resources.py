"""What a job may use: memory, threads and the terminal."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from coocdb.errors import UsageError
from coocdb.progress import Progress

DEFAULT_MEMORY = "2GiB"
_MIN_MEMORY_BYTES = 1024
_MAX_CHUNK_BYTES = 2 << 20

Item = TypeVar("Item")
Result = TypeVar("Result")


def parse_memory(size: int | str) -> int:
    """Bytes from a number or from text such as '512MiB', '2GB' or '1.5g'."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?b)?|b)?\s*", str(size).lower())
    if match:
        number, prefix, suffix = match.groups()
        n_bytes = int(float(number) * (1000 if suffix == "b" else 1024) ** " kmgt".index(prefix or " "))
        if n_bytes >= _MIN_MEMORY_BYTES:
            return n_bytes
    raise UsageError(f"Cannot use {size!r} as a memory budget. Give a size with its unit, such as 512MiB or 2GiB.")


@dataclass(frozen=True)
class Resources:
    budget_bytes: int
    jobs: int
    progress: Progress

    @classmethod
    def of(cls, memory: int | str = DEFAULT_MEMORY, jobs: int | None = None, progress: bool = False) -> "Resources":
        if jobs is None:
            jobs = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        if jobs < 1:
            raise UsageError(f"jobs must be 1 or more, not {jobs}. Leave it out to use every core.")
        return cls(parse_memory(memory), jobs, Progress(progress))

    @property
    def chunk_bytes(self) -> int:
        """How much text a thread tokenizes at a time."""
        return max(64, min(_MAX_CHUNK_BYTES, self.budget_bytes // (64 * self.jobs)))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like `map`, on threads. Items are drawn only a little ahead, so memory stays bounded."""
        pool = ThreadPoolExecutor(self.jobs)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                while pending and (len(pending) > 2 * self.jobs or pending[0].done()):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def run(self, title: str, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to items of about equal cost, on threads, under a progress bar."""
        tasks = list(items)
        if len(tasks) < 2:
            return [function(task) for task in tasks]
        results = []
        with self.progress.bar(title, len(tasks), "blocks") as advance:
            for result in self.map(function, tasks):
                results.append(result)
                advance(1)
        return results
