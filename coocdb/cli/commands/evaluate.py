"""coocdb evaluate."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import coocdb
from coocdb.cli.options import AsJson, Jobs, Memory
from coocdb.cli.output import print_json, print_table
from coocdb.cli.training_options import ModelPath, Seed, Similarity, given, option
from coocdb.errors import UsageError
from coocdb.resources import DEFAULT_MEMORY

_DOCUMENTS = "Classification"


def evaluate(
    model: ModelPath,
    pairs: Annotated[list[Path] | None, option("A file of word, word, rating. Repeat it for several.")] = None,
    similarity: Similarity = "cosine",
    documents: Annotated[Path | None, option("Labelled texts: JSON Lines, CSV, TSV or Parquet.", _DOCUMENTS)] = None,
    text_field: Annotated[list[str] | None, option("As for add.", _DOCUMENTS)] = None,
    label_field: Annotated[str, Option(help="The field of labels.", rich_help_panel=_DOCUMENTS)] = "label",
    test: Annotated[Path | None, option("Test on this file. By default, on a random fifth.", _DOCUMENTS)] = None,
    split_field: Annotated[str | None, option("Test on the documents that have 'test' here.", _DOCUMENTS)] = None,
    encoding: Annotated[str | None, option("Of the documents. Default: UTF-8.", _DOCUMENTS)] = None,
    seed: Seed = None,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on rated word pairs, or on classifying documents beside tf-idf."""
    from coocdb.vectors import evaluation

    options: dict[str, Any] = given(
        text_field=text_field, test=test, split_field=split_field, encoding=encoding, seed=seed
    )
    if documents is None and (options or not pairs):
        raise UsageError("Give rated word pairs with --pairs, or labelled texts with --documents.")
    rated = {str(path): evaluation.read_rated_pairs(path) for path in pairs or ()}
    space = coocdb.WordVectors.of(coocdb.load_model(model, memory=memory))
    answer: dict[str, list[dict[str, Any]]] = {"similarity": [], "classification": []}
    for name, own in rated.items():
        answer["similarity"].append({"file": name} | evaluation.evaluate_similarity(space, own, similarity)._asdict())
    if documents is not None:
        options |= {"label_field": label_field, "memory": memory, "jobs": jobs}
        answer["classification"] = [
            one._asdict() for one in evaluation.evaluate_classification(space, documents, **options)
        ]
    if as_json:
        return print_json(answer)
    for number, rows in enumerate(filter(None, answer.values())):
        print(end="\n" * number)
        print_table(list(rows[0]), [list(row.values()) for row in rows])
