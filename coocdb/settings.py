"""What is fixed when a store is created, and how it turns a word into a term."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from coocdb.errors import UsageError

TOKENIZERS = ("words", "whitespace")
DEFAULT_WINDOW = 10
DEFAULT_MODALITY = "text"
MAX_WINDOW = 1000
MAX_TOKEN_BYTES = 1024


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
        if self.tokenizer not in TOKENIZERS:
            raise UsageError(f"There is no tokenizer {self.tokenizer!r}. Choose from: {', '.join(TOKENIZERS)}.")

    def normalize(self, token: str) -> str:
        """The term for a token. Tokens joined by newlines may be normalized in one call."""
        if self.lowercase:
            token = token.lower()
        if self.tokenizer == "words":
            token = unicodedata.normalize("NFC", token).replace("’", "'")
        return token
