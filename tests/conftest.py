import signal

import pytest
from hypothesis import HealthCheck, settings

import coocdb
from coocdb.storage import format, merge_policy

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job passes on that it ignores Ctrl-C
pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def path(tmp_path):
    """Where a store can be created."""
    return tmp_path / "s.cooc"


@pytest.fixture
def store(path):
    """An empty store with a window of 2."""
    with coocdb.create(path, window=2) as store:
        yield store


@pytest.fixture
def short_spans(monkeypatch):
    """Makes small corpora cross the borders of spans."""
    monkeypatch.setattr(format, "SPAN_POSITIONS", 16)


@pytest.fixture
def unmerged(monkeypatch):
    """Leaves each addition a segment of its own."""
    monkeypatch.setattr(merge_policy, "_TINY_POSITIONS", -1)
    monkeypatch.setattr(merge_policy, "_TIER_RATIO", float("inf"))
