"""Creating, opening and writing to a store."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from inspect import isfunction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from coocdb.errors import StaleSnapshotError, UsageError
from coocdb.ingest.report import AddReport, RemoveReport
from coocdb.progress import Progress
from coocdb.query.generation import Generation
from coocdb.query.results import Batch
from coocdb.query.view import is_encodable
from coocdb.reader import Reader
from coocdb.resources import DEFAULT_MEMORY, Resources
from coocdb.settings import DEFAULT_WINDOW, Settings, TokenizerFunction, name_of_tokenizer
from coocdb.storage.catalog import Catalog, create_catalog
from coocdb.storage.folder import ASK_THE_CATALOG, StoreFolder
from coocdb.storage.integrity import CheckReport, check_store
from coocdb.storage.transaction import write_transaction

if TYPE_CHECKING:
    from coocdb.corpus.finding import FoundFiles
    from coocdb.corpus.objects import Document
    from coocdb.ingest.addition import Addition
    from coocdb.interchange.selection import ExportReport

PathLike: TypeAlias = str | os.PathLike[str]
WordList: TypeAlias = Iterable[str] | PathLike

MAX_ATTEMPTS = 5


def _asking_again(store: type[Reader]) -> Any:
    """Make each query start over if a removal overtakes it, as a store has no snapshot for its caller to renew."""

    def patient(query: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(query)
        def ask(*arguments: Any, **options: Any) -> Any:
            for _ in range(MAX_ATTEMPTS - 1):
                try:
                    return query(*arguments, **options)
                except StaleSnapshotError:
                    if any(isinstance(one, Iterator) for one in (*arguments, *options.values())):
                        raise  # it is used up
            return query(*arguments, **options)

        return ask

    for name, query in vars(Reader).items():
        if isfunction(query) and name not in vars(store) and (not name.startswith("_") or name == "__contains__"):
            setattr(store, name, patient(query))
    return store


@_asking_again
class Store(Reader):
    """An open store. Each call answers from the latest commit of any process. Threads may share it.

    A write is all or nothing, and one writer works at a time: another gets StoreLockedError.
    `memory` is the budget for counting, `jobs` the number of threads, and `progress` draws bars on standard error.

    Words pass through the store's normalization. A pair's `measure` is one of count, pmi, ppmi, npmi, conditional,
    logdice, g2 and t_score, on `counts` "tf" or "df". For pmi and ppmi, `shift` is s in PMI - ln s, and `smoothing` is
    the power of the second word's marginal. `min_count` bounds pairs and `min_frequency` bounds terms.
    `modality` defaults to the main one.
    """

    def __init__(self, path: PathLike, tokenizer: TokenizerFunction | None = None) -> None:
        self._catalog = Catalog(StoreFolder(path))
        self._announced = self._catalog.folder.watch()
        self._generation: Generation | None = None
        self._closed = False
        self._tokenizer = tokenizer
        if tokenizer is not None and (name := name_of_tokenizer(tokenizer)) != self.settings.tokenizer:
            self.close()
            raise UsageError(
                f"{self.path} was tokenized by {self.settings.tokenizer}, not {name}. Give that one or none."
            )

    def __repr__(self) -> str:
        return f"<coocdb.Store {self.path}>"

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Store, (self.path,)  # another process opens the store for itself

    @property
    def path(self) -> Path:
        """The store's folder."""
        return self._catalog.folder.path

    @property
    def settings(self) -> Settings:
        """Window, tokenizer and the rest that was fixed at creation."""
        return self._catalog.settings

    def _current(self) -> Generation:
        generation = self._generation
        if generation is None or generation.number != self._announced[0]:
            manifest = self._open_catalog().manifest()
            if generation is None or generation.number != manifest.generation:
                # Threads may race here. Each gets a current generation, and a stale one is replaced at the next call.
                generation = Generation(self._catalog, manifest, generation.segments if generation else ())
                self._generation = generation
        return generation

    def _open_catalog(self) -> Catalog:
        if self._closed:
            raise UsageError(f"The store {self.path} is closed. Open it again.")
        return self._catalog

    def close(self) -> None:
        self._closed, self._generation, self._announced = True, None, [ASK_THE_CATALOG]
        self._catalog.close()

    def add(
        self,
        documents: Iterable["Document"],
        name: str | None = None,
        *,
        modality: str | None = None,
        replace: bool = False,
        compact: bool = False,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
    ) -> AddReport:
        """Add documents, each a text or a list of tokens. The iterable is read once.

        A batch with a `name` is added only once, so a retry is safe; `replace` puts it in the place of
        the batch of that name. Unnamed documents are always added.
        """
        with self._addition(name, Resources.of(memory, jobs, progress), {"modality": modality}, replace) as addition:
            addition.take_documents(documents)
            return addition.commit(compact)

    def add_matrix(
        self,
        matrix: Any,
        vocabulary: Iterable[str] | Mapping[str, int],
        name: str | None = None,
        *,
        modality: str | None = None,
        replace: bool = False,
        compact: bool = False,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
    ) -> AddReport:
        """Add the rows of a scipy document-term matrix as bags, which have no word order and so give no pairs."""
        from coocdb.corpus.bags import DocumentTermMatrix

        with self._addition(name, Resources.of(memory, jobs, progress), {"modality": modality}, replace) as addition:
            addition.take_matrix(DocumentTermMatrix(matrix, vocabulary))
            return addition.commit(compact)

    def add_files(
        self,
        files: "Iterable[PathLike] | PathLike | FoundFiles",
        name: str | None = None,
        *,
        allow_repeats: bool = False,
        replace: bool = False,
        compact: bool = False,
        scheduler: Any = None,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
        **options: Any,
    ) -> AddReport:
        """Add files, folders, globs or URLs; "-" is standard input. `options` are those of `coocdb add`, such as
        `format`, `unit`, `text_field`, `field`, `tag_field`, `encoding`, `ordered` and `skip_bad`.

        Content that the store has is skipped and reported, and of a file that has grown only the new lines are added.
        `replace` removes the batch of this `name`, and the old content of files that changed, in the same commit.
        `scheduler` is a Dask client or address whose workers do the counting.
        """
        from coocdb.corpus.finding import FoundFiles, find_files
        from coocdb.corpus.options import ReadOptions

        found = files if isinstance(files, FoundFiles) else find_files(files, ReadOptions.of(options))
        with self._addition(
            name, Resources.of(memory, jobs, progress), options, replace, allow_repeats, scheduler
        ) as addition:
            addition.take_files(found)
            return addition.commit(compact)

    @contextmanager
    def _addition(
        self,
        name: str | None,
        resources: Resources,
        options: dict[str, Any],
        replace: bool,
        allow_repeats: bool = False,
        scheduler: Any = None,
    ) -> Iterator["Addition"]:
        from coocdb.corpus.options import ReadOptions
        from coocdb.ingest.addition import Addition

        arguments = resources, name, ReadOptions.of(options), self._tokenizer, allow_repeats, replace
        with write_transaction(self._open_catalog(), resumable=True) as transaction:
            if scheduler is None:
                yield Addition(transaction, *arguments)
                return
            from coocdb.ingest.cluster import ClusterAddition, connected

            with connected(scheduler) as client:
                yield ClusterAddition(client, transaction, *arguments)

    def remove(
        self,
        *batches: int | PathLike,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
    ) -> RemoveReport:
        """Take out batches, by name or id, or files, by path. The store then equals one built without them."""
        from coocdb.ingest.removal import remove

        resources = Resources.of(memory, jobs, progress)
        with write_transaction(self._open_catalog()) as transaction:
            return remove(transaction, batches, resources)

    def merge(
        self,
        *others: "PathLike | Store",
        allow_repeats: bool = False,
        compact: bool = False,
        memory: int | str = DEFAULT_MEMORY,
        jobs: int | None = None,
        progress: bool = False,
    ) -> AddReport:
        """Add all that other stores with the same settings hold, but for the sources that this one has."""
        from coocdb.ingest.store_merge import StoreMerge

        resources = Resources.of(memory, jobs, progress)
        with write_transaction(self._open_catalog()) as transaction:
            merge = StoreMerge(transaction, resources, allow_repeats)
            for other in others:
                with Store(other.path if isinstance(other, Store) else other) as opened:
                    merge.take(opened._catalog)
            return merge.commit(compact)

    def backup(self, destination: PathLike, *, progress: bool = False) -> int:
        """Copy the latest generation to a new or empty folder, and return its number. Writers may go on meanwhile."""
        from coocdb.storage.backup import back_up

        return back_up(self._open_catalog(), StoreFolder(destination).path, Progress(progress))

    @property
    def is_extract(self) -> bool:
        """Whether this is a read-only copy that `extract` made, in which a pair that was cut counts as never seen."""
        return self._catalog.is_extract

    def export(
        self,
        out: PathLike,
        format: str | None = None,
        measure: str = "count",
        counts: str = "tf",
        *,
        min_count: int = 1,
        min_df: int | None = None,
        min_frequency: float = 0,
        vocabulary: WordList | None = None,
        shift: float = 1,
        smoothing: float = 1,
        modality: str | None = None,
        overwrite: bool = False,
        jobs: int | None = None,
        progress: bool = False,
    ) -> "ExportReport":
        """Write the pairs as bigartm (a folder), glove, npz, mtx, tsv, parquet or vw; by default as `out` ends.

        The files appear whole or not at all. `min_df` takes the place of `min_count` in BigARTM's df files.
        """
        from coocdb.interchange.export import export
        from coocdb.interchange.selection import Selection

        resources = Resources.of(jobs=jobs, progress=progress)
        selection = Selection(self._current(), min_count, min_frequency, vocabulary, resources)
        path = Path(out).expanduser()
        return export(selection, path, format, measure, counts, shift, smoothing, modality, min_df, overwrite)

    def extract(
        self,
        destination: PathLike,
        *,
        min_count: int = 1,
        shift: float | None = None,
        counts: str = "tf",
        min_frequency: float = 0,
        vocabulary: WordList | None = None,
        jobs: int | None = None,
        progress: bool = False,
    ) -> "ExportReport":
        """Make a read-only store without the text, in which the pairs that are kept score as they do here.

        A `shift` of s keeps the pairs with PMI above ln s. It and `min_count` go by `counts`.
        """
        from coocdb.interchange.extract import extract
        from coocdb.interchange.selection import Selection

        resources = Resources.of(jobs=jobs, progress=progress)
        selection = Selection(self._current(), min_count, min_frequency, vocabulary, resources)
        return extract(selection, Path(destination).expanduser(), counts, shift)

    def compact(self, *, jobs: int | None = None, progress: bool = False) -> None:
        """Merge all segments into one. Answers stay the same, and come faster."""
        from coocdb.storage.merge import merge_all

        resources = Resources.of(jobs=jobs, progress=progress)
        with write_transaction(self._open_catalog()) as transaction:
            if len(live := transaction.live_segments()) > 1:
                transaction.commit([merge_all(live, transaction.folder.segments, resources)])

    def check(self) -> CheckReport:
        """Verify every file, and that the catalog and the segments agree."""
        return check_store(self._open_catalog())

    def batches(self) -> list[Batch]:
        """The additions so far, oldest first."""
        return [Batch(*row) for row in self._open_catalog().batches()]

    def listed_words(self) -> list[str]:
        """The vocabulary or stop list that the store was created with; `settings.word_list` says which."""
        return self._open_catalog().listed_words()


def create(
    path: PathLike,
    window: int = DEFAULT_WINDOW,
    *,
    tokenizer: str | TokenizerFunction = "words",
    lowercase: bool | None = None,
    vocabulary: WordList | None = None,
    stop_words: WordList | None = None,
    keep_documents: bool = True,
) -> Store:
    """Create a store in a new or empty folder. These settings never change.

    `window` is a radius in tokens. `lowercase` defaults to True for the "words" tokenizer, False for "whitespace"
    and for a callable, which takes a document's text and returns its tokens. The store records only its name.
    A `vocabulary` or `stop_words`, as words or as a file's path, limits the pairs; other words keep their positions.
    """
    kind: Literal["vocabulary", "stop_words"] | None
    kind = "vocabulary" if vocabulary is not None else "stop_words" if stop_words is not None else None
    lowercase = tokenizer == "words" if lowercase is None else bool(lowercase)
    settings = Settings(window, name_of_tokenizer(tokenizer), lowercase, bool(keep_documents), kind)
    create_catalog(StoreFolder(path), settings, words_to_list(settings, vocabulary, stop_words))
    return Store(path, tokenizer if callable(tokenizer) else None)


def open(path: PathLike, *, tokenizer: TokenizerFunction | None = None) -> Store:
    """Open an existing store. One that was created with a callable tokenizer needs it again only to add text."""
    return Store(path, tokenizer)


def words_to_list(settings: Settings, vocabulary: WordList | None, stop_words: WordList | None) -> set[str]:
    """The terms that the catalog lists: the vocabulary less the stop words, or else the stop words."""
    stopped = _normalized(settings, () if stop_words is None else stop_words)
    if vocabulary is None:
        return stopped
    if allowed := _normalized(settings, vocabulary) - stopped:
        return allowed
    raise UsageError("The vocabulary is empty, so no pair would be counted. Leave it out to count all words.")


def _normalized(settings: Settings, words: WordList) -> set[str]:
    if isinstance(words, str | os.PathLike):
        from coocdb.corpus.files import read_word_list

        words = read_word_list(words)
    listed: Sequence[str] = list(words)
    for word in listed:
        if not isinstance(word, str) or not is_encodable(word):
            raise UsageError(f"A word list holds text, not {word!r}.")
    return set(map(settings.normalize, listed)) - {""}
