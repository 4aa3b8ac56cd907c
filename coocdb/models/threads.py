"""Threads for steps of a few milliseconds, where starting new ones would show."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Any

from coocdb.resources import Resources


@lru_cache(maxsize=4)
def _pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(n_threads, "coocdb")


def run_tasks(function: Callable[[Any], Any], tasks: Sequence[Any], resources: Resources) -> list[Any]:
    """`function` of each task. The caller's thread takes its share."""
    waiting, results = deque(enumerate(tasks)), [None] * len(tasks)

    def work() -> None:
        while waiting:
            try:
                index, task = waiting.popleft()
            except IndexError:  # another thread took the last one
                return
            results[index] = function(task)

    helpers = [_pool(resources.jobs - 1, os.getpid()).submit(work) for _ in range(min(resources.jobs, len(tasks)) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        wait(started := [helper for helper in helpers if not helper.cancel()])
    for helper in started:
        helper.result()
    return results
