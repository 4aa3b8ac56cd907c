import bz2
import gzip
import io
import lzma
import zipfile

import pytest

import coocdb
from tests.support import assert_equals_twin, files_of
from tests.twin import Twin

DOCUMENTS = [["owl", "elk", "ёж"] * 9, ["fox"], ["elk", "owl"]] * 5
TEXT = "".join(" ".join(document) + "\n" for document in DOCUMENTS).encode()


def zipped(*members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as out:
        for number, member in enumerate(members):
            out.writestr(f"{number}.txt", member)
    return archive.getvalue()


SAVED_AS = {
    "plain.txt": TEXT,
    "windows.txt": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "mac.txt": TEXT.replace(b"\n", b"\r"),
    "unfinished.txt": TEXT.rstrip(),
    "spaced.txt": TEXT.replace(b" ", " \t\u00a0".encode()),
    "a.txt.gz": gzip.compress(TEXT[:50]) + gzip.compress(TEXT[50:]),
    "a.txt.bz2": bz2.compress(TEXT),
    "a.txt.xz": lzma.compress(TEXT),
    "a.zip": zipped(TEXT),
}


@pytest.mark.parametrize("name", SAVED_AS)
@pytest.mark.parametrize(("tokenizer", "memory"), [("words", "2GiB"), ("whitespace", "8KiB")])
def test_a_file_counts_the_same_however_it_was_saved(path, tmp_path, name, tokenizer, memory):
    (tmp_path / name).write_bytes(SAVED_AS[name])
    with coocdb.create(path, window=2, tokenizer=tokenizer) as store:
        assert store.add_files([tmp_path / name], memory=memory).empty_documents == 0
        assert_equals_twin(store, Twin(DOCUMENTS, 2))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("latin.txt", TEXT + "café\n".encode("latin-1"), "latin.txt, line 16: .*UTF-8"),
        ("long.txt", b"owl\n" + b"elk " * 100 + b"\xff " * 100, "long.txt, line 2: .*UTF-8"),
        ("wide.txt", "owl elk".encode("utf-16-le"), "wide.txt, line 1: .*UTF-16"),
        ("cut.txt.gz", gzip.compress(TEXT)[:-9], "cut.txt.gz"),
        ("plain.txt.xz", TEXT, "plain.txt.xz"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(store, tmp_path, name, content, message):
    store.add(["ant bee"])
    (tmp_path / "good.txt").write_bytes(b"yak " + TEXT)
    (tmp_path / name).write_bytes(content)
    before = files_of(store.path)
    with pytest.raises(coocdb.InputError, match=message):
        store.add_files([tmp_path / "good.txt", tmp_path / name], memory="4KiB")
    assert files_of(store.path) == before
    store.add(["cod elk yak"])
    assert_equals_twin(store, Twin([["ant", "bee"], ["cod", "elk", "yak"]], 2))


@pytest.mark.parametrize("document", [None, b"owl", ["owl", 3], {"text": "owl"}, "\udcff", float("nan")])
def test_a_bad_document_is_named(store, document):
    with pytest.raises(coocdb.InputError, match="Document 2"):
        store.add(["owl elk", document])
    assert store.generation == 0


def test_a_reused_token_list_is_read_as_it_was(store):
    def documents():
        tokens = []
        for word in ("owl", "elk"):
            tokens[:] = [word, "fox"]
            yield tokens

    store.add(documents())
    assert store.count("owl", "fox") == (1, 1)
