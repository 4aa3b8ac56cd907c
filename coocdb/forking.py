"""Keeping a forked child from inheriting a lock, or an SQLite call, that another thread was in the middle of."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")

_MAX_WAIT_SECONDS = 10  # the forking thread may itself be inside


class cached_property(functools.cached_property[Value]):
    """As of Python 3.12: without the one lock that all instances share. Racing threads may each compute the value."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


_changed = threading.Condition()
_inside: dict[int, int] = {}  # how deep each thread is
_is_forking = False
_before_fork: list[Callable[[], object]] = []


@contextmanager
def no_fork() -> Iterator[None]:
    """Make a fork by another thread wait. Any number of threads may be inside."""
    thread = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: not _is_forking or thread in _inside)
        _inside[thread] = _inside.get(thread, 0) + 1
    try:
        yield
    finally:
        with _changed:
            if depth := _inside.pop(thread, 1) - 1:
                _inside[thread] = depth
            _changed.notify_all()


def before_fork(function: Callable[[], object]) -> None:
    """Call a function before each fork, when no other thread is inside `no_fork`."""
    _before_fork.append(function)


def _prepare() -> None:
    global _is_forking
    _changed.acquire()
    _is_forking = True
    _changed.wait_for(lambda: _inside.keys() <= {threading.get_ident()}, _MAX_WAIT_SECONDS)
    for function in _before_fork:
        function()


def _resume_parent() -> None:
    global _is_forking
    _is_forking = False
    _changed.notify_all()
    _changed.release()


def _resume_child() -> None:
    global _changed, _is_forking
    _changed, _is_forking = threading.Condition(), False
    _inside.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=_resume_parent, after_in_child=_resume_child)
