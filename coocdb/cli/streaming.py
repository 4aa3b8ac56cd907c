"""Answering queries from standard input, a line for each line, for pipes and co-processes."""

import codecs
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import orjson

import coocdb
from coocdb.answers import Answer, from_latest
from coocdb.cli.output import counted, note
from coocdb.errors import InputError
from coocdb.query.view import is_encodable
from coocdb.reader import Snapshot

STANDARD_INPUT = "-"
MAX_LINE_CHARACTERS = 1 << 16
_READ_BYTES = 1 << 18

AnswerLines: TypeAlias = Callable[[list[str], Snapshot], list[Answer]]


def answer_stream(
    path: Path,
    answer_lines: AnswerLines,
    cells: Callable[[Answer], Iterable[Any]],
    as_json: bool,
    most_lines: int = _READ_BYTES,
) -> None:
    """Whatever has arrived is answered from the latest generation, and flushed, before more is read.

    A line that cannot be answered has `error` in its answer, and the stream goes on.
    """
    n_lines, n_failed, first_failure = 0, 0, ""
    with coocdb.open(path) as store:
        for lines in _arriving_lines(most_lines):
            replies = from_latest(store, partial(answer_lines, lines))
            failed = [index for index, reply in enumerate(replies) if "error" in reply]
            if failed and not n_failed:
                first_failure = f"line {n_lines + failed[0] + 1}: {replies[failed[0]]['error']}"
            n_lines, n_failed = n_lines + len(lines), n_failed + len(failed)
            if as_json:
                print(b"\n".join(map(orjson.dumps, replies)).decode(), flush=True)
            else:
                print("\n".join("\t".join(map(_cell, cells(reply))) for reply in replies), flush=True)
    if n_failed:
        note(f"No answer for {n_failed:,} of {counted(n_lines, 'line')}. The first is {first_failure}")


def _arriving_lines(most_lines: int) -> Iterator[list[str]]:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("surrogateescape"), translate=True)
    n_lines, unfinished, data = 0, "", b"?"
    while data:
        data = sys.stdin.buffer.read1(_READ_BYTES)  # type: ignore[union-attr]
        pieces = (unfinished + decoder.decode(data, final=not data)).split("\n")
        lines, unfinished = (pieces, "") if not data and pieces[-1] else (pieces[:-1], pieces[-1])
        bad = next((index for index, line in enumerate(pieces) if _is_bad(line)), None)
        good = lines[:bad]
        yield from (good[start : start + most_lines] for start in range(0, len(good), most_lines))
        if bad is not None:
            raise InputError(
                f"Standard input, line {n_lines + bad + 1}: not UTF-8 text, or over {MAX_LINE_CHARACTERS:,} "
                "characters. Send one query a line, in UTF-8."
            )
        n_lines += len(lines)


def _is_bad(line: str) -> bool:
    return len(line) > MAX_LINE_CHARACTERS or not is_encodable(line)


def _cell(value: Any) -> str:
    """Numbers in full, since programs read them."""
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
