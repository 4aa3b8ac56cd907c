"""Every error that coocdb raises on purpose. A message names the cause and the remedy."""


class CoocdbError(Exception):
    """The root of coocdb's errors."""


class UsageError(CoocdbError, ValueError):
    """An argument or setting that cannot work."""


class InputError(CoocdbError):
    """A file or document that cannot be read."""


class SourceConflictError(CoocdbError):
    """A known path or batch name that now has other content."""


class StoreNotFoundError(CoocdbError):
    """A path that holds no store."""


class StoreExistsError(CoocdbError):
    """A path where a store cannot be created because something is there."""


class StoreLockedError(CoocdbError):
    """Another writer is at work."""


class StorageError(CoocdbError):
    """The disk refused a read or a write."""


class CorruptStoreError(CoocdbError):
    """Stored bytes that are missing or differ from what was written."""


class FormatVersionError(CoocdbError):
    """A store written by a newer coocdb."""


class StaleSnapshotError(CoocdbError):
    """A snapshot that needs words which have since been removed."""


class ClusterError(CoocdbError):
    """A Dask cluster that cannot be reached or cannot finish."""


class DocumentsNotKeptError(CoocdbError):
    """A feature that needs the text, in a store that holds counts only."""


class UnknownTermError(CoocdbError, KeyError):
    """A word that the store has never seen."""

    def __init__(self, word: str, modality: str) -> None:
        super().__init__(word, modality)
        self.word = word
        self.modality = modality

    def __str__(self) -> str:
        return f"The store has no term {self.word!r} in modality {self.modality!r}."


def install_hint(extra: str) -> str:
    return f'In coocdb\'s folder, run: pip install ".[{extra}]"'
