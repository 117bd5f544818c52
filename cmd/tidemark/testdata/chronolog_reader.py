"""Usage: chronolog_reader.py DIRECTORY

Reads an archive as ChronoLog 3.3 does, knowing only its three ops and their
documented fields, and prints each event once, as chronolog_archive.py does.
"""

import base64
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

Record = dict[str, Any]
NUMBERS = ("time", "start", "end", "events", "writer_start", "up_to_incarnation")


def covers(delete: Record, publish: Record) -> bool:
    if publish["chronicle"] != delete["chronicle"]:
        return False
    if not delete.get("whole_chronicle") and publish["story"] != delete["story"]:
        return False
    if "writer_start" not in delete or "up_to_incarnation" not in delete:
        return True
    _, _, process, incarnation, *_ = Path(publish["file"]).name.split(".")
    return int(process) != delete["writer_start"] or int(incarnation) <= delete["up_to_incarnation"]


def live_files(log: Path) -> list[Record]:
    live: list[Record] = []
    *lines, _torn = log.read_bytes().split(b"\n")
    for number, line in enumerate(lines, 1):
        record = json.loads(line)
        if any(record.get(key, 0) >= 2**63 for key in NUMBERS):
            sys.exit(f"{log}:{number}: a number does not fit an int64")
        if record["op"] == "publish":
            live.append(record)
        elif record["op"] == "delete":
            live = [publish for publish in live if not covers(record, publish)]
        elif record["op"] != "open" or number != 1:
            sys.exit(f"{log}:{number}: unexpected op {record['op']!r}")
    return live


def events(root: Path, publish: Record) -> Iterator[tuple[str, str, int, int, int, bytes]]:
    path = root / publish["file"]
    if not path.exists():
        return
    with h5py.File(path, "r") as f:
        rows = f["story_chunks/data.vlen_bytes"][:]
    if len(rows) != publish.get("events", len(rows)):
        sys.exit(f"{path}: {len(rows)} rows, and its record says {publish['events']}")
    for row in rows:
        time = int(row["eventTime"])
        if not publish["start"] <= time < publish["end"]:
            sys.exit(f"{path}: an event at {time} is outside its record's window")
        yield publish["chronicle"], publish["story"], time, int(row["clientId"]), int(row["eventIndex"]), row["logRecord"].tobytes()


def main(root: Path) -> None:
    found = {e for log in (root / "%manifest").glob("*.log") for publish in live_files(log) for e in events(root, publish)}
    for *key, data in sorted(found):
        fields = dict(zip(("chronicle", "story", "time", "client", "index"), key))
        print(json.dumps({**fields, "data_base64": base64.b64encode(data).decode()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
