"""Reading where terms and phrases stand in a section."""

from typing import NamedTuple

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.storage.block_reader import Column, address_of
from coocdb.storage.documents import SectionText
from coocdb.storage.format import BLOCK_BYTES, STRIDE_POSITIONS, Part
from coocdb.storage.phrases import Phrases
from coocdb.storage.posting_kernels import decode_postings, match_phrase

_MAX_GAP_BYTES = 5


class Lists(NamedTuple):
    """List i is `positions[starts[i] : stops[i]]`, ascending, and counted from the start of the span that was read."""

    starts: Array
    stops: Array
    positions: Array

    def of(self, index: int) -> Array:
        return self.positions[self.starts[index] : self.stops[index]]


class _PostingBytes(Column):
    def addresses(self, starts: Array, stops: Array) -> Array:
        """Where each block lies in memory. Those that these ranges touch are verified; others are 0."""
        size, filled = len(self) // BLOCK_BYTES + 2, stops > starts
        opened = np.bincount(starts[filled] // BLOCK_BYTES, minlength=size)
        closed = np.bincount((stops[filled] - 1) // BLOCK_BYTES + 1, minlength=size)
        needed = np.flatnonzero(np.cumsum(opened - closed))
        addresses = np.zeros(size, np.int64)
        addresses[needed] = [address_of(self._block(block).data) for block in needed.tolist()]
        return addresses


class SectionPostings:
    """Takes local ids; -1 has no positions. Safe to share between threads."""

    def __init__(self, text: SectionText) -> None:
        self.text = text
        self.n_positions = text.section.header.n_positions
        self._bytes: dict[int, _PostingBytes] = {}

    def span_ranges(self) -> list[tuple[int, int]]:
        size = self.text.span_positions
        return [(start, min(start + size, self.n_positions)) for start in range(0, self.n_positions, size)]

    def of_terms(self, local_ids: Array, start: int, stop: int, at_most: int | None = None) -> Lists:
        """The terms' positions in [start, stop), which begins where a span does. Reading may end after `at_most`."""
        size, stop = self.text.span_positions, min(stop, self.n_positions)
        pieces, room = [], np.zeros(len(local_ids), np.int64)
        for base in range(start, stop, size):
            byte_starts, byte_stops = self._byte_ranges(local_ids, base // size)
            n_bytes = np.minimum(byte_stops - byte_starts, _MAX_GAP_BYTES * min(stop - base, at_most or size))
            pieces.append((base, byte_starts, byte_starts + n_bytes))
            room += n_bytes
        offsets = offsets_of(room)
        lists = Lists(offsets[:-1], offsets[:-1].copy(), np.empty(offsets[-1], np.int32))
        scratch = np.empty(room.max(initial=0) + 8, np.uint8)
        for base, *ranges in pieces:
            blocks = self._column(base // size).addresses(*ranges)
            decode_postings(blocks, *ranges, base - start, stop - start, scratch, lists.positions, lists.stops)
        return lists

    def of_phrases(self, phrases: Phrases, start: int, stop: int, at_most: int | None = None) -> Lists:
        """Like `of_terms`, for where each phrase begins. A phrase lies in one field, and never in a bag."""
        lengths = phrases.lengths
        lists = self.of_terms(np.where(lengths == 1, phrases.ids[phrases.offsets[:-1]], -1), start, stop, at_most)
        longer = np.flatnonzero(lengths > 1)
        if len(longer) == 0 or self.text.section.header.bag:
            return lists
        phrases = phrases.take(longer)
        local_ids, places = np.unique(phrases.ids, return_inverse=True)
        tokens = self.of_terms(local_ids, start, stop + int(lengths.max()) - 1)
        starts, stops, borders = tokens.starts[places], tokens.stops[places], self.text.borders(start, stop)[1] - start
        pieces, end = [lists.positions], len(lists.positions)
        for index, first, last in zip(longer.tolist(), phrases.offsets, phrases.offsets[1:], strict=False):
            own = starts[first:last], stops[first:last]
            sizes = own[1] - own[0]
            if sizes.all():
                rarest = int(sizes.argmin())
                out = np.empty(sizes[rarest], np.int32)
                n_found = match_phrase(tokens.positions, *own, rarest, stop - start, borders, out)
                pieces.append(out[:n_found].copy())
                lists.starts[index], lists.stops[index] = end, end + n_found
                end += n_found
        return lists._replace(positions=np.concatenate(pieces))

    def first_positions(self, phrases: Phrases, start: int, stop: int) -> Array:
        """Where each phrase first begins in [start, stop), which begins where a span does; or -1."""
        firsts = np.full(len(phrases.lengths), -1, np.int64)
        possible = np.ones(len(firsts), bool)
        if stop - start <= 4 * STRIDE_POSITIONS:  # a glance at a short text spares most lists, and often all
            possible = np.isin(phrases.ids[phrases.offsets[:-1]], self.text.local_ids(start, stop))
        for base in range(start, stop, self.text.span_positions):
            if len(pending := np.flatnonzero(possible & (firsts < 0))) == 0:
                break
            lists = self.of_phrases(phrases.take(pending), base, min(base + self.text.span_positions, stop), at_most=1)
            found = lists.stops > lists.starts
            firsts[pending[found]] = lists.positions[lists.starts[found]].astype(np.int64) + base
        return firsts

    def _byte_ranges(self, local_ids: Array, span: int) -> tuple[Array, Array]:
        n_terms = int(local_ids.max(initial=0)) + 1  # the terms ascend, so none stands later than its id
        terms = self.text.section.column(Part.POSTING_TERMS, span).read(0, n_terms)
        offsets = self.text.section.column(Part.POSTING_OFFSETS, span).read(0, n_terms + 1)
        places = terms.searchsorted(local_ids.astype(np.int32))
        held = terms.take(places, mode="clip") == local_ids
        return offsets[places].astype(np.int64), offsets[places + held].astype(np.int64)

    def _column(self, span: int) -> _PostingBytes:
        column, section = self._bytes.get(span), self.text.section
        if column is None:
            # The first one stored must stay: a kernel may hold the address of one of its blocks.
            column = self._bytes.setdefault(span, _PostingBytes(section.blocks, section.number, Part.POSTINGS, span))
        return column
