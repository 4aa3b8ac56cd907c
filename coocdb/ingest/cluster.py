"""An addition that a Dask cluster counts. The driver handles names, vocabularies and totals, and never the text."""

import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from coocdb.corpus.files import InputFile
from coocdb.disk import disk_errors, sync_file
from coocdb.errors import ClusterError, UsageError, install_hint
from coocdb.ingest import cluster_tasks as tasks
from coocdb.ingest.addition import Addition
from coocdb.ingest.cluster_tasks import Brief, Counted, Split, Survey
from coocdb.ingest.sources import Cut, Source
from coocdb.ingest.term_entry import enter_section
from coocdb.storage.catalog import SegmentEntry
from coocdb.storage.merge_policy import MAX_OPEN_INPUTS
from coocdb.storage.segment import Segment

_MAX_TASK_BYTES = 1 << 30  # what a lost worker can cost
_WORKER_WAIT_SECONDS = 60


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A Dask client: the one given, or a new one for an address or a cluster."""
    try:
        import distributed
    except ImportError:
        raise UsageError(f"A cluster needs Dask. {install_hint('cluster')}") from None
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"Cannot reach the scheduler {scheduler}: {error}. Is `dask scheduler` running?") from None
    with client:
        yield client


class ClusterAddition(Addition):
    def __init__(self, client: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        try:
            client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise ClusterError("The scheduler has no workers. Start some with `dask worker ADDRESS`.") from None
        threads = list(client.nthreads().values()) or [1]
        context, reading = self._context, self._reading
        # A folder of their own, which the sweep removes: tasks that outlive the addition then fail and leave nothing.
        folder = context.folder / f"{secrets.token_hex(8)}.work"
        with disk_errors(folder):
            folder.mkdir()
        self._client, self._n_slots = client, sum(threads)
        self._paths: list[Path] = []
        self._brief = Brief(
            context.settings,
            context.listed_words,
            context.main_modality,
            reading.modality,
            replace(reading.options, uci_vocabulary=_absolute(reading.options.uci_vocabulary)),
            reading.tokenizer.function,
            folder,
            max(1024, context.resources.budget_bytes // max(threads)),
        )

    def _each(self, title: str, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """Run tasks side by side, and yield their results in order."""
        import distributed

        futures = [self._client.submit(function, *one, pure=False) for one in arguments][::-1]
        try:
            with self._context.resources.progress.bar(title, len(futures), "tasks") as advance:
                while futures:
                    yield futures[-1].result()
                    futures.pop()
                    advance(1)
        except (distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError) as error:
            raise ClusterError(f"The cluster gave up: {error}. Check the workers' memory and logs.") from None
        finally:
            self._client.cancel(futures)

    def _count_files(self, files: Sequence[InputFile]) -> None:
        brief, files = self._brief, list(map(_for_workers, files))
        groups = _in_groups(files, [file.n_bytes or _MAX_TASK_BYTES for file in files], 4 * self._n_slots)
        surveyed = self._each("Surveying", tasks.survey_files, ((brief, group) for group in groups))
        splits = [split for surveys in surveyed for survey in surveys for split in self._new_splits(survey)]
        sizes = [(split.stop - split.start.byte) for split in splits]
        n_tasks = self._n_slots * -(-sum(sizes) // (self._n_slots * _MAX_TASK_BYTES))
        joined = [_joined(group) for group in _in_groups(splits, sizes, n_tasks)]
        results = self._each("Counting", tasks.count_splits, ((brief, group) for group in joined))
        for group, counted in zip(joined, results, strict=True):
            self._take_counted(group, counted)

    def _start_of(self, file: InputFile, related: Sequence[Source], allow_changes: bool) -> Cut | None:
        (start,) = self._each(
            "Comparing", tasks.find_start, [(self._brief, _for_workers(file), related, allow_changes)]
        )
        return start

    def _new_splits(self, survey: Survey) -> list[Split]:
        """Register a file's source, and cut what is new of it as finely as it allows."""
        source, related = survey.source, self._sources.related(survey.source)
        start = self._start_of(survey.file, related, self._allows_changes) if related else survey.cuts[0]
        has_more = None if start is None else start.byte < source.end_byte
        if not self._admits(source, survey.file, survey.format, has_more) or start is None:
            return []
        source.start_byte = start.byte
        cuts = [
            start,
            *(cut for cut in survey.cuts if start.byte < cut.byte < source.end_byte),
            Cut(source.end_byte, 0),
        ]
        survey = survey._replace(cuts=[])
        return [Split(survey, cut, following.byte) for cut, following in pairwise(cuts)]

    def _take_counted(self, splits: list[Split], counted: Counted) -> None:
        self._tally.include(counted.tally)
        self._reading.findings.include(counted.findings)
        for split, part in zip(splits, counted.sources, strict=True):
            source = split.survey.source
            source.documents, source.tokens = source.documents + part.documents, source.tokens + part.tokens
            source.options = part.options
        for path in counted.runs:
            term_ids = [
                enter_section(self._context.terms, one, counted.vocabularies[one.header.modality].take(one.term_ids))
                for one in Segment(path).sections
            ]
            with disk_errors(path):
                np.savez(tasks.labels_path(path), *term_ids)
            self._paths.append(path)

    def _merged(self, live: Sequence[Segment]) -> SegmentEntry:
        brief, paths = self._brief, [*(segment.path for segment in live), *self._paths]
        while len(paths) > MAX_OPEN_INPUTS:
            groups = [paths[start : start + MAX_OPEN_INPUTS] for start in range(0, len(paths), MAX_OPEN_INPUTS)]
            paths = self._merge_away(paths, ((brief, group) for group in groups))
        n_shares = min(self._n_slots, MAX_OPEN_INPUTS)
        shares = self._merge_away(paths, ((brief, paths, share, n_shares) for share in range(n_shares)))
        (entry,) = self._each("Joining", tasks.finish_segment, [(shares,)])
        final = self._transaction.folder.segment(entry.name)
        with disk_errors(final):
            os.rename(brief.folder / final.name, final)
        sync_file(final.parent)
        return entry

    def _merge_away(self, paths: list[Path], merges: Iterable[tuple[Any, ...]]) -> list[Path]:
        merged = list(self._each("Merging", tasks.merge_files, merges))
        for path in paths:
            if path.parent == self._brief.folder:
                path.unlink()
        return merged


def _absolute(path: str | os.PathLike[str] | None) -> str | os.PathLike[str] | None:
    return path if path is None or "://" in str(path) else os.path.abspath(os.path.expanduser(path))


def _for_workers(file: InputFile) -> InputFile:
    if file.path is None:
        raise UsageError(f"Workers cannot read {file.name}. Save it to a file that they can reach.")
    file = copy(file)
    file.location = str(_absolute(file.location))
    return file


def _in_groups(items: Sequence[Any], sizes: Sequence[int], n_groups: int) -> list[list[Any]]:
    """Consecutive items in at most `n_groups` groups of about equal size."""
    middles = np.cumsum(sizes) - np.array(sizes) / 2
    numbers = (middles * n_groups / (sum(sizes) + 1)).astype(int).tolist()
    return [[item for _, item in group] for _, group in groupby(zip(numbers, items, strict=True), lambda pair: pair[0])]


def _joined(splits: list[Split]) -> list[Split]:
    """The same bytes, with a file's neighbouring splits as one."""
    by_file = (list(group) for _, group in groupby(splits, lambda split: split.survey.source.id))
    return [group[0]._replace(stop=group[-1].stop) for group in by_file]
