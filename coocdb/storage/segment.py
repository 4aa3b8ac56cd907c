"""Opening a segment or a run."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coocdb.arrays import Array
from coocdb.forking import cached_property
from coocdb.storage.block_reader import BlockReader, Column, damage
from coocdb.storage.format import FORMAT_VERSION, SEGMENT_WIDE, Part, SectionHeader, SegmentHeader
from coocdb.storage.section import Section


class Segment:
    """An immutable file of counts. It stays readable after it is deleted, and closes when no longer referenced.

    Documents are numbered from 0 within a segment, in the order they were added.
    """

    def __init__(self, path: Path, expected_bytes: int | None = None) -> None:
        self.path = path
        self.name = path.stem
        self.blocks = BlockReader(path, expected_bytes)
        self.n_bytes = self.blocks.n_bytes
        self._columns: dict[Part, Column] = {}
        fields = json.loads(self.column(Part.HEADER).read().tobytes())
        if fields["format"] > FORMAT_VERSION or fields["name"] != self.name:
            raise damage(path, f"it holds segment {fields['name']} of format {fields['format']}")
        self.header = SegmentHeader(**fields | {"sections": [SectionHeader(**one) for one in fields["sections"]]})
        self.sections = [
            Section(self.blocks, number, header, self.name) for number, header in enumerate(self.header.sections, 1)
        ]

    @property
    def n_positions(self) -> int:
        return sum(header.n_positions for header in self.header.sections)

    def column(self, part: Part) -> Column:
        if part not in self._columns:
            self._columns[part] = Column(self.blocks, SEGMENT_WIDE, part)
        return self._columns[part]

    @cached_property
    def source_ids(self) -> Array:
        """The catalog's ids of the segment's sources, in the order of their documents."""
        return self.column(Part.SOURCE_IDS).read()

    def relabel(self, term_ids: Sequence[Array], source_ids: Sequence[int] | Array) -> None:
        """Take another catalog's ids, for each section's terms and for the sources. Only a merge may read it then."""
        self.source_ids = np.array(source_ids, np.int64)
        for section, ids in zip(self.sections, term_ids, strict=True):
            section.term_ids = ids

    def source_id(self, document: int) -> int:
        """The catalog's id of the source that a document came from."""
        return self.column(Part.SOURCE_IDS)[bisect_right(self.column(Part.SOURCE_ENDS), document)]

    def title(self, document: int) -> str | None:
        titled, ends = self.column(Part.TITLED_DOCUMENTS), self.column(Part.TITLE_ENDS)
        index = bisect_left(titled, document)
        if index == len(titled) or titled[index] != document:
            return None
        return self.column(Part.TITLES).read(ends[index - 1] if index else 0, ends[index]).tobytes().decode()
