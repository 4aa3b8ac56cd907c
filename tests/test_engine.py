"""The EM engine against the dense twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import random_array

from coocdb import InputError, UsageError, regularizers
from coocdb.models import engine as engine_module
from coocdb.models.blocks import LazyBlocks, cut_at_multiples, matrix_blocks
from coocdb.models.engine import Corpus, Engine, Online, random_phi
from coocdb.models.ranking import heaviest
from coocdb.models.vocabulary import Vocabulary
from coocdb.resources import Resources
from tests import model_twin as twin

seeds = st.integers(0, 10_000)


def random_counts(seed, n_documents=9, n_words=21):
    random = np.random.default_rng(seed)
    counts = random.poisson(0.8, (n_documents, n_words)) * random.choice([1, 0.25, 40], (n_documents, n_words))
    counts[0, 0] = 1
    counts[1:][random.random(n_documents - 1) < 0.2] = 0
    return counts


def engine_for(n_dw, n_topics, jobs=2, **options):
    vocabulary = Vocabulary({"text": list(map(str, range(n_dw.shape[1])))}, n_dw.sum(axis=0))
    return Engine(vocabulary, random_phi(n_dw.shape[1], n_topics, 0), Resources.of(jobs=jobs), **options)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=2e-4, atol=1e-6)


@given(seeds, st.sampled_from([1, 2, 7, 8, 9, 25, 600]), st.integers(1, 40), st.integers(1, 10))
def test_a_pass_equals_the_twin(seed, n_topics, n_words, n_iterations):
    n_dw = random_counts(seed, n_words=n_words)
    engine, corpus = engine_for(n_dw, n_topics, n_iterations=n_iterations), Corpus(matrix_blocks(n_dw))
    for _ in range(2):
        phi = engine.phi.astype(float)
        assert_close(np.concatenate(list(engine.infer(corpus))), twin.infer(n_dw, phi, n_iterations=n_iterations))
        assert_close(engine.offline_pass(corpus), twin.perplexity(n_dw, phi, n_iterations=n_iterations))
        assert_close(engine.phi, twin.one_pass(n_dw, phi, n_iterations=n_iterations))
    assert (corpus.n_documents, corpus.n_empty) == (9, (n_dw.sum(axis=1) == 0).sum())


@given(seeds)
def test_modalities_share_theta_and_have_a_phi_each(seed):
    n_dw = random_counts(seed)
    n_dw[0, -1] = 1
    vocabulary = Vocabulary({"text": list("abcdefghijklmnopq"), "tag": list("wxyz")}, n_dw.sum(axis=0), {"tag": 5})
    engine = Engine(
        vocabulary, random_phi(21, 3, seed), Resources.of(), regularizers=[regularizers.SmoothPhi(2, modality="tag")]
    )
    weighted, phi = n_dw * np.repeat([1, 5], [17, 4]), engine.phi.astype(float)
    assert_close(engine.offline_pass(Corpus(matrix_blocks(n_dw))), twin.perplexity(weighted, phi))
    n_wt = twin.word_counts(weighted, phi)
    assert_close(engine.phi, np.vstack([twin.normalized(n_wt[:17], 0), twin.normalized(n_wt[17:] + 2, 0)]))


@given(seeds)
def test_kept_theta_extra_documents_and_settled_counts(seed):
    n_dw, parents, settled = random_counts(seed), random_counts(seed + 1, 3), random_phi(21, 4, seed)
    engine = engine_for(n_dw, 4, n_iterations=2, regularizers=[regularizers.SmoothTheta(0.5)])
    corpus = Corpus(matrix_blocks(n_dw), theta=np.full((9, 4), 0.25, np.float32))
    extra = Corpus(matrix_blocks(parents), weight=0.3, regularizers=())
    for _ in range(3):
        phi = engine.phi.astype(float)
        own = {"theta": corpus.theta.astype(float), "n_iterations": 2, "theta_term": lambda *_: 0.5}
        engine.offline_pass(corpus, extra, settled=settled)
        assert_close(corpus.theta, twin.infer(n_dw, phi, **own))
        extra_counts = 0.3 * twin.word_counts(parents, phi, n_iterations=2)
        assert_close(engine.counts, twin.word_counts(n_dw, phi, **own) + extra_counts + settled)


@given(seeds, st.integers(1, 12))
def test_online_passes_equal_the_twin(seed, batch_size):
    n_dw = random_counts(seed) + 0.1
    engine = engine_for(n_dw, 3, regularizers=[regularizers.SmoothPhi(0.2)])
    phi, update = engine.phi.astype(float), 0
    n_wt = phi * n_dw.sum() / 3
    for _ in range(2):
        engine.online_pass(Corpus(matrix_blocks(n_dw)), online=Online(batch_size, 4, 0.7))
        for start in range(0, 9, batch_size):
            batch, update = n_dw[start : start + batch_size], update + 1
            share = (4 + update) ** -0.7 * (len(batch) / batch_size if start else 1)
            n_wt = (1 - share) * n_wt + share * twin.word_counts(batch, phi) * n_dw.sum() / batch.sum()
            phi = twin.normalized(n_wt + 0.2, 0)
    assert_close(engine.phi, phi)


@pytest.mark.parametrize("online", [None, Online(700)])
def test_threads_and_blocks_do_not_change_a_bit(online, monkeypatch):
    monkeypatch.setattr(engine_module, "_SUMMED_DOCUMENTS", 1024)
    n_dw = random_array((3000, 400), density=0.05, rng=0, format="csr")
    results = []
    for jobs, step in (1, 5000), (2, 333), (5, 1001):
        engine = engine_for(n_dw, 11, jobs)
        corpus = Corpus([block for _, block in cut_at_multiples(matrix_blocks(n_dw), step)])
        for _ in range(2):
            engine.online_pass(corpus, online=online) if online else engine.offline_pass(corpus)
        assert_close(engine.counts.sum(), n_dw.sum())
        results.append(engine.phi)
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@given(seeds, st.integers(1, 20))
def test_ruling_words_out_has_a_finite_price(seed, n_ruled_out):
    n_dw = random_counts(seed) + 0.1
    engine = engine_for(n_dw, 3)
    engine.phi[:n_ruled_out] = 0
    assert_close(engine.perplexity(Corpus(matrix_blocks(n_dw))), twin.perplexity(n_dw, engine.phi.astype(float)))


def test_a_fork_leaves_its_origin_alone():
    n_dw = random_counts(0)
    engine, corpus = engine_for(n_dw, 3), Corpus(matrix_blocks(n_dw))
    engine.offline_pass(corpus)
    phi, counts = engine.phi.copy(), engine.counts.copy()
    fork = engine.fork([regularizers.SmoothPhi(1)])
    fork.offline_pass(corpus)
    fork.online_pass(corpus, online=Online(2))
    assert_array_equal(engine.phi, phi)
    assert_array_equal(engine.counts, counts)
    assert (engine.n_passes, fork.n_passes) == (1, 3)


def test_lazy_blocks_keep_what_fits_and_remake_the_rest():
    (block,), made = matrix_blocks(np.ones((2, 3))), []
    makers = [lambda number=number: made.append(number) or block for number in range(5)]
    blocks = LazyBlocks(makers, 2 * block.n_bytes, Resources.of(jobs=1))
    assert len(list(blocks)) == len(list(blocks)) == 5
    assert made == [0, 1, 2, 3, 4, 2, 3, 4]


def test_blocks_that_would_break_the_kernels_are_refused():
    with pytest.raises(UsageError, match="outside the model"):
        engine_for(np.ones((1, 3)), 2).offline_pass(Corpus(matrix_blocks(np.ones((1, 4)))))
    for count in -1, np.nan, 1e30:
        with pytest.raises(InputError, match="must lie between"):
            matrix_blocks(np.array([[count]]))


@given(seeds, st.integers(1, 30), st.integers(1, 40))
def test_heaviest_breaks_ties_by_row(seed, top, n_rows):
    matrix = np.random.default_rng(seed).integers(0, 4, (n_rows, 5)).astype(np.float32)
    for column, rows, weights in zip(matrix.T, *heaviest(matrix, top, Resources.of()), strict=True):
        expected = [row for row in np.argsort(-column, kind="stable")[:top] if column[row] > 0]
        assert rows[weights > 0].tolist() == expected
        assert_array_equal(weights[weights > 0], column[expected])
