"""Adding all that other stores hold."""

from pathlib import Path
from typing import Any

from sqlalchemy import select

from coocdb.arrays import whole_if_possible
from coocdb.errors import SourceConflictError, UsageError
from coocdb.ingest.recount import recount, term_strings
from coocdb.ingest.report import AddReport
from coocdb.ingest.run import RunContext
from coocdb.ingest.sources import Source, SourceRegistry, batch_named, read_sources, record_batch
from coocdb.ingest.term_entry import enter_section
from coocdb.resources import Resources
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog, Manifest
from coocdb.storage.merge import merge_all
from coocdb.storage.merge_policy import first_to_merge
from coocdb.storage.segment import Segment
from coocdb.storage.transaction import Transaction


class StoreMerge:
    """Take stores, then `commit`. Their counts are merged as they are, and only their terms get new ids."""

    def __init__(self, transaction: Transaction, resources: Resources, allow_repeats: bool) -> None:
        self._transaction = transaction
        self._context = RunContext.of(transaction, resources)
        self._sources = SourceRegistry(transaction, allow_repeats)
        self._inputs: list[Segment | Path] = []
        self._n_positions = 0
        self._report = AddReport(batch=None)

    def take(self, other: Catalog) -> None:
        _require_alike(self._transaction.catalog, other)
        while True:
            with other.connect() as connection:
                manifest = Manifest.read(connection)
                batches = connection.execute(select(schema.batches).order_by(schema.batches.c.id)).all()
                sources = [read_sources(connection, "batch_id = ?", batch.id) for batch in batches]
            opened, segments = other.open_segments(manifest)
            if opened.generation == manifest.generation:
                break
        new_ids: dict[int, int] = {}
        first_id = self._sources.next_id
        for batch, batch_sources in zip(batches, sources, strict=True):
            taken = []
            for source in batch_sources:
                if self._is_known(source, first_id, other):
                    self._report.skipped.append(source.path or batch.name or f"batch {batch.id} of {other.folder.path}")
                else:
                    new_ids[source.id] = self._sources.next_id
                    self._sources.register(source)
                    taken.append(source)
            if taken:
                record_batch(self._transaction, self._free_name(batch.name), taken, batch.added_at)
        for segment in segments:
            self._take_segment(other.as_of(manifest.generation), segment, new_ids)
        held = self._transaction.modality_ids
        self._transaction.main_modality = self._transaction.main_modality or (
            manifest.main_modality if manifest.main_modality in held else next(iter(held), None)
        )

    def _is_known(self, source: Source, first_id: int, other: Catalog) -> bool:
        """Repeats within the other store were meant, so it is held only against the sources before `first_id`."""
        related = [one for one in self._sources.related(source) if one.id < first_id]
        if any(source.is_repeat_of(one) for one in related):
            return True
        if any(source.may_overlap(one) for one in related):
            raise SourceConflictError(
                f"Both stores hold {source.path or 'some piped text'}, in different versions, so merging "
                f"{other.folder.path} may count documents twice. "
                "Remove it from one, or accept that with --allow-repeats."
            )
        return False

    def _free_name(self, name: str | None) -> str | None:
        free, number = name, 1
        while batch_named(self._transaction, free) is not None:
            number += 1
            free = f"{name} ({number})"
        return free

    def _take_segment(self, other: Catalog, segment: Segment, new_ids: dict[int, int]) -> None:
        source_ids = [new_ids.get(source_id, 0) for source_id in segment.source_ids.tolist()]
        if not any(source_ids):
            return
        terms = [term_strings(other, section) for section in segment.sections]
        if all(source_ids):
            term_ids = [enter_section(self._context.terms, *one) for one in zip(segment.sections, terms, strict=True)]
            segment.relabel(term_ids, source_ids)
            segment.header.has_documents = self._context.settings.keep_documents
            self._inputs.append(segment)
        else:
            self._inputs += recount(segment, terms, new_ids, self._context)
        self._n_positions += segment.n_positions

    def commit(self, compact: bool) -> AddReport:
        transaction, report, live = self._transaction, self._report, self._transaction.live_segments()
        n_kept = 0 if compact else first_to_merge([one.n_positions for one in live], self._n_positions)
        if self._inputs or (compact and len(live) > 1):
            merged = merge_all([*live[n_kept:], *self._inputs], self._context.folder, self._context.resources)
            transaction.commit([*(segment.path for segment in live[:n_kept]), merged])
        report.documents = sum(source.documents for source in self._sources.added)
        report.tokens = whole_if_possible(sum(source.tokens for source in self._sources.added))
        report.generation = transaction.manifest.generation
        return report


def _require_alike(ours: Catalog, other: Catalog) -> None:
    if other.is_extract:
        raise UsageError(f"{other.folder.path} is an extract, which lacks some counts. Merge its original instead.")
    needed = vars(ours.settings) | {"listed words": ours.listed_words()}
    found: dict[str, Any] = vars(other.settings) | {"listed words": other.listed_words()}
    found["keep_documents"] &= ours.settings.keep_documents  # documents can be left behind
    for name, value in needed.items():
        if found[name] != value:
            values = "" if name == "listed words" else f" ({found[name]} against {value})"
            raise UsageError(
                f"{other.folder.path} and {ours.folder.path} differ in {name}{values}, so their counts do not add up. "
                "Add the source files instead."
            )
