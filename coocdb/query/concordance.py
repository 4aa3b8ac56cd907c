"""The passages where a word, a phrase or a pair of them stands."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np
from sqlalchemy import func, select

from coocdb.arrays import Array, offsets_of
from coocdb.errors import UnknownTermError, UsageError
from coocdb.query.generation import Generation
from coocdb.query.matching import Matcher
from coocdb.query.view import ModalityView
from coocdb.settings import MAX_WINDOW
from coocdb.storage import schema
from coocdb.storage.documents import SectionText
from coocdb.storage.format import GAP_TERM_ID, STRIDE_POSITIONS, Part
from coocdb.storage.phrases import Phrases
from coocdb.storage.postings import SectionPostings

DROPPED_TOKEN = "…"


class Passage(NamedTuple):
    """Stored terms joined by spaces. For a pair, `match` runs from one word to the other."""

    left: str
    match: str
    right: str
    document: int  # from 0, in the order the store's documents were added
    position: int  # of the match in its field, from 0
    title: str | None
    source: str | None  # the file's path, or else the batch's name


class _Hit(NamedTuple):
    term_ids: list[int]
    match: slice
    document: int
    position: int
    title: str | None
    source_id: int


def concordance(
    generation: Generation,
    view: ModalityView,
    words: Sequence[str],
    top: int | None,
    offset: int,
    context: int,
    window: int | None,
) -> list[Passage]:
    window = view.catalog.settings.window if window is None else window
    for name, value, least in (("window", window, 1), ("context", context, 0)):
        if not isinstance(value, Integral) or not least <= value <= MAX_WINDOW:
            raise UsageError(f"The {name} must be a whole number from {least} to {MAX_WINDOW}, not {value!r}.")
    if not isinstance(offset, Integral) or offset < 0:
        raise UsageError(f"offset is how many passages to skip, 0 or more; not {offset!r}.")
    if view.parts and not view.ordered:
        raise UsageError(f"Modality {view.name!r} holds only bags of words, which have no passages.")
    phrases, hits = _phrases(view, words), list[_Hit]()
    firsts = offsets_of([segment.header.n_documents for segment in generation.segments]).tolist()
    for segment, section in view.parts:
        text, local = SectionText(segment, section), phrases._replace(ids=section.local_ids(phrases.ids))
        if section.header.bag or local.ids.min() < 0:
            continue
        postings, first_document = SectionPostings(text), firsts[generation.segments.index(segment)]
        for start, stop in postings.span_ranges():
            if len(hits) == top:
                break
            found = _Found(postings, local, start, stop, window)
            last = found.total if top is None else min(found.total, offset + top - len(hits))
            for term_ids, match, field, position in found.passages(min(offset, last), last, context):
                document = section.column(Part.FIELD_DOCUMENTS)[field]
                place = first_document + document, position, segment.title(document), segment.source_id(document)
                hits.append(_Hit(term_ids, match, *place))
            offset = max(0, offset - found.total)
    return _spelled_out(view, hits)


def _phrases(view: ModalityView, words: Sequence[str]) -> Phrases:
    for word in words:
        if not isinstance(word, str):
            raise UsageError(f"A word must be a str, not {word!r}.")
    matches = Matcher().match(view, words)
    for word in words:
        if not matches[word].term_ids:
            raise UnknownTermError(word, view.name)
    return Phrases.of([matches[word].term_ids for word in words])


class _Found:
    """The matches that begin in one span, in text order. They are only counted until some are asked for."""

    def __init__(self, postings: SectionPostings, phrases: Phrases, start: int, stop: int, window: int) -> None:
        self._text = postings.text
        lengths = phrases.lengths
        lists = postings.of_phrases(phrases, start, min(stop + window + int(lengths.max()), postings.n_positions))
        positions = [lists.of(index).astype(np.int64) + start for index in range(len(lengths))]
        self._first_field, self._borders = self._text.borders(start, stop)
        # Each position that leads a match has a range of `_ends`, one for each partner that follows it.
        self._ends = np.concatenate([own + length for own, length in zip(positions, lengths, strict=True)])
        pieces, offsets = [], offsets_of([len(own) for own in positions])
        same = len(lengths) == 2 and np.array_equal(phrases.ids[: lengths[0]], phrases.ids[lengths[0] :])
        for index in range(len(lengths) - same):
            leads, other = positions[index][positions[index] < stop], len(lengths) - 1 - index
            if len(lengths) == 1:
                first, last = np.arange(len(leads)), np.arange(len(leads)) + 1
            else:
                after, field_ends = leads + lengths[index], self._borders[self._borders.searchsorted(leads, "right")]
                first, last = (
                    positions[other].searchsorted(at) for at in (after, np.minimum(after + window, field_ends))
                )
            pieces.append(np.stack([leads, first + offsets[other], last - first])[:, last > first])
        table = np.concatenate(pieces, axis=1)
        self._leads, self._first_ends, n_matches = table[:, np.argsort(table[0], kind="stable")]
        self._offsets = offsets_of(n_matches)
        self.total = int(self._offsets[-1])

    def passages(self, first: int, last: int, context: int) -> Iterator[tuple[list[int], slice, int, int]]:
        """For each of the matches [first, last): the term ids around it, its place in them, its field and position."""
        numbers = np.arange(first, last)
        rows = self._offsets.searchsorted(numbers, "right") - 1
        starts, stops = self._leads[rows], self._ends[self._first_ends[rows] + numbers - self._offsets[rows]]
        fields = self._borders.searchsorted(starts, "right") - 1
        lefts = np.maximum(starts - context, self._borders[fields])
        rights = np.minimum(stops + context, self._borders[fields + 1])
        table = np.stack([lefts, starts, stops, rights, fields + self._first_field, starts - self._borders[fields]], 1)
        for part in _close_together(lefts):
            base = int(lefts[part.start])
            term_ids = self._text.section.term_ids[self._text.local_ids(base, int(rights[part].max()))]
            for left, start, stop, right, field, position in table[part].tolist():
                yield term_ids[left - base : right - base].tolist(), slice(start - left, stop - left), field, position


def _close_together(positions: Array) -> list[slice]:
    """Runs of ascending positions that are cheaper to decode in one go."""
    firsts = np.flatnonzero(np.diff(positions, prepend=-2 * STRIDE_POSITIONS) > STRIDE_POSITIONS)
    return [slice(*run) for run in pairwise([*firsts.tolist(), len(positions)])]


def _spelled_out(view: ModalityView, hits: list[_Hit]) -> list[Passage]:
    term_ids = list(set().union(*(hit.term_ids for hit in hits)) - {GAP_TERM_ID})
    texts = dict(zip(term_ids, view.catalog.texts(term_ids), strict=True)) | {GAP_TERM_ID: DROPPED_TOKEN}
    source_ids, sources = [hit.source_id for hit in hits], schema.sources.c
    query = select(sources.id, func.coalesce(sources.path, schema.batches.c.name)).join(schema.batches)
    in_range = sources.id.between(min(source_ids, default=0), max(source_ids, default=0))
    names = dict(view.catalog.rows(query.where(in_range)))
    passages = []
    for ids, match, document, position, title, source_id in hits:
        words = [texts[term_id] for term_id in ids]
        parts = words[: match.start], words[match], words[match.stop :]
        left, middle, right = map(" ".join, parts)
        passages.append(Passage(left, middle, right, document, position, title, names.get(source_id)))
    return passages
