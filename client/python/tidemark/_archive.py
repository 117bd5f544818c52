"""Reading an archive's HDF5 files, with h5py and no server. docs/reference/hdf5.md has the layouts."""

from __future__ import annotations

import bisect
import functools
import heapq
import importlib
import io
import itertools
import operator
import os
from collections.abc import Generator, Iterator
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Callable

from ._errors import Refused
from ._events import Event, State
from ._manifest import Manifest, Record
from ._replay import Replay
from ._times import nanoseconds

Row = tuple[int, int, int, bytes]  # time, client, index and payload, which is the order of events
Datasets = Callable[[str], Any]  # a file's, by their names

_ROWS_AT_ONCE = 4096
_BYTES_AT_ONCE = 4 << 20
_CHRONOLOG_TABLE = "story_chunks/data.vlen_bytes"
_KEY_COLUMNS = ("events/time", "events/client", "events/index", "events/length")
# A file is open while any of its datasets is, and a job may have more stories than a process may have files.
_OPEN_DATASETS = 160


class Archive:
    """The directory of an archive, which is only read. It has no events that are still on keepers."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)

    def chronicles(self) -> list[str]:
        """Returns the names of those that have events."""
        return sorted({chronicle for chronicle, _ in Manifest(self._path).stories()})

    def stories(self, chronicle: str) -> list[str]:
        """Returns the names of those that have events."""
        return sorted(name for owner, name in Manifest(self._path).stories() if owner == chronicle)

    def replay(
        self,
        chronicle: str,
        *stories: str,
        match: str | None = None,
        since: datetime | int | None = None,
        until: datetime | int | None = None,
    ) -> Replay:
        """Returns the events in [since, until), in key order and each once, of some stories or else of all.

        match: adds the stories whose names fit this pattern of *, ? and [a-z].
        since, until: a datetime with a zone, or Unix nanoseconds.
        """
        manifest = Manifest(self._path)
        span = range(_bound(since, 0), _bound(until, 1 << 63))
        chosen = {
            name: story
            for (owner, name), story in manifest.stories().items()
            if owner == chronicle and (name in stories or (fnmatchcase(name, match) if match else not stories))
        }
        files = _Files(self._path)
        runs = [
            _run(files, name, chain, range(max(span.start, story.floor), span.stop), manifest.faults)
            for name, story in chosen.items()
            for chain in _chains(story.files, span)
        ]
        return _Archived(files, runs, manifest.faults)


class _Files:
    """Keeps open the datasets that were used last. A reader must not hold on to one while it yields."""

    def __init__(self, archive: Path) -> None:
        def dataset(file: str, name: str) -> Any:
            import h5py

            return h5py.File(archive / file, "r", locking=False)[name]

        self.dataset = functools.lru_cache(_OPEN_DATASETS)(dataset)


class _Archived(Replay):
    def __init__(self, files: _Files, runs: list[Generator[tuple[Any, ...], None, None]], faults: list[str]) -> None:
        super().__init__()
        self._files, self._runs, self._faults = files, runs, faults
        self._rows = itertools.groupby(heapq.merge(*runs))  # Files may overlap, and have an event twice.

    def _read(self) -> Event | None:
        for (time, client, index, story, data), _ in self._rows:
            return Event(time, story, client, index, data)
        self._end("partial" if self._faults else "complete", self._faults)
        return None

    def _end(self, state: State, reasons: list[str]) -> None:
        super()._end(state, reasons)
        for run in self._runs:
            run.close()
        self._files.dataset.cache_clear()


def _bound(time: datetime | int | None, otherwise: int) -> int:
    if isinstance(time, datetime):
        return nanoseconds(time)
    if not isinstance(time, (int, type(None))):
        raise TypeError("a time in an archive is a datetime with a zone, or Unix nanoseconds as an int")
    return otherwise if time is None else time


def _chains(files: list[Record], span: range) -> list[list[Record]]:
    """Lines up the files that reach into the span, so that none in a chain overlap, and few are open at once."""
    chains: list[list[Record]] = []
    for file in sorted(files, key=lambda r: r.get("first", 0)):
        if file.get("last", 0) >= span.start and file.get("first", 0) < span.stop:
            free = next((chain for chain in chains if chain[-1].get("last", 0) < file.get("first", 0)), None)
            if free is None:
                chains.append([file])
            else:
                free.append(file)
    return chains


def _run(
    files: _Files, story: str, chain: list[Record], span: range, faults: list[str]
) -> Generator[tuple[Any, ...], None, None]:
    for record in chain:
        try:
            for time, client, index, data in _rows(functools.partial(files.dataset, record["file"]), record, span):
                yield time, client, index, story, data
        except (OSError, KeyError, ValueError) as error:
            faults.append(f"cannot read {record['file']}: {error}")


def _rows(dataset: Datasets, record: Record, span: range) -> Iterator[Row]:
    layout = record.get("layout", "chronolog")
    if layout not in ("chronolog", "columns", "columns-zstd"):
        raise Refused(f"{record['file']} has the layout {layout}; upgrade this package")
    if layout == "columns-zstd":
        importlib.import_module("hdf5plugin")  # which gives h5py the filter
    count = len(dataset(_CHRONOLOG_TABLE if layout == "chronolog" else "events/time"))
    if count != record["events"]:
        raise ValueError(f"it has {count} events, and its record says {record['events']}")
    if layout == "chronolog":
        return _chronolog_rows(dataset, count, span, bool(record.get("adopted")))
    return _column_rows(dataset, count, span)


def _column_rows(dataset: Datasets, count: int, span: range) -> Iterator[Row]:
    """Unpacks only the payloads that are in the span."""
    offset = 0
    for start in range(0, count, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        times, clients, indexes, lengths = (dataset(column)[rows].tolist() for column in _KEY_COLUMNS)
        starts = list(itertools.accumulate(lengths, initial=offset))
        row, stop, offset = bisect.bisect_left(times, span.start), bisect.bisect_left(times, span.stop), starts[-1]
        while row < stop:
            end = bisect.bisect_left(starts, starts[row] + _BYTES_AT_ONCE, row + 1, stop)
            data = io.BytesIO(dataset("events/data")[starts[row] : starts[end]].tobytes())
            yield from zip(times[row:end], clients[row:end], indexes[row:end], map(data.read, lengths[row:end]))
            row = end
        if stop < len(times):
            return


def _chronolog_rows(dataset: Datasets, count: int, span: range, adopted: bool) -> Iterator[Row]:
    rows = (
        (time, client, index, payload.tobytes())
        for start in range(0, count, _ROWS_AT_ONCE)
        for _, time, client, index, payload in dataset(_CHRONOLOG_TABLE)[start : start + _ROWS_AT_ONCE].tolist()
        if span.start <= time < span.stop
    )
    if not adopted:
        return rows
    # ChronoLog's own files may have the events of one time in any order.
    return (row for _, equal in itertools.groupby(rows, operator.itemgetter(0)) for row in sorted(equal))
