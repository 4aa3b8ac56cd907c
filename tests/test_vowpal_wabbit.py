"""Vowpal Wabbit files, with their modalities, fields, bags and titles, against brute force."""

import gzip
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import coocdb
from tests.support import WORDS, assert_equals_twin, cells_of, cli, scratch_store
from tests.twin import Twin

tokens = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([None, None, 0, 0.5, 2, 1e3])), max_size=12)
fields = st.lists(st.tuples(st.sampled_from(["", "text", "автор", "tags"]), tokens), max_size=4)
documents = st.lists(st.tuples(st.sampled_from(["", "doc", "http://a.b/c:1"]), fields), max_size=8)


def line_of(title, fields):
    """Only the modality `tags` gets its weights."""
    words = [title]
    for name, tokens in fields:
        words += [f"|{name}"] + [word if n is None or name != "tags" else f"{word}:{n}" for word, n in tokens]
    return " ".join(words)


def titles_of(store):
    segments = store._current().segments
    return [segment.title(number) for segment in segments for number in range(segment.header.n_documents)]


@given(
    st.lists(st.tuples(documents, st.sampled_from(["2KiB", "16KiB", "2GiB"]), st.booleans()), max_size=3),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_files_and_budgets_equal_brute_force(short_spans, batches, newline):
    ordered = {"text": [], "автор": [], "tags": []}
    bags, titles = [], []
    with scratch_store(window=3) as store:
        for index, (some, memory, in_order) in enumerate(batches):
            file = store.path.parent / f"{index}.vw"
            file.write_bytes(newline.join(line_of(*document) for document in some).encode())
            report = store.add_files(file, allow_repeats=True, memory=memory, ordered=in_order)
            weights = [n for _, fields in some for name, tokens in fields if name == "tags" for _, n in tokens]
            is_bag = not in_order and any(n is not None for n in weights)
            assert report.bags == (["tags"] if is_bag and any(n != 0 for n in weights) else [])
            for title, fields in some:
                bag, document = Counter(), dict.fromkeys(ordered, ())
                for name, tokens in fields:
                    if name == "tags" and is_bag:
                        for word, n in tokens:
                            bag[word] += 1 if n is None else n
                    else:
                        document[name or "text"] += ([word for word, _ in tokens],)
                bags.append(+bag)
                for name in ordered:
                    ordered[name].append(document[name])
                if +bag or any(map(any, document.values())):
                    titles.append(title or None)
        for _ in range(2):
            known = store.info().modalities
            for name in known.keys() - {"tags"}:
                assert_equals_twin(store, Twin(ordered[name], 3), name)
            twin = Twin(ordered["tags"], 3)
            frequency, holders = sum(bags, twin.frequency), sum(map(Counter, map(set, bags)), twin.document_frequency)
            listed = store.terms(modality="tags") if "tags" in known else []
            assert set(listed) == {(word, frequency[word], holders[word]) for word in frequency}
            for u, v in list(twin.tf)[:3]:
                assert cells_of(store, modality="tags") == twin.tf
                assert store.score(u, v, "pmi", "df", modality="tags") == pytest.approx(twin.score(u, v, "pmi", "df"))
            assert titles_of(store) == titles
            assert store.check().problems == []
            store.compact()


def added(path, name, text, *options):
    file = path.parent / name
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return cli("add", path, file, *options, "--json")


def terms_of(path, modality=None):
    with coocdb.open(path) as store:
        return {word: frequency for word, frequency, _ in store.terms(modality=modality)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" |text Owl don’t\r\n |text Owl\r\n", {"Owl": 2, "don’t": 1}),
        ("\ufeffd1 |text Owl e-mail\nd2|text Owl\nd3 |text Owl", {"Owl": 3, "e-mail": 1}),
        ("d1 Owl:2 elk\nd2 elk:1.5e1 |author Ann\n", {"Owl": 2, "elk": 16}),
        ("Owl:2 elk:1\nelk:3 fox:1\n", {"Owl": 2, "elk": 4, "fox": 1}),
        ("d1\xa0|text\xa0a\xa0b\nd2 |text a\xa0b\nd3 |text a", {"a": 2, "b": 1, "a\xa0b": 1}),
        ("d1\t|@default_class a\tb | a\n", {"a": 2, "b": 1}),
    ],
)
def test_vowpal_wabbit_in_a_txt_is_recognized_and_keeps_its_case(path, text, expected):
    assert added(path, "corpus.txt", text).json["formats"] == {"vw": 1}
    assert terms_of(path) == expected


def test_it_is_recognized_in_a_pipe(path):
    assert cli("add", path, "-", "--json", stdin=b"d |text Owl:2\n").json["bags"] == ["text"]
    assert terms_of(path) == {"Owl": 2}


@pytest.mark.parametrize(
    "text",
    ["| a | b |\n|---|---|\n| 1 | 2 |\n", "At 12:30 we left\nJohn 3:16 says\n", "see http://a.b:80/c\nx | y | z\n"],
)
def test_prose_with_bars_and_colons_stays_prose(path, text):
    assert added(path, "corpus.txt", text).json["formats"] == {"text": 1}


def test_a_doubtful_file_is_refused_until_its_format_is_given(path):
    assert "--format vw" in added(path, "corpus.txt", "1 | owl elk\n-1 | fox\n").err
    assert added(path, "corpus.txt", "1 | owl elk\n-1 | fox\n", "--format", "vw").json["tokens"] == 3


def test_titles_without_any_other_mark_are_pointed_out(path):
    assert "--format vw" in added(path, "corpus.txt", "doc1 owl elk\ndoc2 fox\ndoc3 ant\n").json["notes"][0]


@pytest.mark.parametrize("name", ["late.vw", "late.vw.gz"])
def test_one_late_weight_makes_the_whole_modality_a_bag(path, name):
    text = b"d |text owl elk |tags a b\n" * 5000 + b"d |text owl:2\n"
    answer = added(path, name, gzip.compress(text) if name.endswith("gz") else text, "--memory", "1MiB").json
    assert (answer["bags"], answer["tokens"]) == (["text"], 20_002)
    with coocdb.open(path) as store:
        assert (store.count("owl", "elk"), store.count("a", "b", modality="tags")) == ((0, 0), (5000, 5000))


@pytest.mark.parametrize("token", ["a:b", "a:-1", "a:", ":2", "a:1:2", "a:1e99", "a:nan", "a:1,5", "||x", "\udcff"])
def test_a_malformed_line_is_named_or_skipped(path, token):
    text = f"d |text owl\n\nd |text elk {token} elk\nd |text fox\n".encode(errors="surrogateescape")
    assert "bad.vw, line 3" in added(path, "bad.vw", text).err
    assert not path.exists()
    answer = added(path, "bad.vw", text, "--skip-bad").json
    assert (answer["documents"], answer["bad_records"], answer["bags"]) == (2, 1, [])
    assert terms_of(path) == {"owl": 1, "fox": 1}


def test_a_grown_file_keeps_its_bags_and_cannot_change_them(path):
    added(path, "a.vw", "d |text a b |tags x:2\n")
    assert added(path, "a.vw", "d |text a b |tags x:2\nd |tags x y |new z:2\n").json["bags"] == ["tags", "new"]
    assert "--ordered" in added(path, "a.vw", "d |text a b |tags x:2\nd |tags x y |new z:2\n", "--ordered").err
    assert "another way" in added(path, "a.vw", "d |text a b |tags x:2\nd |tags x y |new z:2\nd |text a:2\n").err
    assert terms_of(path, "tags") == {"x": 3, "y": 1}


def test_limits_on_tokens_and_modalities(path):
    assert "100 modalities" in added(path, "a.vw", "".join(f"d |w{n} a\n" for n in range(200))).err
    assert added(path, "a.vw", f"d |text a {'x' * 2000} b", "--window", 1).json["dropped_tokens"] == 1
    assert cli("pair", path, "a", "b", "--json").json["tf"] == 0
