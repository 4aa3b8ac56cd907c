"""coocdb add."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import coocdb
from coocdb.cli.opening import opened_or_created
from coocdb.cli.options import AllowRepeats, AsJson, Compact, Jobs, Memory, StorePath
from coocdb.cli.output import counted, note, print_json, shows_progress
from coocdb.corpus.options import FORMATS, ReadOptions
from coocdb.errors import UsageError
from coocdb.ingest.report import AddReport
from coocdb.resources import DEFAULT_MEMORY
from coocdb.settings import MAX_TOKEN_BYTES
from coocdb.storage.folder import StoreFolder
from coocdb.store import Store, words_to_list

_FIXED = "Fixed when the store is created"
_LISTED_SKIPS = 3


def _fixed(text: str, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel=_FIXED)


def _reading(text: str, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel="How files are read")


def _record(text: str, *names: str) -> Any:
    return Option(*names, help=text, show_default=False, rich_help_panel="JSON, CSV, TSV and Parquet")


def add(
    store: StorePath,
    files: Annotated[list[str], Argument(metavar="FILE...", help="Files, folders, globs, URLs; - for standard input.")],
    name: Annotated[str | None, Option(help="A name for this batch.", show_default=False)] = None,
    allow_repeats: AllowRepeats = False,
    replace: Annotated[
        bool, Option("--replace", help="Remove the batch of this name, and the old content of changed files.")
    ] = False,
    compact: Compact = False,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Count on this Dask cluster.")] = None,
    memory: Memory = DEFAULT_MEMORY,
    jobs: Jobs = None,
    format: Annotated[str | None, _reading(f"One of {', '.join(FORMATS)}. By default the extension says.")] = None,
    encoding: Annotated[str | None, _reading("Such as cp1251 or utf-16. Default: UTF-8.")] = None,
    skip_bad: Annotated[bool, _reading("Count and skip malformed records.", "--skip-bad")] = False,
    modality: Annotated[str | None, _reading("The modality of text that names none. Default: text.")] = None,
    unit: Annotated[str | None, _reading("A document of plain text: line (the default), paragraph or file.")] = None,
    ordered: Annotated[bool, _reading("Vowpal Wabbit: ignore weights and keep the order.", "--ordered")] = False,
    titles: Annotated[bool | None, _reading("Vowpal Wabbit: lines begin with a title.", "--titles/--no-titles")] = None,
    uci_vocabulary: Annotated[str | None, _reading("UCI: the vocab file, if not beside the docword file.")] = None,
    text_field: Annotated[list[str] | None, _record("The field with the text. May be repeated.")] = None,
    field: Annotated[list[str] | None, _record("NAME or NAME=MODALITY: text in a modality of its own.")] = None,
    tag_field: Annotated[list[str] | None, _record("Like --field, with each value as one token.")] = None,
    tag_separator: Annotated[str | None, _record("What parts several tags in one value.")] = None,
    title_field: Annotated[str | None, _record("The field that names each document.")] = None,
    delimiter: Annotated[str | None, _record("Between cells. By default the header shows it.")] = None,
    header: Annotated[bool, _record("Without one, columns are numbered from 1.", "--header/--no-header")] = True,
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
    from coocdb.corpus.finding import find_files
    from coocdb.corpus.formats import are_tokenized

    options = ReadOptions.of(
        {"format": format, "encoding": encoding, "skip_bad": skip_bad, "modality": modality, "unit": unit}
        | {"ordered": ordered, "titles": titles, "uci_vocabulary": uci_vocabulary}
        | {"text_field": text_field, "field": field, "tag_field": tag_field, "tag_separator": tag_separator}
        | {"title_field": title_field, "delimiter": delimiter, "header": header}
    )
    found = find_files(files, options)
    settings = {"window": window, "tokenizer": tokenizer, "lowercase": lowercase, "keep_documents": keep_documents}
    given: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    is_new = StoreFolder(store).is_vacant()
    if is_new and are_tokenized(found.files, options):
        given = {"tokenizer": "whitespace", "lowercase": False} | given
    lists: dict[str, Any] = {"vocabulary": vocabulary, "stop_words": stop_words}
    with opened_or_created(store, lambda: coocdb.create(store, **given, **lists).close()) as opened:
        if not is_new:
            _require_same_settings(opened, given, **lists)
        report = opened.add_files(
            found,
            name,
            allow_repeats=allow_repeats,
            replace=replace,
            compact=compact,
            scheduler=scheduler,
            memory=memory,
            jobs=jobs,
            progress=shows_progress(),
            **vars(options),
        )
    if as_json:
        print_json(asdict(report))
    else:
        print_report(report)


def print_report(report: AddReport) -> None:
    if report.skipped:
        named, n_others = ", ".join(report.skipped[:_LISTED_SKIPS]), len(report.skipped) - _LISTED_SKIPS
        others = f" and {n_others:,} more (--json lists them)" if n_others > 0 else ""
        note(f"Skipped {named}{others}, which the store already has. --allow-repeats counts such content again.")
    if report.formats.keys() - {"text"}:
        note("Read " + ", ".join(f"{counted(n, 'file')} as {name}" for name, n in report.formats.items()) + ".")
    for modality in report.bags:
        note(
            f"Modality {modality!r} came as bags, without word order: it adds frequencies and no pairs."
            + " --ordered reads Vowpal Wabbit in file order." * ("vw" in report.formats)
        )
    for message in report.notes:
        note(message)
    if report.bad_records:
        note("\n  ".join([f"Skipped {counted(report.bad_records, 'malformed record')}:", *report.first_bad_records]))
    if report.empty_documents:
        note(f"Skipped {counted(report.empty_documents, 'document')} without tokens.")
    if report.dropped_tokens:
        note(f"Dropped {counted(report.dropped_tokens, 'token')} longer than {MAX_TOKEN_BYTES} bytes.")
    if report.resumed_runs:
        note(f"Resumed from {counted(report.resumed_runs, 'finished run')}.")
    if report.replaced_documents:
        note(f"Replaced {counted(report.replaced_documents, 'document')}.")
    print(f"Added {counted(report.documents, 'document')} and {counted(report.tokens, 'token')}.")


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
