"""One addition, from its sources to its commit."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import insert, select

from coocdb.arrays import whole_if_possible
from coocdb.corpus.bags import DocumentTermMatrix
from coocdb.corpus.chunk import ChunkJob
from coocdb.corpus.files import Content
from coocdb.corpus.finding import FoundFiles, open_in_turn
from coocdb.corpus.formats import reader_for
from coocdb.corpus.lexicon import Strings
from coocdb.corpus.objects import Document, plain_documents, read_objects
from coocdb.corpus.options import ReadOptions
from coocdb.corpus.reading import Reading
from coocdb.corpus.records import further_fields
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.errors import InputError, SourceConflictError, UsageError
from coocdb.ingest.report import AddReport
from coocdb.ingest.run import RunContext
from coocdb.ingest.run_series import RunSeries
from coocdb.ingest.shared_chunks import SourceJob, encode_group, in_groups
from coocdb.ingest.sources import SOURCE_COLUMNS, Source, SourceRegistry, with_digest
from coocdb.resources import Resources
from coocdb.settings import DEFAULT_MODALITY, TokenizerFunction
from coocdb.storage import schema
from coocdb.storage.catalog import Catalog
from coocdb.storage.merge import merge_runs
from coocdb.storage.merge_policy import first_to_merge
from coocdb.storage.transaction import Transaction

_MAX_CHUNK_BYTES = 2 << 20


class Addition:
    """Take documents or files, then `commit`."""

    def __init__(
        self,
        catalog: Catalog,
        transaction: Transaction,
        resources: Resources,
        name: str | None,
        allow_repeats: bool,
        options: ReadOptions,
        tokenizer: TokenizerFunction | None = None,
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
        # The main modality may be a further field that outweighed the text in the first addition.
        has_default = DEFAULT_MODALITY in transaction.manifest.modality_ids
        self._reading = Reading(
            options,
            Tokenizer(catalog.settings, tokenizer),
            max(64, min(_MAX_CHUNK_BYTES, resources.budget_bytes // (64 * resources.jobs))),
            options.modality or (DEFAULT_MODALITY if has_default else self._context.main_modality),
            transaction.folder.segments,
        )
        self._report = AddReport(batch=name)
        self._tokens_by_modality: dict[str, float] = defaultdict(float)
        self._n_positions = 0

    def take_documents(self, documents: Iterable[Document]) -> None:
        source, reading = self._sources.new_source(None, {"format": "python"}), self._reading
        plain = plain_documents(documents)
        if self._name is not None:
            plain = with_digest(plain, source)
        if self._known_batch_id is not None:
            deque(plain, maxlen=0)
        jobs = read_objects(plain, reading.tokenizer, reading.chunk_bytes, reading.modality)
        self._take_objects(source, jobs, len(documents) if isinstance(documents, Sequence) else None)

    def take_matrix(self, matrix: DocumentTermMatrix) -> None:
        source, reading = self._sources.new_source(None, {"format": "matrix"}), self._reading
        source.digest = None if self._name is None else matrix.digest()
        jobs = matrix.jobs(reading.tokenizer, reading.modality, reading.chunk_bytes)
        self._take_objects(source, jobs, matrix.n_documents)

    def _take_objects(self, source: Source, jobs: Iterable[ChunkJob], n_documents: int | None) -> None:
        if self._known_batch_id is not None:
            known = select(schema.sources.c.digest).where(schema.sources.c.batch_id == self._known_batch_id)
            if self._allow_repeats or list(self._transaction.connection.scalars(known)) != [source.digest]:
                raise self._name_conflict()
            self._report.skipped.append(str(self._name))
            return
        self._sources.register(source)
        with self._resources.progress.bar("Reading", n_documents, "documents") as advance:
            self._count(((source, job) for job in jobs), advance)

    def take_files(self, found: FoundFiles) -> None:
        reading, report = self._reading, self._report
        sizes = [file.n_bytes for file in found.files if file.n_bytes is not None]
        total = sum(sizes) / 1e6 if len(sizes) == len(found.files) else None
        contents = open_in_turn(found.files, reading.options, self._resources.jobs, reading.scratch)
        with closing(contents), self._resources.progress.bar("Reading", total, "MB") as advance:
            self._count(job for content in contents for job in self._file_jobs(content, advance))
        modalities = {*self._tokens_by_modality, *self._transaction.manifest.modality_ids}
        for column in further_fields(reading.options):
            if self._n_positions and column.modality not in modalities:
                raise InputError(f"No record has tokens in the field {column.name!r}. Check its name, or leave it out.")
        report.bad_records, report.first_bad_records = reading.n_bad, [message for *_, message in reading.first_bad]
        report.notes += reading.notes.values()
        if found.left_out:
            report.notes.append(
                f"Left out {len(found.left_out):,} of the folders' files, such as {found.left_out[0]}, "
                "for an extension of no known format. --format reads every file."
            )

    def _file_jobs(self, content: Content, advance: Callable[[float], None]) -> Iterator[SourceJob]:
        reader, shown = reader_for(content, self._reading), 0
        new = self._sources.open(reader)
        if new is None:
            self._report.skipped.append(content.file.name)
        elif self._known_batch_id is not None:
            if new.peek():
                raise self._name_conflict()
        else:
            self._report.formats[reader.format] = self._report.formats.get(reader.format, 0) + 1
            for job in reader.jobs(new.read, new.first_line):
                advance(((done := content.stored_bytes_read()) - shown) / 1e6)
                shown = done
                yield new.source, job
        advance(((content.file.n_bytes or shown) - shown) / 1e6)

    def _name_conflict(self) -> SourceConflictError:
        return SourceConflictError(
            f"The store already has a batch named {self._name!r}, and this is not a repeat of it to skip. "
            "Choose a new name (--name)."
        )

    def _count(self, jobs: Iterable[SourceJob], advance: Callable[[float], None] = lambda documents: None) -> None:
        long_document_has_tokens = False
        for shared in self._resources.map(encode_group, in_groups(jobs, self._reading.chunk_bytes)):
            chunk = shared.chunk
            for source, n_documents, n_tokens in shared.shares:
                source.tokens += n_tokens
                if chunk.unfinished:
                    long_document_has_tokens |= n_documents > 0
                else:
                    n_documents, long_document_has_tokens = max(n_documents, int(long_document_has_tokens)), False
                    source.documents += n_documents
                    self._report.empty_documents -= n_documents
            if not chunk.unfinished:
                self._report.empty_documents += shared.n_read
                advance(shared.n_read)
            for fields in chunk.fields:
                modality = fields.modality or self._context.main_modality
                self._tokens_by_modality[modality] += fields.n_tokens
                self._report.dropped_tokens += fields.n_dropped
                self._n_positions += len(fields.ids)
                if fields.weights is not None and modality not in self._report.bags:
                    self._report.bags.append(modality)
            shared.add_to(self._runs)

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
        connection.exec_driver_sql(
            f"INSERT INTO sources (batch_id, {', '.join(SOURCE_COLUMNS)}) VALUES (?{', ?' * len(SOURCE_COLUMNS)})",
            [(batch_id, *source.row()) for source in sources],
        )
