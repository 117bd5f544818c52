"""The answers to counts and to queries in LogQL."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from ._errors import Incomplete
from ._events import State

# The gateway gives no more lines of one query.
MAX_LINES = 100_000


class Counts(list[dict[str, Any]]):
    """Rows with "count", a member for each field that was counted by, and with periods "time"."""

    state: State
    """As for a replay. It is "partial" only in the `counts` of an `Incomplete`."""
    reasons: list[str]
    cursor: str | None
    """From `count_changes`, the place after the events that were counted."""

    def __init__(self, answer: Mapping[str, Any]) -> None:
        self.state, self.reasons = answer["state"], answer["reasons"]
        self.cursor = answer.get("cursor")
        super().__init__({**row, "time": _period(row["time"])} if "time" in row else row for row in answer["rows"])
        if self.state not in ("complete", "degraded"):
            error = Incomplete(f"events may be missing from the count: {'; '.join(self.reasons)}")
            error.counts = self
            raise error


def _period(text: str) -> datetime:
    """Before Python 3.11, fromisoformat takes no Z, and fractions of only some lengths."""
    text = re.sub(r"\.(\d+)", lambda fraction: f".{fraction[1]:0<6.6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


class Line(NamedTuple):
    """A result of a query for lines."""

    time_ns: int
    labels: dict[str, str]
    text: str


class Sample(NamedTuple):
    """A result of a metric query: the value of one series at one time."""

    time_ns: int
    labels: dict[str, str]
    value: float


def is_for_lines(logql: str) -> bool:
    """Such a query begins with its selector, and a metric query with a function or a number."""
    return bool(re.match(r"(?:[\s(]|#[^\n]*\n)*\{", logql))


def lines_in(data: Mapping[str, Any], newest: int | None) -> list[Line]:
    lines = [Line(int(time), stream["stream"], text) for stream in data["result"] for time, text in stream["values"]]
    if newest is None and len(lines) >= MAX_LINES:
        raise Incomplete(f"the query has {MAX_LINES:,} lines or more; give n or a shorter range, or use replay")
    return sorted(lines, key=lambda line: line.time_ns)


def samples_in(data: Mapping[str, Any]) -> list[Sample]:
    every = [{"metric": {}, "value": data["result"]}] if data["resultType"] == "scalar" else data["result"]
    return [
        Sample(int(Decimal(str(seconds)) * 10**9), series["metric"], float(value))
        for series in every
        for seconds, value in ([series["value"]] if "value" in series else series.get("values", []))
    ]
