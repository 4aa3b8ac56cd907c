"""How good vectors are: against people's ratings of word pairs, and as features for classifying documents."""

import csv
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import coocdb
from coocdb.arrays import Array
from coocdb.errors import InputError, UsageError
from coocdb.resources import DEFAULT_MEMORY, Resources
from coocdb.settings import TOKENIZERS
from coocdb.vectors.space import WordVectors

if TYPE_CHECKING:
    from coocdb.reader import Reader

RatedPair = tuple[str, str, float]

_FEWEST_PAIRS = 3
_SCORE_COLUMNS = "simlex999", "human (mean)", "score", "similarity", "rating", "sim", "mean"
_WORD_COLUMN = re.compile(r"(word|term|w)[ _]?[12ab]")
_HELD_OUT_SHARE = 0.2


class SimilarityScore(NamedTuple):
    """Over the pairs whose words both have vectors. `spearman` is None if they are too few, or all alike."""

    spearman: float | None
    pairs: int
    covered: int
    coverage: float


class ClassificationScore(NamedTuple):
    features: str
    accuracy: float
    f1: float  # the mean over the labels
    train: int
    test: int


def read_rated_pairs(file: str | os.PathLike[str]) -> list[RatedPair]:
    """Lines of word, word and rating, between tabs, commas, semicolons or spaces. A header may name the rating."""
    from coocdb.corpus.files import InputFile, read_text_lines

    source = InputFile(file)
    lines = [(n, line) for n, line in enumerate(read_text_lines(source), 1) if line.strip(',;\t "') and line[0] != "#"]
    delimiter = next((one for one in "\t;," if 2 * sum(line.count(one) >= 2 for _, line in lines) > len(lines)), " ")
    pairs: list[RatedPair] = []
    columns, width = [0, 1, 2], 3
    for number, line in lines:
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
        except csv.Error:
            cells = []
        while len(cells) > width and not cells[-1]:
            cells.pop()
        first, second, text = (cells[column] for column in columns) if len(cells) == width else ("", "", "")
        if first and second and (rating := _rating(text)) is not None:
            pairs.append((first, second, rating))
        elif not pairs and (named := _named_columns([cell.lower() for cell in cells])):
            columns, width = named, len(cells)
        elif not pairs and delimiter != " " and sum(map(bool, cells)) == 1 and '"' not in cells[0]:
            continue  # a title
        else:
            raise InputError(
                f"{source.name}, line {number}: {line[:60]!r} is not two words and a rating. "
                "Mend the line; a header should name the columns word1, word2 and score."
            )
    if len(pairs) < _FEWEST_PAIRS:
        raise InputError(f"{source.name} has too few rated pairs. Put two words and a rating on each line.")
    return pairs


def evaluate_similarity(
    model: Any, pairs: Iterable[RatedPair] | str | os.PathLike[str], similarity: str = "cosine"
) -> SimilarityScore:
    """Spearman's correlation of a model's similarities with the ratings."""
    from scipy.stats import spearmanr

    rated = read_rated_pairs(pairs) if isinstance(pairs, str | os.PathLike) else list(pairs)
    space = WordVectors.of(model)
    matrix = space.compared(similarity)
    rows = np.array([(space.row(first), space.row(second)) for first, second, _ in rated], np.int64).reshape(-1, 2)
    known = (rows >= 0).all(axis=1)
    ratings = np.array([rating for *_, rating in rated])[known]
    scores = np.einsum("ij,ij->i", matrix[rows[known, 0]], matrix[rows[known, 1]])
    is_defined = len(scores) >= _FEWEST_PAIRS and np.ptp(scores) > 0 and np.ptp(ratings) > 0
    spearman = float(spearmanr(scores, ratings)[0]) if is_defined else None
    return SimilarityScore(spearman, len(rated), len(scores), len(scores) / (len(rated) or 1))


def evaluate_classification(
    model: Any,
    file: str | os.PathLike[str],
    *,
    test: str | os.PathLike[str] | None = None,
    label_field: str = "label",
    split_field: str | None = None,
    seed: int = 0,
    memory: int | str = DEFAULT_MEMORY,
    jobs: int | None = None,
    **read_options: Any,
) -> list[ClassificationScore]:
    """Logistic regression on the documents' vectors, by averaging and by inference, and on tf-idf.

    The file is one that `add_files` reads, with a field of labels. The documents held out are those of `test`, or
    those whose `split_field` is "test", or else a random fifth.
    """
    from scipy.sparse import vstack
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score, f1_score
    from sklearn.preprocessing import StandardScaler

    space, resources = WordVectors.of(model), Resources.of(memory, jobs)
    if test is not None and split_field is not None:
        raise UsageError("Give either a test file or a split field.")
    tags = [label_field, *filter(None, [split_field])]
    options = read_options | {
        "tag_field": tags,
        "modality": space.vocabulary.modality(),
        "memory": memory,
        "jobs": jobs,
    }
    with _labelled(space, [file, *filter(None, [test])], options) as (store, n_first):
        labels = _tags(store, label_field, resources, file)
        if split_field is not None:
            is_test = np.char.lower(_tags(store, split_field, resources, file)) == "test"
        elif test is not None:
            is_test = np.arange(len(labels)) >= n_first
        else:
            is_test = np.random.default_rng(seed).permutation(len(labels)) < _HELD_OUT_SHARE * len(labels)
        train, held_out = np.flatnonzero(~is_test & (labels != "")), np.flatnonzero(is_test & (labels != ""))
        _require_task(labels[train], len(held_out), space.dim, resources, file)
        counts = vstack(_counts(store, space.vocabulary.modality(), resources)[0], format="csr")
        scores = []
        for name in ("average", "inference", "tf-idf") if space.phi is not None else ("average", "tf-idf"):
            if name == "tf-idf":
                features, scaler, strength = counts, TfidfTransformer(sublinear_tf=True), 10.0
            else:
                reading: dict[str, Any] = {"modality": space.vocabulary.modality(), "memory": memory, "jobs": jobs}
                features, scaler, strength = space.documents(store, name, **reading), StandardScaler(), 0.1
                if not features.any():
                    raise UsageError(f"The documents of {file} hold none of the model's words.")
            # Scaling sets the penalty in every version of scikit-learn, whose parameter for it has changed.
            features = scaler.fit(features[train]).transform(features) * math.sqrt(strength)
            classifier = LogisticRegression(max_iter=1000, tol=3e-4).fit(features[train], labels[train])
            answers = labels[held_out], classifier.predict(features[held_out])
            measured = float(accuracy_score(*answers)), float(f1_score(*answers, average="macro"))
            scores.append(ClassificationScore(name, *measured, len(train), len(held_out)))
    return scores


def _named_columns(names: list[str]) -> list[int] | None:
    """The columns of the two words and of the rating, if these cells are a header."""
    words = [column for column, name in enumerate(names) if _WORD_COLUMN.fullmatch(name)]
    rated = [names.index(name) for name in _SCORE_COLUMNS if name in names]
    if len(names) == 3 and len(words) == 2:
        rated = [3 - sum(words)]
    if not rated or len(names) < 3:
        return None
    others = [column for column, name in enumerate(names) if name and column != rated[0]]
    return [*(words if len(words) == 2 else others)[:2], rated[0]] if len(others) > 1 else None


def _rating(text: str) -> float | None:
    try:
        rating = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return rating if math.isfinite(rating) else None


@contextmanager
def _labelled(space: WordVectors, files: list[Any], options: dict[str, Any]) -> Iterator[tuple["Reader", int]]:
    """A temporary store of the files, tokenized as the model's was, and how many documents the first one gave."""
    settings = space.settings
    if settings.tokenizer not in TOKENIZERS and space.tokenizer is None:
        raise UsageError(f"The model's words come from {settings.tokenizer}. In Python, set the vectors' tokenizer.")
    tokenizing: dict[str, Any] = {"tokenizer": space.tokenizer or settings.tokenizer, "lowercase": settings.lowercase}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        coocdb.create(Path(folder, "labelled.cooc"), 1, **tokenizing) as store,
    ):
        sizes = []
        for file in files:
            store.add_files([file], **options)
            sizes.append(store.info().documents)
        yield store.snapshot(), sizes[0]


def _counts(store: "Reader", modality: str, resources: Resources) -> tuple[list[Any], list[str]]:
    from coocdb.models.documents import store_blocks
    from coocdb.models.tall_matrix import as_csr
    from coocdb.models.vocabulary import Vocabulary

    terms = [term for term, *_ in store.terms(modality=modality)]
    blocks = store_blocks(store._current(), Vocabulary({modality: terms}, np.ones(len(terms))), resources)
    return [as_csr(block, len(terms)) for block in blocks], terms


def _tags(store: "Reader", field: str, resources: Resources, file: Any) -> Array:
    """Each document's value of a field, or an empty text."""
    names = {name.lower(): name for name in store.info().modalities}
    if field.lower() not in names:
        raise InputError(f"{file} has no values in a field {field!r}. Give JSON Lines, CSV or Parquet with that field.")
    blocks, terms = _counts(store, names[field.lower()], resources)
    sizes = np.concatenate([np.diff(block.indptr) for block in blocks])
    if sizes.max() > 1:
        raise InputError(f"{file}: document {sizes.argmax() + 1} has several values in {field!r}. Give each one.")
    numbers = np.full(len(sizes), -1)
    numbers[sizes > 0] = np.concatenate([block.indices for block in blocks])
    return np.array([*terms, ""])[numbers]


def _require_task(labels: Array, n_test: int, dim: int, resources: Resources, file: Any) -> None:
    if not n_test:
        raise InputError(f"{file}: no labelled document is held out. Mark some as 'test', or give another test file.")
    if not 2 <= (n_labels := len(set(labels.tolist()))) <= max(20, len(labels) // 2):
        raise InputError(
            f"{file}: {len(labels):,} training documents have {n_labels:,} different labels. "
            "Name a field with two or more classes, each of several documents."
        )
    if (needed := 16 * dim * (len(labels) + n_test)) > resources.budget_bytes:
        raise UsageError(f"The documents' vectors need {math.ceil(needed / 2**20):,}MiB. Raise memory, or give fewer.")
