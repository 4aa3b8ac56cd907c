"""Checking a whole store."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, select

from coocdb.disk import disk_errors, file_digest
from coocdb.errors import CorruptStoreError
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog, Manifest, SegmentEntry
from coocdb.storage.database import plain_rows
from coocdb.storage.folder import StoreFolder
from coocdb.storage.format import GAP_TERM_ID, Part
from coocdb.storage.segment import Segment

_NAMED = 5


@dataclass(frozen=True)
class CheckReport:
    generation: int
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems


def check_store(catalog: Catalog) -> CheckReport:
    """Verify every segment, and hold the catalog against them. Takes no lock and changes nothing."""
    while True:
        with catalog.connect() as connection:
            manifest = Manifest.read(connection)
            opened = [_open_if_whole(catalog.folder, entry) for entry in manifest.segments]
            problems = [one for one in opened if isinstance(one, str)]
            if problems and catalog.manifest().generation != manifest.generation:
                continue  # a writer may have replaced the files
            segments = [one for one in opened if isinstance(one, Segment)]
            try:
                findings = connection.exec_driver_sql(f"PRAGMA integrity_check({_NAMED})").scalars()
                problems += [f"{catalog.folder.catalog} is damaged: {one}" for one in findings if one != "ok"]
                if not problems:
                    problems = _compare_terms(connection, manifest, segments)
                problems += _compare_sources(connection, segments)
            except CorruptStoreError as error:
                problems.append(str(error))
            return CheckReport(manifest.generation, problems)


def _open_if_whole(folder: StoreFolder, entry: SegmentEntry) -> Segment | str:
    """LMDB can crash on a damaged file, so the file's hash comes before the values' checksums."""
    path = folder.segment(entry.name)
    with disk_errors(path):
        try:
            if (size := path.stat().st_size) != entry.bytes:
                return f"{path} has {size} bytes instead of {entry.bytes}."
            if file_digest(path) != entry.digest:
                return f"{path} differs from what was written."
            segment = Segment(path)
            for key in segment.blocks.all_keys():
                segment.blocks.get(*key)
            return segment
        except FileNotFoundError:
            return f"{path} is missing."
        except CorruptStoreError as error:
            return str(error)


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
    return [f"The catalog and the segments disagree on the terms with ids {_some(sorted(wrong))}."] if wrong else []


def _compare_sources(connection: Connection, segments: list[Segment]) -> list[str]:
    """Names the batches whose documents the whole segments do not hold as the catalog says."""
    held: dict[int, int] = {}
    for segment in segments:
        sizes = np.diff(segment.column(Part.SOURCE_ENDS).read(), prepend=0)
        held.update(zip(segment.source_ids.tolist(), sizes.tolist(), strict=True))
    sources, batches = schema.sources.c, schema.batches.c
    rows = connection.execute(
        select(sources.id, sources.documents, sources.batch_id, batches.name).outerjoin(schema.batches)
    )
    wrong = {row.batch_id: row.name or f"#{row.batch_id}" for row in rows if held.pop(row.id, 0) != row.documents}
    problems = [
        f"Whole segments do not hold what the catalog lists for the batches {_some([*wrong.values()])}."
    ] * bool(wrong)
    return problems + [f"The catalog lacks the sources with ids {_some(list(held))}."] * bool(held)


def _some(names: list[int] | list[str]) -> str:
    return ", ".join(map(str, names[:_NAMED])) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
