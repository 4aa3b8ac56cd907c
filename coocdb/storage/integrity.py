"""Checking a whole store."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, func, select

from coocdb.errors import CorruptStoreError
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog, Manifest, SegmentEntry
from coocdb.storage.database import plain_rows
from coocdb.storage.folder import StoreFolder, disk_errors, file_digest
from coocdb.storage.format import GAP_TERM_ID, Part
from coocdb.storage.segment import Segment


@dataclass(frozen=True)
class CheckReport:
    generation: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems


def check_store(catalog: Catalog) -> CheckReport:
    """Hash every segment, and hold the catalog against them. Takes no lock and changes nothing."""
    while True:
        with catalog.engine.connect() as connection:
            manifest = Manifest.read(connection)
            opened = [_open_if_whole(catalog.folder, entry) for entry in manifest.segments]
            problems = [one for one in opened if isinstance(one, str)]
            if problems and catalog.manifest().generation != manifest.generation:
                continue  # a writer may have replaced the files
            try:
                findings = connection.exec_driver_sql("PRAGMA integrity_check").scalars()
                problems += [f"{catalog.folder.catalog} is damaged: {one}" for one in findings if one != "ok"]
                if not problems:
                    segments = [one for one in opened if isinstance(one, Segment)]
                    problems = _compare_terms(connection, manifest, segments) + _compare_sources(connection, segments)
            except CorruptStoreError as error:
                problems.append(str(error))
            return CheckReport(manifest.generation, problems)


def _open_if_whole(folder: StoreFolder, entry: SegmentEntry) -> Segment | str:
    """LMDB can crash on a damaged file, so the hash comes first. It covers every block and its checksum."""
    path = folder.segment(entry.name)
    with disk_errors(path):
        try:
            if (size := path.stat().st_size) != entry.bytes:
                return f"{path} has {size} bytes instead of {entry.bytes}."
            if file_digest(path) != entry.digest:
                return f"{path} differs from what was written."
            return Segment(path)
        except FileNotFoundError:
            return f"{path} is missing."


def _compare_terms(connection: Connection, manifest: Manifest, segments: list[Segment]) -> list[str]:
    sections = [section for segment in segments for section in segment.sections]
    size = max((int(section.term_ids.max()) for section in sections), default=0) + 2
    expected = np.zeros((size, 3))  # the last row stands for every id that no segment holds
    for section in sections:
        expected[section.term_ids, 0] = manifest.modality_ids.get(section.header.modality, -1)
        expected[section.term_ids, 1] += section.column(Part.FREQUENCIES).read()
        expected[section.term_ids, 2] += section.column(Part.DOCUMENT_FREQUENCIES).read()
    expected[GAP_TERM_ID] = 0
    unmatched = expected[:, 0] != 0
    wrong = []
    for some in plain_rows(connection, "SELECT id, modality_id, frequency + 0, documents + 0 FROM terms"):
        rows = np.array(some, np.float64)
        ids = rows[:, 0].astype(np.int64)
        places = ids.clip(0, size - 1)
        # Fractional weights depend in their last digits on the order of summing.
        wrong += ids[~np.isclose(rows[:, 1:], expected[places], rtol=1e-12, atol=0).all(axis=1)].tolist()
        unmatched[places] = False
    wrong += np.flatnonzero(unmatched).tolist()
    if wrong:
        return [f"The catalog and the segments disagree on {len(wrong)} terms, the first with id {min(wrong)}."]
    return []


def _compare_sources(connection: Connection, segments: list[Segment]) -> list[str]:
    (recorded,) = connection.execute(select(func.total(schema.sources.c.documents))).one()
    held = sum(segment.header.n_documents for segment in segments)
    return [] if recorded == held else [f"The catalog lists {recorded:.0f} documents and the segments hold {held}."]
