"""Taking sources out of a store, as if they had never been added."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Text, cast, delete, func, select

from coocdb.arrays import Array, whole_if_possible
from coocdb.corpus.files import FileLike, identity_of
from coocdb.disk import require_room
from coocdb.errors import UsageError
from coocdb.ingest.recount import recount, term_strings
from coocdb.ingest.report import RemoveReport
from coocdb.ingest.run import RunContext
from coocdb.ingest.term_entry import SegmentTerms
from coocdb.resources import Resources
from coocdb.storage import schema
from coocdb.storage.documents import SectionText
from coocdb.storage.format import Part
from coocdb.storage.merge import merge_all
from coocdb.storage.section import Section
from coocdb.storage.segment import Segment
from coocdb.storage.transaction import Transaction


def remove(transaction: Transaction, targets: Sequence[int | FileLike], resources: Resources) -> RemoveReport:
    sources = {row.id: row for target in targets for row in _sources_of(transaction, target)}
    if sources:
        transaction.commit(without_sources(transaction, transaction.live_segments(), sources, resources))
    documents, tokens = sum(row.documents for row in sources.values()), sum(row.tokens for row in sources.values())
    return RemoveReport(len(sources), documents, whole_if_possible(tokens), transaction.manifest.generation)


def _sources_of(transaction: Transaction, target: int | FileLike) -> Sequence[Any]:
    """The sources of the batch with this id or name, or of the file with this path."""
    sources, batches = schema.sources.c, schema.batches.c
    meanings = {}
    if str(target).isprintable():
        meanings["a batch's id"] = cast(batches.id, Text) == str(target).removeprefix("#")
    if isinstance(target, str) and target.isprintable():
        meanings["a batch's name"] = batches.name == target
    if not isinstance(target, int) and "\0" not in str(target):
        meanings["a file"] = sources.path == identity_of(target)
    query = select(sources.id, sources.documents, sources.tokens).join(schema.batches).order_by(sources.id)
    found = {meaning: transaction.connection.execute(query.where(one)).all() for meaning, one in meanings.items()}
    found = {meaning: rows for meaning, rows in found.items() if rows}
    if not found:
        raise UsageError(f"The store has no batch or file {str(target)!r}. `coocdb info` lists the batches.")
    first, *others = found.values()
    if any(rows != first for rows in others):
        raise UsageError(
            f"{str(target)!r} is both {' and '.join(found)}. Give a batch as '#ID', or a file by its full path."
        )
    return first


def without_sources(
    transaction: Transaction, segments: Sequence[Segment], source_ids: Collection[int], resources: Resources
) -> list[Path]:
    """Take the sources out of the catalog, and return the segments, rewritten where they held any."""
    paths, rewritten = [], []
    for segment in segments:
        kept = {source_id: source_id for source_id in segment.source_ids.tolist() if source_id not in source_ids}
        if len(kept) == len(segment.source_ids):
            paths.append(segment.path)
            continue
        rewritten += segment.sections
        if kept:
            paths.append(_recounted(transaction, segment, kept, resources))
    before = _by_modality([section for segment in segments for section in segment.sections])
    left = _by_modality([section for path in paths for section in Segment(path).sections])
    for modality, sections in _by_modality(rewritten).items():
        term_ids = np.flatnonzero(np.bincount(np.concatenate([section.term_ids for section in sections])))
        old, new = (_totals(held.get(modality, []), term_ids) for held in (before, left))
        changed = (old[0] != new[0]) | (old[1] != new[1])
        transaction.reset_totals(modality, term_ids[changed], *(values[changed] for values in new))
    first_batch = _first_batch(transaction)
    transaction.delete_rows(schema.sources, list(source_ids))
    used_batches = select(schema.sources.c.batch_id)
    transaction.connection.execute(delete(schema.batches).where(schema.batches.c.id.not_in(used_batches)))
    transaction.connection.execute(delete(schema.modalities).where(schema.modalities.c.name.not_in(left)))
    if (now_first := _first_batch(transaction)) != first_batch:
        transaction.main_modality = _largest_modality(Segment(paths[0]), now_first[1]) if paths else None
    return paths


def _recounted(transaction: Transaction, segment: Segment, kept: dict[int, int], resources: Resources) -> Path:
    folder = transaction.folder.segments
    require_room(folder, segment.n_bytes)
    terms = [term_strings(transaction.catalog, section) for section in segment.sections]
    context = replace(RunContext.of(transaction, resources), terms=SegmentTerms(segment.sections, terms))
    return merge_all(recount(segment, terms, kept, context), folder, resources)


def _first_batch(transaction: Transaction) -> tuple[int | None, int | None]:
    """Its id and its number of documents."""
    sources = schema.sources.c
    query = select(sources.batch_id, func.sum(sources.documents)).group_by(sources.batch_id).order_by(sources.batch_id)
    batch_id, n_documents = transaction.connection.execute(query.limit(1)).first() or (None, None)
    return batch_id, n_documents


def _largest_modality(segment: Segment, n_documents: int | None) -> str:
    """In a segment's first documents, or in all of it."""
    tokens: dict[str, float] = defaultdict(float)
    for section in segment.sections:
        n_tokens = section.header.n_tokens
        if segment.header.has_documents and n_documents is not None and n_documents < segment.header.n_documents:
            text = SectionText(segment, section)
            n_fields = text.field_documents.searchsorted(n_documents)
            stop = int(text.field_ends[n_fields - 1]) if n_fields else 0
            n_tokens = text.weights(0, stop).sum() if section.header.bag else stop
        tokens[section.header.modality] += n_tokens
    return max(sorted(tokens), key=tokens.__getitem__)


def _by_modality(sections: Sequence[Section]) -> dict[str, list[Section]]:
    groups = defaultdict(list)
    for section in sections:
        groups[section.header.modality].append(section)
    return dict(groups)


def _totals(sections: Sequence[Section], term_ids: Array) -> list[Array]:
    """The terms' frequencies, and their numbers of documents."""
    parts = Part.FREQUENCIES, Part.DOCUMENT_FREQUENCIES
    totals = [np.zeros(len(term_ids), part.dtype) for part in parts]
    for section in sections:
        local_ids = section.local_ids(term_ids)
        for part, sums in zip(parts, totals, strict=True):
            sums += section.column(part).read(padding=1)[local_ids]
    return totals
