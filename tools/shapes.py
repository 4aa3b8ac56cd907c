"""Corpora of shapes that nothing was tuned to. All but the first and the last are made from wiki10."""

import random
import string
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import coocdb
from tools import measure

_TO_CYRILLIC = str.maketrans(string.ascii_lowercase, "абцдефгхийклмнопярстувшжыз")
_UNIQUE_SHARE = 0.6


class Shape(NamedTuple):
    input: Path
    options: Sequence[object] = ()  # of `coocdb add`
    n_segments: int = 1


def cut(tokens: Sequence[str], length: int) -> list[str]:
    return [" ".join(tokens[start : start + length]) for start in range(0, len(tokens), length)]


def small_files(wiki10: Path) -> Path:
    """A folder of 50,015 files of 200 tokens."""
    folder = wiki10.with_name("small-files")
    if not folder.exists():
        (unfinished := measure.fresh(folder.with_suffix(".part"))).mkdir()
        for number, text in enumerate(cut(wiki10.read_text(encoding="utf-8").split(), 200)):
            (unfinished / f"{number:05}.txt").write_text(text, encoding="utf-8")
        unfinished.rename(folder)
    return folder


def all_shapes(data: Path, work: Path) -> dict[str, Shape]:
    wiki10, wiki66 = measure.wiki(data, work)
    text, chance = wiki10.read_text(encoding="utf-8"), random.Random(0)

    def written(name: str, make_lines) -> Shape:
        if not (file := work / f"shape-{name}.txt").exists():
            file.write_text("\n".join(make_lines()), encoding="utf-8")
        return Shape(file)

    def mostly_unique(line: str) -> str:
        return " ".join(f"{chance.getrandbits(48):x}" if chance.random() < _UNIQUE_SHARE else w for w in line.split())

    return {
        "tiny": written("tiny", lambda: cut(text[:100_000].split(), 100)),
        "wiki10": Shape(wiki10),
        "5-word documents": written("short", lambda: cut(text.split(), 5)),
        "small files": Shape(small_files(wiki10), ("--unit", "file")),
        "one document": written("giant", lambda: [text.replace("\n", " ")]),
        "Cyrillic": written("cyrillic", lambda: [line.translate(_TO_CYRILLIC).title() for line in text.splitlines()]),
        "mostly unique": written("unique", lambda: map(mostly_unique, text.splitlines())),
        "30 segments": Shape(wiki10, n_segments=30),
        "window 1": Shape(wiki10, ("--window", 1)),
        "window 50": Shape(wiki10, ("--window", 50)),
        "wiki66": Shape(wiki66),
    }


def add_unmerged(path: Path, shape: Shape) -> None:
    """Build a store of many segments, which the merge policy would never leave."""
    lines = shape.input.read_text(encoding="utf-8").splitlines()
    never_merge = patch("coocdb.ingest.addition.first_to_merge", lambda live, new: len(live))
    with coocdb.create(measure.fresh(path)) as store, never_merge:
        for part in range(shape.n_segments):
            store.add(lines[part :: shape.n_segments])
