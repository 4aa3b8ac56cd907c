"""Removing, replacing, merging, backing up and migrating."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import coocdb
from coocdb.storage import catalog, migrate
from tests.support import WORDS, assert_equals_twin, cli, corpora, documents_of, files_of, zipf_documents
from tests.twin import Twin

FIXTURE = Path(__file__).parent / "stores" / "format-1"
filled = corpora.filter(any)
budgets = st.sampled_from(["4KiB", "2GiB"])


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = coocdb.create(self.folder / "s.cooc", window=3)
        self.batches = {}
        self.names = (f"b{number}" for number in range(10**6))

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    @rule(documents=filled, memory=budgets)
    def add(self, documents, memory):
        self.batches[name := next(self.names)] = documents
        self.store.add(documents, name, memory=memory)

    @precondition(lambda self: self.batches)
    @rule(data=st.data(), memory=budgets)
    def remove(self, data, memory):
        del self.batches[name := data.draw(st.sampled_from(list(self.batches)))]
        self.store.remove(name, memory=memory)

    @precondition(lambda self: self.batches)
    @rule(data=st.data(), documents=filled)
    def replace(self, data, documents):
        del self.batches[name := data.draw(st.sampled_from(list(self.batches)))]
        self.batches[name] = documents
        self.store.add(documents, name, replace=True)

    @rule(batches=st.lists(filled, max_size=2), from_backup=st.booleans())
    def merge(self, batches, from_backup):
        path = self.folder / next(self.names)
        self.store.backup(path) if from_backup else coocdb.create(path, window=3).close()
        with coocdb.open(path) as other:
            for documents in batches:
                self.batches[name := next(self.names)] = documents
                other.add(documents, name, compact=from_backup)
        self.store.merge(path)

    @rule()
    def compact(self):
        self.store.compact()

    @rule()
    def reopen(self):
        self.store.close()
        self.store = coocdb.open(self.folder / "s.cooc")

    @invariant()
    def equals_brute_force(self):
        twin = Twin([document for documents in self.batches.values() for document in documents], 3)
        assert_equals_twin(self.store, twin)
        assert [batch.name for batch in self.store.batches()] == list(self.batches)
        assert [word for word in WORDS if word in self.store] == [word for word in WORDS if word in twin.frequency]
        assert self.store.check().problems == []


def test_any_life_of_a_store_equals_brute_force(short_spans, unmerged):
    run_state_machine_as_test(Life, settings=settings(max_examples=15, stateful_step_count=10))


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def holds(store, text):
    assert_equals_twin(store, Twin(documents_of(text), 2))
    assert store.check().problems == []


def passages(store, word):
    return [(passage.title, passage.left, passage.right, passage.document) for passage in store.concordance(word)]


def test_removal_keeps_the_fields_bags_and_titles_of_the_rest(store, write, tmp_path):
    files = [
        write("a.vw", "a1 |text owl elk |tags bird:0.1 |text fox owl\na2 |tags bird:2 mammal:1\n"),
        write("b.vw", "b1 |text owl secret |tags bird:1e9 |author someone\n"),
        write("c.vw", f"c1 |text elk {'x' * 2000} owl\n"),
    ]
    store.add_files(files, modality="text")
    assert store.remove(files[1]).documents == 1
    with coocdb.create(tmp_path / "without.cooc", window=2) as without:
        without.add_files(files[::2], modality="text")
        assert store.info().modalities == without.info().modalities
        assert store.terms(modality="tags") == without.terms(modality="tags")
        assert passages(store, "owl") == passages(without, "owl")
    assert_equals_twin(store, Twin([(["owl", "elk"], ["fox", "owl"]), ["elk", "", "owl"]], 2), "text")
    assert store.check().ok


def test_removed_text_leaves_no_trace_in_the_files(store, write):
    words = [f"confidential{number}" for number in range(3000)]
    store.add(zipf_documents(30, 100, 3000))
    store.add_files([write("hushhush.txt", " ".join(["w1", *words]))], "private")
    store.add([[f"confident{number}" for number in range(3000)]])
    assert store.count("w1", words[0]).tf == 1
    store.remove("private")
    stored = b"".join(path.read_bytes() for path in store.path.rglob("*") if path.is_file())
    assert [trace for trace in (b"confidential", b"hushhush", b"private") if trace in stored] == []
    assert words[0] not in store


def test_an_older_snapshot_is_stale_only_where_it_needs_a_removed_word(store):
    store.add(["owl elk"], "kept")
    store.add(["owl yak"], "gone")
    snapshot = store.snapshot()
    store.remove("gone")
    store.add(["yak"])
    assert snapshot.count("owl", "elk") == (1, 1)
    for call in (snapshot.terms, lambda: snapshot.count("owl", "yak"), lambda: snapshot.counts(["owl"], ["yak"])):
        with pytest.raises(coocdb.StaleSnapshotError):
            call()


def test_a_store_answers_even_if_a_removal_overtakes_the_call(store, monkeypatch):
    store.add(["owl elk"], "kept")
    store.add(["owl yak"], "gone")
    texts = catalog.Catalog.texts

    def overtaken(*arguments):
        monkeypatch.undo()
        store.remove("gone")
        return texts(*arguments)

    monkeypatch.setattr(catalog.Catalog, "texts", overtaken)
    assert [entry.word for entry in store.terms()] == ["elk", "owl"]


def test_what_to_remove_is_named_by_name_id_or_path(store, write):
    file = write("a.txt", "ant bee\n")
    store.add(["owl elk"], "2")
    store.add(["fox cod"])
    store.add_files([file])
    store.add_files([write("a.txt", "ant bee\nant yak\n")])
    for target, message in (("2", "both"), ("absent", "no batch or file")):
        with pytest.raises(coocdb.UsageError, match=message):
            store.remove(target)
    file.unlink()
    assert cli("remove", store.path, "#2", file, "--json").json["documents"] == 3
    holds(store, "owl elk")
    store.remove(1)
    assert (store.info().segments, store.terms()) == (0, [])
    store.add(["yak owl"])
    holds(store, "yak owl")


def test_removal_needs_the_documents(path):
    with coocdb.create(path, keep_documents=False) as store:
        store.add(["owl elk"], "first")
        store.add(["owl yak"], "second")
        before = files_of(path)
        with pytest.raises(coocdb.DocumentsNotKeptError):
            store.remove("first")
        assert files_of(path) == before


def test_replace_swaps_changed_files_in_one_commit(store, write):
    files = [write("a.txt", "owl elk\n"), write("b.txt", "ant bee\n"), write("c.txt", "cod yak\n")]
    store.add_files(files)
    write("a.txt", "owl fox\n")
    write("c.txt", "cod yak\ncod\n")
    assert "--replace" in cli("add", store.path, *files).err
    report = cli("add", store.path, *files, "--replace", "--json").json
    assert (report["documents"], report["replaced_documents"], report["generation"]) == (2, 1, 2)
    holds(store, "ant bee / cod yak / owl fox / cod")
    store.add(["elk owl"])
    holds(store, "ant bee / cod yak / owl fox / cod / elk owl")


def test_replace_loses_nothing_of_a_rotated_file(store, write):
    store.add_files([write("log.txt", "owl elk\n")])
    store.add_files([write("log.1.txt", "owl elk\n"), write("log.txt", "ant bee\n")], replace=True)
    holds(store, "owl elk / ant bee")


def test_replace_restores_a_grown_file_whose_beginning_was_removed(store, write):
    store.add_files([write("a.txt", "owl elk\n")], "first")
    store.add_files([file := write("a.txt", "owl elk\nant bee\n")])
    store.remove("first")
    store.add_files([file], replace=True)
    holds(store, "owl elk / ant bee")


def test_a_failed_replace_removes_nothing(store, write):
    store.add_files([file := write("a.txt", "owl elk\n")], "batch")
    file.write_bytes(b"\xff")
    for name in (None, "batch"):
        with pytest.raises(coocdb.InputError):
            store.add_files([file], name, replace=True)
    holds(store, "owl elk")


def test_merge_skips_what_both_stores_have(store, write, tmp_path):
    shared = write("shared.txt", "owl elk\n")
    store.add_files([shared], "monday")
    with coocdb.create(tmp_path / "other.cooc", window=2) as other:
        other.add(["yak owl"], "monday")
        other.add_files([shared])
        other.add(["yak ant"])
        other.add(["yak ant"])
        assert store.merge(other).skipped == [str(shared)]
        assert store.merge(other.path, store.path).documents == 0
    holds(store, "owl elk / yak owl / yak ant / yak ant")
    assert [batch.name for batch in store.batches()] == ["monday", "monday (2)", None, None]
    assert cli("merge", tmp_path / "new.cooc", store.path, "--json").json["documents"] == 4
    with coocdb.open(tmp_path / "new.cooc") as new:
        assert passages(new, "yak") == passages(store, "yak")


def test_merge_refuses_two_versions_of_a_file(store, write, tmp_path):
    store.add_files([write("a.txt", "owl elk\n")])
    with coocdb.create(tmp_path / "other.cooc", window=2) as other:
        other.add_files([write("a.txt", "owl elk\nowl yak\n")])
        with pytest.raises(coocdb.SourceConflictError, match="different versions"):
            store.merge(other)
        store.merge(other, allow_repeats=True)
    holds(store, "owl elk / owl elk / owl yak")


@pytest.mark.parametrize(
    "other", [{"window": 3}, {"lowercase": False}, {"stop_words": ["a"]}, {"keep_documents": False}]
)
def test_merge_refuses_other_settings(store, tmp_path, other):
    coocdb.create(tmp_path / "other.cooc", **{"window": 2} | other).close()
    with pytest.raises(coocdb.UsageError, match="differ in"):
        store.merge(tmp_path / "other.cooc")


def test_a_store_of_counts_takes_no_text_from_a_merge(store, write, tmp_path):
    store.add_files([write("a.vw", "heading |text owl elk\n")])
    with coocdb.create(tmp_path / "counts.cooc", window=2, keep_documents=False) as counts:
        counts.merge(store)
        holds(counts, "owl elk")
        assert b"heading" not in b"".join(files_of(counts.path).values())


def test_backup_of_a_store_that_is_being_written_to(store, tmp_path):
    store.add(["owl elk"])

    def documents():
        yield from zipf_documents(30, 100, 300)
        assert cli("backup", store.path, tmp_path / "copy.cooc", "--json").json["generation"] == 1

    store.add(documents(), memory="64KiB")
    with coocdb.open(tmp_path / "copy.cooc") as copy:
        holds(copy, "owl elk")
        copy.add(["owl yak"])
        holds(copy, "owl elk / owl yak")
    with pytest.raises(coocdb.StoreExistsError):
        store.backup(tmp_path / "copy.cooc")


def test_backup_refuses_a_damaged_store_and_leaves_nothing(store, tmp_path):
    store.add(["owl elk"])
    with next(store.path.glob("segments/*")).open("r+b") as file:
        file.write(b"\1")
    with pytest.raises(coocdb.CorruptStoreError):
        store.backup(tmp_path / "copy.cooc")
    assert os.listdir(tmp_path) == [store.path.name]


def assert_is_the_fixture(path):
    with coocdb.open(path) as store:
        documents = [(["owl", "elk", "owl"], ["fox", "ёж"]), ["owl"] * 20 + ["yak"]]
        assert_equals_twin(store, Twin(documents, 2))
        assert store.terms(modality="tags") == [("bird", 2.5, 1)]
        assert [title for title, *_ in passages(store, "elk")] == ["first"]
        assert store.check().ok
        store.remove("plain")
        store.add(["owl ant"])
        assert_equals_twin(store, Twin([documents[0], ["owl", "ant"]], 2))


def test_a_store_of_format_1_opens_whole(path):
    assert_is_the_fixture(shutil.copytree(FIXTURE, path))


def test_an_older_store_is_migrated_whole_or_not_at_all(path, tmp_path, monkeypatch):
    shutil.copytree(FIXTURE, path)
    scripts = shutil.copytree(migrate.SCRIPTS, tmp_path / "migrations")
    following = catalog.FORMAT_VERSION + 1
    revision = f"""
import os
from alembic import op
revision, down_revision = "{following:04}", "{catalog.REVISION}"
def upgrade():
    op.execute("CREATE TABLE added (id INTEGER)")
    op.execute(os.environ["STATEMENT"])
"""
    (scripts / "versions" / "next.py").write_text(revision)
    with monkeypatch.context() as newer:
        newer.setattr(migrate, "SCRIPTS", scripts)
        newer.setattr(catalog, "FORMAT_VERSION", following)
        newer.setattr(catalog, "REVISION", f"{following:04}")
        newer.setenv("STATEMENT", "no SQL")
        with pytest.raises(coocdb.CoocdbError):
            coocdb.open(path)
        newer.setenv("STATEMENT", "SELECT 1")  # the table would be in the way, had the first attempt left it
        assert_is_the_fixture(path)
    with pytest.raises(coocdb.FormatVersionError):
        coocdb.open(path)
