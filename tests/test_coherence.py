import math
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coocdb.coherence.measures import DEFINITIONS
from coocdb.storage import format, merge_policy
from tests import coherence_twin
from tests.support import WORDS, documents_of, scratch_store

D0 = documents_of("owl elk / owl fox / ant bee / ant cod")
FEW = WORDS[:5]

batches = st.lists(
    st.lists(st.lists(st.sampled_from(FEW), min_size=1, max_size=90), min_size=1, max_size=4), min_size=1, max_size=3
)
words = st.sampled_from([*FEW, "zzz"])
phrases = st.lists(words, min_size=1, max_size=3).map(" ".join)
widths = st.sampled_from([None, "document", 1, 2, 3, 7, 20, 64, 65, 10**30])


def topics_of(entries):
    return st.lists(st.lists(entries, min_size=2, max_size=5, unique=True), min_size=1, max_size=3)


@pytest.fixture
def unmerged(monkeypatch):
    """Leaves each addition a segment of its own."""
    monkeypatch.setattr(merge_policy, "_TINY_POSITIONS", -1)
    monkeypatch.setattr(merge_policy, "_SMALL_POSITIONS", -1)
    monkeypatch.setattr(merge_policy, "_TIER_RATIO", math.inf)


def assert_equals_twin(report, documents, topics, **options):
    expected = [coherence_twin.coherence(documents, topic, report.measure, **options) for topic in topics]
    assert report.scores == pytest.approx([score for score, _ in expected], abs=1e-9, rel=0)
    assert report.missing == [missing for _, missing in expected]


@given(batches, topics_of(phrases), widths, st.sampled_from([3, 16, 200, 1 << 22]))
def test_window_measures_equal_the_twin(unmerged, batches, topics, width, span):
    with scratch_store(window=2) as store, patch.object(format, "SPAN_POSITIONS", span):
        for batch in batches:
            store.add(batch)
        assert store.info().segments == len(batches)
        documents = [document for batch in batches for document in batch]
        for measure in coherence_twin.WIDTHS:
            assert_equals_twin(store.coherence(topics, measure, width=width), documents, topics, width=width)


@given(batches, topics_of(words), st.integers(1, 4))
def test_pair_measures_equal_the_twin(unmerged, batches, topics, window):
    with scratch_store(window=window) as store:
        for batch in batches:
            store.add(batch)
        documents = [document for batch in batches for document in batch]
        for measure, shift in [("ppmi_tf", 1), ("ppmi_df", 1), ("ppmi_tf", 0.5), ("pmi_tf", 1), ("pmi_df", 1)]:
            report = store.coherence(topics, measure, shift=shift)
            assert_equals_twin(report, documents, topics, window=window, shift=shift)


@pytest.mark.parametrize(
    ("corpus", "topics", "options", "scores"),
    [
        ("owl fox owl elk / ant bee cod", [["owl", "elk"]], {"width": 3}, [0.3691]),
        (None, [["owl", "elk"]], {}, [0.5]),
        (None, [["owl", "elk"]], {"measure": "c_v"}, [0.9487]),
        (None, [["owl", "elk", "zzz"], ["owl", "elk", "ant"]], {}, [-0.5, -0.4582]),
        (None, [["yyy", "zzz"], ["owl", "elk"]], {}, [-1, 0.5]),
        (None, [["yyy", "zzz"], ["owl", "elk"]], {"measure": "c_v"}, [-1, 0.9487]),
        (None, {0: [("owl", 0.6), ("elk", 0.4)]}, {}, [0.5]),
        ("owl elk / elk owl", [["owl", "elk"]], {}, [1]),
        ("snow owl hunts / owl snow hunts / red fox / ant bee", [["snow owl", "hunts"]], {}, [0.5]),
    ],
)
def test_cases_that_other_tools_get_wrong(store, corpus, topics, options, scores):
    store.add(documents_of(corpus) if corpus else D0)
    assert store.coherence(topics, **options).scores == pytest.approx(scores, abs=2e-4)


@pytest.mark.parametrize("measure", DEFINITIONS)
def test_a_score_does_not_depend_on_other_topics(store, measure):
    store.add(D0)
    topics = [["owl", "elk", "ant"], ["owl", "elk"], ["fox", "zzz", "owl"], ["bee"], []]
    alone = [store.coherence([topic], measure).mean for topic in topics[:3]]
    assert store.coherence(topics, measure).scores == [*alone, *[DEFINITIONS[measure].floor] * 2]
