"""One addition, from its sources to its commit."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import insert, select

from coocdb.arrays import whole_if_possible
from coocdb.corpus.chunk import Chunk, ChunkJob
from coocdb.corpus.files import InputFile
from coocdb.corpus.lexicon import Strings
from coocdb.corpus.objects import Document, plain_documents, read_objects
from coocdb.corpus.text import read_lines
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import SourceConflictError, UsageError
from coocdb.ingest.report import AddReport
from coocdb.ingest.run import RunContext
from coocdb.ingest.run_series import RunSeries
from coocdb.ingest.sources import Source, SourceRegistry, with_digest
from coocdb.resources import Resources
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog
from coocdb.storage.merge import merge_runs
from coocdb.storage.merge_policy import first_to_merge
from coocdb.storage.transaction import Transaction

_MAX_CHUNK_BYTES = 2 << 20


class Addition:
    """Take documents or files, then `commit`."""

    def __init__(
        self, catalog: Catalog, transaction: Transaction, resources: Resources, name: str | None, allow_repeats: bool
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise UsageError(f"A batch name must be printable text, not {name!r}.")
        self._catalog = catalog
        self._transaction = transaction
        self._resources = resources
        self._name = name
        self._allow_repeats = allow_repeats
        self._known_batch_id = transaction.connection.scalar(
            select(schema.batches.c.id).where(schema.batches.c.name == name, schema.batches.c.name.is_not(None))
        )
        self._sources = SourceRegistry(transaction, allow_repeats, allow_changes=name is not None)
        self._context = RunContext(catalog.settings, Strings.of(catalog.listed_words()), transaction, resources)
        self._runs = RunSeries(self._context)
        self._tokenizer = Tokenizer(catalog.settings)
        self._chunk_bytes = max(64, min(_MAX_CHUNK_BYTES, resources.budget_bytes // (64 * resources.jobs)))
        self._report = AddReport(batch=name)
        self._tokens_by_modality: dict[str, float] = defaultdict(float)
        self._n_positions = 0

    def take_documents(self, documents: Iterable[Document]) -> None:
        source = self._sources.new_source(None, {"format": "python"})
        plain = plain_documents(documents)
        if self._name is not None:
            plain = with_digest(plain, source)
        if self._known_batch_id is not None:
            deque(plain, maxlen=0)
            known = select(schema.sources.c.digest).where(schema.sources.c.batch_id == self._known_batch_id)
            if self._allow_repeats or list(self._transaction.connection.scalars(known)) != [source.digest]:
                raise self._name_conflict()
            self._report.skipped.append(str(self._name))
            return
        self._sources.register(source)
        total = len(documents) if isinstance(documents, Sequence) else None
        with self._resources.progress.bar("Reading", total, "documents") as advance:
            jobs = read_objects(plain, self._tokenizer, self._chunk_bytes)
            self._count(((source, job) for job in jobs), advance)

    def take_files(self, files: Sequence[InputFile]) -> None:
        sizes = [file.n_bytes for file in files if file.n_bytes is not None]
        with self._resources.progress.bar(
            "Reading", sum(sizes) / 1e6 if len(sizes) == len(files) else None, "MB"
        ) as advance:
            self._count(job for file in files for job in self._file_jobs(file, advance))

    def _file_jobs(self, file: InputFile, advance: Callable[[float], None]) -> Iterator[tuple[Source, ChunkJob]]:
        with self._sources.open(file, {"format": "text"}) as content:
            if content is None:
                self._report.skipped.append(file.name)
                advance((file.n_bytes or 0) / 1e6)
                return
            if self._known_batch_id is not None:
                if content.peek():
                    raise self._name_conflict()
                return
            shown = 0
            for job in read_lines(content.read, file.name, self._tokenizer, self._chunk_bytes, content.first_line):
                advance(((done := content.stored_bytes_read()) - shown) / 1e6)
                shown = done
                yield content.source, job

    def _name_conflict(self) -> SourceConflictError:
        return SourceConflictError(
            f"The store already has a batch named {self._name!r}, and this is not a repeat of it to skip. "
            "Choose a new name (--name)."
        )

    def _count(
        self, jobs: Iterable[tuple[Source, ChunkJob]], advance: Callable[[float], None] = lambda documents: None
    ) -> None:
        def encode(job: tuple[Source, ChunkJob]) -> tuple[Source, int, Chunk]:
            chunk = job[1]()
            return job[0], chunk.n_documents, chunk.without_empty()

        long_document_has_tokens = False
        for source, n_read, chunk in self._resources.map(encode, jobs):
            if chunk.unfinished:
                long_document_has_tokens |= chunk.n_documents > 0
            else:
                n_documents = max(chunk.n_documents, int(long_document_has_tokens))
                long_document_has_tokens = False
                source.documents += n_documents
                self._report.empty_documents += n_read - n_documents
                advance(n_read)
            for fields in chunk.fields:
                modality = fields.modality or self._context.main_modality
                n_tokens = fields.n_tokens
                source.tokens += n_tokens
                self._tokens_by_modality[modality] += n_tokens
                self._report.dropped_tokens += fields.n_dropped
                self._n_positions += len(fields.ids)
                if fields.weights is not None and modality not in self._report.bags:
                    self._report.bags.append(modality)
            self._runs.add(chunk, source.id)

    def commit(self, compact: bool) -> AddReport:
        transaction, report = self._transaction, self._report
        sources = [source for source in self._sources.added if source.documents]
        _, live = self._catalog.open_segments(transaction.manifest)
        n_kept = 0 if compact else first_to_merge([segment.n_positions for segment in live], self._n_positions)
        if sources or (compact and len(live) > 1):
            runs = self._runs.finish(will_be_merged=n_kept < len(live))
            segment = merge_runs(live[n_kept:], runs, self._resources)
            if sources:
                self._record(sources)
            largest = max(sorted(self._tokens_by_modality), key=self._tokens_by_modality.__getitem__, default=None)
            transaction.commit(n_kept, segment, largest)
        report.documents = sum(source.documents for source in sources)
        report.tokens = whole_if_possible(sum(source.tokens for source in sources))
        report.generation = transaction.manifest.generation
        return report

    def _record(self, sources: list[Source]) -> None:
        connection = self._transaction.connection
        added_at = datetime.now(UTC).isoformat(timespec="seconds")
        batch_id = connection.execute(insert(schema.batches).values(name=self._name, added_at=added_at)).lastrowid
        connection.execute(insert(schema.sources), [vars(source) | {"batch_id": batch_id} for source in sources])
