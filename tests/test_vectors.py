"""Pseudo-documents, the SVD, word vectors and their files, against brute force and on planted topics."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import coocdb
from coocdb.models import recount, tall_matrix
from coocdb.models.blocks import matrix_blocks
from coocdb.models.pair_documents import PairCounts, Weighting
from coocdb.models.svd import truncated_svd
from coocdb.models.tall_matrix import TallMatrix, as_csr, stacked
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources
from coocdb.vectors.training import sparsed
from tests.planted import THEMES, planted_records, planted_store, planted_texts, theme_of
from tests.support import corpora, scratch_store, zipf_documents
from tests.twin import Twin


def dense(matrix):
    return as_csr(stacked(matrix.blocks), matrix.n_columns).toarray()


def vocabulary_of(twin, terms):
    return Vocabulary({"text": terms}, np.array([twin.frequency[term] for term in terms], float))


def subsampled(twin, terms, share):
    chances = {u: min(1, math.sqrt(share * twin.frequency.total() / twin.frequency[u])) for u in terms}
    return np.array([[twin.tf[u, v] * chances[u] * chances[v] for v in terms] for u in terms])


def ppmi_of(counts, smoothing=1, shift=1):
    contexts = counts.sum(axis=0) ** smoothing
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.fmax(np.log(counts / counts.sum(axis=1)[:, None] / (contexts / contexts.sum()) / shift), 0)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with planted_store(tmp_path_factory.mktemp("planted")) as store:
        yield store


@pytest.fixture(scope="module")
def space(planted):
    return coocdb.WordEmbedding(4, modalities=["text", "other", "label"]).fit(planted).vectors_


@settings(max_examples=25)
@given(corpora, corpora, st.integers(1, 6), st.sampled_from([1024, 1 << 30]))
def test_any_window_is_counted_as_a_store_of_that_window_would(first, second, window, memory):
    twin = Twin(first + second, window)
    if len(terms := twin.terms[::2] + twin.terms[1:2]) and twin.tf:
        with scratch_store(window=4) as store, pytest.MonkeyPatch.context() as patch:
            patch.setattr(recount, "_MIN_POSITIONS", 7)
            patch.setattr(recount, "_SPAN_POSITIONS", 16)
            patch.setattr(tall_matrix, "_EXTENT_BYTES", 256)
            store.add(first)
            store.add(second)
            counted = recount.recounted(store._current().view(), terms, window, Resources.of(memory))
            assert dense(counted).tolist() == [[twin.tf[u, v] for v in terms] for u in terms]


@pytest.mark.parametrize("window", [2, 3])
@pytest.mark.parametrize("weighting", [Weighting("count", 0.01), Weighting("ppmi", 0.01, 0.75, 1.5), Weighting("ppmi")])
def test_pseudo_documents_equal_their_definition(store, window, weighting):
    store.add(documents := zipf_documents(30, 40, 60))
    twin = Twin(documents, window)
    terms = twin.terms[:40]
    found = PairCounts(store._current(), vocabulary_of(twin, terms), window, Resources.of(4096)).documents(weighting)
    counts = subsampled(twin, terms, weighting.subsample or 1)
    expected = counts if weighting.measure == "count" else ppmi_of(counts, weighting.smoothing, weighting.shift)
    np.testing.assert_allclose(dense(found), expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("memory", ["64KiB", "1GiB"])
def test_a_pseudo_document_holds_the_labels_of_its_documents(planted, memory):
    records, labels = planted_records(), list(THEMES)
    twin = Twin([record["text"].split() for record in records], planted.settings.window)
    shared = Counter((word, record["label"]) for record in records for word in set(record["text"].split()))
    vocabulary = Vocabulary({"text": twin.terms, "label": labels}, np.ones(len(twin.terms) + 4), {"label": 0.5})
    counts = PairCounts(planted._current(), vocabulary, planted.settings.window, Resources.of(memory))
    found, expected = (
        dense(counts.documents(Weighting())),
        np.array([[shared[u, c] for c in labels] for u in twin.terms]),
    )
    np.testing.assert_allclose(found[:-4, -4:], expected * 0.5 * twin.tf.total() / expected.sum(), rtol=1e-5)
    np.testing.assert_allclose(found[-4:, :-4] / found[-4:].sum(), expected.T / expected.sum(), rtol=1e-5)


def test_the_matrix_can_be_subsampled_and_filters_keep_its_marginals(store, unmerged):
    documents = zipf_documents(30, 40, 60)
    store.add(documents[:10])
    store.add(documents[10:])
    twin = Twin(documents, 2)
    counts = subsampled(twin, twin.terms, 0.01)
    np.testing.assert_allclose(store.matrix("count", subsample=0.01)[0].toarray(), counts)
    matrix, terms = store.matrix(subsample=0.01, smoothing=0.75, min_frequency=10)
    assert 5 < len(terms) < len(twin.terms)
    np.testing.assert_allclose(matrix.toarray(), ppmi_of(counts, 0.75)[: len(terms), : len(terms)], atol=1e-12)
    with pytest.raises(coocdb.UsageError, match="subsample takes tf"):
        store.matrix(counts="df", subsample=0.01)


@pytest.mark.parametrize("size", [3, 150])
def test_the_svd_equals_lapacks(size):
    random = np.random.default_rng(0)
    matrix = random.random((size, 6)) ** 4 @ random.random((6, size)) ** 4 + 0.01 * random.random((size, size))
    left, values = truncated_svd(TallMatrix(matrix_blocks(matrix), size), 5, 3, 0, Resources.of())
    true_left, true_values, _ = np.linalg.svd(matrix)
    rank = min(size, 5)
    np.testing.assert_allclose(values[:rank], true_values[:rank], rtol=2e-3)
    np.testing.assert_allclose(abs(left[:, :rank]), abs(true_left[:, :rank]), atol=5e-3)
    assert not values[rank:].any()


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "svd"}, {"vectors": "phi_bayes"}, {"batch_size": 16}, {"measure": "count"}, {"window": 2}],
    ids=str,
)
def test_a_words_neighbours_are_of_its_theme(planted, options):
    space = coocdb.WordEmbedding(4, **options).fit(planted).vectors_
    for word in space.terms():
        assert {theme_of(near.word) for near in space.similar(word, 5)} == {theme_of(word)}
    np.testing.assert_allclose(np.linalg.norm(space.vectors, axis=1), 1, rtol=1e-5)


def test_dimensions_are_topics_and_explain_the_similarity(space):
    themes = [{theme_of(word) for word in words} for words in space.top_words(5)]
    assert sorted(map(list, themes)) == [[theme] for theme in sorted(THEMES)]
    assert [{labels[0]} for labels in space.top_words(1, modality="label")] == themes
    for similarity in "cosine", "dot":
        near = space.similar("Sea1", 1, why=4, similarity=similarity)[0]
        assert near.similarity == pytest.approx(sum(shared.contribution for shared in near.shared), abs=1e-6)
        assert near.similarity == pytest.approx(space.similarity("sea1", near.word, similarity), abs=1e-6)
        assert set(map(theme_of, near.shared[0].words)) == {"sea"}
    with pytest.raises(coocdb.UnknownTermError, match=r"Did you mean .*'sea1'"):
        space.similar("sea1x")


def test_modalities_share_one_space(space):
    assert {theme_of(near.word) for near in space.similar("sea", 5, modality="label")} == {"sea"}
    assert all(near.word.startswith("иsea") for near in space.similar("sea3", 5, to="other"))
    held_out = planted_records(20, seed=1)
    texts, others, labels = ([record[name] for record in held_out] for name in ("text", "other", "label"))
    chances = space.predict([*texts, "unknown"], "label")
    assert [space.terms("label")[best] for best in chances[:-1].argmax(axis=1)] == labels
    np.testing.assert_allclose(chances.sum(axis=1), 1, rtol=1e-5)
    for method in "average", "inference":
        *found, nothing = space.search([*texts, ""], ["", *others], 1, to="other", method=method)
        assert ([labels[best[0][0] - 1] for best in found], nothing) == (labels, [])


def test_a_documents_average_equals_its_definition(space):
    weights = 1e-3 / (1e-3 + space.vocabulary.shares)
    total = sum(weights[space.row(word)] * space[word] for word in ["sea1", "sea1", "sky2"])
    found = space.documents(["Sea1, sea1 and sky2", "nothing known"])
    np.testing.assert_allclose(found, [total / np.linalg.norm(total), np.zeros(4)], atol=1e-6)


def test_a_long_tail_does_not_make_uncut_vectors_alike(space):
    tails = 1e-3 * (1 + np.random.default_rng(0).random((2, 100), np.float32))
    tails[0, :20] = tails[1, 20:40] = 0.04
    first, second = replace(space, levels=[100], values=tails).vectors
    assert first @ second == 0


@given(st.integers(20, 60), st.sampled_from([0.5, 0.8]))
def test_sparsing_keeps_the_order_and_the_promised_zeros(size, sparsity):
    chances = np.random.default_rng(size).random((5, size), np.float32)
    found = sparsed(chances, sparsity)
    assert ((found == 0).mean(axis=1) >= sparsity).all()
    assert (np.diff(np.take_along_axis(found, chances.argsort(), axis=1)) >= 0).all()
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("options", [{"levels": [3, 9]}, {"method": "svd", "dim": 9}], ids=str)
def test_one_seed_gives_one_result_whatever_the_threads_and_batches(tmp_path, unmerged, options):
    documents, results = zipf_documents(300, 100, 500), []
    for jobs, step in (1, 300), (2, 110):
        with coocdb.create(tmp_path / f"{jobs}.cooc") as store:
            for start in range(0, 300, step):
                store.add(documents[start : start + step])
            results.append(coocdb.WordEmbedding(**options, jobs=jobs).fit(store).vectors_)
    assert results[0].terms() == results[1].terms()
    np.testing.assert_array_equal(results[0].values, results[1].values)


@pytest.mark.parametrize("options", [{"regularizers": ["sparse-phi:tau=0.01,start=3"]}, {"method": "svd"}], ids=str)
def test_an_update_takes_new_words_and_keeps_the_dimensions(store, tmp_path, options):
    store.add(planted_texts())
    coocdb.WordEmbedding(4, **options).fit(store).save(tmp_path / "v.npz")
    embedding = coocdb.WordEmbedding.load(tmp_path / "v.npz")
    before = embedding.vectors_
    store.add([text.replace("sea1 ", "sea99 ") for text in planted_texts(seed=1)])
    after = embedding.partial_fit(store).vectors_
    assert {theme_of(near.word) for near in after.similar("sea99", 5)} == {"sea"}
    if after.phi is not None:
        assert all(after[word].argmax() == before[word].argmax() for word in before.terms())
    with pytest.raises(coocdb.UsageError, match="store that the model was trained on"):
        embedding.partial_fit(planted_texts())


def test_the_native_file_keeps_everything(space, tmp_path):
    space.save(tmp_path / "v.npz")
    loaded = coocdb.load_model(tmp_path / "v.npz")
    assert loaded.similar("sea", modality="label") == space.similar("sea", modality="label")
    np.testing.assert_array_equal(
        loaded.documents(["sea1 sky1"], "inference"), space.documents(["sea1 sky1"], "inference")
    )
    with pytest.raises(coocdb.InputError, match="another kind"):
        coocdb.TopicModel.load(tmp_path / "v.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "v.npz").read_bytes()[:-200])
    with pytest.raises(coocdb.InputError, match="damaged"):
        coocdb.load_model(tmp_path / "cut.npz")


@pytest.mark.parametrize("name", ["v.txt", "v.BIN"])
def test_word2vec_files_hold_the_vectors_exactly(space, tmp_path, name):
    space.save(tmp_path / name)
    header, first = (tmp_path / name).read_bytes().split(b"\n", 1)
    word, numbers = first.split(b" ", 1)
    row = np.frombuffer(numbers, "<f4", 4) if name == "v.BIN" else np.array(numbers.split()[:4], np.float32)
    assert (header.decode(), word.decode()) == (f"{len(space.vocabulary)} 4", space.terms()[0])
    np.testing.assert_array_equal(row, space.vectors[0])
    loaded = coocdb.load_model(tmp_path / name)
    np.testing.assert_array_equal(loaded.values, space.vectors)
    assert "label|sea" in loaded


def test_white_space_in_a_term_is_escaped(tmp_path):
    texts = [[word.replace("sea", "s ea\n") for word in text.split()] for text in planted_texts()]
    coocdb.WordEmbedding(4).fit(texts).save(tmp_path / "v.vec")
    assert "s%20ea%0A1" in coocdb.load_model(tmp_path / "v.vec").terms()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", b"2 2\nowl 1 2\nelk 1\n", "line 3"),
        ("v.txt", b"3 2\nowl 1 2\n", "first line says 3"),
        ("v.txt", b"owl 1 nan\n", "'owl' is not finite"),
        ("v.txt", b"", "no vectors"),
        ("v.bin", b"999999999999 300\nowl ", "cut short"),
        ("v.bin", b"1 1\nowl 0.125 0.5\n", "not word2vec binary"),
    ],
)
def test_a_malformed_vector_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(coocdb.InputError, match=message):
        coocdb.load_model(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dim": 4, "memory": "2KiB"}, "more than the memory budget"),
        ({"dim": 500}, "too many for 48 words"),
        ({"dim": 0}, "dim must be"),
        ({"method": "glove"}, "probabilistic or svd"),
        ({"method": "svd", "levels": [2, 4]}, "levels applies to"),
        ({"levels": [4, 2]}, "rising"),
        ({"modalities": ["label"]}, "have no pairs"),
        ({"min_frequency": 1e9}, "is empty"),
        ({"regularizers": ["sparse-phi:start=50"]}, "starts after 50"),
    ],
)
def test_impossible_settings_are_refused_before_counting(planted, monkeypatch, options, message):
    monkeypatch.delattr(PairCounts, "__init__")
    with pytest.raises(coocdb.UsageError, match=message):
        coocdb.WordEmbedding(**options).fit(planted)


def test_a_store_of_counts_alone_has_only_its_own_window(path):
    with coocdb.create(path, window=7, keep_documents=False) as store:
        store.add(planted_texts())
        assert coocdb.WordEmbedding(4).fit(store).vectors_.training["window"] == 7
        with pytest.raises(coocdb.DocumentsNotKeptError, match="window of 7"):
            coocdb.WordEmbedding(4, window=3).fit(store)


@settings(max_examples=15)
@given(corpora, st.sampled_from(["probabilistic", "svd"]))
def test_any_corpus_gives_unit_vectors_or_a_refusal(documents, method):
    try:
        space = clone(coocdb.WordEmbedding(method=method, min_frequency=1)).fit(documents).vectors_
    except coocdb.UsageError as error:
        assert any(cause in str(error) for cause in ("no documents", "no pairs", "associated"))
    else:
        np.testing.assert_allclose(np.linalg.norm(space.vectors, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("name", ["v.txt", "v.bin"])
def test_gensim_loads_the_vectors_and_finds_the_same_neighbours(space, tmp_path, name):
    gensim = pytest.importorskip("gensim")
    space.save(tmp_path / name)
    loaded = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
    for word, similarity, _ in space.similar("sea1", 3):
        assert loaded.similarity("sea1", word) == pytest.approx(similarity, abs=1e-4)
