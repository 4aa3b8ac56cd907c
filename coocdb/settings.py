"""What is fixed when a store is created, and how it turns a word into a term."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from coocdb.errors import UsageError

TOKENIZERS = ("words", "whitespace")
DEFAULT_WINDOW = 10
DEFAULT_MODALITY = "text"
MAX_WINDOW = 1000
MAX_TOKEN_BYTES = 1024
MAX_RECORD_BYTES = 256 << 20  # of a document that must be parsed whole; plain text has no limit
MAX_MODALITIES = 100  # in one file
CALLABLE_PREFIX = "python:"  # begins the recorded name of a tokenizer that is the caller's own

TokenizerFunction: TypeAlias = Callable[[str], Iterable[Any]]


def name_of_tokenizer(tokenizer: str | TokenizerFunction) -> str:
    """What a store records of its tokenizer. A callable is known by its module and name."""
    if not callable(tokenizer):
        return tokenizer
    function = getattr(tokenizer, "func", tokenizer)  # through functools.partial
    named = function if hasattr(function, "__qualname__") else type(function)
    return CALLABLE_PREFIX + ".".join(filter(None, (getattr(named, "__module__", None), named.__qualname__)))


@dataclass(frozen=True)
class Settings:
    window: int
    tokenizer: str
    lowercase: bool
    keep_documents: bool
    word_list: Literal["vocabulary", "stop_words"] | None = None  # the words themselves are in the catalog

    def __post_init__(self) -> None:
        if type(self.window) is not int or not 1 <= self.window <= MAX_WINDOW:
            raise UsageError(f"The window must be a whole number from 1 to {MAX_WINDOW}, not {self.window!r}.")
        if self.tokenizer not in TOKENIZERS and not str(self.tokenizer).startswith(CALLABLE_PREFIX):
            raise UsageError(f"There is no tokenizer {self.tokenizer!r}. Choose from: {', '.join(TOKENIZERS)}.")

    def normalize(self, token: str) -> str:
        """The term for a token. Tokens joined by newlines may be normalized in one call."""
        if self.lowercase:
            token = token.lower()
        if self.tokenizer == "words":
            token = unicodedata.normalize("NFC", token).replace("’", "'")
        return token
