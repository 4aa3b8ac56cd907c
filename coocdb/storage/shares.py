"""Joining the files of a merge that was shared out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from coocdb.disk import require_room
from coocdb.storage.format import Part
from coocdb.storage.segment import Segment
from coocdb.storage.segment_writer import SegmentWriter

_WRITTEN_ANEW = Part.HEADER, Part.TF_SUMS, Part.DF_SUMS, Part.PAGE_KEYS


def join_shares(paths: Sequence[Path]) -> Path:
    """One segment from the shares, whose values are copied as they are."""
    folder, shares = paths[0].parent, [Segment(path) for path in paths]
    require_room(folder, sum(share.n_bytes for share in shares))
    first = shares[0].header
    with SegmentWriter(folder, first.n_documents, first.has_documents, flush_early=True) as writer:
        writer.header.span_positions = first.span_positions
        for share in shares:
            for key in share.blocks.all_keys():
                if key[1] not in _WRITTEN_ANEW:
                    writer.blocks.put(*key, share.blocks.get(*key))
        for sections in zip(*(share.sections for share in shares), strict=True):
            n_cells, tf_total = (sum(getattr(one.header, name) for one in sections) for name in ("n_cells", "tf_total"))
            out = writer.section(replace(sections[0].header, n_cells=n_cells, tf_total=tf_total))
            for part in (Part.TF_SUMS, Part.DF_SUMS):
                out.put_column(part, [np.asarray(sum(section.column(part).read() for section in sections))])
            out.put_column(Part.PAGE_KEYS, [np.sort(np.concatenate([section.page_keys for section in sections]))])
    return writer.path
