"""Prints a story from the archive's HDF5 files, with no server: in key order, and each event once.

python3 read_archive.py ARCHIVE CHRONICLE STORY

A story's directory also has files that were merged into others, have expired or were of a story that has been
destroyed, so the manifest says which count. Even those may overlap, and have an event twice.
"""

from __future__ import annotations

import heapq
import importlib
import io
import itertools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

Record = dict[str, Any]  # a line of the manifest, where a number that is absent is 0
Row = tuple[int, int, int, bytes]  # time in Unix nanoseconds, client, index and payload

ROWS_AT_ONCE = 4096
KEY_COLUMNS = ("time", "client", "index", "length")


def epoch_of(log: Path) -> int:
    prefix = re.match(r"e(\d+)\.", log.name)
    return int(prefix[1]) if prefix else 0


def manifest(logs: list[Path], chronicle: str, story: str) -> Iterator[Record]:
    for log in logs:
        with log.open("rb") as lines:
            for line in lines:
                if line.endswith(b"\n") and b"\0" not in line:  # or else it is torn, and was never confirmed
                    record = json.loads(line)
                    if record.get("chronicle") == chronicle and record.get("story", story) == story:
                        yield record


def inventory(path: Path, chronicle: str, story: str) -> Record:
    """Returns what the catalog's copy says, which may know of a destroy or an expiry before the manifest does."""
    catalog = json.loads(path.read_bytes()) if path.exists() else {}
    listed = (s for s in catalog.get("stories", []) if (s["chronicle"], s["name"]) == (chronicle, story))
    return next(listed, {"up_to_incarnation": catalog.get("incarnations", 0)})


def live_files(archive: Path, chronicle: str, story: str) -> tuple[list[Record], int]:
    """Returns the records of the files that count, and the time below which events have expired."""
    logs = list((archive / "%manifest").glob("*.log"))
    if not logs:
        raise FileNotFoundError(f"{archive} has no manifest; name the archive's root, after 'tidemark flush'")
    epoch = max(map(epoch_of, logs))
    records = list(manifest([log for log in logs if epoch_of(log) == epoch], chronicle, story))
    records.append(inventory(archive / "%catalog" / f"{epoch}.json", chronicle, story))

    life = max(r.get("incarnation", r.get("up_to_incarnation", 0) + 1) for r in records)
    records = [r for r in records if r.get("incarnation") == life]
    floor = max((r.get("floor", 0) for r in records), default=0)
    merged = {old["name"] for r in records for old in r.get("replaces", [])}
    files = [r for r in records if "file" in r and Path(r["file"]).name not in merged]
    return [r for r in files if r.get("last", 0) >= floor], floor


def rows(path: Path, layout: str) -> Iterator[Row]:
    if layout == "columns-zstd":
        importlib.import_module("hdf5plugin")  # which gives h5py the filter
    with h5py.File(path, "r") as file:
        yield from chronolog_rows(file) if layout == "chronolog" else column_rows(file["events"])


def column_rows(events: h5py.Group) -> Iterator[Row]:
    offset = 0
    for start in range(0, len(events["time"]), ROWS_AT_ONCE):
        columns = [events[name][start : start + ROWS_AT_ONCE].tolist() for name in KEY_COLUMNS]
        end = offset + sum(columns[-1])
        data, offset = io.BytesIO(events["data"][offset:end].tobytes()), end
        for time, client, index, length in zip(*columns):
            yield time, client, index, data.read(length)


def chronolog_rows(file: h5py.File) -> Iterator[Row]:
    dataset = file["story_chunks/data.vlen_bytes"]
    for start in range(0, len(dataset), ROWS_AT_ONCE):
        for _, time, client, index, payload in dataset[start : start + ROWS_AT_ONCE].tolist():
            yield time, client, index, payload.tobytes()


def events(archive: Path, chronicle: str, story: str) -> Iterator[Row]:
    files, floor = live_files(archive, chronicle, story)
    # Files that do not overlap are read one after another, so that few are open at once.
    chains: list[list[Record]] = []
    for file in sorted(files, key=lambda r: r.get("first", 0)):
        for chain in chains:
            if chain[-1].get("last", 0) < file.get("first", 0):
                chain.append(file)
                break
        else:
            chains.append([file])
    runs = ((row for r in chain for row in rows(archive / r["file"], r.get("layout", "chronolog"))) for chain in chains)
    merged = heapq.merge(*runs)
    return (row for row, _ in itertools.groupby(merged) if row[0] >= floor)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    for row in events(Path(sys.argv[1]), sys.argv[2], sys.argv[3]):
        print(*row)
