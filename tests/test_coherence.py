import gc
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from coocdb import DocumentsNotKeptError, UnknownTermError, UsageError
from coocdb.coherence import windows
from coocdb.coherence.measures import DEFINITIONS
from coocdb.storage import format
from coocdb.storage.postings import SectionPostings
from tests import coherence_twin
from tests.coherence_support import add_fielded, unmerged
from tests.support import WORDS, documents_of, scratch_store, zipf_documents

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


def assert_equals_twin(report, documents, topics, **options):
    expected = [coherence_twin.coherence(documents, topic, report.measure, **options) for topic in topics]
    assert report.scores == pytest.approx([score for score, _ in expected], abs=1e-9, rel=0)
    assert report.missing == [missing for _, missing in expected]


@unmerged
@given(batches, topics_of(phrases), widths, st.sampled_from([3, 16, 200, 1 << 22]))
def test_window_measures_equal_the_twin(batches, topics, width, span):
    with scratch_store(window=2) as store, patch.object(format, "SPAN_POSITIONS", span):
        for batch in batches:
            store.add(batch)
        assert store.info().segments == len(batches)
        documents = [document for batch in batches for document in batch]
        for measure in coherence_twin.WIDTHS:
            assert_equals_twin(store.coherence(topics, measure, width=width), documents, topics, width=width)


@unmerged
@given(batches, topics_of(words), st.integers(1, 4))
def test_pair_measures_equal_the_twin(batches, topics, window):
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


@unmerged
@given(
    batches, st.lists(topics_of(phrases), min_size=3, max_size=3), widths, st.sampled_from(["1KiB", "20KiB", "1MiB"])
)
def test_a_kept_scorer_equals_a_fresh_one_as_topics_change_and_segments_merge(batches, rounds, width, memory):
    with scratch_store(window=2) as store, patch.object(format, "SPAN_POSITIONS", 64):
        scorer = store.scorer("c_v", width=width, memory=memory)
        for number, batch in enumerate(batches):
            store.add(batch, compact=number == 2)
            for topics in rounds:
                assert scorer.score(topics) == store.coherence(topics, "c_v", width=width)


@pytest.mark.parametrize("measure", DEFINITIONS)
@unmerged
def test_a_kept_scorer_learns_of_new_words(store, measure):
    store.add(D0)
    scorer, topics = store.scorer(measure), [["owl", "yak", "elk"]]
    assert scorer.score(topics).missing == [["yak"]]
    before = store.snapshot()
    store.add([["yak", "owl"]])
    assert scorer.score(topics) == store.coherence(topics, measure)
    assert (scorer.score(topics).missing, scorer.score(topics).generation) == ([[]], 2)
    assert before.coherence(topics, measure).missing == [["yak"]]


@unmerged
def test_a_kept_scorer_reads_only_new_words_and_segments(store, monkeypatch):
    reads, of_terms = [], SectionPostings.of_terms

    def recording(self, local_ids, *rest):
        section = self.text.section
        reads.append((section.header.n_documents, sorted(store._catalog.texts(section.term_ids[local_ids].tolist()))))
        return of_terms(self, local_ids, *rest)

    monkeypatch.setattr(SectionPostings, "of_terms", recording)
    store.add(D0)
    scorer = store.scorer()
    for topic in (["owl", "elk"], ["elk", "owl"], ["owl", "elk", "fox"]):
        scorer.score([topic])
    store.add([["fox", "owl"]])
    scorer.score([["owl", "elk", "fox"]])
    assert reads == [(4, ["elk", "owl"]), (4, ["fox"]), (1, ["fox", "owl"])]


def test_a_kept_scorer_stays_within_its_memory(store):
    store.add(zipf_documents(100, 1000, 3000))
    scorer, random = store.scorer("c_v", memory="400KiB"), np.random.default_rng(0)
    rounds = [[[f"w{rank}" for rank in random.integers(1, 3000, 10)] for _ in range(5)] for _ in range(60)]
    store.coherence(rounds[0], "c_v")
    tracemalloc.start()
    try:
        for topics in rounds:
            scorer.score(topics)
            gc.collect(1)
            assert tracemalloc.get_traced_memory()[0] < 600 * 1024
    finally:
        tracemalloc.stop()


def test_threads_share_a_scorer(store):
    store.add(zipf_documents(50, 200, 60))
    scorer, rounds = store.scorer(), [[[f"w{first + step}" for step in range(5)]] for first in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scorer.score, rounds)) == list(map(store.coherence, rounds))


def test_sets_too_large_to_hold_at_once_are_counted_in_parts(store, monkeypatch):
    documents, topics = zipf_documents(3, 700, 30), [[f"w{rank}" for rank in range(1, 9)], ["w9", "w1 w1", "w20"]]
    store.add(documents)
    monkeypatch.setattr(windows, "MAX_SLOTS_AT_ONCE", 1)
    assert_equals_twin(store.coherence(topics, width=30), documents, topics, width=30)


def test_postings_that_cross_blocks(store):
    (document,), topics = zipf_documents(1, 300_000, 40), [["w1", "w2", "w3", "w7", "w39"]]
    store.add([document])
    having = {word: np.convolve(np.array(document) == word, np.ones(4), "valid") > 0 for word in topics[0]}
    explanation = store.explain(topics[0], width=4)
    assert [word.n for word in explanation.words] == [held.sum() for held in having.values()]
    assert [pair.n for pair in explanation.pairs] == [(u & v).sum() for u, v in combinations(having.values(), 2)]


fields = st.lists(st.sampled_from([*FEW, ""]), max_size=12).filter(any)


@given(
    st.lists(st.lists(fields, min_size=1, max_size=3).map(tuple), min_size=1, max_size=5),
    st.lists(st.lists(words, min_size=1, max_size=4), max_size=3),
    topics_of(phrases),
    widths,
)
def test_fields_gaps_and_bags(short_spans, documents, bags, topics, width):
    with scratch_store(window=2) as store:
        add_fielded(store, documents)
        if bags:
            add_fielded(store, [(bag,) for bag in bags], bag=True)
        for measure in ("c_npmi", "u_mass"):
            report = store.coherence(topics, measure, width=width)
            assert_equals_twin(report, documents, topics, width=width, bags=bags)


def test_bags_alone_have_only_whole_document_measures(store):
    add_fielded(store, [(document,) for document in D0], bag=True)
    assert store.coherence([["owl", "elk"]], width="document").mean == pytest.approx(0.5)
    for measure in ("c_npmi", "ppmi_df"):
        with pytest.raises(UsageError, match="only bags"):
            store.coherence([["owl", "elk"]], measure)


def test_modalities_of_a_vowpal_wabbit_file(store, tmp_path):
    (tmp_path / "a.vw").write_text("a |text owl elk |tags x:2 y |text fox\nb |text ant bee |tags z:1\n")
    store.add_files([tmp_path / "a.vw"])
    options = {"modality": "text", "topics": [["elk", "fox"]]}
    assert store.coherence(**options).mean < 0  # a window stops at the field's border
    assert store.coherence(**options, width="document").mean == pytest.approx(1)
    assert store.coherence([["x", "y"]], modality="tags", width="document").mean == pytest.approx(1)
    assert [passage.title for passage in store.concordance("bee", modality="text")] == ["b"]


def test_several_lengths_and_diversity(store):
    store.add(D0)
    topics = [["owl", "elk", "fox", "cod"], ["ant", "bee", "owl"]]
    report, short, long = (store.coherence(topics, top=top) for top in ([3, 2], 2, 3))
    assert report.by_top == {2: (short.scores, short.mean, 1), 3: (long.scores, long.mean, 5 / 6)}
    assert report.scores == pytest.approx(np.mean([short.scores, long.scores], axis=0))
    assert (report.diversity, report.topics[0].words) == (5 / 6, ["owl", "elk", "fox"])
    assert_equals_twin(store.coherence(topics, top=None), D0, topics)


@pytest.mark.parametrize("measure", DEFINITIONS)
def test_missing_words_count_against_a_topic_unless_dropped(store, measure):
    store.add(zipf_documents(60, 300, 100) + D0)
    topic = [f"w{rank}" for rank in range(20, 29)]
    report = store.coherence([[*topic, "zzz"], [*topic, "cod"], topic], measure)
    assert report.scores[0] <= min(report.scores[1:])
    assert (report.missing, report.topics[0].coverage, report.coverage) == ([["zzz"], [], []], 0.9, 1 - 1 / 29)
    dropped = store.coherence([[*topic, "zzz"], ["owl", "yyy"]], measure, missing="drop")
    assert dropped.scores == [report.scores[2], DEFINITIONS[measure].floor]
    assert dropped.missing == [["zzz"], ["yyy"]]
    with pytest.raises(UnknownTermError, match="zzz"):
        store.coherence([[*topic, "zzz"]], measure, missing="raise")


def test_stop_words_are_missing_from_the_pair_index_only(path):
    with coocdb.create(path, stop_words=["elk"]) as store:
        store.add(D0)
        assert store.coherence([["owl", "elk"]]).mean == pytest.approx(0.5)
        assert store.coherence([["owl", "elk"]], "ppmi_df").missing == [["elk"]]


def test_phrases_in_any_spelling(store):
    store.add(["New York e-mail", "york new mail", ["big_apple", "mail"], "big apple"])
    report = store.coherence([["New_York", "new york", "e-mail"], ["big apple", "mail"], ["york mail", "new zzz"]])
    assert report.topics[0].words == ["New_York", "e-mail"]
    assert report.scores == pytest.approx([1, math.log(4 / 3) / math.log(4), -1])
    assert (report.matched["big apple"], report.missing[2]) == ("big_apple", ["york mail", "new zzz"])
    with pytest.raises(UsageError, match="'New_York' is a phrase"):
        store.coherence([["New_York", "mail"]], "ppmi_tf")


def test_letter_case_in_a_store_that_keeps_it(path):
    with coocdb.create(path, tokenizer="whitespace") as store:
        store.add(["Paris owl", "Paris NATO", "Bill ant", "bill cod"])
        report = store.coherence([["paris", "OWL", "Owl"], ["nato", "Bill", "bill"]])
    assert report.scores[0] == pytest.approx(0.5)
    assert report.matched == {"paris": "Paris", "OWL": "owl", "nato": "NATO"}
    assert report.topics[1].words == ["nato", "Bill", "bill"]


@pytest.mark.parametrize("missing", ["floor", "drop"])
@pytest.mark.parametrize("measure", DEFINITIONS)
def test_an_explanation_adds_up_to_the_score(store, measure, missing):
    store.add(D0)
    topic = ["owl", "zzz", "elk", "fox", "ant"]
    explanation = store.explain(topic, measure, missing=missing)
    assert explanation.score == store.coherence([topic], measure, missing=missing).mean
    assert explanation.score == pytest.approx(np.mean([word.score for word in explanation.words]))
    assert (explanation.weakest, explanation.missing) == ("zzz" if missing == "floor" else "ant", ["zzz"])
    if measure != "c_v":
        assert explanation.score == pytest.approx(np.mean([pair.score for pair in explanation.pairs]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 0}, "width .* 1 or more"),
        ({"width": 2.5}, "width"),
        ({"measure": "c_w"}, "Choose from: c_npmi"),
        ({"measure": "ppmi_tf", "width": 5}, "takes no width"),
        ({"measure": "ppmi_tf", "shift": 0}, "above 0"),
        ({"shift": 2}, "shift applies to ppmi"),
        ({"top": 1}, "from 2 to"),
        ({"top": []}, "from 2 to"),
        ({"missing": "skip"}, "floor, drop, raise"),
        ({"modality": "tags"}, "no modality 'tags'"),
    ],
)
def test_bad_options_are_named(store, options, message):
    store.add(D0)
    with pytest.raises(UsageError, match=message):
        store.coherence([["owl", "elk"]], **options)


def test_too_many_words_are_refused(store):
    store.add(D0)
    with pytest.raises(UsageError, match="at most 1,000 words"):
        store.coherence([[f"w{rank}" for rank in range(5000)]], top=None)


def test_stores_without_documents(path):
    with coocdb.create(path, keep_documents=False) as store:
        with pytest.raises(UsageError, match="no documents"):
            store.coherence([["owl", "elk"]])
        store.add(D0)
        with pytest.raises(DocumentsNotKeptError, match="Use ppmi_tf"):
            store.coherence([["owl", "elk"]])
        assert store.coherence([["owl", "elk"]], "ppmi_df").mean == pytest.approx(math.log(2))
