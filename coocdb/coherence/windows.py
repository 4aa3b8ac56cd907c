"""Counting the sliding windows, or the documents, that hold words and pairs of them. The postings are the source."""

import threading
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from coocdb.arrays import Array, offsets_of
from coocdb.coherence.counts import Counted, Request, SectionKey
from coocdb.coherence.window_kernels import (
    MASKS_ADDRESS,
    N_SLOTS,
    SLOTS_ADDRESS,
    count_overlaps,
    index_fields,
    mark_windows,
)
from coocdb.query.view import ModalityView
from coocdb.resources import Resources
from coocdb.storage.documents import SectionText
from coocdb.storage.postings import SectionPostings

_UNBOUNDED = 1 << 60
_SLOT_BYTES = 12
MAX_SLOTS_AT_ONCE = 1 << 24


class _Sets:
    """Sets of windows of one span, by the scorer's numbers for their phrases."""

    def __init__(self) -> None:
        self.numbers = np.zeros(0, np.int64)
        self.table = np.zeros((0, 4), np.int64)
        self._buffers: list[tuple[Array, Array]] = []  # what the table points into

    def n_bytes(self, rows: Any = slice(None)) -> int:
        return int((self.table[rows, N_SLOTS] * _SLOT_BYTES + 40).sum())

    def with_more(self, numbers: Array, table: Array, slots: Array, masks: Array) -> "_Sets":
        offsets = offsets_of(table[:, N_SLOTS])[:-1]
        table[:, SLOTS_ADDRESS] = slots.ctypes.data + offsets * slots.itemsize
        table[:, MASKS_ADDRESS] = masks.ctypes.data + offsets * masks.itemsize
        joined, numbers = _Sets(), np.concatenate([self.numbers, numbers])
        order = np.argsort(numbers, kind="stable")
        joined.numbers, joined.table = numbers[order], np.concatenate([self.table, table])[order]
        joined._buffers = [*self._buffers, (slots, masks)]
        return joined


class _Scratch(threading.local):
    """A thread's room for sets. Reusing it spares the page faults, which would cost more than the counting."""

    slots, masks = np.zeros(0, np.int32), np.zeros(0, np.int64)

    def room(self, size: int) -> tuple[Array, Array]:
        if size > len(self.slots):
            self.slots, self.masks = np.empty(2 * size, np.int32), np.empty(2 * size, np.int64)
        return self.slots, self.masks


class _SectionJob:
    """A request, in the section's own ids and in the order that suits the kernel."""

    def __init__(self, request: Request) -> None:
        self.key = request.section.key
        self.postings = SectionPostings(SectionText(request.segment, request.section))
        self.numbers = request.numbers
        phrases = request.phrases
        self.phrases = phrases._replace(ids=request.section.local_ids(phrases.ids))
        rarity = np.maximum.reduceat(self.phrases.ids, phrases.offsets[:-1])  # local ids rise as frequency falls
        held = np.minimum.reduceat(self.phrases.ids, phrases.offsets[:-1]) >= 0
        first, second = request.first, request.second
        swap = rarity[first] > rarity[second]
        hosts, guests = np.where(swap, second, first), np.where(swap, first, second)
        pairs = np.flatnonzero(held[first] & held[second])
        self.pairs = pairs[np.argsort(hosts[pairs], kind="stable")]
        self.hosts, self.guests = hosts[self.pairs], guests[self.pairs]


class WindowCounter:
    """`width` None stands for whole documents. Words' sets are kept for later calls, up to `budget_bytes`."""

    def __init__(self, width: int | None, resources: Resources, budget_bytes: int) -> None:
        self._of_documents = width is None
        self._width = min(width or _UNBOUNDED, _UNBOUNDED)
        self._resources = resources
        self._budget_bytes = budget_bytes
        self._kept: dict[tuple[SectionKey, int], tuple[_Sets, int]] = {}

    @property
    def n_bytes(self) -> int:
        return sum(n_bytes for _, n_bytes in self._kept.values())

    def keep_only(self, keys: Collection[SectionKey]) -> None:
        self._kept = {place: kept for place, kept in self._kept.items() if place[0] in keys}

    def count(self, view: ModalityView, requests: Sequence[Request]) -> list[Counted]:
        jobs, scratch = [_SectionJob(request) for request in requests], _Scratch()
        bytes_per_position = self._budget_bytes / sum(section.header.n_positions for section in view.sections)
        spans = [(index, *span) for index, job in enumerate(jobs) for span in job.postings.span_ranges()]

        def count_span(span: tuple[int, int, int]) -> Counted:
            index, start, stop = span
            return self._count_span(jobs[index], start, stop, scratch, int(bytes_per_position * (stop - start)))

        counts, totals = [np.zeros(len(request.first), np.int64) for request in requests], [0] * len(requests)
        results = self._resources.map(count_span, spans) if len(spans) > 1 else map(count_span, spans)
        for (index, _, _), counted in zip(spans, results, strict=True):
            counts[index][jobs[index].pairs] += counted.counts
            totals[index] += counted.total
        excess = self.n_bytes - self._budget_bytes  # spans' shares shrink as the store grows
        while excess > 0:
            excess -= self._kept.pop(next(iter(self._kept)))[1]
        return list(map(Counted, counts, totals))

    def _count_span(self, job: _SectionJob, start: int, stop: int, scratch: _Scratch, share_bytes: int) -> Counted:
        size, borders = stop - start, job.postings.text.borders(start, stop, self._of_documents)[1] - start
        shift = max(2, (size // (8 * len(borders))).bit_length())
        layout = borders, size, self._width, shift, np.empty((size >> shift) + 1, np.int32)
        n_windows = index_fields(*layout)
        counts, bitmap = np.zeros(len(job.pairs), np.int64), np.zeros((size >> 6) + 1, np.int64)
        pending = [(0, len(counts))] if n_windows and len(counts) else []
        while pending:
            first, last = pending.pop()
            hosts, guests = job.hosts[first:last], job.guests[first:last]
            wanted = np.zeros(len(job.numbers), bool)
            wanted[hosts] = wanted[guests] = True
            sets = self._sets(job, np.flatnonzero(wanted), start, layout, scratch, share_bytes)
            if sets is None:
                pending += [(first, (first + last) // 2), ((first + last) // 2, last)]
            else:
                table = sets.table.take(sets.numbers.searchsorted(job.numbers), axis=0, mode="clip")
                count_overlaps(table, hosts, guests, bitmap, counts[first:last])
        return Counted(counts, n_windows)

    def _sets(
        self, job: _SectionJob, wanted: Array, start: int, layout: Any, scratch: _Scratch, share_bytes: int
    ) -> _Sets | None:
        """The sets of the wanted phrases, or None if they are too large to hold at once."""
        borders, size, width, _, _ = layout
        kept, kept_bytes = self._kept.get((job.key, start)) or (_Sets(), 0)
        new = wanted[~np.isin(job.numbers[wanted], kept.numbers)]
        if len(new) == 0:
            return kept
        phrases, stop = job.phrases.take(new), start + size
        lists = job.postings.of_phrases(phrases, start, stop)
        last_window = min(max(borders[-1] - width, borders[-2]), size - 1)
        following = job.postings.first_positions(phrases, stop, start + int(min(last_window + width, borders[-1])))
        slots_each = 1 if self._of_documents else (min(width, size, int(np.diff(borders).max())) >> 6) + 2
        n_slots = int(np.minimum((lists.stops - lists.starts + 1) * slots_each, (size >> 6) + 1).sum())
        if n_slots > MAX_SLOTS_AT_ONCE and len(new) > 2:
            return None
        table, (slots, masks) = np.empty((len(new), 4), np.int64), scratch.room(n_slots)
        mark_windows(tuple(lists), following - start, phrases.lengths, layout, slots, masks, table)
        sets = kept.with_more(job.numbers[new], table, slots, masks)
        if (n_bytes := sets.n_bytes()) <= share_bytes:
            n_slots = int(table[:, N_SLOTS].sum())
            sets = kept.with_more(job.numbers[new], table, slots[:n_slots].copy(), masks[:n_slots].copy())
            self._kept[job.key, start] = sets, n_bytes
        elif 2 * kept.n_bytes(np.isin(kept.numbers, job.numbers[wanted])) < kept_bytes:  # the topics have moved on
            del self._kept[job.key, start]
        return sets
