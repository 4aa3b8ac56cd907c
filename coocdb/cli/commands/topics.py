"""coocdb topics."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import coocdb
from coocdb.answers import Answer
from coocdb.cli.options import AsJson, Modality, Overwrite, Top
from coocdb.cli.output import counted, note, print_json, print_table
from coocdb.cli.reading import reading
from coocdb.cli.training_options import ModelPath
from coocdb.errors import UsageError
from coocdb.model_answers import model_answer, tree_answer
from coocdb.output_file import output_file, require_writable


def topics(
    model: ModelPath,
    top: Top = 10,
    modality: Modality = None,
    store: Annotated[Path | None, Option(help="Score the topics' coherence on this store.", show_default=False)] = None,
    pyldavis: Annotated[
        Path | None, Option(help="Write the arguments of pyLDAvis.prepare as JSON, for the documents of --store.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show a saved model's topics, a hierarchy's tree, or the dimensions of vectors."""
    if pyldavis:
        require_writable(pyldavis, overwrite)
        if store is None:
            raise UsageError("pyLDAvis needs the documents too. Name their store with --store.")
    loaded = coocdb.load_model(model)
    if pyldavis and not hasattr(loaded, "to_pyldavis"):
        raise UsageError("pyLDAvis shows flat topic models, and this is a hierarchy or an embedding.")
    with ExitStack() as stack:
        snapshot = stack.enter_context(reading(store)) if store else None
        answer = with_tree(model_answer(loaded, snapshot, top, modality), loaded, top, modality)
        if pyldavis:
            arguments = loaded.to_pyldavis(snapshot)
            with output_file(pyldavis, overwrite) as file:
                file.write(json.dumps(arguments, default=lambda array: array.tolist()).encode())
            note(f"Saved {pyldavis} for pyLDAvis.")
    print_json(answer) if as_json else print_model(answer)


def print_tree(nodes: list[Answer]) -> None:
    def rows(nodes: list[Answer]) -> Iterator[list[Any]]:
        for node in nodes:
            others = ", ".join(f"{node['level'] - 1}.{parent['topic']}" for parent in node["parents"][1:])
            words = (" ".join(node["words"]) or "(collapsed)") + (f" (also under {others})" if others else "")
            yield [
                f"{'  ' * node['level']}{node['level']}.{node['topic']}",
                node["share"],
                "  " * node["level"] + words,
            ]
            yield from rows(node["children"])

    print_table(["topic", "share", "words"], rows(nodes))


def with_tree(answer: Answer, model: Any, top: int, modality: str | None = None) -> Answer:
    """A hierarchy's answer holds its tree too."""
    is_hierarchy = getattr(model, "psi_", getattr(model, "psi", None))
    return answer | tree_answer(model, top, modality) if is_hierarchy else answer


def print_model(answer: Answer) -> None:
    coherence = answer["coherence"]
    columns = {"topic": range(len(answer["topics"])), "share": answer["shares"]}
    columns |= {coherence["measure"]: coherence["scores"]} if coherence else {}
    columns["words"] = [" ".join(words) or "(collapsed)" for words in answer["topics"]]
    print_tree(answer["tree"]) if "tree" in answer else print_table(list(columns), zip(*columns.values(), strict=True))
    size = counted(sum(answer["terms"].values()), "word")
    if answer["perplexity"] is not None:
        size = f"Perplexity {answer['perplexity']:,.1f} on {counted(answer['documents'], 'document')} and {size}"
    scores = f"; mean {coherence['measure']} {coherence['mean']:.4f}" if coherence else ""
    print(f"\n{size}{scores}.")
