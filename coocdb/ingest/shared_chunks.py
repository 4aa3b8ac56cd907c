"""Letting many small sources share a chunk, because a chunk's fixed cost is that of thousands of tokens."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from coocdb.arrays import offsets_of
from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.draft import Draft, DraftJob
from coocdb.ingest.sources import Source

SourceJob: TypeAlias = tuple[Source, ChunkJob]
_JOB_BYTES = 256  # what a waiting job takes besides its text


class Share(NamedTuple):
    """A source's consecutive documents in a chunk."""

    source: Source
    n_documents: int  # with tokens
    n_tokens: float


class SharedChunk(NamedTuple):
    chunk: Chunk  # without empty documents
    n_read: int
    shares: list[Share]


def in_groups(jobs: Iterable[SourceJob], chunk_bytes: int) -> Iterator[list[SourceJob]]:
    group: list[SourceJob] = []
    n_bytes = 0
    for source, job in jobs:
        size = job.n_bytes + _JOB_BYTES if isinstance(job, DraftJob) else chunk_bytes
        if group and n_bytes + size > chunk_bytes:
            yield group
            group, n_bytes = [], 0
        group.append((source, job))
        n_bytes += size
        if n_bytes >= chunk_bytes:
            yield group
            group, n_bytes = [], 0
    if group:
        yield group


def encode_group(group: list[SourceJob]) -> SharedChunk:
    if len(group) == 1:
        ((source, job),) = group
        whole = job()
        chunk = whole.without_empty()
        share = Share(source, chunk.n_documents, sum(fields.n_tokens for fields in chunk.fields))
        return SharedChunk(chunk, whole.n_documents + whole.n_absent, [share])
    draft, borders = Draft(), [0]
    for _, job in group:
        assert isinstance(job, DraftJob)
        job.fill(draft)
        borders.append(draft.n_documents)
        tokenizer = job.tokenizer
    whole = draft.encode(tokenizer)
    positions, tokens = np.zeros((2, whole.n_documents), np.int64)
    for fields in whole.fields:
        np.add.at(positions, fields.documents, np.diff(fields.ends, prepend=0))
        np.add.at(tokens, fields.documents, np.diff(fields.ends, prepend=0))
        if fields.n_dropped:
            dropped = np.flatnonzero(fields.terms.are_empty()[fields.ids])
            np.subtract.at(tokens, fields.documents[fields.ends.searchsorted(dropped, "right")], 1)
    counts = (np.diff(offsets_of(values)[borders]).tolist() for values in (positions > 0, tokens))
    shares = list(map(Share, (source for source, _ in group), *counts))
    return SharedChunk(whole.without_empty(), whole.n_documents, shares)
