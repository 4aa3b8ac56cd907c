"""embed, similar and evaluate, and what train and topics do for the further models."""

import subprocess
import sys

import pytest

import coocdb
from coocdb.vectors.evaluation import read_rated_pairs
from tests.planted import planted_records, planted_store, theme_of, write_records
from tests.support import cli


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    planted_store(folder).close()
    modalities = "--modality", "text", "--modality", "other", "--modality", "label=0.5"
    made = cli(
        "embed",
        folder / "planted.cooc",
        folder / "v.npz",
        "--dim",
        4,
        *modalities,
        "--export",
        folder / "v.bin",
        "--json",
    )
    assert made.json["terms"] == {"text": 48, "other": 48, "label": 4}
    return folder


def test_similar_gives_words_and_reasons(folder):
    native, exported = (
        cli("similar", folder / name, "sea1", "--top", 0, "--json").json["similar"] for name in ("v.npz", "v.bin")
    )
    scores = {one["word"]: one["similarity"] for one in exported}
    assert [scores[one["word"]] for one in native] == pytest.approx([one["similarity"] for one in native], abs=1e-6)
    assert {theme_of(word) for word in [native[0]["word"], *native[0]["shared"][0]["words"]]} == {"sea"}
    assert cli("similar", folder / "v.npz", "sea1", "sea2", "--to", "label").out.splitlines()[1].startswith("sea ")
    unknown = cli("similar", folder / "v.npz", "sea1x")
    assert (unknown.code, "Did you mean" in unknown.err) == (1, True)


def test_similar_starts_without_the_heavy_libraries(folder):
    code = f"import coocdb, sys; coocdb.load_model({str(folder / 'v.npz')!r}).similar('sea1'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numba", "sklearn", "scipy"} & set(loaded)


def test_similar_finds_a_document_in_the_other_language(folder, tmp_path):
    (tmp_path / "pages.txt").write_text("иsky1 иsky2\n\nиsea3 иsea4\n", encoding="utf-8")
    options = "--documents", tmp_path / "pages.txt", "--to", "other"
    assert [
        one["line"] for one in cli("similar", folder / "v.npz", "sea1 sea2", *options, "--json").json["similar"]
    ] == [3, 1]
    assert "иsea3 иsea4" in cli("similar", folder / "v.npz", "sea1", *options).out


def test_embed_replaces_nothing_unasked_and_updates_in_place(folder, tmp_path):
    store, out = folder / "planted.cooc", tmp_path / "v.npz"
    assert "48 vectors of 9 dimensions" in cli("embed", store, out).out
    assert "exists" in cli("embed", store, out).err
    assert "keeps the model's dim" in cli("embed", store, out, "--update", "--dim", 5).err
    assert cli("embed", store, out, "--update", "--json").json["dim"] == 9
    assert "bare vectors" in cli("embed", store, folder / "v.bin", "--update").err
    assert "uncompressed" in cli("embed", store, tmp_path / "v.txt.gz").err


@pytest.mark.parametrize("command", ["train", "embed"])
def test_levels_give_a_printed_tree(tmp_path, command):
    planted_store(tmp_path, mixing=0.2).close()
    assert cli(command, tmp_path / "planted.cooc", tmp_path / "m", "--levels", "2,4", "--json").json["levels"] == [2, 4]
    lines = cli("topics", tmp_path / "m", "--store", tmp_path / "planted.cooc").out.splitlines()
    assert [line[:3] for line in lines[1:7]] == ["0.0", "  1", "  1", "0.1", "  1", "  1"]
    assert theme_of(cli("similar", tmp_path / "m", "sky1", "--json").json["similar"][0]["word"]) == "sky"


@pytest.mark.parametrize("kind", ["btm", "wntm"])
def test_train_takes_the_models_for_short_texts(folder, tmp_path, kind):
    arguments = "train", folder / "planted.cooc", tmp_path / "m", "--model", kind
    assert "no setting batch_size" in cli(*arguments, "--batch-size", 5).err
    topics = cli(*arguments, "--topics", 4, "--window", 3, "--json").json["topics"]
    assert sorted(theme_of(words[0]) for words in topics) == ["lake", "sea", "sky", "wind"]
    assert cli("topics", tmp_path / "m", "--json").json["topics"] == topics
    assert theme_of(cli(*arguments[:3], "--update", "--json").json["topics"][0][0]) == theme_of(topics[0][0])


def test_similarity_is_spearman_over_the_covered_pairs(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 0\nb 1 0.1\nc 1 1\nd 0 1\n")
    (tmp_path / "pairs.tsv").write_text("A\tb\t3\na\tc\t1\na\td\t2\na\tzzz\t9\n")
    (score,) = cli("evaluate", tmp_path / "v.txt", "--pairs", tmp_path / "pairs.tsv", "--json").json["similarity"]
    assert (score["spearman"], score["covered"], score["coverage"]) == (pytest.approx(0.5), 3, 0.75)
    assert coocdb.evaluate_similarity(coocdb.load_model(tmp_path / "v.txt"), [("x", "y", 1)]).spearman is None


@pytest.mark.parametrize(
    "text",
    [
        "a b 1.5\nc  d 2\ne f 3",
        "My ratings,,\n,score,word1,word2\n0,1.5,a,b\n1,2,c,d\n2,3,e,f\n",
        "\ufeffWord 1,Word 2,Human (mean)\r\na,b,1.5\r\n\r\nc,d,2\r\ne,f,3\r\n,,\r\n",
        '# rated\n"a";"b";1,5\nc;d;2;\ne;f;3\n',
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\na\tb\tA\t1.5\t9\nc\td\tN\t2\t9\ne\tf\tV\t3\t9\n",
    ],
)
def test_rated_pairs_are_read_as_people_save_them(tmp_path, text):
    (tmp_path / "pairs").write_bytes(text.encode())
    assert read_rated_pairs(tmp_path / "pairs") == [("a", "b", 1.5), ("c", "d", 2), ("e", "f", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a b 1\nc d\n", "line 2"), ("a b 1\nc d nan", "line 2"), ("a,b,n/a\nc,d,1", "line 1"), ("", "too few")],
)
def test_malformed_pairs_are_named_before_the_model_is_read(tmp_path, text, message):
    (tmp_path / "pairs").write_text(text)
    assert message in cli("evaluate", tmp_path / "absent", "--pairs", tmp_path / "pairs").err


def test_classification_scores_the_held_out_documents(folder, tmp_path):
    train, test = planted_records(40, seed=1), planted_records(8, seed=2)
    test[0]["label"] = "sky"  # of a text about the sea
    marked = [record | {"part": "train"} for record in train] + [record | {"part": "Test"} for record in test]
    files = [write_records(tmp_path / f"{n}.jsonl", records) for n, records in enumerate([train, test, marked])]
    for options in (files[0], "--test", files[1]), (files[2], "--split-field", "part"):
        scores = cli("evaluate", folder / "v.npz", "--documents", *options, "--json").json["classification"]
        assert [score.pop("features") for score in scores] == ["average", "inference", "tf-idf"]
        assert scores == [{"accuracy": 7 / 8, "f1": pytest.approx((2 / 3 + 0.8 + 2) / 4), "train": 40, "test": 8}] * 3
    assert "tf-idf" in cli("evaluate", folder / "v.bin", "--documents", files[0]).out
    assert "genre" in cli("evaluate", folder / "v.npz", "--documents", files[0], "--label-field", "genre").err
    assert (
        "different labels" in cli("evaluate", folder / "v.npz", "--documents", files[0], "--label-field", "other").err
    )
