import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, vstack

import coocdb
from coocdb.query.measures import MEASURES
from tests.support import WORDS, corpora, documents_of, scratch_store, zipf_documents
from tests.twin import Twin

CHOICES = [
    *(
        {"measure": name, "counts": counts}
        for name in MEASURES
        for counts in ("tf", "df")
        if (name, counts) != ("g2", "df")
    ),
    {"measure": "ppmi", "counts": "tf", "shift": 1.5},
    {"measure": "ppmi", "counts": "tf", "smoothing": 0.75},
    {"measure": "pmi", "counts": "df", "shift": 0.5, "smoothing": 0.5},
]


def near(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.fixture
def two_segments(path):
    """A store and its twin, with an addition too small to be merged with the first."""
    documents = [*zipf_documents(700, 100, 2000), ["w1", "new", "w2", "new", "w1", "w700"]]
    with coocdb.create(path, window=2) as store:
        store.add(documents[:-1])
        store.add(documents[-1:])
        assert store.info().segments == 2
        yield store, Twin(documents, 2)


@given(corpora, st.integers(1, 4), st.integers(1, 3), st.integers(0, 6))
def test_every_measure_equals_the_twin_in_every_form(documents, window, min_count, min_frequency):
    twin = Twin(documents, window)
    pairs = [(u, v) for u in twin.terms for v in twin.terms]
    frequent = [word for word in twin.terms if twin.frequency[word] >= min_frequency]
    with scratch_store(window=window) as store:
        store.add(documents)
        for choice in CHOICES:
            expected = {pair: twin.score(*pair, **choice) for pair in pairs}
            assert {pair: store.score(*pair, **choice) for pair in pairs} == near(expected)
            bulk = store.scores([u for u, _ in pairs], [v for _, v in pairs], **choice)
            assert bulk.tolist() == near(list(expected.values()))
            matrix, terms = store.matrix(**choice, min_count=min_count, min_frequency=min_frequency)
            counts = getattr(twin, choice["counts"])
            assert terms == frequent
            cells = [expected[u, v] if counts[u, v] >= min_count else 0 for u in terms for v in terms]
            assert matrix.toarray().ravel().tolist() == near(cells)


@given(corpora, st.sampled_from(WORDS), st.sampled_from(CHOICES), st.integers(1, 3), st.integers(1, 5))
def test_neighbors_equal_the_twin(documents, word, choice, min_count, top):
    twin = Twin([*documents, [word]], 2)
    with scratch_store(window=2) as store:
        store.add(twin_document[0] for twin_document in twin.documents)
        others = [v for v in twin.terms if v != word and getattr(twin, choice["counts"])[word, v] >= min_count]
        if choice["measure"] == "g2":
            others = [v for v in others if twin.score(word, v, "pmi") > 1e-12]
        order = -1 if choice["measure"] == "conditional" else 1
        everything = store.neighbors(word, None, **choice, min_count=min_count)
        assert {one.word: one.score for one in everything} == near(
            {v: twin.score(*(word, v)[::order], **choice) for v in others}
        )
        assert everything == sorted(everything, key=lambda one: (-one.score, twin.terms.index(one.word)))
        assert store.neighbors(word, top, **choice, min_count=min_count) == everything[:top]


def test_known_scores(store):
    store.add(documents_of("a b a c d / b c e / a a e"))
    assert store.score("b", "c") == pytest.approx(0.732368, abs=1e-6)
    assert store.score("a", "c") == 0
    assert store.score("b", "c", counts="df") == pytest.approx(0.405465, abs=1e-6)


def test_known_g2(store):
    store.add(["elk elk elk owl elk"])
    assert store.score("elk", "owl", "g2") == pytest.approx(1.6573, abs=1e-4)


@pytest.mark.parametrize("measure", ["logdice", "ppmi", "npmi"])
def test_neighbors_are_not_words_seen_once(store, measure):
    store.add([f"once{n} jazz" for n in range(30)] + ["jazz blues"] * 3 + ["blues rock"] * 500)
    assert [found.word for found in store.neighbors("jazz", measure=measure)] == ["blues"]
    assert [found.word for found in store.neighbors("once0", measure=measure)] == ["jazz"]
    assert len(store.neighbors("jazz", None, min_count=1, min_frequency=2)) == 1


def test_query_words_are_normalized(store):
    store.add(["Café don’t"])
    assert store.count("CAFE\u0301", "Don't") == (1, 1)
    assert "café" in store
    assert "tea" not in store


@pytest.mark.parametrize("odd", ["yak", "", "a\nb", "x" * 5000, "\udcff"])
@pytest.mark.parametrize("repeats", [1, 200])
def test_an_unknown_word_raises_alone_and_is_marked_in_bulk(store, odd, repeats):
    store.add(["owl elk", "fox"])
    with pytest.raises(coocdb.UnknownTermError) as raised:
        store.count("owl", odd)
    assert raised.value.word == odd
    first, second = ["OWL", odd, "owl"] * repeats, np.array(["elk", "elk", "fox"] * repeats)
    for _ in range(2):
        bulk = store.counts(first, second)
        assert (bulk.tf.tolist(), bulk.known.tolist()) == ([1, 0, 0] * repeats, [True, False, True] * repeats)
    assert store.scores(first, second)[:3].tolist() == pytest.approx([math.log(2), math.nan, 0], nan_ok=True)


def test_reads_sum_over_segments(two_segments):
    store, twin = two_segments
    pairs = [(u, v) for u in ("w1", "new", "w700", "w2") for v in twin.terms[::7]]
    assert store.counts(*zip(*pairs, strict=True)).df.tolist() == [twin.df[pair] for pair in pairs]
    assert [store.score(*pair) for pair in pairs] == near([twin.score(*pair) for pair in pairs])
    row = {found.word: found.tf for found in store.neighbors("w1", None, min_count=1)}
    assert row == {v: n for (u, v), n in twin.tf.items() if u == "w1" != v}


def test_matrix_streams_in_blocks(path):
    with coocdb.create(path, window=20) as store:
        store.add(zipf_documents(300, 1000, 20_000))
        whole, terms = store.matrix()
        blocks = store.matrix_blocks()
        starts, parts = zip(*blocks, strict=True)
    assert isinstance(whole, csr_array)
    assert whole.has_canonical_format
    assert len(parts) > 1
    assert list(starts) == np.cumsum([0, *(part.shape[0] for part in parts[:-1])]).tolist()
    assert blocks.terms == terms
    assert (vstack(parts) != whole).nnz == 0


def test_matrix_follows_a_given_vocabulary_and_keeps_the_marginals(two_segments):
    store, twin = two_segments
    matrix, terms = store.matrix("pmi", vocabulary=["NEW", "absent", "w1", "new"])
    assert terms == ["new", "absent", "w1"]
    assert matrix[0, 2] == near(twin.score("new", "w1", "pmi"))
    assert matrix[[1]].nnz == 0


def test_term_listings(store):
    store.add(["bee ant bee bat cod bat", "ant"])
    assert store.terms(2) == [("ant", 2, 2), ("bat", 2, 1)]
    assert [entry.word for entry in store.terms(prefix="B")] == ["bat", "bee"]
    assert len(store.terms(min_frequency=2)) == 3
    assert store.near_spellings("bet") == ["bat", "bee"]


def test_an_empty_store_answers(store):
    assert (store.terms(), store.info().documents, store.matrix()[0].shape) == ([], 0, (0, 0))
    assert store.counts(["owl"], ["elk"]).known.tolist() == [False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.score("owl", "elk", "cosine"), "Choose from"),
        (lambda store: store.score("owl", "elk", "g2", "df"), "needs tf"),
        (lambda store: store.score("owl", "elk", shift=0), "above 0"),
        (lambda store: store.score("owl", "elk", "npmi", shift=2), "apply to pmi"),
        (lambda store: store.count("owl", "elk", modality="tags"), "It has: text"),
        (lambda store: store.count("owl", 3), "must be a str"),
        (lambda store: store.counts(["owl"] * 300, [3] * 300), "must be a str"),
        (lambda store: store.counts("owl", "elk"), "two lists"),
        (lambda store: store.counts(["owl"], []), "equally long"),
        (lambda store: store.add("owl elk"), "iterable of documents"),
        (lambda store: store.add(["owl"], memory=512), "with its unit"),
        (lambda store: (store.close(), store.count("owl", "elk")), "closed"),
    ],
)
def test_misuse_is_named(store, call, message):
    store.add(["owl elk"])
    with pytest.raises(coocdb.UsageError, match=message):
        call(store)
