"""What queries return."""

from dataclasses import dataclass
from typing import NamedTuple

from coocdb.arrays import Array


class PairCount(NamedTuple):
    tf: int
    df: int


@dataclass(frozen=True)
class PairCounts:
    """Counts of many pairs. Where a word is unknown, `known` is False and both counts are 0."""

    tf: Array
    df: Array
    known: Array


class Neighbor(NamedTuple):
    word: str
    score: float
    tf: int
    df: int


class TermEntry(NamedTuple):
    word: str
    frequency: float  # a whole number, unless bags brought fractional weights
    documents: int


class Batch(NamedTuple):
    id: int
    name: str | None
    added_at: str
    sources: int
    documents: int
    tokens: float


@dataclass(frozen=True)
class ModalityInfo:
    documents: int
    tokens: float
    terms: int
    tf_total: int


@dataclass(frozen=True)
class StoreInfo:
    documents: int
    tokens: float
    terms: int
    segments: int
    generation: int
    cells: int  # summed over the segments, so exact when there is one
    bytes: int  # of the segments
    window: int
    tokenizer: str
    lowercase: bool
    keep_documents: bool
    word_list: str | None
    is_extract: bool
    main_modality: str | None
    modalities: dict[str, ModalityInfo]
