import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from math import log

import pytest

from tests.support import cli, files_of


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("a b a c d\nb c e\na a e\n\njazz blues\n")
    return tmp_path / "corpus.txt"


@pytest.fixture
def built(path, corpus):
    report = cli("add", path, corpus, "--window", 2, "--json").json
    assert (report["documents"], report["tokens"], report["empty_documents"]) == (4, 13, 1)
    return path


def assert_refused(outcome, message):
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err
    assert len(outcome.err.splitlines()) == 1


def test_json_answers(built):
    info = cli("info", built, "--json").json
    assert [info[key] for key in ("documents", "tokens", "terms", "segments", "generation")] == [4, 13, 7, 1, 1]
    pair = cli("pair", built, "B", "c", "--json").json
    assert [pair[key] for key in ("tf", "df", "ppmi_tf", "ppmi_df")] == pytest.approx(
        [2, 2, log(2 * 28 / (5 * 5)), log(2 * 4 / (2 * 2))]
    )
    assert cli("pair", built, "jazz", "c", "--json").json["pmi_tf"] is None
    assert cli("terms", built, "--top", 1, "--json").json["terms"] == [{"word": "a", "frequency": 4, "documents": 2}]
    assert cli("neighbors", built, "jazz", "--json").json["neighbors"] == [
        {"word": "blues", "score": 14, "tf": 1, "df": 1}
    ]
    assert cli("compact", built, "--json").json["segments"] == 1
    assert cli("check", built, "--json").json["ok"]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["info"], "documents"),
        (["terms"], "jazz"),
        (["pair", "jazz", "blues"], "logdice"),
        (["neighbors", "jazz", "--measure", "npmi", "--counts", "df"], "blues  1.0000"),
        (["compact"], "1 segment"),
        (["check"], "whole"),
    ],
)
def test_tables(built, arguments, shown):
    outcome = cli(arguments[0], built, *arguments[1:])
    assert outcome.code == 0
    assert shown in outcome.out


def test_control_characters_do_not_reach_the_terminal(path):
    cli("add", path, "-", "--tokenizer", "whitespace", stdin=b"\x1b[2Jowl")
    assert "\\x1b[2Jowl" in cli("terms", path).out


def test_a_mistyped_word_gets_near_spellings(built):
    assert_refused(cli("neighbors", built, "jzaz"), "Did you mean 'jazz'?")
    assert_refused(cli("pair", built, "jazz", "bleus"), "Did you mean 'blues'?")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["absent.txt"], "no file absent.txt"),
        (["-", "--window", 3], "window = 2"),
        (["-", "--tokenizer", "whitespace"], "tokenizer = words"),
        (["-", "--keep-case"], "lowercase = True"),
        (["-", "--stop-words", os.devnull], "word list"),
        (["-", "--memory", "lots"], "memory budget"),
        (["-", "--jobs", 0], "jobs"),
        (["-"], "standard input, line 2"),
    ],
)
def test_a_refused_addition_changes_nothing(built, options, message):
    before = files_of(built)
    assert_refused(cli("add", built, *options, stdin=b"owl\n\xff"), message)
    assert files_of(built) == before


@pytest.mark.parametrize("options", [["absent.txt"], ["-"], ["-", "--window", 0], ["-", "--tokenizer", "bpe"]])
def test_a_failed_first_addition_leaves_no_store(path, options):
    assert cli("add", path, *options, stdin=b"\xff").code == 1
    assert not path.exists()


def test_paths_that_are_no_store(path, corpus):
    assert_refused(cli("info", path), "no store at")
    for other in (corpus.parent, corpus):
        assert_refused(cli("info", other), "not a coocdb store")
        assert_refused(cli("add", other, corpus), "not a coocdb store")
    assert os.listdir(corpus.parent) == [corpus.name]


def test_a_newer_format_is_refused(built, corpus):
    with closing(sqlite3.connect(built / "catalog.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0999'")
    before = files_of(built)
    assert_refused(cli("info", built), "Upgrade coocdb")
    assert_refused(cli("add", built, corpus), "Upgrade coocdb")
    assert files_of(built) == before


def test_a_ruined_catalog_is_named_and_the_segments_are_left_alone(built, corpus):
    (built / "catalog.sqlite").write_bytes(b"not a database" * 100)
    before = files_of(built)
    assert_refused(cli("add", built, corpus), "catalog.sqlite is damaged")
    assert files_of(built) == before


def test_check_fails_on_damage(built):
    next(built.glob("segments/*")).unlink()
    outcome = cli("check", built)
    assert (outcome.code, "is missing" in outcome.out) == (1, True)


def test_lookups_load_no_heavy_library(built):
    command = [sys.executable, "-X", "importtime", "-m", "coocdb"]
    for arguments in (["pair", built, "a", "b"], ["neighbors", built, "a"]):
        imports = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True).stderr
        loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
        assert "numpy" in loaded
        assert not loaded & {"numba", "scipy", "sklearn", "alembic", "fsspec", "rich"}


def test_progress_is_drawn_on_a_terminal(path, corpus):
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "coocdb", "add", path, corpus]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as add:
        os.close(terminal)
        drawn = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as output:
            while some := output.read(4096):
                drawn += some
        assert b"Reading" in drawn
        assert add.stdout.read() == b"Added 4 documents and 13 tokens.\n"


def test_demo(path):
    outcome = cli("demo", path)
    assert (outcome.code, "neighbors" in outcome.out) == (0, True)
    assert cli("info", path, "--json").json["generation"] == 2


def test_words_that_the_terminal_lacks_are_escaped(store):
    store.add(["ёж"])
    command = [sys.executable, "-m", "coocdb", "terms", store.path]
    assert rb"\u0451\u0436" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
