"""`coocdb pair STORE -` and `coocdb neighbors STORE -`."""

import json
import subprocess
import sys
from itertools import product

import pytest

from tests.support import cli, documents_of, zipf_documents
from tests.twin import Twin


@pytest.fixture
def folder(store):
    store.add([*documents_of("owl elk / owl fox / ant ёж"), ["snow owl", "elk"]])
    return store.path


def json_lines(outcome):
    assert outcome.code == 0, outcome.err
    return list(map(json.loads, outcome.out.splitlines()))


def test_each_line_gets_one_answer_whatever_the_others_are(folder):
    outcome = cli("pair", folder, "-", "--json", stdin=b"owl elk\nowl zzz\n\na b c\nsnow owl\telk\nelk  fox")
    first, unknown, blank, three, spaced, unseen = json_lines(outcome)
    for answer, words in (first, ("owl", "elk")), (spaced, ("snow owl", "elk")), (unseen, ("elk", "fox")):
        assert answer == cli("pair", folder, *words, "--json").json
    assert unknown["word"] == "zzz" and "two words" in blank["error"] and three == blank
    assert "3 of 6 lines" in outcome.err and "line 2" in outcome.err


@pytest.mark.parametrize("text", ["ant ёж\nant no\n", "\ufeffant\tёж\r\n ant no \r\n", "ant ёж\t\rant \t no"])
def test_plain_answers_are_tab_separated_however_the_input_was_saved(folder, text):
    known, unknown = (line.split("\t") for line in cli("pair", folder, "-", stdin=text.encode()).out.splitlines())
    assert known[:4] == ["ant", "ёж", "1", "1"] and list(map(float, known[4:])) == pytest.approx([2.0794415, 1.3862944])
    assert unknown == ["ant", "no", "-", "-", "-", "-"]


@pytest.mark.parametrize("bad", [b"caf\xe9 owl\nowl fox\n", b"x" * 1_000_000, "owl elk".encode("utf-16")], ids=len)
def test_what_is_not_a_line_of_text_ends_the_stream_after_the_answers_before_it(folder, bad):
    outcome = cli("pair", folder, "-", stdin=b"owl elk\n" + bad)
    assert (outcome.code, outcome.out.count("\n")) == (1, 1) and "line 2" in outcome.err


def test_a_long_stream_is_answered_in_bulk_with_the_same_answers(store):
    documents = zipf_documents(30, 40, 60)
    store.add(documents)
    twin = Twin(documents, 2)
    pairs = list(product([*twin.terms, "zzz", ""], repeat=2))
    lines = [f"{u} {v}\n".encode() for u, v in pairs]
    many = json_lines(cli("pair", store.path, "-", "--json", "--shift", 2, stdin=b"".join(lines)))
    assert len(many) > 2000 and [one.get("tf", 0) for one in many] == [twin.tf[pair] for pair in pairs]
    few = json_lines(cli("pair", store.path, "-", "--json", "--shift", 2, stdin=b"".join(lines[::7])))
    assert many[::7] == [pytest.approx(one, abs=1e-12) for one in few]


def test_neighbors(folder):
    outcome = cli("neighbors", folder, "-", "--measure", "count", stdin=b"fox\nzzz\nelk\n")
    assert outcome.out == "fox\towl\t1.0\nzzz\t-\nelk\towl\t1.0\tsnow owl\t1.0\n"
    streamed = json_lines(cli("neighbors", folder, "-", "--top", 1, "--json", stdin=b"owl\n" * 40))
    assert streamed == [cli("neighbors", folder, "owl", "--top", 1, "--json").json] * 40


def test_one_word_is_no_pair_and_a_dash_beside_another_is_a_word(store):
    store.add([["-", "owl"]])
    assert "two words" in cli("pair", store.path, "owl").err
    assert cli("pair", store.path, "-", "owl", "--json").json["tf"] == 1


@pytest.mark.parametrize(("command", "line"), [("pair", "owl yak"), ("neighbors", "yak")])
def test_a_co_process_answers_at_once_and_follows_additions(store, command, line):
    arguments = [sys.executable, "-m", "coocdb", command, store.path, "-", "--json"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for generation in range(3):
            print(line, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            assert (answer["generation"], "error" in answer) == (generation, generation == 0)
            store.add(["owl yak"])
    assert process.returncode == 0
