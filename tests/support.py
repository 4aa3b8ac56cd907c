"""What many tests share: corpora, scratch stores, the command line, and comparison with the twin."""

import io
import json
import re
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st

import coocdb
from coocdb.cli import main

WORDS = ["owl", "elk", "fox", "ant", "bee", "cod", "yak", "ёж", "hippopotamuses", "honorificabilitudinitatibus"]
corpora = st.lists(st.lists(st.sampled_from(WORDS), max_size=40), max_size=12)


def documents_of(text):
    """'owl elk / fox' as token lists."""
    return [document.split() for document in text.split("/")]


def zipf_documents(n_documents, length, n_words, seed=0):
    random = np.random.default_rng(seed)
    ranks = (n_words ** random.random((n_documents, length))).astype(int)
    return [[f"w{rank}" for rank in document] for document in ranks.tolist()]


@contextmanager
def scratch_store(**settings):
    """A new store for each Hypothesis example, which pytest's fixtures cannot give."""
    with tempfile.TemporaryDirectory() as folder, coocdb.create(Path(folder, "s.cooc"), **settings) as store:
        yield store


def cells_of(reader, counts="tf", **options):
    matrix, terms = reader.matrix("count", counts, **options)
    cells = matrix.tocoo()
    return {(terms[u], terms[v]): n for u, v, n in zip(*(a.tolist() for a in (*cells.coords, cells.data)), strict=True)}


def assert_equals_twin(reader, twin, modality=None):
    listed = [(word, twin.frequency[word], twin.document_frequency[word]) for word in twin.terms]
    assert reader.terms(modality=modality) == listed
    assert cells_of(reader, "tf", modality=modality) == twin.tf
    assert cells_of(reader, "df", modality=modality) == twin.df
    for u in twin.terms[:4]:
        for v in twin.terms[-4:]:
            assert reader.count(u, v, modality=modality) == (twin.tf[u, v], twin.df[u, v])
            for counts in ("tf", "df"):
                score = reader.score(u, v, "npmi", counts, modality=modality)
                assert abs(score - twin.score(u, v, "npmi", counts)) < 1e-9


def files_of(folder):
    """The bytes of a store's files, but for SQLite's log, which comes and goes with its readers."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm")))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def cli(*arguments, stdin=b""):
    """Run the command line in this process. An exception that would print a traceback fails the test."""
    out, err = io.StringIO(), io.StringIO()
    argv = ["coocdb", *map(str, arguments)]
    with (
        patch.multiple(sys, argv=argv, stdin=io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code or 0, out.getvalue(), err.getvalue())
    return Outcome(0, out.getvalue(), err.getvalue())


def examples(page):
    """The language and the code of each shell and Python example on a page of the manual."""
    text = (Path(__file__).parent.parent / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
