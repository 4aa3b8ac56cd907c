"""Notes of an addition's finished runs, by which it resumes after being killed."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from coocdb.disk import disk_errors, file_digest


def finished_run_files(folder: Path) -> list[Path]:
    return [path for note in folder.glob("*.done") for path in (note, note.with_suffix(".mdb"))]


class FinishedRuns:
    """A note lies beside its run, and holds the digests of the run's input and of the run.

    Nothing here is synced: a run that a power cut spoiled fails its digest and is counted again.
    """

    def __init__(self, folder: Path) -> None:
        self.n_reused = 0
        self._left: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        with disk_errors(folder):
            for note in folder.glob("*.done"):
                input_digest, _, digest = note.read_text("latin-1").partition(" ")
                self._left[input_digest].append((note.with_suffix(".mdb"), digest))

    def note(self, input_digest: str, run: Path) -> None:
        with disk_errors(run):
            run.with_suffix(".done").write_text(f"{input_digest} {file_digest(run)}")

    def take(self, input_digest: str) -> Path | None:
        """A whole run that an earlier attempt wrote for this input. Each is given out once."""
        while self._left.get(input_digest):
            run, digest = self._left[input_digest].pop()
            with suppress(OSError, ValueError):
                if file_digest(run) == digest:
                    return run
        return None
