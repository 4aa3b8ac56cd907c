"""Choosing a file's reader."""

import re
from collections.abc import Sequence
from typing import Any

from coocdb.corpus import vowpal_wabbit
from coocdb.corpus.delimited import DelimitedReader
from coocdb.corpus.files import Content, InputFile
from coocdb.corpus.json_records import JsonReader
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.parquet import ParquetReader
from coocdb.corpus.reading import BOM, FileReader, Reading
from coocdb.corpus.text import TextReader
from coocdb.corpus.uci import UciReader, is_docword
from coocdb.errors import InputError

# None leaves the choice to the content.
EXTENSIONS = {"txt": None, "text": None, "md": "text", "vw": "vw", "csv": "csv", "tsv": "tsv", "tab": "tsv"}
EXTENSIONS |= {"json": "json", "jsonl": "json", "ndjson": "json", "parquet": "parquet", "pq": "parquet"}
_READERS: dict[str, type[FileReader]] = {
    "text": TextReader,
    "vw": vowpal_wabbit.VowpalWabbitReader,
    "uci": UciReader,
    "json": JsonReader,
    "csv": DelimitedReader,
    "tsv": DelimitedReader,
    "parquet": ParquetReader,
}
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_UCI_START = re.compile(rb"(\d+ *\r?\n){3}(\d+ \d+ [\d.]+ *\r?\n){2}")


def _named_format(file: InputFile, options: ReadOptions) -> str | None:
    return options.format or ("uci" if is_docword(file) else EXTENSIONS.get(file.plain_name.rpartition(".")[2]))


def open_content(file: InputFile, options: ReadOptions) -> Content:
    return file.opened or Content(file, None if _named_format(file, options) == "parquet" else options.encoding)


def format_of(content: Content, options: ReadOptions) -> str:
    """The format that the option or the file's name gives, or else its beginning shows."""
    if named := _named_format(content.file, options):
        return named
    if options.unit != "line":
        return "text"
    head = content.head().removeprefix(BOM)
    if _JSON_START.match(head):
        return "json"
    if _UCI_START.match(head):
        return "uci"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    verdict = vowpal_wabbit.is_vowpal_wabbit(head)
    if verdict is None:
        raise InputError(f"{content.file.name} may be Vowpal Wabbit or prose. Give --format vw or --format text.")
    return "vw" if verdict else "text"


def reader_for(content: Content, reading: Reading, known_recipe: dict[str, Any] | None = None) -> FileReader:
    options = reading.options
    format = format_of(content, options) if content.head(4).removeprefix(BOM) else "text"
    if format == "text" and not options.format and (options.text_field or options.field) and content.head(4):
        raise InputError(f"{content.file.name} would be read as plain text, which has no fields. Give its --format.")
    return _READERS[format](content, reading, format, known_recipe)


def are_tokenized(files: Sequence[InputFile], options: ReadOptions) -> bool:
    """Whether all the files bring tokens of their own, whose case a new store should keep."""
    for file in files:
        content = open_content(file, options)
        try:
            if format_of(content, options) not in ("vw", "uci"):
                return False
        finally:
            if file.path is None:
                file.opened = content  # a pipe cannot be opened again
            else:
                content.close()
    return bool(files)
