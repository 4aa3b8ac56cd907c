"""Spreading an addition's chunks over runs, within the memory budget."""

from collections import deque
from pathlib import Path

import numpy as np

from coocdb.corpus.chunk import Chunk, Fields
from coocdb.corpus.lexicon import Strings
from coocdb.ingest.run import Owners, Run, RunContext, RunKind
from coocdb.storage.merge import merge_all
from coocdb.storage.segment import Segment

_MAX_RUN_BYTES = 16 << 30  # keeps a run's positions below 2^31
_WORKING_BYTES = 48 << 20  # buffers of each thread, and as much again for the writer and the catalog


class RunSeries:
    """A document never spans runs, so df adds up over them. One too large for that is merged from runs of its own."""

    def __init__(self, context: RunContext) -> None:
        budget = context.resources.budget_bytes
        self._capacity = min(_MAX_RUN_BYTES, max(budget // 2, budget - _WORKING_BYTES * (context.resources.jobs + 1)))
        self.context = context
        self._paths: list[Path] = []
        self._run = Run(context)
        self._long: _LongDocument | None = None

    def add(self, chunk: Chunk, owners: Owners) -> None:
        """Take a chunk that has no empty fields, and the sources of its documents."""
        if chunk.unfinished or self._long:
            self._add_piece(chunk, owners)
        elif chunk.n_documents:
            if self._run.n_bytes >= self._capacity:
                self._write_run()
            self._run.add(chunk, owners)

    def finish(self, will_be_merged: bool) -> list[Path]:
        self._write_run(likely_final=not self._paths and not will_be_merged)
        return self._paths

    def _write_run(self, likely_final: bool = False) -> None:
        if self._run.n_documents:
            self._paths.append(self._run.write(likely_final=likely_final))
            self._run = Run(self.context)

    def _add_piece(self, chunk: Chunk, owners: Owners) -> None:
        document = self._long = self._long or _LongDocument(self.context)
        document.add(chunk, owners)
        if self._run.n_bytes + document.run.n_bytes >= self._capacity:
            self._write_run()
        if document.run.n_bytes >= self._capacity:
            document.write_piece()
        if chunk.unfinished:
            return
        self._long = None
        if document.paths:
            self._paths.append(document.merge())
        for index, piece in enumerate(document.pieces):
            self._run.add(piece, document.owners, continues_document=index > 0)


class _LongDocument:
    """A field that comes in pieces. They wait here until it is known whether the whole fits in a run."""

    def __init__(self, context: RunContext) -> None:
        self.run = Run(context)
        self.pieces: list[Chunk] = []
        self.paths: list[Path] = []
        self._context = context
        self.owners: Owners = []
        self._written_tail: deque[str] = deque(maxlen=context.settings.window)

    def add(self, chunk: Chunk, owners: Owners) -> None:
        if chunk.n_documents:
            self.owners = owners
            self.run.add(chunk, self.owners, continues_document=bool(self.pieces))
            self.pieces.append(chunk)

    def write_piece(self) -> None:
        window = self._context.settings.window
        fields = [piece.fields[0] for piece in self.pieces]
        head = [text for one in fields[:window] for text in one.terms.texts(one.ids[:window])][:window]
        if self._written_tail:
            self._write_seam(list(self._written_tail), head, fields[0].modality)
        self._written_tail.extend(text for one in fields[-window:] for text in one.terms.texts(one.ids[-window:]))
        del fields
        self.pieces.clear()
        self.paths.append(self.run.write(RunKind.PIECE))
        self.run = Run(self._context)

    def _write_seam(self, left: list[str], right: list[str], modality: str | None) -> None:
        """Write each pair that crosses the cut as a field of two tokens."""
        distances = np.add.outer(np.arange(len(left), 0, -1), np.arange(len(right)))
        ids = (np.argwhere(distances <= self._context.settings.window) + np.array([0, len(left)])).ravel()
        used, ids, counts = np.unique(ids, return_inverse=True, return_counts=True)
        terms = Strings.of((left + right)[index] for index in used)
        ends = np.arange(2, len(ids) + 1, 2)
        seam = Run(self._context)
        seam.add(Chunk(1, [Fields(modality, terms, counts, ids, ends, np.zeros_like(ends))]), self.owners)
        self.paths.append(seam.write(RunKind.SEAM))

    def merge(self) -> Path:
        if self.pieces:
            self.write_piece()
        path = merge_all(self.paths, self._context.folder, self._context.resources, one_document=True)
        (section,) = Segment(path).sections
        self._context.terms.add_document(section.header.modality, section.term_ids)
        return path
