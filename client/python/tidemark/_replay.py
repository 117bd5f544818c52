"""Reading events."""

from __future__ import annotations

import base64
import http.client
import json
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from ._errors import Incomplete
from ._gateway import NETWORK_ERRORS
from ._times import EPOCH, parse_time

State = Literal["complete", "degraded", "partial", "failed"]


class Event(NamedTuple):
    """Its key is the time, the client that appended it, and that client's index for it."""

    time_ns: int
    story: str
    client: int
    index: int  # type: ignore[assignment]  # it hides the method of tuples
    data: bytes

    @property
    def time(self) -> datetime:
        """The time in UTC, rounded down to a microsecond."""
        return EPOCH + timedelta(microseconds=self.time_ns // 1000)


class Replay(Iterator[Event]):
    """Events as they come from the server, for one thread.

    The iteration ends without `Incomplete` only if no acknowledged event is missing. To leave it early, use `with` or
    `close`.
    """

    state: State | None
    """How far the events can be trusted, once they have ended."""
    reasons: list[str]
    """Why the state is not "complete"."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.state, self.reasons = None, []
        self._response = response

    def __next__(self) -> Event:
        if self.state is None:
            line = self._read_line()
            if "state" not in line:
                data = line["data"].encode() if "data" in line else base64.b64decode(line["data_base64"])
                return Event(parse_time(line["time"]), line["story"], int(line["client"]), line["index"], data)
            self._end(line["state"], line.get("reasons") or [])
        if self.state in ("complete", "degraded"):
            raise StopIteration
        raise Incomplete(f"events may be missing, as the replay's state is {self.state}: {'; '.join(self.reasons)}")

    def close(self) -> None:
        if self.state is None:
            self._end("failed", ["it was closed before its end"])

    def __enter__(self) -> Replay:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_line(self) -> Any:
        try:
            line = self._response.readline()
            if line.endswith(b"\n"):
                return json.loads(line.decode())
            cause = "the connection has ended"
        except (*NETWORK_ERRORS, ValueError) as error:
            cause = str(error)
        except BaseException:  # such as KeyboardInterrupt, which may have taken a line with it
            self.close()
            raise
        return {"state": "failed", "reasons": [f"it was cut short: {cause}"]}

    def _end(self, state: State, reasons: list[str]) -> None:
        self.state, self.reasons = state, reasons
        self._response.close()
