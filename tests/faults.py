"""Trials that harm a store or its writer. The tests run a few of each, and tools/bench_faults.py runs many."""

import os
import resource
import shutil
import signal
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sqlalchemy import Connection

import coocdb
from coocdb.storage.block_writer import BlockWriter
from coocdb.storage.folder import StoreFolder
from coocdb.storage.segment import Segment
from tests.support import assert_equals_twin, zipf_documents
from tests.twin import Twin

OPERATIONS = ("add", "remove", "merge", "compact")
RIGHT, REFUSED, WRONG, CUT = 0, 10, 11, 12


def start_child(function):
    """Fork, which spares each trial the imports. The child exits with the function's result, or RIGHT."""
    if child := os.fork():
        return child
    code = WRONG
    try:
        signal.alarm(120)
        code = function() or RIGHT
    except coocdb.CoocdbError:
        code = REFUSED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def loudly(function, *arguments):
    """In a child, a refusal that is not expected."""
    try:
        return function(*arguments)
    except coocdb.CoocdbError as error:
        raise AssertionError from error


def end_of(child):
    """The exit code, or minus the signal."""
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def state_of(path):
    """Answers that between them read every part of a store."""
    with coocdb.open(path) as store:
        matrices = [store.matrix("count", counts)[0] for counts in ("tf", "df")]
        cells = [array.tobytes() for one in matrices for array in (one.indptr, one.indices, one.data)]
        words = [entry.word for entry in store.terms()]
        coherence = store.coherence([words[:40], words[-40:]], top=None).scores
        passages = store.concordance("w1", "w2", top=3)
        batches = [(batch.name, batch.documents) for batch in store.batches()]
        return store.generation, store.terms(), store.score("w1", "w2"), cells, list(coherence), passages, batches


class Scenario:
    """A store of two segments, and what each operation should make of it."""

    def __init__(self, folder, path):
        self.path, self._template, self._other, self._file = (
            path,
            folder / "a.cooc",
            folder / "b.cooc",
            folder / "c.txt",
        )
        first, second, third, new = (zipf_documents(n, 200, 150 + n, seed=n) for n in (20, 320, 10, 120))
        with coocdb.create(self._template, window=2) as store:
            for name, documents in {"first": first, "second": second, "third": third}.items():
                store.add(documents, name)
            assert store.info().segments == 2
        with coocdb.create(self._other, window=2) as store:
            store.add(new)
        self._file.write_text("\n".join(map(" ".join, new)))
        everything = first + second + third
        expected = {"add": everything + new, "remove": second + third, "merge": everything + new, "compact": everything}
        self.before, self.after, self.seconds = state_of(self._template), {}, {}
        for operation in OPERATIONS:
            self.reset()
            self.apply(operation)  # loads the kernels, for the children too
            with coocdb.open(path) as store:
                assert_equals_twin(store, Twin(expected[operation], 2))
            self.after[operation] = state_of(path)
            self.reset()
            start = time.perf_counter()
            assert end_of(start_child(lambda operation=operation: self.apply(operation))) == RIGHT
            self.seconds[operation] = time.perf_counter() - start

    def reset(self):
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.copytree(self._template, self.path)

    def apply(self, operation):
        with coocdb.open(self.path) as store:
            match operation:
                case "add":
                    store.add_files([self._file], "new", memory="384KiB")
                case "remove":
                    store.remove("first", memory="1MiB")
                case "merge":
                    store.merge(self._other)
                case "compact":
                    store.compact()

    def verify(self, operation, code):
        """After an attempt that ended with this code. Returns whether it had committed."""
        assert code in (RIGHT, REFUSED, CUT, -signal.SIGKILL)
        state = state_of(self.path)
        committed = state == self.after[operation]
        assert committed or (state == self.before and code != RIGHT)
        with suppress(coocdb.UsageError):  # the batch to remove may be gone
            self.apply(operation)
        assert state_of(self.path) == self.after[operation]
        with coocdb.open(self.path) as store:
            assert store.check().problems == []
            assert len(os.listdir(self.path / "segments")) == store.info().segments
        assert sorted(os.listdir(self.path)) == ["catalog.sqlite", "generation", "segments", "writer.lock"]
        return committed

    def kill(self, operation, random):
        child = start_child(lambda: self.apply(operation))
        time.sleep(random.random() * 1.2 * self.seconds[operation])
        os.kill(child, signal.SIGKILL)
        return end_of(child)

    def stop_at_step(self, operation, step, at_stop=lambda synced: None):
        """Die just before or after the step-th call that syncs, commits, announces or deletes.

        `at_stop` gets the inodes that were synced, a folder's standing for the names that it then held.
        """

        def attempt():
            n_steps, synced = iter(range(10**6)), set()

            def stop_if_due():
                if next(n_steps) == step:
                    at_stop(synced)
                    os._exit(CUT)

            def watch(owner, name):
                function = getattr(owner, name)

                def watched(*arguments, **options):
                    stop_if_due()
                    result = function(*arguments, **options)
                    if name == "fsync" and os.path.samestat(os.fstat(*arguments), (self.path / "segments").stat()):
                        synced.update(os.listdir(self.path / "segments"))
                    elif name == "fsync":
                        synced.add(os.fstat(*arguments).st_ino)
                    stop_if_due()
                    return result

                setattr(owner, name, watched)

            for place in ((os, "fsync"), (Connection, "commit"), (StoreFolder, "announce"), (StoreFolder, "sweep")):
                watch(*place)
            watch(BlockWriter, "finish")
            self.apply(operation)

        return end_of(start_child(attempt))

    def drop_unsynced(self, synced):
        """What a power cut may do to the files that SQLite does not look after."""
        shutil.copy(self._template / "generation", self.path)
        for file in (self.path / "segments").iterdir():
            if not (self._template / "segments" / file.name).exists():
                if file.stat().st_ino not in synced:
                    os.truncate(file, file.stat().st_size // 2)
                elif file.name not in synced:
                    file.unlink()

    def limit_file_size(self, operation, n_bytes):
        def attempt():
            resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, n_bytes))
            self.apply(operation)

        return end_of(start_child(attempt))

    def damage(self, random, kind):
        """Harm a segment, and return how a reader ended. `kind` is "cut", "flip", or "structure" to miss the values."""
        files = sorted(self.path.glob("segments/*"), key=lambda file: file.stat().st_size)
        (file,) = random.choices(files, [file.stat().st_size for file in files])
        data, in_value = bytearray(file.read_bytes()), _value_bytes(file)
        offset = random.randrange(len(data))
        while kind == "structure" and (in_value[offset] or not data[offset]):
            offset = random.randrange(len(data))
        data[offset] ^= 1 << random.randrange(8)
        file.write_bytes(data[:offset] if kind == "cut" else data)

        def check():
            with coocdb.open(self.path) as store:
                return RIGHT if file.name in store.check().problems[0] else WRONG

        assert end_of(start_child(check)) == RIGHT
        code = end_of(start_child(lambda: RIGHT if state_of(self.path) == self.before else WRONG))
        assert code in (RIGHT, REFUSED) or (code < 0 and kind != "cut" and not in_value[offset])
        return code


def _value_bytes(file):
    data, blocks = file.read_bytes(), Segment(file).blocks
    in_value = bytearray(len(data))
    for key in blocks.all_keys():
        if len(payload := bytes(blocks.get(*key))) > 64:  # a shorter one might be found in the wrong place
            start = data.index(payload)
            in_value[start : start + len(payload)] = b"\1" * len(payload)
    return in_value


def read_during_writes(path, n_writes, n_processes):
    """Add and compact under readers in processes, threads and their forks. Returns how many answers were checked."""
    done = path.with_suffix(".done")
    with coocdb.create(path, window=2) as store:
        store.add([["owl", "elk"], *zipf_documents(70, 1000, 50)])
        base_terms = len(store.terms())

        def read(reader):
            snapshot = reader.snapshot()
            n = snapshot.info().documents - 70
            assert snapshot.count("owl", "elk") == (n, n)
            assert len(snapshot.terms()) == base_terms + n - 1
            assert set(snapshot.counts(["owl"] * 300, ["elk"] * 300).df) == {n}
            assert snapshot.score("elk", "owl", "conditional") == n / (2 * n - 1)

        def keep_reading(thread):
            n_answers = 0
            while not done.exists():
                if thread == 0:
                    read(store)
                elif thread == 1:
                    with coocdb.open(path) as own:
                        read(own)
                else:
                    code = end_of(start_child(lambda: loudly(read, store)))
                    assert code == RIGHT, code
                n_answers += 4
            return n_answers

        def reading_process():
            with ThreadPoolExecutor(3) as pool, path.with_suffix(".log").open("a") as log:
                print(sum(pool.map(keep_reading, range(3))), file=log)

        read(store)
        children = [start_child(lambda: loudly(reading_process)) for _ in range(n_processes)]
        try:
            for n in range(n_writes):
                store.add([f"owl elk new{n}"], compact=n % 10 == 4)
                if n % 10 == 9:
                    store.compact()
        finally:
            done.touch()
        codes = list(map(end_of, children))
        assert codes == [RIGHT] * n_processes, codes
    return sum(map(int, path.with_suffix(".log").read_text().split()))
