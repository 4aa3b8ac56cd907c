"""A small read-only store: some of the pairs, all of the marginals, and none of the text."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from sqlalchemy import insert, update

from coocdb.arrays import Array
from coocdb.disk import disk_errors, sync_file
from coocdb.errors import StoreExistsError, UsageError
from coocdb.interchange.bigartm import modalities_named_in_files
from coocdb.interchange.selection import ExportReport, Selection
from coocdb.output_file import unfinished_beside
from coocdb.query.matrix import row_sums
from coocdb.query.measures import Measure, measure_of
from coocdb.query.view import ModalityView, Totals
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog, create_catalog
from coocdb.storage.folder import StoreFolder
from coocdb.storage.format import SectionHeader
from coocdb.storage.rows import RowBlock
from coocdb.storage.segment_writer import SectionWriter, SegmentWriter
from coocdb.storage.transaction import Transaction, write_transaction


def extract(selection: Selection, destination: Path, counts: str, shift: float | None) -> ExportReport:
    measure = measure_of("ppmi", counts, 1 if shift is None else shift)
    generation, draft = selection.generation, StoreFolder(unfinished_beside(destination.absolute()))
    if not generation.segments:
        raise UsageError("The store is empty, so there is nothing to extract. Add documents first.")
    with disk_errors(destination):
        if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
            raise StoreExistsError(f"{destination} exists. Choose a new or empty folder.")
    try:
        settings = replace(generation.catalog.settings, keep_documents=False)
        create_catalog(draft, settings, generation.catalog.listed_words())
        catalog = Catalog(draft)
        try:
            with write_transaction(catalog) as transaction:
                _Extract(selection, transaction, measure, by_score=shift is not None).write()
        finally:
            catalog.close()
        with disk_errors(destination):
            draft.path.replace(destination)
        sync_file(draft.path.parent)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)
    selection.report.files = [str(destination)]
    return selection.report


class _Extract:
    def __init__(self, selection: Selection, transaction: Transaction, measure: Measure, by_score: bool) -> None:
        self._selection = selection
        self._transaction = transaction
        self._measure = measure
        self._by_score = by_score

    def write(self) -> None:
        selection, transaction = self._selection, self._transaction
        info, connection = selection.generation.info(), transaction.connection
        with SegmentWriter(transaction.folder.segments, info.documents, False, flush_early=True) as writer:
            for view in selection.views():
                self._write_modality(view, writer)
            writer.put_sources(np.array([1]), np.array([info.documents]))
        cut = {"min_count": selection.min_count, "min_frequency": selection.min_frequency}
        cut |= {"shift": self._measure.shift} if self._by_score else {}
        names = sorted(modalities_named_in_files(selection.generation.catalog))
        options = json.dumps({"format": "extract", "counts": self._measure.counts, "names": names} | cut)
        added_at = datetime.now(UTC).isoformat(timespec="seconds")
        connection.execute(insert(schema.batches).values(id=1, name="extract", added_at=added_at))
        totals = {"documents": info.documents, "tokens": info.tokens}
        connection.execute(
            insert(schema.sources).values(batch_id=1, options=options, start_byte=0, end_byte=0, **totals)
        )
        connection.execute(update(schema.store).values(is_extract=True))
        transaction.main_modality = info.main_modality
        transaction.commit([writer.path])

    def _write_modality(self, view: ModalityView, writer: SegmentWriter) -> None:
        named_ids, names = self._selection.terms(view)
        # Context smoothing sums over every marginal, so the terms that are cut stay without a name or a frequency.
        unnamed = np.setdiff1d(np.flatnonzero(view.totals.df_marginal), named_ids, assume_unique=True)
        unnamed = unnamed[np.lexsort((view.totals.df_marginal[unnamed], view.totals.tf_marginal[unnamed]))]
        old_ids, n_named = np.concatenate([named_ids, unnamed]), len(names)
        if len(old_ids) == 0:
            return
        totals = Totals(*(array[old_ids] for array in view.totals))
        totals.frequency[n_named:], totals.documents[n_named:] = 0, totals.df_marginal[n_named:]
        term_ids = self._transaction.last_id(schema.terms) + 1 + np.arange(len(old_ids))
        texts = names + [f"\0\0{number}" for number in range(len(unnamed))]
        self._transaction.add_totals(view.name, term_ids, totals.frequency, totals.documents, texts)
        self._selection.report.terms += n_named
        for is_bag in sorted({section.header.bag for section in view.sections}):
            headers = [section.header for section in view.sections if section.header.bag == is_bag]
            header = SectionHeader(view.name, is_bag, len(old_ids), 0, sum(one.n_documents for one in headers))
            out = writer.section(header)
            if is_bag:
                out.finish_rows()
                out.put_totals(term_ids, totals.frequency * (not view.ordered), totals.documents - totals.df_marginal)
            else:
                self._write_pairs(view, named_ids, totals, out)
                out.finish_rows(totals.tf_marginal, totals.df_sum)  # not the sums of the rows that are left
                out.put_totals(term_ids, totals.frequency, totals.df_marginal)
            header.n_tokens = sum(one.n_tokens for one in headers)
            self._selection.report.cells += header.n_cells

    def _write_pairs(self, view: ModalityView, old_ids: Array, totals: Totals, out: SectionWriter) -> None:
        measure = self._measure
        sums = row_sums(view, old_ids, self._selection.min_count, measure.counts)
        marginals, _, total = view.marginals(measure, totals)

        def cut_rows(rows: tuple[int, int]) -> None:
            for block in sums.blocks(*rows):
                counts = block.tf if measure.counts == "tf" else block.df
                kept = np.flatnonzero(counts >= self._selection.min_count)
                if self._by_score:
                    first = marginals[block.first_row :][: len(block.row_offsets) - 1]
                    first = first.repeat(np.diff(kept.searchsorted(block.row_offsets)))
                    # One product, so that both directions of a pair round alike.
                    kept = kept[
                        measure.of_many(counts[kept], 1, 1.0 * first * marginals[block.columns[kept]], total) > 0
                    ]
                cells = block.columns[kept], block.tf[kept], block.df[kept]
                out.put_rows(RowBlock(block.first_row, kept.searchsorted(block.row_offsets), *cells))

        self._selection.resources.run("Extracting", cut_rows, sums.tasks())
