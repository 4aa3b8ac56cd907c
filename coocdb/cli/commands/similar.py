"""coocdb similar."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import coocdb
from coocdb.cli.options import AsJson, Memory, Top
from coocdb.cli.output import note, print_json, print_table
from coocdb.cli.training_options import ModelPath, Similarity, option
from coocdb.errors import UsageError
from coocdb.resources import DEFAULT_MEMORY

_SHOWN_WORDS, _SHOWN_CHARACTERS = 3, 60


def similar(
    model: ModelPath,
    words: Annotated[list[str], Argument(metavar="WORD...", help="A word, or several to average.", show_default=False)],
    top: Top = 10,
    why: Annotated[int, Option(min=0, help="How many shared dimensions to show.")] = 2,
    modality: Annotated[str | None, option("That of the words. By default, the main one.")] = None,
    to: Annotated[str | None, option("The modality to search. By default, the main one.")] = None,
    similarity: Similarity = "cosine",
    documents: Annotated[Path | None, option("Search this file's lines for the text that the words make.")] = None,
    memory: Memory = DEFAULT_MEMORY,
    as_json: AsJson = False,
) -> None:
    """List the nearest words or documents, and the dimensions that they share with yours."""
    from coocdb import model_answers

    loaded = coocdb.load_model(model, memory=memory)
    options: dict[str, Any] = {"why": why, "modality": modality, "to": to}
    if documents is None:
        answer = model_answers.similar_answer(loaded, words, top, similarity=similarity, **options)
    else:
        from coocdb.corpus.files import InputFile, read_text_lines

        if similarity != "cosine":
            raise UsageError("Documents are compared by cosine. Leave --similarity out.")
        lines = read_text_lines(InputFile(documents))
        answer = model_answers.documents_answer(loaded, " ".join(words), lines, top, memory=memory, **options)
        if not answer["similar"]:
            note("The text, or every document, lacks the model's words.")
    if as_json:
        return print_json(answer)
    names = ["word"] if documents is None else ["line", "text"]
    rows = [
        [*(_cut(one[name]) for name in names), one["similarity"], "; ".join(map(_reason, one["shared"]))]
        for one in answer["similar"]
    ]
    print_table([*names, "similarity", "shared dimensions" if why else ""], rows)


def _cut(value: Any) -> Any:
    return f"{value[:_SHOWN_CHARACTERS]}…" if isinstance(value, str) and len(value) > _SHOWN_CHARACTERS else value


def _reason(shared: dict[str, Any]) -> str:
    return f"{shared['contribution']:.2f} #{shared['dimension']} {' '.join(shared['words'][:_SHOWN_WORDS])}"
