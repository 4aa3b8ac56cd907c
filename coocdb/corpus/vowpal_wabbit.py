"""Vowpal Wabbit as BigARTM reads it: `title |modality token token:weight`, a document on each line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.files import Read
from coocdb.corpus.format_kernels import FIELD_WORDS, LINE_WORDS, parse_vowpal_wabbit
from coocdb.corpus.lexicon import PADDING, Lexicon, Strings
from coocdb.corpus.reading import BOM, ENCODING_REMEDY, FileReader, count_lines, flaw_in
from coocdb.settings import DEFAULT_MODALITY, MAX_MODALITIES

DEFAULT_CLASS = "@default_class"
_SAMPLE_LINES = 100
_NAMED_FIELD = re.compile(rb"(^|\s)\|[\w@\x80-\xff][^\s|=]*\s+[^\s|]")
_ONE_EARLY_BAR = re.compile(rb"\s*([^\s|]+\s+){0,2}[^\s|]*\|[^|]*$")
_WEIGHTED = re.compile(rb"[^:]+:(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_TIME_OR_VERSE = re.compile(rb"\W*\d{1,3}:\d\d?")
_NO_BREAK_SPACE = "\xa0".encode()
_NO_BREAK_SPACE_BY_A_NAME = re.compile(rb"\xc2\xa0\||(^|\s)\|\S{0,200}\xc2\xa0")
_ANY_WEIGHT = re.compile(rb":[\d.]")


def is_vowpal_wabbit(head: bytes) -> bool | None:
    """Whether a file that begins so is Vowpal Wabbit, or None if that is in doubt."""
    if b"|" not in head and not _ANY_WEIGHT.search(head):
        return False
    lines = _sample_lines(head)
    n_sure = n_likely = 0
    for line in lines:
        if b"|" not in line and not _ANY_WEIGHT.search(line):
            continue
        tokens = line.split(maxsplit=200)[:200]
        n_weighted = sum(
            bool(_WEIGHTED.fullmatch(one) and not _TIME_OR_VERSE.fullmatch(one)) for one in tokens if b":" in one
        )
        named = _NAMED_FIELD.search(line)
        n_sure += bool(named or 5 * n_weighted >= len(tokens))
        n_likely += bool(named or n_weighted or _ONE_EARLY_BAR.match(line))
    return True if 2 * n_sure > len(lines) else None if 3 * n_likely > len(lines) else False


def _sample_lines(head: bytes) -> list[bytes]:
    return [line for line in head.removeprefix(BOM).splitlines() if line.strip()][:_SAMPLE_LINES]


def _with_plain_spaces(line: bytes) -> bytes:
    """A no-break space is part of a token, except in a line that has one beside a modality's name."""
    is_pasted = _NO_BREAK_SPACE in line and _NO_BREAK_SPACE_BY_A_NAME.search(line)
    return line.replace(_NO_BREAK_SPACE, b" ") if is_pasted else line


class _Parsed:
    """A run of whole lines, split into titles, fields and tokens."""

    def __init__(self, lines: bytes, has_titles: bool, ordered: bool) -> None:
        if b"\xc2" in lines and _NO_BREAK_SPACE in lines:
            lines = b"\n".join(map(_with_plain_spaces, lines.split(b"\n")))
        self.data, n_lines = lines + PADDING, count_lines(lines)
        edges, weights = np.empty(len(lines) + 2, np.int64), np.empty(len(lines) // 2 + 1)
        fields = np.empty((n_lines + count_lines(lines, ord("|")), FIELD_WORDS), np.int64)
        self.lines = np.empty((n_lines, LINE_WORDS), np.int64)
        n_tokens, n_fields = parse_vowpal_wabbit(
            np.frombuffer(self.data, np.uint8), len(lines), has_titles, ordered, edges, weights, fields, self.lines
        )
        self.edges, self.weights = edges[: 2 * n_tokens], weights[:n_tokens]
        self.field_lines, first_tokens, self.weighted = fields[:n_fields, 2:].T
        self.lengths = np.diff(first_tokens, append=n_tokens)
        lexicon = Lexicon()
        self.name_ids = lexicon.intern(Strings(self.data, fields[:n_fields, :2].ravel()))
        self.names = [name.decode(errors="replace") for name in lexicon.lines().split(b"\n")[:-1]]


class VowpalWabbitReader(FileReader):
    has_independent_lines = True

    def prepare(self) -> None:
        """One weight anywhere makes a modality a bag, so the whole file is looked through first."""
        content, ordered = self.content, self.options.ordered
        self._has_titles = self._shows_titles() if self.options.titles is None else self.options.titles
        self._bags: dict[str, bool] = {}
        if self.known_recipe:
            self.recipe, self._bags = self.known_recipe, self.known_recipe["bags"]
            return
        names: set[str] = set()
        content.spool(self.reading.scratch)
        for lines, line in self.line_blocks(content.read):
            parsed = _Parsed(lines, self._has_titles, ordered)
            names.update(parsed.names)
            if len(names) > MAX_MODALITIES:
                raise self.error(
                    line + int(parsed.field_lines[parsed.name_ids.argmax()]),
                    f"more than {MAX_MODALITIES} modalities by here. Write a space between a bare | and its tokens.",
                )
            for name, n_weighted in zip(parsed.names, np.bincount(parsed.name_ids, parsed.weighted), strict=True):
                modality = self._modality(name)
                self._bags[modality] = self._bags.get(modality, False) or bool(n_weighted and not ordered)
        content.rewind()
        self.recipe |= {"titles": self._has_titles, "bags": self._bags, "names": sorted(names)}

    def _shows_titles(self) -> bool:
        """The first word is a title, as in BigARTM, unless it carries a weight as often as the second."""
        starts = [line.split(maxsplit=2) for line in _sample_lines(self.content.head())]
        starts = [words for words in starts if len(words) > 1 and b"|" not in words[0] + words[1][:1]]
        first, second = (sum(bool(_WEIGHTED.fullmatch(words[index])) for words in starts) for index in (0, 1))
        return not (second and 2 * first >= second)

    def _modality(self, name: str) -> str:
        return self.options.modality or DEFAULT_MODALITY if name in ("", DEFAULT_CLASS) else name

    def jobs(self, read: Read, first_line: int) -> Iterator[ChunkJob]:
        return (partial(self._encode, lines, line) for lines, line in self.line_blocks(read, first_line))

    def _encode(self, lines: bytes, first_line: int) -> Chunk:
        lines = self._valid_lines(lines, first_line)
        if BOM[:1] in lines:  # as where files were joined
            lines = lines.replace(b"\n" + BOM, b"\n")
        parsed = _Parsed(lines, self._has_titles, self.options.ordered)
        is_document = parsed.lines[:, 1] > 0
        is_document[parsed.field_lines] = True
        for line in np.flatnonzero(parsed.lines[:, 2] >= 0).tolist():
            token = parsed.data[parsed.lines[line, 2] : parsed.lines[line, 2] + 60].split()[0].decode(errors="ignore")
            cause = "marks a transaction" if token.startswith("|") else "is not token:weight with a number from 0 up"
            self.reject(first_line + line, f"{token!r} {cause}")
            is_document[line] = False
        documents = (np.cumsum(is_document) - 1)[parsed.field_lines]
        modalities = list(map(self._modality, parsed.names))
        chunk = Chunk(int(is_document.sum()), [])
        for modality in dict.fromkeys(modalities):
            chosen = np.array([one == modality for one in modalities])[parsed.name_ids]
            kept: Array | slice = slice(None) if chosen.all() else np.flatnonzero(chosen.repeat(parsed.lengths))
            tokens = Strings(parsed.data, parsed.edges.view("V16")[kept].view(np.int64))
            fields = self.reading.tokenizer.encode_split(tokens, offsets_of(parsed.lengths[chosen])[1:], modality)
            weights = parsed.weights[kept].copy() if self._bags.get(modality) else None
            chunk.fields.append(replace(fields, documents=documents[chosen], weights=weights))
        titles = Strings(parsed.data, parsed.lines[is_document, :2].ravel())
        titled = np.flatnonzero(~titles.are_empty())
        chunk.titles = dict(zip(titled.tolist(), titles.texts(titled), strict=True))
        return chunk

    def _valid_lines(self, lines: bytes, first_line: int) -> bytes:
        """Whole lines, with those that are not UTF-8 text rejected and left blank."""
        if flaw_in(lines) is None:
            return lines
        each = lines.split(b"\n")
        for index, line in enumerate(each):
            if flaw := flaw_in(line):
                self.reject(first_line + index, flaw[1], ENCODING_REMEDY)
                each[index] = b""
        return b"\n".join(each)
