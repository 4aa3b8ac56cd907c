"""A store survives kills, power cuts, full disks and damage."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from itertools import count

import pytest

import coocdb
from tests.support import assert_equals_twin, files_of, zipf_documents
from tests.twin import Twin

if not hasattr(os, "fork"):
    pytest.skip("needs fork", allow_module_level=True)

from tests import faults

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
each_operation = pytest.mark.parametrize("operation", faults.OPERATIONS)


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    return faults.Scenario(folder, folder / "s.cooc")


@each_operation
def test_a_kill_leaves_the_store_wholly_before_or_after(scenario, operation):
    for seed in range(3):
        scenario.reset()
        scenario.verify(operation, scenario.kill(operation, random.Random(seed)))


@pytest.mark.parametrize("operation", ["merge", "compact"])
def test_a_power_cut_at_each_step_of_a_commit(scenario, operation):
    outcomes = []
    for step in count():
        scenario.reset()
        code = scenario.stop_at_step(operation, step, scenario.drop_unsynced)
        outcomes.append(scenario.verify(operation, code))
        if code == faults.RIGHT:
            break
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) > 4


@each_operation
def test_a_disk_that_takes_no_more_is_a_clear_error(scenario, operation):
    for n_bytes in (10_000, 50_000):
        scenario.reset()
        assert scenario.limit_file_size(operation, n_bytes) == faults.REFUSED
        assert not scenario.verify(operation, faults.REFUSED)


def test_free_disk_is_checked_before_a_merge(scenario, monkeypatch):
    scenario.reset()
    before, usage = files_of(scenario.path), shutil.disk_usage(scenario.path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=100_000))
    with pytest.raises(coocdb.StorageError, match=r"has 0\.1 MB free"):
        scenario.apply("compact")
    assert files_of(scenario.path) == before


@pytest.mark.parametrize("kind", ["flip", "cut"])
def test_damage_is_found_and_never_gives_a_wrong_answer(scenario, kind):
    codes = set()
    for seed in range(12):
        scenario.reset()
        codes.add(scenario.damage(random.Random(seed), kind))
    assert faults.REFUSED in codes


def test_check_names_the_batches_of_a_damaged_segment(scenario):
    scenario.reset()
    min(scenario.path.glob("segments/*"), key=os.path.getsize).write_bytes(b"")
    with coocdb.open(scenario.path) as store:
        assert store.check().problems[1].endswith("batches third.")


def test_readers_in_processes_threads_and_forks_see_whole_generations(path):
    assert faults.read_during_writes(path, n_writes=10, n_processes=2) > 0


DOCUMENTS = zipf_documents(60, 100, 300)


def interrupted(documents):
    yield from documents
    raise KeyboardInterrupt


@pytest.mark.parametrize("changed", [None, 0, 30])
def test_an_interrupted_addition_resumes_from_its_finished_runs(store, changed):
    store.add(["w7 w1 owl"])
    with pytest.raises(KeyboardInterrupt):
        store.add(interrupted(DOCUMENTS), memory="128KiB")
    n_finished = len(list(store.path.glob("segments/*.done")))
    documents = [["yak"] if number == changed else document for number, document in enumerate(DOCUMENTS)]
    report = store.add(documents, memory="128KiB")
    assert (report.resumed_runs == n_finished > 2) if changed is None else report.resumed_runs < n_finished
    assert_equals_twin(store, Twin([["w7", "w1", "owl"], *documents], 2))
    assert store.check().ok
    assert len(os.listdir(store.path / "segments")) == 1


def test_a_spoiled_run_is_counted_again_and_equal_runs_are_not_confused(store):
    documents = DOCUMENTS[:1] * 200
    with pytest.raises(KeyboardInterrupt):
        store.add(interrupted(documents), memory="64KiB")
    runs = list(store.path.glob("segments/*.mdb"))
    os.truncate(runs[0], 5000)
    assert store.add(documents, memory="64KiB").resumed_runs == len(runs) - 1 > 1
    assert_equals_twin(store, Twin(documents, 2))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_first_add_that_is_stopped_resumes_from_the_command_line(path, stop):
    text = "".join(" ".join(document) + "\n" for document in zipf_documents(400, 200, 300)).encode()
    command = [sys.executable, "-m", "coocdb", "add", path, "-", "--memory", "512KiB"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as add:
        add.stdin.write(text)
        add.stdin.flush()
        while len(list(path.glob("segments/*.done"))) < 2 and add.poll() is None:
            time.sleep(0.02)
        add.send_signal(stop)
        assert add.wait(60) != 0
        assert b"Traceback" not in add.stderr.read()
    again = subprocess.run(command, input=text, capture_output=True, check=True)
    assert b"Resumed" in again.stderr
    assert again.stdout == b"Added 400 documents and 80,000 tokens.\n"


@pytest.mark.parametrize("with_log", [False, True])
def test_a_store_that_cannot_be_written_to_opens(store, tmp_path, with_log):
    with closing(sqlite3.connect(store.path / "catalog.sqlite")) as keeps_the_log:
        keeps_the_log.execute("SELECT * FROM store").fetchall()
        store.add(["owl elk"])
        if not with_log:
            keeps_the_log.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ignored = shutil.ignore_patterns("*-shm", *(() if with_log else ("*-wal",)))
        copy = shutil.copytree(store.path, tmp_path / "copy.cooc", ignore=ignored)
    for entry in (copy, *copy.rglob("*")):
        entry.chmod(0o555)

    def read():
        with coocdb.open(store.path) as warm:  # imports what the next user may not be able to
            assert warm.check().ok and warm.neighbors("owl")
            with warm._catalog.folder.locked(), pytest.raises(coocdb.StoreLockedError):
                warm.compact()
        if os.geteuid() == 0:  # who can write anywhere
            os.chroot(tmp_path)
            os.chmod("/", 0o755)
            os.setuid(65534)
        with coocdb.open("/copy.cooc" if os.geteuid() == 65534 else copy) as reader:
            assert reader.neighbors("owl")[0].word == "elk"
            assert reader.check().ok
            with pytest.raises(coocdb.StorageError):
                reader.compact()

    assert faults.end_of(faults.start_child(read)) == faults.RIGHT
    for entry in (copy, *copy.rglob("*")):
        entry.chmod(0o755)
