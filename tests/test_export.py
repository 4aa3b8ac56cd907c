"""Exports and extracts, read back with other libraries and held against brute force."""

import csv
import io
import math
import os
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import coocdb
from coocdb.interchange.text_rows import RowText
from coocdb.output_file import output_file
from coocdb.resources import Resources
from tests.support import WORDS, cells_of, cli, corpora, documents_of, files_of, scratch_store, zipf_documents
from tests.twin import Twin

FORMATS = ["glove", "npz", "mtx", "tsv", "parquet", "vw"]


def lines_of(file):
    return file.read_bytes().decode().split("\n")[:-1]


def read_back(file):
    if file.suffix == ".parquet":
        return {(u, v): n for u, v, n in map(dict.values, pyarrow.parquet.read_table(file).to_pylist())}
    if file.suffix == ".tsv":
        rows = list(csv.reader(io.StringIO(file.read_bytes().decode(), newline=""), delimiter="\t"))[1:]
        return {(u.removeprefix("'"), v.removeprefix("'")): float(n) for u, v, n in rows}
    if file.suffix == ".vw":
        rows = [line.split(" ") for line in lines_of(file)]
        cells = [(row[0], *cell.split(":")) for row in rows for cell in row[2:]]
        return {(unquote(u), unquote(v)): float(n) for u, v, n in cells}
    words = lines_of(file.with_name(f"{file.name}.vocab.txt"))
    if file.suffix == ".glove":
        words = [None, *(unquote(line.split(" ")[0]) for line in words)]
        records = np.fromfile(file, "i4,i4,f8").tolist()
        assert records == sorted(records)
        return {(words[u], words[v]): n for u, v, n in records}
    matrix = (scipy.sparse.load_npz if file.suffix == ".npz" else scipy.io.mmread)(file).tocoo()
    assert matrix.shape == (len(words), len(words))
    return {
        (unquote(words[u]), unquote(words[v])): n for u, v, n in zip(matrix.row, matrix.col, matrix.data, strict=True)
    }


def read_bigartm(file):
    cells = {}
    for line in lines_of(file):
        words = line.split(" ")
        modality = words.pop(0)[1:] if line.startswith("|") else ""
        cells |= {(modality, words[0], v): float(n) for v, n in (cell.split(":") for cell in words[1:])}
    return cells


filters = st.tuples(st.integers(1, 3), st.integers(0, 4), st.none() | st.sets(st.sampled_from(WORDS)))


def chosen_pairs(twin, counts, min_count, min_frequency, vocabulary):
    words = {
        word for word in twin.terms if twin.frequency[word] >= min_frequency and word in (vocabulary or twin.terms)
    }
    return [pair for pair, n in getattr(twin, counts).items() if n >= min_count and words.issuperset(pair)]


@settings(max_examples=25)
@given(corpora, filters, st.sampled_from(["count", "ppmi"]), st.sampled_from(["tf", "df"]))
def test_each_format_holds_the_brute_force_cells(documents, chosen, measure, counts):
    min_count, min_frequency, vocabulary = chosen[0], chosen[1], chosen[2] and chosen[2] | {"owl"}
    twin = Twin([*documents, ["owl", "elk"]], 3)
    scores = {pair: twin.score(*pair, measure, counts) for pair in chosen_pairs(twin, counts, *chosen[:2], vocabulary)}
    with scratch_store(window=3) as store:
        store.add(documents)
        store.add([["owl", "elk"]])
        for format in FORMATS:
            file = store.path.parent / f"out.{format}"
            options = {"min_count": min_count, "min_frequency": min_frequency, "vocabulary": vocabulary or None}
            report = store.export(file, measure=measure, counts=counts, **options)
            assert read_back(file) == pytest.approx({pair: n for pair, n in scores.items() if n > 1e-12}, rel=1e-11)
            assert report.cells == len(read_back(file))


@given(st.lists(st.tuples(*[st.lists(st.sampled_from(WORDS), max_size=15)] * 2), max_size=8), st.booleans())
def test_bigartm_files_follow_its_totals_and_classes(documents, is_named):
    documents = [*documents, (["owl", "elk"], ["ant", "bee"])]
    twins = {"text" * is_named: Twin([one for one, _ in documents], 2), "tags": Twin([one for _, one in documents], 2)}
    totals = {"tf": sum(twin.tf.total() for twin in twins.values()), "df": sum(map(any, documents))}
    with scratch_store(window=2) as store:
        file, out = store.path.parent / "a.vw", store.path.parent / "out"
        lines = (f"d {'|text' * is_named} {' '.join(text)} |tags {' '.join(tags)}\n" for text, tags in documents)
        file.write_text("".join(lines), encoding="utf-8")
        store.add_files(file)
        store.export(out, "bigartm", min_count=2, min_df=1)
        assert set(lines_of(out / "vocab.txt")) == {f"{w} {name}".strip() for name in twins for w in twins[name].terms}
        for counts, min_count in (("tf", 2), ("df", 1)):
            cooc, ppmi = {}, {}
            for name, twin in twins.items():
                marginal = twin.tf_marginal if counts == "tf" else twin.document_frequency
                for (u, v), n in getattr(twin, counts).items():
                    if u != v and n >= min_count:
                        cooc[name, u, v], ppmi[name, u, v] = (
                            n,
                            math.log(n * totals[counts] / (marginal[u] * marginal[v])),
                        )
            assert read_bigartm(out / f"cooc_{counts}.txt") == cooc
            assert read_bigartm(out / f"ppmi_{counts}.txt") == {
                key: float(f"{n:.6g}") for key, n in ppmi.items() if n > 0
            }


@given(st.lists(st.floats(1e-17, 1e17) | st.floats(-50, -1e-9), min_size=1), st.sampled_from([6, 15]))
def test_numbers_are_written_to_their_digits(values, digits):
    values += [0.9999999999, 9.9999999e-5, 1e-4, 0.1, 100.0]
    for array in (np.array(values), np.array([2**63 - 1, 10**18, 99, 100, 1])):
        file = io.BytesIO()
        RowText([""], [""] * len(array), True, digits).write(
            [(0, scipy.sparse.csr_array([array]))], file, Resources.of()
        )
        numbers = list(map(int if array.dtype.kind == "i" else float, file.getvalue().split()))
        assert numbers == pytest.approx(array.tolist(), rel=(array.dtype.kind == "f") * 6 * 10.0**-digits, abs=0)


def test_a_matrix_of_many_blocks(store, tmp_path, monkeypatch):
    monkeypatch.setattr("coocdb.storage.rows.RowSums.tasks.__defaults__", (500,))
    store.add(zipf_documents(20, 200, 500))
    for format in FORMATS:
        store.export(tmp_path / f"out.{format}")
        assert read_back(tmp_path / f"out.{format}") == cells_of(store)
    store.extract(tmp_path / "copy")
    with coocdb.open(tmp_path / "copy") as copy:
        assert cells_of(copy) == cells_of(store)


def test_awkward_tokens_are_escaped_and_formulas_stay_text(path, tmp_path):
    tokens = [
        "=1+1",
        "+x",
        "-2",
        "@a",
        "'q",
        " =b",
        "a,=b",
        'a"b',
        "a\tb",
        "a\nb",
        "a b",
        "a:b",
        "|a",
        "a|b",
        "<unk>",
        "é" * 400,
    ]
    with coocdb.create(path, window=1, tokenizer="whitespace") as store:
        store.add([tokens])
        for format in FORMATS:
            assert bool(store.export(tmp_path / f"out.{format}").escaped_terms) == (format != "parquet")
            assert read_back(tmp_path / f"out.{format}") == cells_of(store)
        with (tmp_path / "out.tsv").open(newline="", encoding="utf-8") as file:
            assert not [cell for row in csv.reader(file, delimiter="\t") for cell in row if cell.strip()[0] in "=+-@"]
        assert "<unk>" not in (tmp_path / "out.glove.vocab.txt").read_text(encoding="utf-8")
        store.add([["a%3Ab", "x"]])
        with pytest.raises(coocdb.UsageError, match="'a:b'"):
            store.export(tmp_path / "folder", "bigartm")
        assert not (tmp_path / "folder").exists()


def test_an_export_overwrites_only_when_asked_and_leaves_no_part(store, tmp_path, monkeypatch):
    store.add(["owl elk"])
    (folder := tmp_path / "out").mkdir()
    (folder / "a.mtx.vocab.txt").write_text("mine")
    assert "--overwrite" in cli("export", store.path, folder / "a.mtx").err
    assert files_of(folder) == {"a.mtx.vocab.txt": b"mine"}
    assert cli("export", store.path, folder / "a.mtx", "--overwrite", "--json").json["cells"] == 2
    before = files_of(folder)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in cli("export", store.path, folder / "a.mtx", "--overwrite", "--measure", "pmi").err
    assert files_of(folder) == before


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(coocdb.UsageError), output_file(tmp_path / "a") as file:
        file.write(b"ours")
        (tmp_path / "a").write_text("theirs")
    assert files_of(tmp_path) == {"a": b"theirs"}


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("a.xyz", (), "--format"),
        ("a.tsv.gz", ("--format", "tsv"), "not compressed"),
        ("a.glove", ("--measure", "pmi"), "negative"),
        ("none/a.tsv", (), "no folder"),
        ("s.cooc/catalog.sqlite", ("--format", "tsv", "--overwrite"), "inside the store"),
        ("a", ("--format", "bigartm", "--measure", "npmi"), "Leave out --measure"),
        ("a.tsv", ("--modality", "tags"), "no pairs"),
    ],
)
def test_an_export_that_cannot_work_says_why(store, tmp_path, out, options, message):
    store.add(["owl elk"])
    store.add_matrix([[1]], ["x"], modality="tags")
    assert message in cli("export", store.path, tmp_path / out, *options).err
    assert [one.name for one in tmp_path.iterdir()] == ["s.cooc"]


@given(corpora, filters, st.sampled_from([None, 1, 1.5]), st.sampled_from(["tf", "df"]))
def test_an_extract_keeps_the_chosen_pairs_and_their_scores(documents, chosen, shift, counts):
    min_count, min_frequency, vocabulary = chosen[0], chosen[1], (chosen[2] or None) and chosen[2] | {"owl"}
    twin = Twin([*documents, ["owl", "elk"]], 3)
    pairs = chosen_pairs(twin, counts, min_count, min_frequency, vocabulary)
    pairs = [pair for pair in pairs if shift is None or twin.score(*pair, "ppmi", counts, shift) > 1e-12]
    with scratch_store(window=3) as store:
        store.add(documents)
        store.add([["owl", "elk"]])
        options = {"min_count": min_count, "min_frequency": min_frequency, "vocabulary": vocabulary}
        store.extract(store.path.parent / "copy", shift=shift, counts=counts, **options)
        with coocdb.open(store.path.parent / "copy") as copy:
            assert cells_of(copy, "tf") == {pair: twin.tf[pair] for pair in pairs}
            assert cells_of(copy, "df") == {pair: twin.df[pair] for pair in pairs}
            kept = [one for one in store.terms(min_frequency=min_frequency) if one.word in (vocabulary or WORDS)]
            assert copy.terms() == kept
            for pair in pairs[:6]:
                for measure, smoothing in (("pmi", 0.75), ("npmi", 1), ("conditional", 1)):
                    for kind in ("tf", "df"):
                        expected = twin.score(*pair, measure, kind, smoothing=smoothing)
                        assert copy.score(*pair, measure, kind, smoothing=smoothing) == pytest.approx(expected)
            assert copy.check().problems == []


def test_an_extract_is_read_only_and_tells_nothing_that_was_cut(store, tmp_path):
    (tmp_path / "private.vw").write_text("classified |text owl elk owl elk hushhush |tags x:2.5\n")
    store.add_files(tmp_path / "private.vw", name="confidential")
    store.add_matrix([[3]], ["owl"])
    answer = cli("extract", store.path, tmp_path / "copy", "--min-frequency", 2, "--json").json
    assert (answer["terms"], answer["cells"]) == (3, 4)
    stored = b"".join(files_of(tmp_path / "copy").values())
    assert [word for word in (b"hushhush", b"private", b"classified", b"confidential") if word in stored] == []
    with coocdb.open(tmp_path / "copy") as copy:
        assert (copy.terms(), copy.terms(modality="tags")) == ([("owl", 5, 2), ("elk", 2, 1)], [("x", 2.5, 1)])
        assert (copy.is_extract, store.is_extract, copy.check().problems) == (True, False, [])
        with pytest.raises(coocdb.UsageError, match="read-only"):
            copy.add(documents_of("owl elk"))
        with pytest.raises(coocdb.DocumentsNotKeptError):
            copy.coherence([["owl", "elk"]])
        assert copy.coherence([["owl", "elk"]], "ppmi_tf").mean == store.coherence([["owl", "elk"]], "ppmi_tf").mean
        copy.extract(tmp_path / "second")
    with coocdb.open(tmp_path / "second") as second:
        assert second.score("owl", "elk", "pmi", smoothing=0.5) == store.score("owl", "elk", "pmi", smoothing=0.5)
    assert "exists" in cli("extract", store.path, tmp_path / "copy").err
    assert {one.name for one in tmp_path.iterdir()} == {"s.cooc", "private.vw", "copy", "second"}
