"""Turning text or token lists into ids."""

import sys
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any, TypeAlias

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.corpus.chunk import Fields
from coocdb.corpus.lexicon import PADDING, Lexicon, Strings
from coocdb.corpus.token_kernels import APOSTROPHE, LETTER, MARK, SEPARATOR, UNCLASSIFIED, find_edges
from coocdb.errors import UsageError
from coocdb.settings import MAX_TOKEN_BYTES, TOKENIZERS, Settings, TokenizerFunction


class TokenLines(bytes):
    """Tokens in UTF-8, each followed by a newline: a list of them without an object for each."""

    __slots__ = ()


Value: TypeAlias = bytes | list[str] | TokenLines  # a field, as UTF-8 or as its tokens

_CLASSIFIED_TOGETHER = 256  # classifying all of Unicode would take longer than a small addition


def _class_in_words(character: str) -> int:
    if character in "'’":
        return APOSTROPHE
    return {"L": LETTER, "N": LETTER, "M": MARK}.get(unicodedata.category(character)[0], SEPARATOR)


def _class_in_whitespace(character: str) -> int:
    return SEPARATOR if character.isspace() or character == "\ufeff" else LETTER


class Tokenizer:
    """Splits first and normalizes each distinct token afterwards. Any thread may use it."""

    def __init__(self, settings: Settings, function: TokenizerFunction | None = None) -> None:
        self.settings = settings
        self.function = None if settings.tokenizer in TOKENIZERS else function or self._refuse_text
        self._function_lock = threading.Lock()  # the caller's code need not be safe for threads
        self._class_of = _class_in_words if settings.tokenizer == "words" else _class_in_whitespace
        self._classes = np.full(sys.maxunicode + 1, UNCLASSIFIED, np.uint8)
        self._classify_around(0)
        self._byte_classes = np.append(self._classes[:128], np.full(128, UNCLASSIFIED, np.uint8))

    def split(self, text: bytes) -> Strings:
        """The tokens of valid UTF-8, not yet normalized."""
        padded = text + PADDING
        data, edges = np.frombuffer(padded, np.uint8), np.empty(len(text) + 2, np.int64)
        n_edges = offset = 0
        while True:
            n_edges, offset, unclassified = find_edges(
                data, offset, len(text) + 1, self._byte_classes, self._classes, edges, n_edges
            )
            if unclassified < 0:
                return Strings(padded, edges[:n_edges])
            self._classify_around(unclassified)

    def tokens(self, value: Value) -> list[str]:
        """The tokens of a field, not yet normalized."""
        if isinstance(value, list):
            return value
        if isinstance(value, TokenLines):
            return value.decode().split("\n")[:-1]
        if not self.function:
            return self.split(value).texts()
        with self._function_lock:
            found = self.function(value.decode()) if value else []
            tokens: list[Any] = list(found) if isinstance(found, Iterable) and not isinstance(found, str) else [None]
        if set(map(type, tokens)) - {str}:
            tokens = [getattr(token, "text", token) for token in tokens]  # as spaCy and razdel give them
        try:
            "".join(tokens).encode()
        except (TypeError, UnicodeEncodeError):
            raise UsageError(f"The tokenizer must return a list of str, and gave {found!r:.80}.") from None
        return [token for token in tokens if not token.isspace()]

    def _refuse_text(self, text: str) -> list[str]:
        raise UsageError(
            f"The store's tokenizer is {self.settings.tokenizer}. To add text, open it from Python with "
            "coocdb.open(path, tokenizer=...). Lists of tokens need no tokenizer."
        )

    def encode_values(self, values: Sequence[Any], modality: str | None = None) -> Fields:
        """One field and document for each `Value`."""
        kinds = set(map(type, values))
        if not self.function and kinds <= {bytes}:
            ends = np.cumsum(np.fromiter(map(len, values), np.int64, len(values)) + 1) - 1
            return self.encode_text(b"\n".join(values), ends, modality)
        if kinds == {TokenLines}:
            tokens = Strings.of_lines(b"".join(values))
            ends = tokens.edges[::2].searchsorted(offsets_of(list(map(len, values)))[1:])
            return self.encode_split(tokens, ends, modality)
        if kinds == {list}:
            return self.encode_lists(values, modality)
        return self.encode_lists([self.tokens(value) if value else [] for value in values], modality)

    def encode_text(self, text: bytes, byte_ends: Array, modality: str | None = None) -> Fields:
        """One field and document for each range of `text`. A separator, or the end, must lie at each `byte_ends`."""
        tokens = self.split(text)
        return self.encode_split(tokens, (tokens.edges.searchsorted(byte_ends, "right") + 1) // 2, modality)

    def encode_split(self, tokens: Strings, ends: Array, modality: str | None = None) -> Fields:
        """One field and document for each range of tokens, which hold no newlines."""
        lexicon = Lexicon(min(tokens.size // 4, 50_000))
        ids = lexicon.intern(tokens)
        terms = Strings.of_lines(self.settings.normalize(lexicon.lines().decode()).encode())
        return _fields(modality, terms, lexicon.counts.copy(), ids, ends)

    def encode_lists(self, token_lists: Sequence[Sequence[str]], modality: str | None = None) -> Fields:
        """One field and document for each list. Tokens may hold any character."""
        ends = offsets_of(list(map(len, token_lists)))[1:]
        tokens = Strings.of_lines("\n".join(chain(chain.from_iterable(token_lists), [""])).encode())
        if tokens.size == ends[-1:].sum():  # no token holds a newline
            return self.encode_split(tokens, ends, modality)
        numbers: dict[str, int] = defaultdict(count().__next__)
        ids = np.fromiter(map(numbers.__getitem__, chain.from_iterable(token_lists)), np.int32)
        terms = Strings.of(map(self.settings.normalize, numbers))
        return _fields(modality, terms, np.bincount(ids), ids, ends)

    def cut(self, text: bytes) -> tuple[bytes, bytes]:
        """Split the beginning of a long field into whole tokens, and a short rest that may go on.

        The text must be valid UTF-8 but for its last character.
        """
        stop = len(text) - 1
        while stop > 0 and text[stop] & 0xC0 == 0x80:
            stop -= 1
        edges = self.split(text[:stop]).edges
        if len(edges) == 0 or edges[-1] < stop - len("’".encode()):
            return text[:stop], text[stop:]
        start, end = edges[-2:].tolist()
        # A token past the limit is dropped whatever it holds, so a blob need not be carried along.
        token = b"x" * (MAX_TOKEN_BYTES + 1) if end - start > MAX_TOKEN_BYTES else text[start:end]
        return text[:start], token + text[end:]

    def _classify_around(self, code: int) -> None:
        start = code - code % _CLASSIFIED_TOGETHER
        stop = start + _CLASSIFIED_TOGETHER
        self._classes[start:stop] = [self._class_of(chr(code)) for code in range(start, stop)]


def _fields(modality: str | None, terms: Strings, counts: Array, ids: Array, ends: Array) -> Fields:
    starts, stops = terms.edges[::2], terms.edges[1::2]
    np.copyto(stops, starts, where=stops - starts > MAX_TOKEN_BYTES)
    compact_ids = ids.astype(np.uint16) if terms.size <= 1 << 16 else ids
    return Fields(modality, terms, counts, compact_ids, ends, np.arange(len(ends)))
