"""coocdb pair."""

from functools import partial
from itertools import repeat
from typing import Annotated, Any

import numpy as np
from typer import Argument

from coocdb import answers
from coocdb.cli.options import AsJson, Modality, Shift, Smoothing, StorePath
from coocdb.cli.output import print_json, print_table
from coocdb.cli.reading import reading
from coocdb.cli.streaming import STANDARD_INPUT, answer_stream
from coocdb.errors import UnknownTermError, UsageError
from coocdb.reader import Snapshot

_STREAMED_FIELDS = "u", "v", "tf", "df", "ppmi_tf", "ppmi_df"
_BULK_LINES = 2000  # fewer are answered one by one before the kernels would have loaded


def pair(
    store: StorePath,
    first: Annotated[str, Argument(metavar="U", help="A word; or - alone, for a pair on each line of input.")],
    second: Annotated[str | None, Argument(metavar="[V]", help="Another, or the same.", show_default=False)] = None,
    shift: Shift = 1,
    smoothing: Smoothing = 1,
    modality: Modality = None,
    as_json: AsJson = False,
) -> None:
    """Show a pair's counts and every association measure."""
    options: dict[str, Any] = {"shift": shift, "smoothing": smoothing, "modality": modality}
    if second is None:
        if first != STANDARD_INPUT:
            raise UsageError("A pair is two words. Give the second, or - alone to read pairs from standard input.")
        measures = answers.PAIR_MEASURES if as_json else ("ppmi",)
        answer_lines = partial(_answer_lines, measures=measures, **options)
        return answer_stream(store, answer_lines, lambda answer: map(answer.get, _STREAMED_FIELDS), as_json)
    with reading(store) as snapshot:
        answer = answers.pair(snapshot, first, second, **options)
    if as_json:
        return print_json(answer)
    print_pair(answer)


def print_pair(answer: answers.Answer) -> None:
    rows = [["count", answer["tf"], answer["df"]]]
    rows += [[name, answer[f"{name}_tf"], answer.get(f"{name}_df")] for name in answers.PAIR_MEASURES]
    print_table([f"{answer['u']!r} and {answer['v']!r}", "tf", "df"], rows)


def _answer_lines(lines: list[str], snapshot: Snapshot, **options: Any) -> list[answers.Answer]:
    pairs = [list(map(str.strip, line.split("\t"))) if "\t" in line else line.split() for line in map(str.strip, lines)]
    if len(pairs) < _BULK_LINES:
        return [_answer(snapshot, words, options) for words in pairs]
    firsts, seconds = ([words[side] if len(words) == 2 else "" for words in pairs] for side in (0, 1))
    columns = answers.pairs(snapshot, firsts, seconds, **options)
    known, generation = columns.pop("known").tolist(), columns.pop("generation")
    names = "u", "v", *columns, "generation"
    values = [np.ma.masked_invalid(column).tolist() for column in columns.values()]  # masked items become None
    rows = zip(firsts, seconds, *values, repeat(generation))
    return [
        dict(zip(names, row, strict=True)) if is_known else _answer(snapshot, words, options)
        for words, is_known, row in zip(pairs, known, rows, strict=True)
    ]


def _answer(snapshot: Snapshot, words: list[str], options: dict[str, Any]) -> answers.Answer:
    if len(words) != 2:
        return {"error": "A line must be two words, with a tab or a space between.", "generation": snapshot.generation}
    try:
        return answers.pair(snapshot, words[0], words[1], **options)
    except UnknownTermError as error:
        return {"u": words[0], "v": words[1]} | answers.unknown(snapshot, error)
