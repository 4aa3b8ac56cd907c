"""The corpora of the topic model benchmarks, prepared once in the work folder."""

import json
import lzma
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, load_npz, save_npz
from sklearn.feature_extraction.text import CountVectorizer

import coocdb
from tools import measure


@dataclass
class Newsgroups:
    texts: list[str]
    labels: np.ndarray
    is_training: np.ndarray
    matrix: csr_array
    terms: list[str]


def newsgroups(data: Path, work: Path) -> Newsgroups:
    """The bodies, over words of 3 or more ASCII letters that are in 10 or more documents and in at most 30%."""
    with lzma.open(data / "labelled/20ng.jsonl.xz") as lines:
        texts, labels, splits = zip(
            *((one["text"], one["label"], one["split"]) for one in map(json.loads, lines)), strict=True
        )
    matrix, terms = work / "20ng.npz", work / "20ng.terms"
    if not terms.exists():
        work.mkdir(parents=True, exist_ok=True)
        vectorizer = CountVectorizer(stop_words="english", token_pattern=r"\b[a-zA-Z]{3,}\b", min_df=10, max_df=0.3)
        save_npz(matrix, vectorizer.fit_transform(texts).sorted_indices())
        terms.write_text("\n".join(vectorizer.get_feature_names_out()))
    is_training = np.array(splits) == "train"
    return Newsgroups(
        list(texts), np.array(labels), is_training, csr_array(load_npz(matrix)), terms.read_text().split()
    )


def prepared(path: Path, fill, **settings) -> coocdb.Store:
    store = coocdb.open(path) if path.exists() else coocdb.create(path, **settings)
    if not store.generation:
        fill(store)
    return store


def wiki_half(data: Path, work: Path, parity: int) -> coocdb.Store:
    """The even (0) or odd (1) lines of wiki66, counted from 0, with a window of 10."""

    def fill(store: coocdb.Store) -> None:
        with measure.wiki(data, work)[1].open(encoding="utf-8") as lines:
            store.add(islice(lines, parity, None, 2))

    return prepared(work / f"wiki-half{parity}.cooc", fill, tokenizer="whitespace")


def postnauka(data: Path, work: Path) -> coocdb.Store:
    lectures = data / "vw/postnauka.vw.xz"
    return prepared(work / "postnauka.cooc", lambda store: store.add_files([lectures]), tokenizer="whitespace")
