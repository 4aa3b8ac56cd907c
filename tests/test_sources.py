"""Nothing is counted twice by accident."""

import gzip

import pytest

import coocdb
from tests.support import assert_equals_twin, cli, documents_of
from tests.twin import Twin


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


def holds(store, text):
    assert_equals_twin(store, Twin(documents_of(text), 2))
    assert store.check().ok


def test_known_content_is_skipped_under_any_name(store, write):
    files = [write("a.txt", b"owl elk\n"), write("copy.txt.gz", b"owl elk\n"), write("b.txt", b"owl yak\n")]
    assert store.add_files(files[:2]).skipped == [str(files[1])]
    assert store.add_files(files).skipped == [str(file) for file in files[:2]]
    assert store.add_files(files).generation == 2
    holds(store, "owl elk / owl yak")
    store.add_files([files[0]] * 2, allow_repeats=True)
    assert store.count("owl", "elk") == (3, 3)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
@pytest.mark.parametrize(
    ("old", "new"), [(b"\n", b""), (b"", b"\n"), (b"", b"\r\n"), (b"\r", b"\n"), (b"\r\n", b""), (b"\r", b"")]
)
def test_of_a_grown_file_only_the_new_lines_are_added(store, write, name, old, new):
    store.add_files([write(name, b"owl elk" + old)])
    report = store.add_files([write(name, b"owl elk" + old + new + b"owl yak\n")])
    assert (report.documents, report.empty_documents) == (1, 0)
    store.add_files([write(name, b"owl elk" + old + new + b"owl yak\nfox ant\n")])
    holds(store, "owl elk / owl yak / fox ant")


def test_an_error_in_new_lines_names_the_line_in_the_file(store, write):
    store.add_files([write("a.txt", b"owl\nelk\n")])
    with pytest.raises(coocdb.InputError, match="line 4"):
        store.add_files([write("a.txt", b"owl\nelk\nfox\n\xff\n")])


def test_a_large_file_that_moved_and_grew_is_recognized(store, write):
    store.add_files([write("a.txt", b"owl elk\n" * 5000)])
    assert store.add_files([write("moved.txt", b"owl elk\n" * 5000 + b"owl yak\n")]).documents == 1


def test_small_files_that_begin_alike_are_different_sources(store, write):
    store.add_files([write("a.txt", b"owl elk\n"), write("b.txt", b"owl elk\nowl yak\n")])
    holds(store, "owl elk / owl elk / owl yak")


@pytest.mark.parametrize("changed", [b"owl yak", b"owl elks\n", b"owl"])
def test_a_changed_file_is_refused_until_it_gets_a_new_name(store, write, changed):
    store.add_files([write("a.txt", b"owl elk")])
    with pytest.raises(coocdb.SourceConflictError, match="--name"):
        store.add_files([write("b.txt", b"fox ant"), write("a.txt", changed)])
    holds(store, "owl elk")
    store.add_files([write("a.txt", changed)], name="second")
    holds(store, f"owl elk / {changed.decode()}")


def test_a_named_batch_is_added_once(store, write):
    store.add(["owl elk", ["fox"]], name="monday")
    assert store.add(iter(["owl elk", ["fox"]]), name="monday").skipped == ["monday"]
    store.add_files([write("a.txt", b"ant bee")], name="tuesday")
    assert store.add_files([write("a.txt", b"ant bee")], name="tuesday").documents == 0
    with pytest.raises(coocdb.SourceConflictError, match="monday"):
        store.add(["owl", "elk", ["fox"]], name="monday")
    with pytest.raises(coocdb.SourceConflictError, match="tuesday"):
        store.add_files([write("b.txt", b"cod")], name="tuesday")
    holds(store, "owl elk / fox / ant bee")
    assert [(batch.name, batch.documents, batch.tokens) for batch in store.batches()] == [
        ("monday", 2, 3),
        ("tuesday", 1, 2),
    ]


def test_unnamed_documents_are_always_added(store):
    store.add(["owl elk"])
    store.add(["owl elk"])
    assert store.count("owl", "elk") == (2, 2)


def test_standard_input_is_known_by_its_content(store):
    text = b"owl elk\n" * 5000
    added = [cli("add", store.path, "-", "--json", stdin=piped).json for piped in (text, text, text + b"owl yak\n")]
    assert [report["documents"] for report in added] == [5000, 0, 1]
