"""Documents given from Python: strings, or lists of tokens."""

from collections.abc import Iterable, Iterator, Mapping, Set
from functools import partial
from typing import Any, TypeAlias

from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.text import encode_piece
from coocdb.corpus.tokenizer import Tokenizer, Value
from coocdb.errors import InputError, UsageError

Document: TypeAlias = str | Iterable[str]

_TOKEN_BYTES = 6  # what a listed token counts for when chunks are sized


def plain_documents(documents: Iterable[Document]) -> Iterator[Value]:
    """Each document as UTF-8 or as a list of its own, so the caller may reuse its objects."""
    if isinstance(documents, str | bytes | Mapping) or not isinstance(documents, Iterable):
        raise UsageError(
            f"add takes an iterable of documents, not a {type(documents).__name__}. "
            "Put one document in a list; for files use add_files."
        )
    if hasattr(documents, "tocsr") or hasattr(documents, "columns"):
        raise UsageError("add takes documents. Give a table's column of text; for a matrix use add_matrix.")
    for number, document in enumerate(documents, 1):
        if isinstance(document, bytes | Mapping | Set) or not isinstance(document, Iterable):
            raise InputError(f"Document {number} is a {type(document).__name__}. Give a str or a list of str.")
        plain: Any = document if isinstance(document, str) else list(document)
        try:
            encoded = (plain if isinstance(plain, str) else "".join(plain)).encode()
        except TypeError as error:
            raise InputError(f"Document {number} has a token that is no str ({error}).") from None
        except UnicodeEncodeError:
            raise InputError(f"Document {number} holds a lone surrogate. Decode it with its real encoding.") from None
        yield encoded if isinstance(plain, str) else plain


def read_objects(
    documents: Iterable[Value], tokenizer: Tokenizer, chunk_bytes: int, modality: str | None = None
) -> Iterator[ChunkJob]:
    waiting: list[Value] = []
    n_bytes = 0
    for document in documents:
        size = 1 + len(document) * (1 if isinstance(document, bytes) else _TOKEN_BYTES)
        if waiting and n_bytes + size > chunk_bytes:
            yield partial(_encode, waiting, tokenizer, modality)
            waiting, n_bytes = [], 0
        if size > chunk_bytes:
            yield from _pieces(document, tokenizer, modality, chunk_bytes)
        else:
            waiting.append(document)
            n_bytes += size
    if waiting:
        yield partial(_encode, waiting, tokenizer, modality)


def _encode(documents: list[Value], tokenizer: Tokenizer, modality: str | None, unfinished: bool = False) -> Chunk:
    return Chunk(len(documents), [tokenizer.encode_values(documents, modality)], unfinished=unfinished)


def _pieces(document: Value, tokenizer: Tokenizer, modality: str | None, chunk_bytes: int) -> Iterator[ChunkJob]:
    if isinstance(document, list) or tokenizer.function:
        tokens, step = tokenizer.tokens(document), chunk_bytes // _TOKEN_BYTES
        for start in range(0, max(1, len(tokens)), step):
            yield partial(_encode, [tokens[start : start + step]], tokenizer, modality, start + step < len(tokens))
        return
    rest = b""
    for start in range(0, len(document), chunk_bytes):
        piece, rest = tokenizer.cut(rest + document[start : start + chunk_bytes])
        yield partial(encode_piece, piece, tokenizer, modality, unfinished=True)
    yield partial(encode_piece, rest, tokenizer, modality, unfinished=False)
