"""One writer and many readers, in threads and processes."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lmdb
import pytest

import coocdb
from tests import faults
from tests.support import cli, zipf_documents

WRITER = """
import sys, coocdb
with coocdb.open(sys.argv[1]) as store:
    for n in range(40):
        store.add([f"owl elk w{n}"])
"""
STALLED_WRITER = """
import sys, coocdb
def documents():
    yield from ["fox ant bee cod " * 20] * 50
    print("stalled", flush=True)
    sys.stdin.read()
coocdb.open(sys.argv[1]).add(documents(), memory="8KiB")
"""


def test_a_snapshot_keeps_its_generation_through_additions_and_compaction(store):
    store.add(zipf_documents(70, 1000, 50))
    before = store.count("w1", "w2")
    snapshot = store.snapshot()
    store.add(["w1 w2 yak"])
    store.compact()
    assert len(list(store.path.glob("segments/*"))) == 1
    assert (snapshot.generation, store.generation) == (1, 3)
    assert (snapshot.count("w1", "w2"), store.count("w1", "w2")) == (before, (before.tf + 1, before.df + 1))
    assert "yak" in store
    assert "yak" not in snapshot
    assert not snapshot.counts(["yak"], ["w1"]).known[0]
    assert snapshot.terms(prefix="y") == snapshot.near_spellings("yaks") == []


def test_readers_follow_another_process_and_see_whole_generations(store):
    store.add(["owl elk"])
    writer = subprocess.Popen([sys.executable, "-c", WRITER, store.path])

    def read(shared):
        seen = set()
        while writer.poll() is None:
            with coocdb.open(store.path) as own:
                snapshot = (store if shared else own).snapshot()
                n = snapshot.generation
                assert (snapshot.count("owl", "elk"), snapshot.info().documents, len(snapshot.terms())) == (
                    (n, n),
                    n,
                    n + 1,
                )
                seen.add(n)
        return seen

    with ThreadPoolExecutor(3) as pool:
        seen = set().union(*pool.map(read, [True, True, False]))
    assert writer.wait() == 0
    assert len(seen) > 1
    assert store.count("owl", "elk").tf == 41


def test_a_second_writer_is_refused_and_a_killed_one_leaves_no_trace(store):
    store.add(["owl elk"])
    command = [sys.executable, "-c", STALLED_WRITER, store.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"stalled\n"
        refused = cli("add", store.path, "-", stdin=b"yak")
        assert (refused.code, "Another writer" in refused.err) == (1, True)
        assert len(list(store.path.glob("segments/*"))) > 1
        assert "fox" not in store
        writer.kill()
    store.add(["owl yak"])
    assert [entry.word for entry in store.terms()] == ["owl", "elk", "yak"]
    assert len(list(store.path.glob("segments/*"))) == 1
    assert store.check().ok


def test_a_second_writing_thread_is_refused(store):
    reading, done = threading.Event(), threading.Event()

    def documents():
        reading.set()
        done.wait()
        yield "owl elk"

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(store.add, documents())
        reading.wait()
        with pytest.raises(coocdb.StoreLockedError):
            store.add(["fox"])
        done.set()
        assert first.result().documents == 1


def test_writers_that_take_turns_agree_on_terms(store):
    with coocdb.open(store.path) as other:
        for writer, text in ((store, "owl elk"), (other, "yak elk"), (store, "yak fox"), (other, "fox owl")):
            writer.add([text])
    assert [entry.frequency for entry in store.terms()] == [2, 2, 2, 2]


def count_in_child(store):
    return store.count("owl", "yak")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reads_an_inherited_store_and_a_passed_one(store):
    store.add(["owl elk"])
    assert store.count("owl", "elk") == (1, 1)
    context = multiprocessing.get_context("fork")
    added = context.Event()
    child = context.Process(target=lambda: os._exit(added.wait() and 10 + count_in_child(store).tf))
    child.start()
    with context.Pool(1) as pool:
        store.add(["owl yak"])
        added.set()
        assert pool.apply(count_in_child, [store]) == (1, 1)
    child.join()
    assert child.exitcode == 11


def test_readers_stay_current_without_the_generation_file(store):
    (store.path / "generation").unlink()
    with coocdb.open(store.path) as reader:
        assert reader.generation == 0
        cli("add", store.path, "-", stdin=b"owl elk")
        assert reader.generation == store.generation == 1


def test_a_fork_waits_for_a_thread_that_is_opening_a_segment(path, monkeypatch):
    with coocdb.create(path) as store:
        store.add(["owl elk"])
    opened, open_environment = threading.Event(), lmdb.open

    def open_slowly(*arguments, **options):
        environment = open_environment(*arguments, **options)
        opened.set()
        time.sleep(0.2)
        return environment

    monkeypatch.setattr(lmdb, "open", open_slowly)
    with coocdb.open(path) as store, ThreadPoolExecutor(1) as pool:
        counted = pool.submit(store.count, "owl", "elk")
        assert opened.wait(10)
        child = faults.start_child(lambda: faults.RIGHT if store.count("owl", "elk") == (1, 1) else faults.WRONG)
        assert (faults.end_of(child), counted.result()) == (faults.RIGHT, (1, 1))
