"""coocdb train and coocdb topics."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import coocdb
from coocdb import TopicModel
from tests import model_twin as twin
from tests.support import cli, examples, scratch_store

DOCUMENTS = twin.planted_documents(200)


@pytest.fixture(scope="module")
def planted():
    with scratch_store(window=2) as store:
        store.add(DOCUMENTS)
        yield store


@pytest.fixture
def file(tmp_path):
    return tmp_path / "m.topics"


def test_train_gives_what_python_does_and_topics_shows_it(planted, file):
    options = "--topics 4 --seed 3 --passes 9 --regularizer top-words:0.3 --regularizer smooth-theta --max-terms 40"
    trained = cli("train", planted.path, file, *options.split(), "--json").json
    chosen = ["top-words:0.3", "smooth-theta"]
    model = TopicModel(4, random_state=3, n_passes=9, regularizers=chosen, max_terms=40).fit(planted)
    assert (trained["perplexity"], trained["topics"]) == (model.perplexity(), model.top_words())
    assert trained["coherence"]["scores"] == planted.coherence(model).scores
    assert cli("topics", file, "--store", planted.path, "--json").json | {"sweep": []} == trained
    assert " ".join(model.top_words(3)[0]) + "\n" in cli("topics", file, "--top", 3).out


def test_the_trade_off_as_a_table_and_a_plot(planted, file, tmp_path):
    options = "--topics 4 --max-perplexity-loss 0.1 --passes 10 --coherence ppmi_tf --held-out"
    outcome = cli("train", planted.path, file, *options.split(), planted.path, "--plot", tmp_path / "t.png")
    history, trade_off, *_ = outcome.out.split("\n\n")
    assert history.split("\n")[0].split() == ["pass", "perplexity", "held_out_perplexity", "ppmi_tf"]
    assert trade_off.split("\n")[0].split() == ["tau", "perplexity", "loss", "coherence", "diversity", "chosen"]
    assert trade_off.count("*") == 1
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_a_sweep_keeps_the_most_coherent_model(planted, file, tmp_path):
    answer = cli("train", planted.path, file, "--topics", "1,4,2", "--plot", tmp_path / "s.svg", "--json").json
    assert [point["n_topics"] for point in answer["sweep"]] == [1, 4, 2]
    assert TopicModel.load(file).n_topics == max(answer["sweep"], key=lambda point: point["coherence"])["n_topics"] == 4
    assert b"<svg" in (tmp_path / "s.svg").read_bytes()


def test_update(store, file):
    store.add(DOCUMENTS)
    cli("train", store.path, file, "--topics", 4, "--max-perplexity-loss", 0.1, "--passes", 10)
    expected = TopicModel.load(file)
    store.add([["a0", "a1", "anew"]] * 9)
    assert "keeps the model's n_topics" in cli("train", store.path, file, "--update", "--topics", 5).err
    assert "Documents: +9; words: +1." in cli("train", store.path, file, "--update", "--topics", 4).err
    assert_array_equal(TopicModel.load(file).components_, expected.partial_fit(store).components_)
    assert "already" in cli("train", store.path, file, "--update").err


def test_modalities_and_bags(path, file, tmp_path):
    lines = [f"d{n} |text {' '.join(one)} |tag x{one[0][0]}:0.5 common:1" for n, one in enumerate(DOCUMENTS)]
    (tmp_path / "c.vw").write_text("\n".join([*lines, "last |tag common:2"]))
    cli("add", path, tmp_path / "c.vw")
    answer = cli("train", path, file, "--topics", 4, "--modality", "text", "--modality", "tag=3", "--json").json
    assert (answer["terms"], answer["documents"], answer["skipped"]) == ({"text": 48, "tag": 5}, 201, 0)
    tags = cli("topics", file, "--modality", "tag", "--top", 2, "--json").json["topics"]
    assert tags == [["common", f"x{words[0][0]}"] for words in answer["topics"]]
    model = TopicModel.load(file)
    tag_counts = [[3, *(1.5 * (f"x{one[0][0]}" == tag) for tag in model.terms("tag")[1:])] for one in DOCUMENTS]
    counts = np.hstack([twin.count_matrix([*DOCUMENTS, []], model.terms_), [*tag_counts, [6, 0, 0, 0, 0]]])
    assert answer["perplexity"] == pytest.approx(twin.perplexity(counts, model.fitted_.phi.astype(float)), rel=1e-5)
    assert model.transform([{"tag": [tags[2][1]]}]).argmax() == 2
    bags = "train", path, tmp_path / "bags", "--modality", "tag", "--topics", 2
    assert "has no word pairs" in cli(*bags, "--regularizer", "top-words").err
    assert cli(*bags, "--json").json["coherence"]["measure"] == "u_mass"


def test_a_store_with_its_own_tokenizer(path, file):
    def by_commas(text):
        return text.split(",")

    with coocdb.create(path, tokenizer=by_commas) as store:
        store.add(["snow owl,elk", "ant,bee"])
        model = TopicModel(2).fit(store).partial_fit(["ant,red fox"])
    assert "red fox" in model.terms_
    model.save(file)
    assert_array_equal(model.transform(["snow owl,yak"]), TopicModel.load(file).transform([["snow owl"]]))
    with pytest.raises(coocdb.UsageError, match="give lists of tokens"):
        TopicModel.load(file).transform(["snow owl"])


def test_export_for_pyldavis(planted, file, tmp_path):
    cli("train", planted.path, file, "--topics", 3, "--passes", 2)
    assert "--store" in cli("topics", file, "--pyldavis", tmp_path / "v.json").err
    cli("topics", file, "--pyldavis", tmp_path / "v.json", "--store", planted.path)
    exported = json.loads((tmp_path / "v.json").read_text())
    assert np.shape(exported["doc_topic_dists"]) == (200, 3)
    assert exported["term_frequency"] == [term.frequency for term in planted.terms()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--topics many", "--topics takes"),
        ("--topics 0", "n_topics must"),
        ("--modality text=heavy", "NAME=WEIGHT"),
        ("--plot p.png", "draws a search"),
        ("--plot p.doc --topics 2,3", "picture's format"),
        ("--update", "Cannot read the model"),
        ("--reference nowhere", "no store at"),
        ("--stop-words nowhere", "no file"),
    ],
)
def test_bad_options_leave_no_file(planted, file, options, message):
    outcome = cli("train", planted.path, file, *options.split())
    assert (outcome.code, file.exists()) == (1, False)
    assert message in outcome.err


def test_a_file_is_replaced_only_when_asked(planted, file):
    file.write_text("notes")
    assert "--overwrite" in cli("train", planted.path, file).err
    assert "not a model" in cli("train", planted.path, file, "--update").err
    assert file.read_text() == "notes"
    assert cli("train", planted.path, file, "--overwrite", "--passes", 1).code == 0


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with coocdb.create("news.cooc") as store:
        store.add(DOCUMENTS)
    (tmp_path / "tuesday.txt").write_text("a0 a1 anew\n")
    (_, shell), *python = examples("topic-models.md")
    for line in shell.splitlines():
        assert cli(*line.split()[1:]).code == 0
    exec("".join(code for _, code in python), {"__name__": __name__})
    assert "anew" in TopicModel.load("news.topics").terms_


def test_the_demo_trains_and_scores_a_model():
    plain, regularized = cli("demo", "--json").json["steps"][-2:]
    assert plain["perplexity"] < regularized["perplexity"] <= 1.1 * plain["perplexity"]
    assert regularized["coherence"]["mean"] > plain["coherence"]["mean"]
