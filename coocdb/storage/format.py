"""The bytes of a segment. docs/format.md describes the same things in prose.

A segment has one section for each modality's ordered text and one for its bags. A section numbers its own terms,
most frequent first; pairs, documents and postings use these local ids, and TERM_IDS ties them to the catalog.
"""

import struct
from dataclasses import dataclass
from enum import Enum

import numpy as np
import xxhash

FORMAT_VERSION = 1

KEY = struct.Struct(">IBII")  # section, part, then (span, block) of a column or (row, column) of a page's first cell
CHECKSUM = struct.Struct("<Q")
LENGTH = struct.Struct("<Q")
SEGMENT_WIDE = 0  # the section number of parts that belong to no section
LENGTH_BLOCK = 0xFFFFFFFF  # holds a column's number of items
BLOCK_BYTES = (1 << 16) - 24  # with LMDB's page header and the checksum, a whole number of pages

SPAN_POSITIONS = 1 << 22  # documents and postings are stored span by span, which bounds the memory to write them
STRIDE_POSITIONS = 1 << 12  # decoding of the text can start at every multiple of this

GAP_TERM_ID = 0  # stands where a token was dropped, so that its neighbours keep their distance

PAGE_HEADER = struct.Struct("<4H")  # cells, wide cells, strips, bytes in a wide count
PAGE_CELLS = 1 << 15
WIDE_CODE = 255  # any other code is (tf - df) << CODE_DF_BITS | (df - 1)
CODE_DF_BITS = 4
CODE_DF_MASK = (1 << CODE_DF_BITS) - 1


class Part(Enum):
    """Each kind of value, with its number in the key and the type of its items."""

    HEADER = 0, "u1"
    SOURCE_IDS = 1, "<i8"
    SOURCE_ENDS = 2, "<i8"
    TITLED_DOCUMENTS = 3, "<i8"
    TITLE_ENDS = 4, "<i8"
    TITLES = 5, "u1"

    TERM_IDS = 10, "<i4"
    SORTED_TERM_IDS = 11, "<i4"
    SORTED_LOCAL_IDS = 12, "<i4"
    FREQUENCIES = 13, "<f8"
    DOCUMENT_FREQUENCIES = 14, "<i8"
    TF_SUMS = 15, "<i8"
    DF_SUMS = 16, "<i8"

    PAGE_KEYS = 20, "<i8"
    PAGE = 21, "u1"

    FIELD_ENDS = 30, "<i8"
    FIELD_DOCUMENTS = 31, "<i8"
    TEXT = 32, "u1"
    TEXT_OFFSETS = 33, "<i4"
    WEIGHTS = 34, "<f8"

    POSTING_TERMS = 40, "<i4"
    POSTING_OFFSETS = 41, "<i4"
    POSTINGS = 42, "u1"

    def __init__(self, number: int, dtype: str) -> None:
        self.number = number
        self.dtype = np.dtype(dtype)


@dataclass
class SectionHeader:
    modality: str
    bag: bool
    n_terms: int
    n_positions: int
    n_documents: int  # those with a field in this section
    n_cells: int = 0
    tf_total: int = 0
    n_tokens: float = 0  # without gaps; of a bag, the sum of its weights


@dataclass
class SegmentHeader:
    format: int
    name: str
    n_documents: int
    has_documents: bool
    span_positions: int
    sections: list[SectionHeader]


def checksum(key: bytes, payload: bytes | memoryview) -> bytes:
    """What follows every payload. It covers the key too, so a value found under a wrong key fails."""
    return CHECKSUM.pack(xxhash.xxh3_64_intdigest(payload, seed=xxhash.xxh3_64_intdigest(key)))


def page_layout(n_cells: int, n_wide: int, n_strips: int) -> tuple[int, int, int, int, int, int]:
    """Offsets of a page's low ids, codes, wide cells, strip starts, strip keys and wide counts.

    A cell's key is row << 32 | column. A strip is the cells that share all but the low 16 bits of it.
    """
    codes = 8 + 2 * n_cells
    wide_cells = (codes + n_cells + 1) & ~1
    strip_starts = wide_cells + 2 * n_wide
    strip_keys = (strip_starts + 2 * (n_strips + 1) + 7) & ~7
    return 8, codes, wide_cells, strip_starts, strip_keys, strip_keys + 8 * n_strips


def decode_counts(code: int) -> tuple[int, int]:
    """tf and df from a code other than WIDE_CODE. Works on arrays too."""
    df = (code & CODE_DF_MASK) + 1
    return df + (code >> CODE_DF_BITS), df
