"""Running readers' jobs into runs, and keeping count of what passes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from coocdb.ingest.run_series import RunSeries
from coocdb.ingest.shared_chunks import SourceJob, encode_group, in_groups


@dataclass
class Tally:
    n_positions: int = 0
    empty_documents: int = 0
    dropped_tokens: int = 0
    tokens_by_modality: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    bags: dict[str, None] = field(default_factory=dict)  # in the order met

    def count(self, jobs: Iterable[SourceJob], runs: RunSeries, advance: Callable[[float], None] | None = None) -> None:
        """Also adds to each source's documents and tokens."""
        resources, long_document_has_tokens = runs.context.resources, False
        for chunk, n_read, shares in resources.map(encode_group, in_groups(jobs, resources.chunk_bytes)):
            for source, n_documents, n_tokens in shares:
                source.tokens += n_tokens
                if chunk.unfinished:
                    long_document_has_tokens |= n_documents > 0
                else:
                    n_documents, long_document_has_tokens = max(n_documents, int(long_document_has_tokens)), False
                    source.documents += n_documents
                    self.empty_documents -= n_documents
            if not chunk.unfinished:
                self.empty_documents += n_read
                if advance:
                    advance(n_read)
            for fields in chunk.fields:
                modality = fields.modality or runs.context.main_modality
                self.tokens_by_modality[modality] += fields.n_tokens
                self.dropped_tokens += fields.n_dropped
                self.n_positions += len(fields.ids)
                if fields.weights is not None:
                    self.bags[modality] = None
            runs.add(chunk, [(share.source.id, share.n_documents) for share in shares if share.n_documents])

    def include(self, other: "Tally") -> None:
        self.n_positions += other.n_positions
        self.empty_documents += other.empty_documents
        self.dropped_tokens += other.dropped_tokens
        self.bags |= other.bags
        for modality, n_tokens in other.tokens_by_modality.items():
            self.tokens_by_modality[modality] += n_tokens
