"""Any sequence of additions equals one brute-force count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from tests.support import WORDS, assert_equals_twin, corpora, documents_of, scratch_store, zipf_documents
from tests.twin import Twin

budgets = st.sampled_from(["2KiB", "6KiB", "16KiB", "2GiB"])


@given(
    st.lists(st.tuples(corpora, budgets, st.integers(1, 3), st.sampled_from("lsfm")), max_size=4), st.integers(1, 12)
)
def test_any_batches_budget_and_threads_equal_brute_force(short_spans, batches, window):
    with scratch_store(window=window) as store:
        for index, (documents, memory, jobs, form) in enumerate(batches):
            texts = [" ".join(document) for document in documents]
            if form == "f":
                file = store.path.parent / f"{index}.txt"
                file.write_text("\n".join(texts), encoding="utf-8")
                store.add_files([file], allow_repeats=True, memory=memory, jobs=jobs)
            else:
                mixed = [pair[number % 2] for number, pair in enumerate(zip(texts, documents, strict=True))]
                store.add(iter({"l": documents, "s": texts, "m": mixed}[form]), memory=memory, jobs=jobs)
        twin = Twin([document for batch in batches for document in batch[0]], window)
        assert_equals_twin(store, twin)
        store.compact()
        assert_equals_twin(store, twin)
        info = store.info()
        assert (info.documents, info.tokens, info.cells) == (len(twin.documents), twin.frequency.total(), len(twin.tf))
        assert store.check().problems == []


@given(corpora, st.sets(st.sampled_from(WORDS), min_size=1), st.booleans(), budgets, st.booleans())
def test_a_word_list_limits_pairs_only(documents, listed, is_vocabulary, memory, keep_documents):
    lists = {"vocabulary" if is_vocabulary else "stop_words": [word.upper() for word in listed]}
    with scratch_store(window=3, keep_documents=keep_documents, **lists) as store:
        store.add(documents, memory=memory)
        assert_equals_twin(store, Twin(documents, 3, lambda word: (word in listed) == is_vocabulary))


@pytest.mark.parametrize("memory", ["2GiB", "8MiB"])
def test_more_terms_than_16_bits_and_rows_longer_than_a_page(unmerged, path, memory):
    documents = zipf_documents(40, 500, 3000)
    documents += [
        [word for n in range(start, start + 700) for word in ("hub", f"u{n}")] for start in range(0, 70_000, 700)
    ]
    twin = Twin(documents, 2)
    with coocdb.create(path, window=2) as store:
        store.add(documents[:110], memory=memory)
        store.add(documents[110:], memory=memory)
        pairs = [*list(twin.tf)[::7], *zip(twin.terms[::9], twin.terms[::-9], strict=True)]
        for _ in range(2):
            assert_equals_twin(store, twin)
            bulk = store.counts(*zip(*pairs, strict=True))
            assert np.array_equal([bulk.tf, bulk.df], [[twin.tf[p] for p in pairs], [twin.df[p] for p in pairs]])
            assert [store.count(*p) for p in pairs[::40]] == [(twin.tf[p], twin.df[p]) for p in pairs[::40]]
            row = {(found.word, found.tf, found.df) for found in store.neighbors("hub", None, min_count=1)}
            assert row == {(v, n, twin.df[u, v]) for (u, v), n in twin.tf.items() if u == "hub" != v}
            store.compact()


@pytest.mark.parametrize("memory", ["2GiB", "1KiB"])
@pytest.mark.parametrize(
    ("text", "window", "expected"),
    [
        ("owl elk / fox ant", 5, {("elk", "fox"): 0}),
        ("owl elk owl", 2, {("owl", "elk"): 2, ("owl", "owl"): 2}),
        ("elk elk owl owl", 1, {("elk", "elk"): 2, ("owl", "owl"): 2, ("elk", "owl"): 1}),
    ],
)
def test_known_counts(path, text, window, expected, memory):
    with coocdb.create(path, window=window) as store:
        store.add(documents_of(text), memory=memory)
        assert {pair: store.count(*pair).tf for pair in expected} == expected


def test_total_counts_both_directions(store):
    store.add(["owl elk owl"])
    assert store.info().modalities["text"].tf_total == 6


def test_marginals_stop_at_document_borders(store):
    store.add(["ant bee cod"])
    assert store.matrix("count")[0].sum(axis=1).tolist() == [2, 2, 2]
    assert store.score("ant", "bee", "conditional") == 1 / 2


def test_reopened_store_takes_new_words(store):
    store.add(["owl elk"])
    with coocdb.open(store.path) as again:
        again.add(["owl yak"])
    assert_equals_twin(store, Twin(documents_of("owl elk / owl yak"), 2))


def test_a_word_outside_the_vocabulary_keeps_its_position(path, tmp_path):
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfowl\r\nelk\r\n\r\nowl\r\n")
    with coocdb.create(path, window=1, vocabulary=tmp_path / "words.txt") as store:
        store.add(["owl rare elk", "elk elk"])
        assert store.listed_words() == ["elk", "owl"]
        assert store.count("owl", "elk") == store.count("owl", "rare") == (0, 0)
        assert store.matrix("count")[1] == ["elk", "owl"]


def test_listed_tokens_are_stored_exactly(path):
    tokens = ["a\tb", "a:b", "a|b", "a b", "a\0b", "a\0c", "a", "a\nb", "A", "'); DROP TABLE terms; --"]
    with coocdb.create(path, window=3, tokenizer="whitespace") as store:
        store.add([tokens])
        store.add([tokens[::-1]])
        assert_equals_twin(store, Twin([tokens, tokens[::-1]], 3))


@pytest.mark.parametrize("memory", ["2GiB", "8KiB"])
def test_an_overlong_token_is_dropped_and_keeps_its_position(store, memory):
    report = store.add([f"owl {'é' * 3000} elk fox", ["owl", "", "x" * 1025, "elk"], "y" * 1024], memory=memory)
    assert (report.tokens, report.dropped_tokens) == (6, 3)
    assert_equals_twin(store, Twin([["owl", "", "elk", "fox"], ["owl", "", "", "elk"], ["y" * 1024]], 2))
    assert store.check().ok


def test_a_document_larger_than_the_budget_is_one_document(path, tmp_path):
    (giant,) = zipf_documents(1, 60_000, 300)
    (tmp_path / "giant.txt").write_text(f"w1 w2\n{','.join(giant)}")
    with coocdb.create(path, window=5) as store:
        assert store.add_files([tmp_path / "giant.txt"], memory="256KiB").documents == 2
        assert_equals_twin(store, Twin([["w1", "w2"], giant], 5))
        assert store.check().ok


def test_documents_without_tokens_are_skipped_and_reported(store):
    report = store.add(["", "owl elk", "...", []])
    assert (report.documents, report.empty_documents) == (1, 3)
    assert store.add([]).generation == 1


def test_a_merge_of_mostly_unique_tokens_is_as_small_as_one_run(tmp_path):
    random = np.random.default_rng(0)
    documents = [[f"{token:x}" for token in row] for row in random.integers(1 << 40, size=(400, 500)).tolist()]
    sizes = []
    for n_parts in 1, 2:
        with coocdb.create(tmp_path / f"{n_parts}.cooc") as store:
            for part in range(n_parts):
                store.add(documents[part::n_parts], compact=True)
            sizes.append(store.info().bytes)
    assert sizes[1] < 1.05 * sizes[0]
