"""coocdb add."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import coocdb
from coocdb.cli.options import AsJson, Jobs, Memory, StorePath
from coocdb.cli.output import counted, note, print_json, shows_progress
from coocdb.errors import UsageError
from coocdb.ingest.report import AddReport
from coocdb.resources import DEFAULT_MEMORY
from coocdb.settings import MAX_TOKEN_BYTES
from coocdb.storage.folder import StoreFolder
from coocdb.store import Store, words_to_list

_FIXED = "Fixed when the store is created"


def _fixed(text: str, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel=_FIXED)


def add(
    store: StorePath,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Text, one document a line; - for standard input.")],
    name: Annotated[str | None, Option(help="A name for this batch.", show_default=False)] = None,
    allow_repeats: Annotated[bool, Option("--allow-repeats", help="Count content that the store has again.")] = False,
    compact: Annotated[bool, Option("--compact", help="Leave a single segment.")] = False,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    window: Annotated[int | None, _fixed("Tokens on each side that form pairs. Default: 10.")] = None,
    tokenizer: Annotated[str | None, _fixed("words (the default) or whitespace.")] = None,
    lowercase: Annotated[
        bool | None, _fixed("Default: words lowers, whitespace keeps.", "--lowercase/--keep-case")
    ] = None,
    vocabulary: Annotated[Path | None, _fixed("Count pairs of these words only; one a line.")] = None,
    stop_words: Annotated[Path | None, _fixed("Count no pairs of these words; one a line.")] = None,
    keep_documents: Annotated[
        bool | None, _fixed("Store the tokenized text, as by default.", "--keep-documents/--no-keep-documents")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add documents to a store, creating it if it is missing."""
    settings = {"window": window, "tokenizer": tokenizer, "lowercase": lowercase, "keep_documents": keep_documents}
    given = {key: value for key, value in settings.items() if value is not None}
    with _opened_or_created(store, given, vocabulary, stop_words) as opened:
        report = opened.add_files(
            files,
            name,
            allow_repeats=allow_repeats,
            compact=compact,
            memory=memory,
            jobs=jobs,
            progress=shows_progress(),
        )
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report)


def print_report(report: AddReport) -> None:
    for source in report.skipped:
        note(f"Skipped {source}: the store already has it. --allow-repeats counts it again.")
    if report.empty_documents:
        note(f"Skipped {counted(report.empty_documents, 'document')} without tokens.")
    if report.dropped_tokens:
        note(f"Dropped {counted(report.dropped_tokens, 'token')} longer than {MAX_TOKEN_BYTES} bytes.")
    print(f"Added {counted(report.documents, 'document')} and {counted(report.tokens, 'token')}.")


@contextmanager
def _opened_or_created(
    path: Path, settings: dict[str, Any], vocabulary: Path | None, stop_words: Path | None
) -> Iterator[Store]:
    folder = StoreFolder(path)
    if not folder.is_vacant():
        with coocdb.open(path) as store:
            _require_same_settings(store, settings, vocabulary, stop_words)
            yield store
        return
    existed = folder.path.exists()
    store = coocdb.create(path, **settings, vocabulary=vocabulary, stop_words=stop_words)
    try:
        with store:
            yield store
    except BaseException:
        # An empty store left behind would hold the next attempt to these settings.
        with folder.locked():
            with coocdb.open(path) as store:
                is_empty = store.generation == 0
            if is_empty:
                folder.clear(keep_folder=existed)
        raise


def _require_same_settings(
    store: Store, settings: dict[str, Any], vocabulary: Path | None, stop_words: Path | None
) -> None:
    remedy = "That is fixed at creation: leave the option out, or add to a new store."
    for key, value in settings.items():
        if value != (fixed := getattr(store.settings, key)):
            raise UsageError(f"{store.path} has {key} = {fixed}, not {value}. {remedy}")
    if vocabulary or stop_words:
        given = "vocabulary" if vocabulary else "stop_words", words_to_list(store.settings, vocabulary, stop_words)
        if given != (store.settings.word_list, set(store.listed_words())):
            raise UsageError(f"{store.path} was not created with this word list. {remedy}")
