"""Hierarchies, BTM and WNTM."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.base import clone

import coocdb
from coocdb.models import short_texts
from coocdb.models.blocks import matrix_blocks
from coocdb.models.engine import Corpus, Engine
from coocdb.models.links import parent_corpus, psi_of
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources
from tests.planted import THEMES, planted_records, planted_store, planted_texts, theme_of
from tests.twin import Twin


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with planted_store(tmp_path_factory.mktemp("planted")) as store:
        yield store


def normalized(matrix, axis):
    return matrix / matrix.sum(axis=axis, keepdims=True)


def test_a_level_equals_plain_em_with_its_parents_as_documents():
    random = np.random.default_rng(0)
    documents, parents, phi = random.random((7, 9)), random.random((9, 3)) + 0.1, normalized(random.random((9, 5)), 0)

    def e_step(rows, phi, n_iterations, sparsing=0):
        theta = np.full((len(rows), 5), 0.2)
        for _ in range(n_iterations):
            counts = theta * (rows / (theta @ phi.T) @ phi)
            chances = normalized(counts + 1e-300, 0)
            theta = normalized((counts + sparsing * counts.sum(axis=0) * (chances - 1 / len(rows))).clip(0), 1)
        return theta, phi * ((rows / (theta @ phi.T)).T @ theta)

    vocabulary = Vocabulary({"text": list("abcdefghi")}, np.ones(9))
    engine, corpus = Engine(vocabulary, phi, Resources.of()), parent_corpus(parents, vocabulary, 0.5, 0.1)
    engine.offline_pass(Corpus(matrix_blocks(documents)), corpus)
    expected = normalized(e_step(documents, phi, 10)[1] + 0.5 * e_step(parents.T, phi, 10, 0.1)[1], 0)
    np.testing.assert_allclose(engine.phi, expected, atol=1e-5)
    np.testing.assert_allclose(psi_of(engine, corpus), e_step(parents.T, expected, 20, 0.1)[0], atol=1e-3)


@pytest.mark.parametrize("model", [coocdb.TopicHierarchy([2, 4]), coocdb.WordEmbedding(levels=[2, 4])], ids=str)
def test_the_tree_puts_each_theme_under_its_family(tmp_path, model):
    model = clone(model).fit(planted_texts(mixing=0.2))
    model.save(tmp_path / "model")
    tree = coocdb.load_model(tmp_path / "model").tree(5)
    assert tree == getattr(model, "vectors_", model).tree(5)
    families = [sorted(theme_of(child["words"][0]) for child in parent["children"]) for parent in tree]
    assert sorted(families) == [["lake", "sea"], ["sky", "wind"]]
    for parent in tree:
        assert {THEMES[theme_of(node["words"][0])] for node in parent["children"]} == {
            THEMES[theme_of(parent["words"][0])]
        }
    assert model.transform(iter(["sea1 sea2"])).shape == (1, 6)


def test_sparsing_leaves_fewer_links(planted):
    plain, sparse = (coocdb.TopicHierarchy([4, 9], link_sparsing=tau).fit(planted).psi_[0] for tau in (0, 1))
    assert 9 <= np.count_nonzero(sparse) < np.count_nonzero(plain)
    np.testing.assert_allclose(sparse.sum(axis=1), 1, rtol=1e-5)


def test_a_pass_of_btm_is_em_on_the_biterms(planted):
    before, after = (coocdb.BTM(3, n_passes=passes, window=3).fit(planted) for passes in (1, 2))
    twin = Twin([text.split() for text in planted_texts()], 3)
    pairs = np.array([[twin.tf[u, v] for v in before.terms_] for u in before.terms_])
    phi = before.components_.T.astype(float)
    counts = (pairs[:, :, None] * normalized(before.topic_shares_ * phi[:, None] * phi[None] + 1e-300, 2)).sum(axis=1)
    np.testing.assert_allclose(after.components_.T, normalized(counts, 0), atol=1e-6)
    np.testing.assert_allclose(after.topic_shares_, normalized(counts.sum(axis=0), 0), atol=1e-6)


@pytest.mark.parametrize("cells", [4, 1 << 20])
def test_a_documents_topics_are_the_mean_over_its_pairs_or_words(planted, monkeypatch, cells):
    monkeypatch.setattr(short_texts, "BLOCK_CELLS", cells)
    btm, wntm = (kind(4, n_passes=2).fit(planted) for kind in (coocdb.BTM, coocdb.WNTM))
    words = ["sea1", "sea1", "lake2", "sea5", "lake7"]
    rows, phi = [btm.terms_.index(word) for word in words], btm.components_.T
    of_pairs = np.mean([normalized(btm.topic_shares_ * phi[u] * phi[v], 0) for u, v in combinations(rows, 2)], axis=0)
    alone = normalized(btm.topic_shares_ * phi[rows[0]], 0)
    np.testing.assert_allclose(btm.transform([["sea1"], [], words]), [alone, [0.25] * 4, of_pairs], atol=1e-5)
    np.testing.assert_allclose(wntm.transform([words])[0], wntm.fitted_.theta[rows].mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("kind", [coocdb.BTM, coocdb.WNTM])
def test_short_texts_fall_into_their_themes_also_after_an_update(store, tmp_path, kind):
    records = planted_records(600, length=5)
    texts = [record["text"] for record in records]
    store.add(texts)
    clone(kind(4)).fit(store).save(tmp_path / "model.bin")
    model = coocdb.load_model(tmp_path / "model.bin")
    themes = [theme_of(words[0]) for words in model.top_words(1)]
    right = [
        themes[topic] == record["label"]
        for topic, record in zip(model.transform(texts).argmax(1), records, strict=True)
    ]
    assert type(model) is kind
    assert np.mean(right) > 0.95
    store.add([text.replace("sea1 ", "sea99 ") for text in texts])
    assert themes[model.partial_fit(store).transform(["sea99"]).argmax()] == "sea"
