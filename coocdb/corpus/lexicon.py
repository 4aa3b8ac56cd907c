"""Numbering distinct strings without making a Python object of each."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.corpus.token_kernels import SLOT_WORDS, intern_tokens
from coocdb.settings import MAX_TOKEN_BYTES

PADDING = b"\n" * 8
_SEED = secrets.randbits(62)  # so that no text can be made to collide
_MIN_ARENA_BYTES = 128 * MAX_TOKEN_BYTES


class Strings(NamedTuple):
    """UTF-8 strings as ranges of one buffer, which ends in PADDING. `edges` alternates starts and stops."""

    data: bytes
    edges: Array

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Strings":
        texts = texts if isinstance(texts, list) else list(texts)
        strings = cls.of_lines(("\n".join(texts) + "\n").encode())
        if strings.size == len(texts):  # none holds a newline itself
            return strings
        encoded = [text.encode() for text in texts]
        return cls.at(b"\n".join([*encoded, PADDING]), offsets_of([len(text) + 1 for text in encoded]))

    @classmethod
    def at(cls, data: bytes, offsets: Array) -> "Strings":
        """Strings that begin at these offsets, each followed by one byte that is not part of it."""
        return cls(data, np.stack([offsets[:-1], offsets[1:] - 1], axis=1).ravel())

    @classmethod
    def of_lines(cls, lines: bytes) -> "Strings":
        """Strings that are each followed by a newline."""
        return cls.at(lines + PADDING, np.append(0, np.flatnonzero(np.frombuffer(lines, np.uint8) == 10) + 1))

    @property
    def size(self) -> int:
        return len(self.edges) // 2

    def take(self, indices: Array | slice) -> "Strings":
        return Strings(self.data, self.edges.reshape(-1, 2)[indices].ravel())

    def are_empty(self) -> Array:
        return self.edges[::2] == self.edges[1::2]

    def rough_order(self, indices: Array) -> Array:
        """The order of these strings by their first eight bytes."""
        heads = np.ndarray(len(self.data) - 7, ">u8", self.data, strides=1)
        return np.argsort(heads[self.edges[::2][indices]].astype(np.uint64), kind="stable")

    def texts(self, indices: Array | slice = slice(None)) -> list[str]:
        data, starts, stops = self.data, self.edges[::2][indices], self.edges[1::2][indices]
        return [data[start:stop].decode() for start, stop in zip(starts.data, stops.data, strict=True)]


class Lexicon:
    """Gives ids in order of first appearance. A string over MAX_TOKEN_BYTES becomes the empty one."""

    def __init__(self, expected_terms: int = 0) -> None:
        self.n_terms = 0
        self._table = _empty_table(1 << max(8, expected_terms.bit_length()), _MIN_ARENA_BYTES)
        self._batch = np.empty(256, np.int64)

    @property
    def counts(self) -> Array:
        """How often each term was given."""
        return self._table[3][: self.n_terms]

    @property
    def n_bytes(self) -> int:
        return int(self._table[2][self.n_terms])

    def lines(self) -> bytes:
        """The terms, each followed by a newline."""
        return self._table[1][: self.n_bytes].tobytes()

    def strings(self) -> Strings:
        return Strings.at(self.lines() + PADDING, self._table[2][: self.n_terms + 1])

    def intern(self, strings: Strings) -> Array:
        data, ids = np.frombuffer(strings.data, np.uint8), np.empty(strings.size, np.int32)
        done = 0
        while True:
            done, self.n_terms = intern_tokens(
                data, strings.edges, done, MAX_TOKEN_BYTES, _SEED, self._table, self.n_terms, ids, self._batch
            )
            if done == len(ids):
                return ids
            self._grow()

    def _grow(self) -> None:
        strings, counts, capacity = self.strings(), self.counts, len(self._table[3])
        capacity *= 2 if self.n_terms > capacity // 2 else 1
        self._table, self.n_terms = _empty_table(capacity, 2 * len(strings.data) + _MIN_ARENA_BYTES), 0
        self.intern(strings)
        self.counts[:] = counts


def _empty_table(capacity: int, arena_bytes: int) -> tuple[Array, ...]:
    arena = np.empty(max(arena_bytes, 16 * capacity), np.uint8)
    slots = np.zeros(2 * capacity * SLOT_WORDS, np.int64)
    return slots, arena, np.zeros(capacity + 1, np.int64), np.zeros(capacity, np.int64)
