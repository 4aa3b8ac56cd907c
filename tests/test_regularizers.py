"""Each regularizer's pass against the dense twin, and how they follow a store."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import coocdb
from coocdb import Regularizer, TopicModel, UsageError
from coocdb import regularizers as r
from coocdb.ingest import addition
from coocdb.models import pair_caches
from coocdb.models.blocks import matrix_blocks
from coocdb.models.engine import Corpus, Engine, random_phi
from coocdb.models.reference import Reference
from coocdb.models.vocabulary import Vocabulary
from coocdb.query.measures import measure_of
from coocdb.resources import Resources
from tests import model_twin as twin
from tests.support import scratch_store
from tests.twin import Twin

REFERENCE = twin.planted_documents(60, seed=1, n_words=6, length=8)
REFERENCE_TWIN = Twin(REFERENCE, 2)
TERMS = [*REFERENCE_TWIN.terms[::-1], "unknown"]
N_TOPICS = 5


@pytest.fixture(scope="module")
def reference():
    with scratch_store(window=2) as store:
        store.add(REFERENCE)
        yield store


@pytest.fixture
def no_merging(monkeypatch):
    monkeypatch.setattr(addition, "first_to_merge", lambda live, new: len(live))


@dataclass(frozen=True)
class OwnPhi(Regularizer):
    def phi_term(self, state):
        return np.sqrt(state.counts) * state.phi


@dataclass(frozen=True)
class OwnTheta(Regularizer):
    def document_term(self, state, first, theta, counts):
        return theta**2 - 0.1 * counts + (first + np.arange(len(theta)))[:, None] / 10


def pairs(*arguments):
    matrix = twin.pair_matrix(REFERENCE_TWIN, TERMS, *arguments)
    assert matrix.any()
    return matrix


def times(matrix):
    return lambda n_wt, phi: matrix @ n_wt


def only(*words):
    return np.isin(TERMS, words)[:, None]


def cell(u, v):
    return only(u) * only(v).T


PHI_TERMS = {
    "smooth": (r.SmoothPhi(0.7), lambda n_wt, phi: 1),
    "smooth listed": (r.SmoothPhi(0.7, words=["a1", "zz"]), lambda n_wt, phi: only("a1")),
    "smooth weighted": (r.SmoothPhi(0.7, words={"b0": 3}), lambda n_wt, phi: 3 * only("b0")),
    "sparse": (r.SparsePhi(0.9, start=0), lambda n_wt, phi: -1),
    "sparse frequency": (
        r.SparsePhi(9, start=0, words="frequency"),
        lambda n_wt, phi: -n_wt.sum(axis=1, keepdims=True) / n_wt.sum(),
    ),
    "coherence tf": (r.Coherence(0.3, counts="tf", min_count=1), times(pairs("ppmi", "tf"))),
    "coherence df": (r.Coherence(0.3, min_count=2), times(pairs("ppmi", "df", 2))),
    "coherence shifted": (r.Coherence(0.3, counts="tf", shift=2), times(pairs("ppmi", "tf", 5, 2))),
    "kl tf": (r.KL(2), times(pairs("conditional", "tf"))),
    "kl df": (r.KL(2, counts="df", min_count=3), times(pairs("conditional", "df", 3))),
    "kl documents": (r.KL(2, counts="document"), times(twin.conditional_in_documents(REFERENCE, TERMS))),
    "named f": (r.Generalized(0.1, f="npmi"), times(pairs("npmi", "tf"))),
    "function f": (
        r.Generalized(0.5, f=lambda table: table.pair / table.first, counts="tf"),
        times(pairs("conditional", "tf").T),
    ),
    "dict f": (r.Generalized(0.5, f={("a0", "b1"): 2, ("a0", "zz"): 1}), times(2 * cell("a0", "b1"))),
    "matrix f": (r.Generalized(0.5, f=(np.array([[0, -1], [0, 0]]), ["c0", "a1"])), times(-1 * cell("c0", "a1"))),
    "own": (OwnPhi(3), lambda n_wt, phi: np.sqrt(n_wt) * phi),
}
examples = st.integers(0, 10_000), st.sampled_from([None, (1, 3, 4)])


def after_one_plain_pass(reference, seed, *regularizers):
    n_dw = np.random.default_rng(seed).poisson(1.5, (12, len(TERMS))) * (1 + np.arange(len(TERMS)) / 7)
    vocabulary, resources = Vocabulary({"text": TERMS}, n_dw.sum(axis=0)), Resources.of()
    phi = random_phi(len(TERMS), N_TOPICS, seed) ** 3
    engine = Engine(vocabulary, phi, resources, reference=Reference(reference._current(), resources))
    engine.offline_pass(Corpus(matrix_blocks(n_dw)))
    engine.check(regularizers)
    return n_dw, engine.fork(regularizers)


def assert_pass_equals_twin(n_dw, engine, **terms):
    expected = twin.one_pass(n_dw, engine.phi.astype(float), **terms)
    assert np.abs(expected - twin.one_pass(n_dw, engine.phi.astype(float))).max() > 1e-5
    engine.offline_pass(Corpus(matrix_blocks(n_dw)))
    assert_allclose(engine.phi, expected, rtol=1e-4, atol=2e-6)


def mask(topics):
    return np.isin(range(N_TOPICS), topics or range(N_TOPICS))


@pytest.mark.parametrize("name", PHI_TERMS)
@settings(max_examples=6)
@given(*examples)
def test_terms_of_phi(reference, name, seed, topics):
    regularizer, term = PHI_TERMS[name]
    n_dw, engine = after_one_plain_pass(reference, seed, replace(regularizer, topics=topics, decay=0.6))
    scale = regularizer.tau * 0.6 * mask(topics)
    assert_pass_equals_twin(n_dw, engine, phi_term=lambda n_wt, phi: scale * term(n_wt, phi))


@settings(max_examples=10)
@given(*examples)
def test_decorrelation_within_its_topics(reference, seed, topics):
    n_dw, engine = after_one_plain_pass(reference, seed, r.Decorrelation(100, topics=topics))
    others = np.outer(mask(topics), mask(topics)) * (1 - np.eye(N_TOPICS))
    assert_pass_equals_twin(n_dw, engine, phi_term=lambda n_wt, phi: -100 * phi * (phi @ others))


@given(*examples, st.sampled_from([2, 4, 10]), st.sampled_from([12, 200]), st.sampled_from(["tf", "df"]))
def test_top_words(reference, seed, topics, top, candidates, counts):
    regularizer = r.TopWords(1.5, start=1, topics=topics, counts=counts, min_count=2, top=top, candidates=candidates)
    n_dw, engine = after_one_plain_pass(reference, seed, regularizer)
    ppmi = pairs("ppmi", counts, 2)
    assert_pass_equals_twin(
        n_dw, engine, phi_term=lambda n_wt, phi: mask(topics) * twin.top_words_term(n_wt, ppmi, 1.5, top, candidates)
    )


@settings(max_examples=30)
@given(*examples, st.sampled_from([r.SmoothTheta, r.SparseTheta, r.TopicSelection, OwnTheta]))
def test_terms_of_theta(reference, seed, topics, kind):
    n_dw, engine = after_one_plain_pass(reference, seed, kind(0.3, start=0, topics=topics))
    n_t = engine.counts.sum(axis=0, dtype=float)
    term = {
        r.SmoothTheta: lambda n_td, theta: 1,
        r.SparseTheta: lambda n_td, theta: -1,
        r.TopicSelection: lambda n_td, theta: -n_td * n_t.sum() / (N_TOPICS * n_t),
        OwnTheta: lambda n_td, theta: theta**2 - 0.1 * n_td + np.arange(12)[:, None] / 10,
    }[kind]
    assert_pass_equals_twin(n_dw, engine, theta_term=lambda n_td, theta: 0.3 * mask(topics) * term(n_td, theta))


def test_terms_add_up(reference):
    top_words = r.TopWords(1, start=0, min_count=1)
    combined = r.Coherence(0.1, min_count=1), top_words, r.SparsePhi(0.2, start=0), r.SmoothTheta(1), OwnTheta(1)
    n_dw, engine = after_one_plain_pass(reference, 0, *combined)
    by_df, by_tf = pairs("ppmi", "df"), pairs("ppmi", "tf")
    assert_pass_equals_twin(
        n_dw,
        engine,
        phi_term=lambda n_wt, phi: 0.1 * by_df @ n_wt + twin.top_words_term(n_wt, by_tf, 1, 10, 200) - 0.2,
        theta_term=lambda n_td, theta: 1 + theta**2 - 0.1 * n_td + np.arange(12)[:, None] / 10,
    )


def test_schedules():
    regularizer = r.SmoothPhi(8, decay=0.5, start=2, stop=5)
    assert [regularizer.strength(number) for number in range(6)] == [0, 0, 8, 4, 2, 0]


def scored(reference, terms):
    """Every way in which regularizers read pairs."""
    own, rows = reference.pairs(Vocabulary({"text": terms}, np.ones(len(terms))), None), np.arange(len(terms))
    return [
        own.matrix(measure_of("ppmi", "df"), "df", 2).toarray(),
        own.matrix(measure_of("conditional", "tf")).toarray(),
        own.scores(rows[:, None], rows, measure_of("ppmi"), 2),
    ]


@pytest.mark.parametrize("memory", ["2GiB", "64KiB"])
def test_following_a_store_equals_a_fresh_start(store, no_merging, monkeypatch, memory):
    monkeypatch.setattr(pair_caches, "_CHUNK_CELLS", 50)
    monkeypatch.setattr(pair_caches, "_MIN_SLOTS", 4)
    documents, kept, resources = [], None, Resources.of(memory)
    for step, subjects in enumerate(["ab", "abc", "cd", "", "ae", "bd"]):
        documents += (new := twin.planted_documents(30, step, subjects, 6, 8) if subjects else [])
        store.add(new) if new else store.compact()
        brute = Twin(documents, 2)
        terms, earlier, kept = (
            ["e0", *sorted(set(brute.terms[:-1]) - {"e0"})],
            kept,
            Reference(store._current(), resources),
        )
        if earlier:
            kept.take_over(earlier)
        fresh = scored(Reference(store._current(), resources), terms)
        measures = ("ppmi", "df", 2), ("conditional", "tf"), ("ppmi", "tf", 2)
        for followed, anew, measure in zip(scored(kept, terms), fresh, measures, strict=True):
            assert_array_equal(followed, anew)
            assert_allclose(followed, twin.pair_matrix(brute, terms, *measure), atol=1e-6)


@pytest.mark.parametrize("regularizer", [r.Coherence(min_count=1), r.TopWords(min_count=1)])
def test_an_update_reads_pairs_only_from_new_segments(store, no_merging, monkeypatch, regularizer):
    store.add(twin.planted_documents(200, n_words=4))
    model = TopicModel(4, n_passes=8, regularizers=[regularizer]).fit(store)
    store.add(twin.planted_documents(20, seed=1, n_words=4))
    _, new = store._current().view().ordered
    read, page_addresses = set(), type(new).page_addresses
    monkeypatch.setattr(type(new), "page_addresses", lambda one, pages: read.add(one) or page_addresses(one, pages))
    model.partial_fit(store)
    assert read == {new}


def test_words_that_the_reference_folds_together(reference):
    by_matrix, _, by_lookup = scored(Reference(reference._current(), Resources.of()), ["a0", "A0", "a1", "A1"])
    assert_array_equal(by_matrix[0], by_matrix[1])
    assert by_lookup[0, 2] == by_lookup[1, 3] == pytest.approx(reference.score("a0", "a1"))


@pytest.mark.parametrize("name", ["coherence", "kl", "kl:counts=document", "generalized", "top-words"])
def test_a_reference_without_the_words_or_their_pairs_is_an_error(reference, store, name):
    store.add([["owl", "elk"]])
    with pytest.raises(UsageError, match="shares 0 of"):
        TopicModel(2, regularizers=name, reference=store).fit(reference)
    store.add([["a0"], ["a1"]])
    with pytest.raises(UsageError, match="would do nothing"):
        TopicModel(2, regularizers=name, reference=store).fit(reference)
    with pytest.raises(UsageError, match="a matrix has none"):
        TopicModel(2, regularizers=name).fit(np.ones((3, 3)))


def test_regularizers_from_text():
    assert r.regularizer_of("coherence:tau=1e2, decay=0.6,min-count=2,topics=0-2+7,counts=tf") == r.Coherence(
        100, decay=0.6, min_count=2, topics=[0, 1, 2, 7], counts="tf"
    )
    assert r.regularizer_of("Top_Words:0.25") == r.TopWords(0.25)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("coherency", "Choose from"),
        ("kl:tua=1", "no option 'tua'"),
        ("kl:tau=much", "Cannot read"),
        ("kl:tau=nan", "finite"),
        ("kl:decay=2", "decay must"),
        ("kl:start=3,stop=2", "start and stop"),
        ("kl:stop=0", "start and stop"),
        ("kl:start=30", "only 30"),
        ("kl:topics=2", "from 0 to 1"),
        ("kl:modality=tags", "no modality 'tags'"),
        ("kl:counts=idf", "counts must"),
        ("top-words:top=0", "top must"),
        ("smooth-phi:words=zz", "none of these words"),
        ("sparse-phi:1e9", "Every topic collapsed"),
        ("sparse-theta:1e9", "Every topic collapsed"),
        ("coherence:1e38,min_count=1", "overflowed"),
        (r.Generalized(f=3), "f must be"),
        (r.Generalized(f=lambda table: table.pair * np.inf), "must be finite"),
    ],
)
def test_impossible_regularizers(reference, given, message):
    with pytest.raises(coocdb.UsageError, match=message):
        TopicModel(2, regularizers=[given]).fit(reference)
