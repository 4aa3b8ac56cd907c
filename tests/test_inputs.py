"""Paragraphs, folders, globs, URLs, bags of words, and tokenizers of the caller's own."""

import bz2
import gzip
import random
import re
import threading
import zipfile
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_matrix, csr_array

import coocdb
from coocdb.storage.documents import SectionText
from tests.support import WORDS, assert_equals_twin, cli, files_of, scratch_store
from tests.test_vowpal_wabbit import added, terms_of
from tests.twin import Twin

budgets = st.sampled_from(["2KiB", "64KiB", "2GiB"])
prose = st.lists(st.sampled_from(["owl ", "elk ", "ёж ", "ant bee " * 9, "\n", "\n", " \n", "\r\n"]), max_size=40)


@given(st.lists(prose.map("".join), min_size=1, max_size=4), st.sampled_from(["line", "paragraph", "file"]), budgets)
def test_each_unit_of_a_folder_equals_brute_force(texts, unit, memory):
    with scratch_store(window=2) as store:
        (folder := store.path.parent / "texts").mkdir()
        for number, text in enumerate(texts):
            (folder / f"{number}.txt").write_bytes(text.encode())
        report = store.add_files(folder, unit=unit, allow_repeats=True, memory=memory)
        border = {"line": r"\n", "paragraph": r"\n\s*\n", "file": "never"}[unit]
        twin = Twin([document.split() for text in texts for document in re.split(border, text)], 2)
        assert_equals_twin(store, twin)
        assert (report.documents, report.tokens) == (len(twin.documents), twin.frequency.total())
        assert store.check().problems == []


def test_a_bad_byte_in_a_paragraph_names_its_line(path):
    text = b"a\nb\n\n\nc\n\xe9\n\nd"
    assert "line 6:" in added(path, "a.txt", text, "--unit", "paragraph").err
    assert added(path, "a.txt", text, "--unit", "paragraph", "--skip-bad").json["tokens"] == 3
    assert "line 6:" in added(path, "b.txt", text, "--unit", "file", "--allow-repeats").err


def test_folders_and_globs(tmp_path):
    files = {
        "a.txt": "owl",
        "b/1234": "elk",
        "b/c.jsonl": '{"text": "fox"}',
        ".git/x.txt": "no",
        "d.png": "no",
        "[e].txt": "ant",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "b/loop").symlink_to(tmp_path / "b")
    with coocdb.create(tmp_path / "s.cooc") as store:
        assert store.add_files([f"{tmp_path}/*.txt", tmp_path / "[e].txt"]).documents == 2
        report = store.add_files(tmp_path)
        assert (report.documents, len(report.skipped)) == (2, 2)
        assert "d.png" in report.notes[0]
        with pytest.raises(coocdb.InputError, match="No file matches"):
            store.add_files(f"{tmp_path}/*.csv")
        with pytest.raises(coocdb.UsageError, match="no option 'text_feild'"):
            store.add_files(tmp_path, text_feild="x")
    assert terms_of(tmp_path / "s.cooc") == {"owl": 1, "elk": 1, "fox": 1, "ant": 1}


@pytest.mark.parametrize("ahead", [1, 1 << 28])
def test_packed_files_are_unpacked_side_by_side_and_counted_once(store, tmp_path, monkeypatch, ahead):
    monkeypatch.setattr("coocdb.corpus.finding._AHEAD_BYTES", ahead)
    chance = random.Random(0)
    texts = [b"".join(b"d |text owl %s\n" % chance.randbytes(600).hex().encode() for _ in range(150)) for _ in range(5)]
    files = [tmp_path / f"{number}.txt.{('gz', 'bz2')[number % 2]}" for number in range(5)]
    for number, (file, text) in enumerate(zip(files, texts, strict=True)):
        file.write_bytes((gzip, bz2)[number % 2].compress(text.replace(b"d |text", b"") if number < 3 else text))
    assert store.add_files([*files, files[0]], jobs=2).tokens == 750
    assert len(store.add_files(files, jobs=2).skipped) == 5
    before = files_of(store.path)
    files[2].write_bytes(files[2].read_bytes()[:-100])
    with pytest.raises(coocdb.InputError, match=r"2\.txt\.gz"):
        store.add_files(files, allow_repeats=True, jobs=2)
    assert files_of(store.path) == before


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def test_urls(path, tmp_path, server):
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(b'{"text": "owl"}\n' * 10_000))
    (tmp_path / "big.txt").write_bytes(b"ant\n" * 300_000)
    pyarrow.parquet.write_table(pyarrow.table({"text": ["elk"]}), tmp_path / "a.parquet")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("rows.csv", "id,text\n1,fox\n")
    urls = [
        f"http://ann:secret@{server}/{name}?key=secret" for name in ("a.jsonl.gz", "big.txt", "a.parquet", "export.zip")
    ]
    assert cli("add", path, *urls, "--json").json["formats"] == {"json": 1, "text": 1, "parquet": 1, "csv": 1}
    again = cli("add", path, *urls, f"file://{tmp_path}/*.gz")
    assert "big.txt" in again.err and "and 2 more" in again.err
    assert terms_of(path) == {"ant": 300_000, "owl": 10_000, "elk": 1, "fox": 1}
    missing = cli("add", path, f"http://{server}/none.txt?key=secret").err
    assert "none.txt" in missing
    assert "secret" not in again.err + missing + repr(files_of(path)["catalog.sqlite"])
    assert "Error: Cannot read" in cli("add", path, "nonesuch://a/b").err


def bags_of(store):
    bags = []
    for segment, section in store._current().view().parts:
        text, n = SectionText(segment, section), section.header.n_positions
        words = store._catalog.texts(section.term_ids[text.local_ids(0, n)].tolist())
        cells = list(zip(words, text.weights(0, n).tolist(), strict=True))
        bags += [dict(cells[start:stop]) for start, stop in zip([0, *text.field_ends], text.field_ends, strict=False)]
    return bags


rows = st.lists(st.sampled_from([0, 0, 1, 3, 0.25]), min_size=len(WORDS), max_size=len(WORDS))


@given(
    st.lists(st.tuples(st.lists(rows | st.just([0] * len(WORDS)), min_size=1, max_size=9), st.booleans()), max_size=3),
    budgets,
)
def test_uci_files_and_matrices_give_their_bags(short_spans, batches, memory):
    with scratch_store() as store:
        (store.path.parent / "vocab.a.txt").write_text("\n".join(WORDS), encoding="utf-8")
        for matrix, as_file in batches:
            if as_file:
                cells = [f"{d} {w} {n}\n" for d, row in enumerate(matrix, 1) for w, n in enumerate(row, 1) if n]
                file = store.path.parent / "docword.a.txt"
                file.write_text(f"{len(matrix)}\n{len(WORDS)}\n{len(cells)}\n{''.join(cells)}")
                report = store.add_files(store.path.parent, allow_repeats=True, memory=memory)
            else:
                report = store.add_matrix(coo_matrix(matrix), np.array(WORDS), memory=memory)
            assert (report.empty_documents, report.tokens) == (sum(not any(row) for row in matrix), np.sum(matrix))
        bags = [
            {w: n for w, n in zip(WORDS, row, strict=True) if n} for matrix, _ in batches for row in matrix if any(row)
        ]
        store.compact()
        assert bags_of(store) == bags
        assert {word: n for word, n, _ in store.terms()} == sum(map(Counter, bags), Counter())
        assert (store.info().cells, store.check().problems) == (0, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2\n2\n2\n1 1 1\n1 0 1\n", "line 5: expected"),
        ("2\n2\n2\n1 1 1\n3 1 1\n", "line 5: expected"),
        ("2\n2\n2\n1 1\n1 2 1\n", "line 4: expected"),
        ("2\n2\n2\n2 1 1\n1 2 1\n", "line 5: the documents are out of order"),
        ("2\n2\n3\n1 1 1\n", "promises 3 rows"),
        ("2\n5\n1\n1 1 1\n", "has 2 words"),
        ("owl", "line 1: expected the numbers"),
    ],
)
def test_a_malformed_uci_file_is_refused(path, text, message):
    (path.parent / "vocab.a.txt").write_text("owl\nelk\n")
    assert message in added(path, "docword.a.txt", text).err


def test_a_uci_vocabulary_may_lie_elsewhere_and_name_modalities(path):
    (path.parent / "words").write_text("Owl\nAnn author\nelk @default_class\n")
    text = "1\n3\n3\n1 1 2\n1 2 1\n1 3 4\n"
    assert "--uci-vocabulary" in added(path, "counts.txt", text).err
    added(path, "counts.txt", text, "--uci-vocabulary", path.parent / "words")
    assert (terms_of(path), terms_of(path, "author")) == ({"elk": 4, "Owl": 2}, {"Ann": 1})


def test_a_matrix_takes_a_mapping_and_a_name_and_refuses_misfits(store):
    matrix = csr_array([[1, 2], [0, 1]])
    assert store.add_matrix(matrix, {"elk": 1, "Owl": 0}, "one").bags == ["text"]
    assert store.add_matrix(matrix, ["Owl", "elk"], "one").skipped == ["one"]
    assert store.terms() == [("elk", 3, 2), ("owl", 1, 1)]
    for arguments, message in (
        ((matrix * 2, ["Owl", "elk"], "one"), "already has a batch"),
        ((matrix, ["owl"]), "a word for each column"),
        ((-matrix, ["owl", "elk"]), "Row 0"),
        ((matrix * np.nan, ["owl", "elk"]), "Row 0"),
    ):
        with pytest.raises(coocdb.CoocdbError, match=message):
            store.add_matrix(*arguments)
    with pytest.raises(coocdb.UsageError, match="add_matrix"):
        store.add(matrix)


def characters(text):
    return (SimpleNamespace(text=character) for character in text)


@pytest.mark.parametrize("memory", ["2KiB", "2GiB"])
def test_a_callable_tokenizes_every_kind_of_text(path, tmp_path, memory):
    long = "北京大学" * 100
    (tmp_path / "a.txt").write_text(f"{long}\n学\n\n北A", encoding="utf-8")
    (tmp_path / "a.csv").write_text("id,text\n1,京 大", encoding="utf-8")
    with coocdb.create(path, window=2, tokenizer=characters) as store:
        store.add([long, "大A", ["北京", "A"]], memory=memory)
        store.add_files([tmp_path / "a.txt", tmp_path / "a.csv"], unit="paragraph", memory=memory)
        documents = [*map(list, (long, "大A", long + "学", "北A", "京大")), ["北京", "A"]]
        assert_equals_twin(store, Twin(documents, 2))


def test_a_callable_is_recorded_by_name_and_needed_again_for_text(path):
    coocdb.create(path, tokenizer=characters).close()
    with coocdb.open(path) as store:
        assert store.info().tokenizer == "python:tests.test_inputs.characters"
        assert store.add([["a", "b"]]).tokens == 2
    assert "coocdb.open(path, tokenizer=" in added(path, "a.txt", "ab").err
    with pytest.raises(coocdb.UsageError, match=r"test_inputs\.characters, not python:str\.split"):
        coocdb.open(path, tokenizer=str.split)
    with coocdb.open(path, tokenizer=characters) as store:
        store.add(["ab"])
        assert store.count("a", "b") == (2, 2)


@pytest.mark.parametrize("function", [str.lower, len, lambda text: [1]])
def test_a_callable_that_gives_no_tokens_is_refused(path, function):
    with coocdb.create(path, tokenizer=function) as store, pytest.raises(coocdb.UsageError, match="list of str"):
        store.add(["owl elk"])
