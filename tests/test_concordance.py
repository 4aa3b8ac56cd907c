from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from coocdb import DocumentsNotKeptError, UnknownTermError, UsageError
from coocdb.storage import format
from tests.coherence_support import add_fielded, unmerged
from tests.support import cli, scratch_store, zipf_documents

WORDS = ["owl", "elk", "fox"]
fields = st.lists(st.sampled_from([*WORDS, ""]), max_size=25).filter(any)
batches = st.lists(st.lists(st.lists(fields, min_size=1, max_size=2), min_size=1, max_size=3), min_size=1, max_size=3)
phrases = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2)


def brute_force(documents, queries, window, context):
    passages = []
    for number, document in enumerate(documents):
        for field in document:
            found = [[(at, at + len(q)) for at in range(len(field)) if field[at : at + len(q)] == q] for q in queries]
            ranges = found[0]
            if len(found) == 2:
                orders = [found] if queries[0] == queries[1] else [found, found[::-1]]
                ranges = [(a, d) for one, two in orders for a, b in one for c, d in two if 0 <= c - b < window]
            for start, stop in sorted(ranges, key=lambda one: one[0]):
                parts = field[max(0, start - context) : start], field[start:stop], field[stop : stop + context]
                passages.append((*(" ".join(token or "…" for token in part) for part in parts), number, start))
    return passages


@unmerged
@given(batches, st.lists(phrases, min_size=1, max_size=2), st.integers(1, 9), st.integers(0, 4), st.integers(0, 9))
def test_passages_equal_brute_force(batches, queries, window, context, offset):
    batches = [*batches, [[WORDS]]]
    with scratch_store() as store, patch.object(format, "SPAN_POSITIONS", 7):
        for batch in batches:
            add_fielded(store, batch)
        expected = brute_force([document for batch in batches for document in batch], queries, window, context)
        for top, skipped in ((None, 0), (3, offset), (0, 0)):
            found = store.concordance(*map(" ".join, queries), top=top, offset=skipped, window=window, context=context)
            assert [passage[:5] for passage in found] == expected[skipped:][:top]


def test_a_pair_has_a_passage_for_each_count(store):
    store.add(zipf_documents(20, 3000, 400))
    assert len(store.concordance("w1", "w300", top=None)) == store.count("w1", "w300").tf > 0
    assert 2 * len(store.concordance("w2", "w2", top=None)) == store.count("w2", "w2").tf


def test_passages_name_their_origin(store, tmp_path):
    (tmp_path / "a.txt").write_text("An OWL.\n")
    store.add_files([tmp_path / "a.txt"])
    add_fielded(store, [(["owl"],)], bag=True)
    store.add(["elk", "elk owl"], name="monday")
    add_fielded(store, [(["owl"],)], titles={0: "Birds"})
    assert [(one.document, one.title, one.source) for one in store.concordance("Owl")] == [
        (0, None, str(tmp_path / "a.txt")),
        (3, None, "monday"),
        (4, "Birds", None),
    ]


def test_refusals(path):
    with coocdb.create(path, keep_documents=False) as store:
        store.add(["owl elk"])
        with pytest.raises(DocumentsNotKeptError):
            store.concordance("owl")
        with pytest.raises(UnknownTermError, match="zzz"):
            store.concordance("owl", "zzz")
        for name in ("window", "context", "offset", "top"):
            with pytest.raises(UsageError, match=name):
                store.concordance("owl", **{name: -1})


def test_the_command(store):
    store.add(["the owl saw an elk", ["owl", "\x1b[2J"], "fox"])
    answer = cli("concordance", store.path, "owl", "--top", 1, "--json").json
    assert ([one["right"] for one in answer["passages"]], answer["more"]) == (["saw an elk"], True)
    assert "the [owl saw an elk]" in cli("concordance", store.path, "elk", "owl", "--window", 3).out
    assert "\x1b" not in cli("concordance", store.path, "owl").out
    assert cli("concordance", store.path, "owl", "fox") == (0, "", "No passages.\n")
    assert "Did you mean 'owl'" in cli("concordance", store.path, "owk").err
