"""Usage: chronolog_archive.py DIRECTORY

Lays out an archive as ChronoLog 3.3 would have left it, from the documented
names and records alone, and prints the events that it replays as: one JSON
object a line with chronicle, story, time, client, index and data_base64, in
order of story and key. Every event that a delete covers starts with "dead".
"""

import base64
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

SECOND = 10**9
EPOCH = 1_700_000_010  # the start of a window, in seconds
WINDOW = 30
MEMBERS = ["storyId", "eventTime", "clientId", "eventIndex", "logRecord"]


class Event(NamedTuple):
    time: int
    client: int
    number: int
    data: bytes


def row_type(size: int) -> np.dtype:
    client, offsets = {48: ("<u8", [0, 8, 16, 24, 32]), 40: ("<u4", [0, 8, 16, 20, 24])}[size]
    formats = ["<u8", "<u8", client, "<u4", h5py.vlen_dtype(np.dtype("u1"))]
    return np.dtype({"names": MEMBERS, "formats": formats, "offsets": offsets, "itemsize": size})


def directory(name: str) -> str:
    if name in ("", ".", ".."):
        return "%2E" * len(name) or "%"
    return name.replace("%", "%25").replace("/", "%2F").replace("\0", "%00")


def events(window: int, text: str, count: int = 3, client: int = 7) -> list[Event]:
    """Returns events from the first nanosecond of a window to its last."""
    start, last = (EPOCH + window * WINDOW) * SECOND, WINDOW * SECOND - 1
    return [Event(start + last * i // max(count - 1, 1), client, i, f"{text} {i}".encode()) for i in range(count)]


@dataclass
class Published:
    chronicle: str
    story: str
    process: int
    incarnation: int
    path: Path
    events: list[Event]


@dataclass
class Grapher:
    """A recording group's grapher, and the live files of its log."""

    root: Path
    group: int
    process: int = 0
    sequence: int = 0
    live: list[Published] = field(default_factory=list)

    def append(self, text: str) -> None:
        with open(self.root / "%manifest" / f"{self.group}.log", "a", encoding="utf-8") as log:
            log.write(text)

    def record(self, **fields: Any) -> None:
        self.append(json.dumps(fields, separators=(",", ":"), ensure_ascii=False) + "\n")

    def start(self, process: int) -> None:
        if not self.process:
            self.record(op="open", writer=str(self.group), time=process + 895)
        self.process, self.sequence = process, 0

    def write(self, chronicle: str, story: str, incarnation: int, rows: Iterable[Event], size: int = 48) -> Published:
        rows = sorted(rows)
        second = rows[0].time // SECOND // WINDOW * WINDOW
        self.sequence += 1
        name = f"{second}.{self.group}.{self.process}.{incarnation}.{self.sequence}.vlen.h5"
        path = self.root / directory(chronicle) / directory(story) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # A storyId is no identity, so a reader of this layout must do without it.
        table = np.array([(0, e.time, e.client, e.number, np.frombuffer(e.data, "u1")) for e in rows], row_type(size))
        with h5py.File(path, "w", libver="latest") as f:
            f.create_dataset("story_chunks/data.vlen_bytes", data=table)
        return Published(chronicle, story, self.process, incarnation, path, rows)

    def publish(self, chronicle: str, story: str, incarnation: int, rows: Iterable[Event], size: int = 48) -> None:
        f = self.write(chronicle, story, incarnation, rows, size)
        start = int(f.path.name.split(".")[0]) * SECOND
        count = {"events": len(f.events)} if self.sequence % 3 else {}
        file = f.path.relative_to(self.root).as_posix()
        self.record(op="publish", chronicle=chronicle, story=story, file=file, start=start, end=start + WINDOW * SECOND, **count)
        self.live.append(f)

    def delete(self, chronicle: str, story: str | None, up_to: int | None, unlink: bool = False) -> None:
        """Deletes a story or, with none, its chronicle. Without up_to, the record lacks its two fields."""
        scope = {"whole_chronicle": True} if story is None else {"story": story}
        limit = {} if up_to is None else {"writer_start": self.process, "up_to_incarnation": up_to}
        self.record(op="delete", chronicle=chronicle, **scope, **limit)
        for f in list(self.live):
            spared = up_to is not None and f.process == self.process and f.incarnation > up_to
            if f.chronicle == chronicle and story in (None, f.story) and not spared:
                self.live.remove(f)
                if unlink:
                    f.path.unlink()


def lay_out(one: Grapher, two: Grapher) -> None:
    one.start(1_699_999_000_000_000_005)
    two.start(1_699_999_100_000_000_007)

    # Two writers, whose files overlap and repeat events.
    one.publish("rack7", "fans", 1, events(0, "fan", 40))
    two.publish("rack7", "fans", 4, events(0, "fan", 40)[10:30] + events(0, "other keeper", 5, client=2**63 + 1))
    one.publish("rack7", "fans", 1, events(1, "old rows", 9), size=40)
    two.publish("rack7", "fans", 4, events(5, "after a gap"))
    one.publish("rack7", "fans", 1, events(0, "late", client=8))
    payloads = [b"", b"\0\xff\n", "größe".encode(), bytes(range(256)) * 300]
    two.publish("rack7", "bytes", 5, [e._replace(data=p) for e, p in zip(events(2, "", 4), payloads)])

    for chronicle, story in [("a/b", "100%"), (".", ".."), ("", ""), ("x.y", "z"), ("x", "y.z"), ("größe", "nul\0 and space")]:
        one.publish(chronicle, story, 2, events(0, f"in {chronicle!r} {story!r}"))

    # The story is made again, and its first file is published before the delete.
    one.publish("rack7", "again", 3, events(0, "dead"))
    one.publish("rack7", "again", 4, events(1, "second life"))
    one.delete("rack7", "again", up_to=3)
    one.publish("rack7", "again", 4, events(2, "second life"))

    # A delete without the two fields, and one that the other log never got.
    one.publish("rack7", "plain", 9, events(0, "dead"))
    two.publish("rack7", "plain", 1, events(1, "in the other log"))
    one.delete("rack7", "plain", up_to=None)
    one.publish("rack7", "plain", 1, events(2, "after the delete"))

    for grapher in one, two:
        grapher.publish("rack7", "gone", 5, events(0, "dead"))
        grapher.delete("rack7", "gone", up_to=5, unlink=grapher is one)
        grapher.publish("scrapped", "a", 6, events(0, "dead"))
        grapher.publish("scrapped", "b", 7, events(0, "dead"))
        grapher.delete("scrapped", None, up_to=None)

    # A new process counts incarnations afresh, so only its own higher ones are spared.
    two.publish("rack8", "a", 50, events(0, "dead"))
    two.start(1_699_999_200_000_000_009)
    two.publish("rack8", "b", 1, events(0, "dead"))
    two.publish("rack8", "a", 3, events(1, "in the new chronicle"))
    two.delete("rack8", None, up_to=2)

    two.record(op="checkpoint", chronicle=1, note="an op of some later release")

    # A crash: the file is in place, and its record is torn.
    torn = one.write("rack7", "fans", 1, events(3, "dead")).path.relative_to(one.root)
    one.append(f'{{"op":"publish","chronicle":"rack7","story":"fans","file":"{torn}","start":17000')


def main(root: Path) -> None:
    (root / "%manifest").mkdir(parents=True)
    graphers = Grapher(root, 1), Grapher(root, 2)
    lay_out(*graphers)
    for chronicle, story, e in sorted({(f.chronicle, f.story, e) for g in graphers for f in g.live for e in f.events}):
        assert not e.data.startswith(b"dead"), (chronicle, story)
        key = {"time": e.time, "client": e.client, "index": e.number}
        print(json.dumps({"chronicle": chronicle, "story": story, **key, "data_base64": base64.b64encode(e.data).decode()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
