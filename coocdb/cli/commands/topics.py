"""coocdb topics."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import coocdb
from coocdb.answers import Answer
from coocdb.cli.options import AsJson, Modality, Top
from coocdb.cli.output import counted, note, print_json, print_table
from coocdb.cli.reading import reading
from coocdb.errors import UsageError
from coocdb.output_file import output_file, require_writable
from coocdb.reader import Reader

if TYPE_CHECKING:
    from coocdb.models.topic_model import TopicModel

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="The model's file.", show_default=False)]


def topics(
    model: ModelPath,
    top: Top = 10,
    modality: Modality = None,
    store: Annotated[Path | None, Option(help="Score the topics' coherence on this store.", show_default=False)] = None,
    pyldavis: Annotated[
        Path | None, Option(help="Write the arguments of pyLDAvis.prepare as JSON, for the documents of --store.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a saved topic model."""
    if pyldavis:
        require_writable(pyldavis, overwrite)
        if store is None:
            raise UsageError("pyLDAvis needs the documents too. Name their store with --store.")
    loaded = coocdb.TopicModel.load(model)
    with ExitStack() as stack:
        snapshot = stack.enter_context(reading(store)) if store else None
        answer = model_answer(loaded, snapshot, top, modality)
        if pyldavis:
            arguments = loaded.to_pyldavis(snapshot)
            with output_file(pyldavis, overwrite) as file:
                file.write(json.dumps(arguments, default=lambda array: array.tolist()).encode())
            note(f"Saved {pyldavis} for pyLDAvis.")
    print_json(answer) if as_json else print_model(answer)


def model_answer(model: "TopicModel", scored_on: Reader | None, top: int = 10, modality: str | None = None) -> Answer:
    from coocdb.models.training import best_measure, scorer_of

    weighted = model.top_words(top or model.n_features_in_, modality=modality, weights=True)
    answer = {
        "perplexity": model.perplexity(),
        "topics": [[word for word, _ in topic] for topic in weighted],
        "probabilities": [[weight for _, weight in topic] for topic in weighted],
        "shares": model.topic_shares_.tolist(),
        "collapsed": model.collapsed_topics_,
        "documents": model.n_documents_,
        "skipped": model.n_skipped_,
        "terms": {name: len(model.terms(name)) for name in model.modalities_},
        "history": model.history_,
        "trade_off": [trial._asdict() for trial in model.trade_off_],
        "coherence": None,
    }
    living = {number: words for number, words in enumerate(model.top_words()) if words}
    if scored_on is not None and max(map(len, living.values())) > 1:
        vocabulary = model.fitted_.vocabulary
        measure = model.coherence[0] if isinstance(model.coherence, list) else best_measure(scored_on, vocabulary)
        report = scorer_of(scored_on, vocabulary, measure, jobs=model.jobs).score(list(living.values()))
        scores = list(map(dict(zip(living, report.scores, strict=True)).get, range(len(weighted))))
        answer["coherence"] = {"measure": measure, "mean": report.mean, "scores": scores, "diversity": report.diversity}
    return answer


def print_model(answer: Answer) -> None:
    coherence = answer["coherence"]
    columns = {"topic": range(len(answer["topics"])), "share": answer["shares"]}
    columns |= {coherence["measure"]: coherence["scores"]} if coherence else {}
    columns["words"] = [" ".join(words) or "(collapsed)" for words in answer["topics"]]
    print_table(list(columns), zip(*columns.values(), strict=True))
    size = f"{counted(answer['documents'], 'document')} and {counted(sum(answer['terms'].values()), 'word')}"
    scores = f"; mean {coherence['measure']} {coherence['mean']:.4f}" if coherence else ""
    print(f"\nPerplexity {answer['perplexity']:,.1f} on {size}{scores}.")
