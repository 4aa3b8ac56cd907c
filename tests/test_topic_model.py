"""TopicModel as users meet it."""

import json
import pickle
import subprocess
import sys
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import coocdb
from coocdb import InputError, TopicModel, UsageError
from coocdb import regularizers as r
from coocdb.models.documents import store_blocks
from coocdb.models.training import largest_within
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources
from tests import model_twin as twin
from tests.support import WORDS, corpora, documents_of, scratch_store, zipf_documents

DOCUMENTS = twin.planted_documents(300)
TEXTS = [" ".join(document) for document in DOCUMENTS]


@pytest.fixture(scope="module")
def planted():
    with scratch_store(window=2) as store:
        store.add(DOCUMENTS)
        yield store


@pytest.fixture(scope="module")
def model(planted):
    return TopicModel(4).fit(planted)


def subjects_of(model):
    return ["".join(sorted({word[0] for word in words})) for words in model.top_words(5)]


def test_planted_subjects_are_found(planted, model):
    assert sorted(subjects_of(model)) == list("abcd")
    assert model.terms_ == [term.word for term in planted.terms()]
    assert_allclose(model.components_.sum(axis=1), 1, rtol=1e-5)
    expected = twin.perplexity(twin.count_matrix(DOCUMENTS, model.terms_), model.components_.T.astype(float))
    assert model.perplexity() == pytest.approx(expected, rel=1e-5)
    assert planted.coherence(model).scores == planted.coherence(model.top_words()).scores


@settings(max_examples=15)
@given(st.lists(corpora, min_size=1, max_size=3), st.sampled_from(["1KiB", "1GiB"]))
def test_blocks_hold_the_stores_documents_in_order(batches, memory):
    documents, terms = [one * 5 for batch in batches for one in batch if one], [*WORDS[:6], "absent"]
    assume(documents)
    with scratch_store(window=1) as store:
        for batch in batches:
            store.add([one * 5 for one in batch])
        blocks = store_blocks(store._current(), Vocabulary({"text": terms}, np.ones(7)), Resources.of(memory))
        assert_array_equal(np.vstack([one.matrix(7).toarray() for one in blocks]), twin.count_matrix(documents, terms))


@pytest.mark.parametrize("options", [{}, {"batch_size": 70}, {"regularizers": ["top-words", "coherence"]}])
def test_one_seed_gives_one_model(planted, store, options):
    for start in 0, 200, 290:
        store.add(DOCUMENTS[start : {0: 200, 200: 290}.get(start)])
    whole = TopicModel(4, n_passes=8, jobs=2, **options).fit(planted)
    pieces = TopicModel(4, n_passes=8, jobs=1, memory="64KiB", **options).fit(store)
    assert whole.terms_ == pieces.terms_
    assert_array_equal(whole.components_, pieces.components_)
    assert not np.array_equal(whole.components_, clone(whole).set_params(random_state=1).fit(store).components_)


def test_every_form_of_documents_gives_the_same(planted, model):
    matrix = twin.count_matrix(DOCUMENTS, model.terms_)
    theta = model.transform(planted)
    assert_allclose(theta, twin.infer(matrix, model.components_.T.astype(float)), atol=1e-5)
    for documents in planted.path, TEXTS, np.array(TEXTS), DOCUMENTS, matrix:
        assert_array_equal(TopicModel(4, vocabulary=model.terms_).fit(documents).components_, model.components_)
        assert_array_equal(model.transform(documents), theta)
    assert_array_equal(TopicModel(4).fit_transform(iter(TEXTS)), theta)
    assert_array_equal(model.transform(["A0, unseen; B1!"]), model.transform([{"text": ["a0", "b1"]}]))


def test_equally_frequent_words_have_their_number_as_perplexity(store):
    store.add(["a b c d e f g h"])
    assert TopicModel(1).fit(store).perplexity() == pytest.approx(8)


def test_a_word_first_seen_in_the_last_document(store):
    store.add([*[["owl", "elk"]] * 1000, ["yak"]])
    for options in {}, {"batch_size": 10}:
        model = TopicModel(2, n_passes=3, **options).fit(store)
        assert 1 < model.perplexity() < 3
        assert model.components_[:, model.terms_.index("yak")].any()


def test_documents_without_known_words_are_skipped_and_counted(store):
    store.add(documents_of("owl elk / the / fox elk"))
    model = TopicModel(2, stop_words=["The"]).fit(store)
    assert (model.n_documents_, model.n_skipped_) == (3, 1)
    assert model.transform(["the", ""]).tolist() == [[0.5, 0.5]] * 2
    assert model.transform([]).shape == (0, 2)
    with pytest.raises(UsageError, match="none of the model's words"):
        model.perplexity(["the"])


def test_the_default_vocabulary_is_readable(store):
    noise = ["The don't 1984 x и её которые", "", "", "", ""]
    documents = zipf_documents(500, 60, 600)
    store.add(f"{' '.join(one)} everywhere{n > 0} once{n} {noise[n % 5]}" for n, one in enumerate(documents))
    usual = [one.word for one in store.terms() if one.word[0] == "w" and 5 <= one.documents <= 150]

    def terms(**options):
        return TopicModel(2, n_passes=1, **options).fit(store).terms_

    assert terms() == usual
    assert terms(max_terms=7) == usual[:7]
    assert {"the", "1984", "её"} <= set(terms(stop_words=None))
    assert {"everywheretrue", "once7"} <= set(terms(max_share=1, min_documents=1))
    assert terms(min_frequency=499, max_share=1) == [one.word for one in store.terms(min_frequency=499)]
    assert terms(vocabulary=["once7", "THE", "absent", "the"]) == ["the", "once7"]


def test_history_scores_each_pass(planted):
    unseen = twin.planted_documents(30, seed=1)
    options = {"coherence": ["c_npmi", "ppmi_df"]}
    history = TopicModel(4, n_passes=4, **options).fit(planted, held_out=iter(unseen)).history_
    shorter = TopicModel(4, n_passes=2).fit(planted)
    expected = {"perplexity": shorter.perplexity(), "held_out_perplexity": shorter.perplexity(unseen)}
    expected |= {measure: planted.coherence(shorter, measure).mean for measure in options["coherence"]}
    assert len(history) == 4
    assert history[1] == pytest.approx(expected)


def test_online_training_finds_the_subjects_in_few_passes(planted):
    assert sorted(subjects_of(TopicModel(4, n_passes=3, batch_size=20).fit(planted))) == list("abcd")


def test_collapsed_topics_are_named_and_give_no_nan(planted, caplog):
    model = TopicModel(6, regularizers=r.SparsePhi(1e6, topics=[1, 4]), coherence="c_npmi").fit(planted)
    assert "2 of 6 topics collapsed and have no words: 1, 4" in caplog.text
    assert model.collapsed_topics_ == [1, 4]
    assert model.top_words()[1] == []
    assert_allclose(model.transform([*TEXTS, ""]).sum(axis=1), 1, rtol=1e-5)
    exported = model.to_pyldavis([*TEXTS, ""])
    assert exported["doc_topic_dists"].shape == (300, 4)
    assert exported["doc_lengths"].tolist() == [30] * 300
    assert_allclose(exported["topic_term_dists"].sum(axis=1), 1, rtol=1e-5)


def test_topic_selection_removes_surplus_topics(planted):
    model = TopicModel(12, regularizers=["topic-selection:0.5"]).fit(planted)
    assert set(subjects_of(model)) == {"", *"abcd"}


@pytest.mark.parametrize("tune", [None, "coherence:counts=tf", "smooth-phi", r.SparsePhi(1e9)])
def test_tuning_spends_the_allowed_loss(planted, model, tune):
    tuned = TopicModel(4, max_perplexity_loss=0.05, tune=tune).fit(planted)
    (chosen,) = (trial for trial in tuned.trade_off_ if trial.chosen)
    assert tuned.trade_off_[0][:3] == (0, model.perplexity(), 0)
    assert chosen.tau == max(one.tau for one in tuned.trade_off_ if one.loss is not None and one.loss <= 0.05)
    assert 1.02 < tuned.perplexity() / model.perplexity() <= 1.05
    assert chosen.coherence == planted.coherence(tuned.top_words()).mean
    direct = TopicModel(4, regularizers=tuned.regularizers_).fit(planted)
    assert_array_equal(tuned.components_, direct.components_)
    assert tuned.history_ == direct.history_


def test_tuning_a_weak_model_does_not_empty_its_topics(planted):
    model = TopicModel(1, max_perplexity_loss=0.1, tune=r.TopWords(1e6)).fit(planted)
    assert len(model.top_words()[0]) == 10


@given(st.floats(0.3, 3), st.floats(-4, 4))
def test_the_search_lands_just_under_the_limit(power, exponent):
    def loss_at(strength):
        return 0.1 * (strength / 10**exponent) ** power

    assert 0.09 <= loss_at(largest_within(loss_at, 1, 0.1)) <= 0.1


def test_a_sweep_equals_separate_fits(planted, model):
    points = list(coocdb.sweep_topics(TopicModel(), planted, [1, 4], held_out=iter(TEXTS[:9])))
    assert [point.model.n_topics for point in points] == [1, 4]
    assert_array_equal(points[1].model.components_, model.components_)
    assert points[1].held_out_perplexity == pytest.approx(model.perplexity(TEXTS[:9]))
    assert points[1].coherence == planted.coherence(model).mean > points[0].coherence


NEW_DOCUMENTS = [
    [*one, *[f"{one[0][0]}new"] * 3] for one in twin.planted_documents(40, seed=2) if one[0][0] == one[1][0]
]


def test_an_update_takes_new_words_and_keeps_topics_in_place(store, tmp_path):
    store.add(DOCUMENTS)
    TopicModel(4).fit(store).save(tmp_path / "model")
    model = TopicModel.load(tmp_path / "model")
    before = subjects_of(model)
    store.add(NEW_DOCUMENTS)
    store.compact()
    refitted = TopicModel(4).fit(store)
    model.partial_fit(store)
    assert subjects_of(model) == before
    assert (model.terms_, model.n_documents_) == (refitted.terms_, refitted.n_documents_)
    assert [model.components_[:, model.terms_.index(f"{one}new")].argmax() for one in before] == [0, 1, 2, 3]
    assert model.perplexity() == pytest.approx(model.perplexity(store))
    assert model.perplexity() < 1.01 * refitted.perplexity()
    updated = model.components_
    assert_array_equal(model.partial_fit(store).components_, updated)


def test_other_documents_add_to_what_the_model_has(planted, store):
    store.add(NEW_DOCUMENTS)
    from_store, from_texts = (TopicModel(4).partial_fit(planted).partial_fit(one) for one in (store, NEW_DOCUMENTS))
    assert_array_equal(from_store.components_, from_texts.components_)
    assert from_texts.n_documents_ == 300 + len(NEW_DOCUMENTS)
    assert from_texts.fitted_.counts.sum() == pytest.approx(sum(map(len, DOCUMENTS + NEW_DOCUMENTS)), rel=1e-4)
    assert "anew" in from_texts.terms_
    assert_array_equal(from_store.partial_fit([""]).partial_fit(store).components_, from_texts.components_)
    store.add(DOCUMENTS[:5])
    assert_array_equal(from_store.partial_fit(store).components_, from_texts.partial_fit(DOCUMENTS[:5]).components_)


def test_stores_of_equal_size_are_told_apart():
    model = TopicModel(2)
    for text in "owl elk owl", "ant ant bee":
        with scratch_store() as store:
            store.add([text])
            model.partial_fit(store)
    assert model.terms_ == ["ant", "owl", "bee", "elk"]


def test_a_saved_model_answers_the_same(planted, tmp_path):
    (tmp_path / "stop").write_text("a5\n")
    chosen = [r.SmoothTheta(np.float32(2), topics=range(2)), r.SmoothPhi(words={"a0"}), "decorrelation:5"]
    options = {"stop_words": tmp_path / "stop", "reference": planted, "max_perplexity_loss": 0.1, "n_passes": 8}
    model = TopicModel(np.int64(4), regularizers=chosen, **options).fit(planted)
    model.save(tmp_path / "model")
    (tmp_path / "stop").unlink()
    for loaded in TopicModel.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert loaded.top_words(weights=True) == model.top_words(weights=True)
        assert (loaded.history_, loaded.trade_off_) == (model.history_, model.trade_off_)
        assert_array_equal(loaded.transform(TEXTS), model.transform(TEXTS))
    assert_array_equal(clone(TopicModel.load(tmp_path / "model")).fit(planted).components_, model.components_)
    with pytest.raises(UsageError, match="exists"):
        model.save(tmp_path / "model")


def test_a_regularizer_of_ones_own_must_be_given_again(planted, tmp_path):
    @dataclass(frozen=True)
    class Flat(coocdb.Regularizer):
        def phi_term(self, state):
            return 1

    TopicModel(4, regularizers=[Flat()]).fit(planted).save(tmp_path / "model")
    loaded = TopicModel.load(tmp_path / "model")
    assert loaded.transform(TEXTS).shape == (300, 4)
    with pytest.raises(UsageError, match="your own Flat"):
        loaded.partial_fit(NEW_DOCUMENTS)
    assert "anew" in loaded.set_params(regularizers=[Flat()]).partial_fit(NEW_DOCUMENTS).terms_


def test_files_that_are_no_models_are_refused(model, tmp_path):
    model.save(path := tmp_path / "model")
    whole = path.read_bytes()
    assert sorted(zipfile.ZipFile(path).namelist()) == ["counts.npy", "frequencies.npy", "header.npy", "phi.npy"]
    middle = len(whole) // 2
    for content in b"", b"owl elk", whole[:-40], whole[:middle] + b"????" + whole[middle + 4 :], pickle.dumps(model):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a topic model"):
            TopicModel.load(path)
    header = json.dumps({"kind": "coocdb topic model", "version": 99}).encode()
    np.savez(tmp_path / "newer.npz", header=np.frombuffer(header, np.uint8))
    with pytest.raises(coocdb.FormatVersionError):
        TopicModel.load(tmp_path / "newer.npz")
    with pytest.raises(InputError, match="Cannot read"):
        TopicModel.load(tmp_path / "absent")


def test_scikit_learns_own_checks():
    results = check_estimator(TopicModel(3, n_passes=3), on_fail=None, on_skip=None)
    assert {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"} == {}


def test_pipelines():
    labels = [max("abcd", key=text.count) for text in TEXTS]
    for steps in [TopicModel(8)], [CountVectorizer(), TopicModel(8)]:
        pipeline = clone(make_pipeline(*steps, LogisticRegression())).fit(TEXTS[:200], labels[:200])
        assert pipeline.score(TEXTS[200:], labels[200:]) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_topics": 0}, "n_topics must be a whole number"),
        ({"n_topics": 10**9}, "more than the memory budget"),
        ({"n_passes": 2.5}, "n_passes must"),
        ({"max_share": 50}, "max_share must"),
        ({"min_documents": {"tags": 1}}, "for each modality"),
        ({"min_frequency": 10**6}, "vocabulary of modality 'text' is empty"),
        ({"vocabulary": ["absent"]}, "is empty"),
        ({"vocabulary": 5}, "vocabulary must"),
        ({"modalities": ["tags"]}, "no modality 'tags'"),
        ({"modalities": {"text": 0}}, "weight of 'text'"),
        ({"max_perplexity_loss": -1}, "above 0"),
        ({"tune": "kl"}, "Give both"),
        ({"coherence": "nice"}, "nice"),
        ({"random_state": -1}, "random_state must"),
        ({"reference": 5}, "store or its path"),
    ],
)
def test_impossible_settings(planted, options, message):
    with pytest.raises(UsageError, match=message):
        TopicModel(**options).fit(planted)


def test_impossible_documents(store, model):
    for documents, message in (store, "no documents"), ("one text", "in a list"), (-np.ones((2, 2)), "Negative"):
        with pytest.raises(UsageError, match=message):
            TopicModel().fit(documents)
    with pytest.raises(UsageError, match="expecting 48"):
        model.transform(np.ones((2, 2)))
    with pytest.raises(UsageError, match="not trained"):
        TopicModel().top_words()
    with scratch_store(keep_documents=False) as counts_only, pytest.raises(coocdb.DocumentsNotKeptError):
        counts_only.add(TEXTS)
        TopicModel().fit(counts_only)


def test_models_load_only_when_asked_for():
    code = "import coocdb, sys; assert 'TopicModel' in dir(coocdb) and not {'sklearn', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
