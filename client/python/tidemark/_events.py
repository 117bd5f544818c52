"""An event, and what every stream of events can do."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from ._fields import fields_of
from ._times import EPOCH, parse_time

if TYPE_CHECKING:
    import pandas

State = Literal["complete", "degraded", "partial", "failed"]
Self = TypeVar("Self", bound="Closing")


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

    @property
    def fields(self) -> dict[str, Any]:
        """The members of a JSON object, with "a.b" for nested ones, or else the key=value pairs of a text.

        A text that ends in a tab and a JSON object has the fields of both.
        """
        return fields_of(self.data)

    @property
    def may_repeat(self) -> bool:
        """Whether a follower or a reader of changes may have been given this event before."""
        return False

    @property
    def is_context(self) -> bool:
        """Whether the event is no match itself, but is given for being near one."""
        return False


# The marks are no members of the tuple, so that an event equals its repeat. They are in its class.
class _PossibleRepeat(Event):
    __slots__ = ()
    may_repeat = True


class _Context(Event):
    __slots__ = ()
    is_context = True


class _RepeatedContext(_Context):
    __slots__ = ()
    may_repeat = True


_KINDS: dict[tuple[bool, bool], type[Event]] = {
    (False, False): Event,
    (True, False): _PossibleRepeat,
    (False, True): _Context,
    (True, True): _RepeatedContext,
}


def event_in(line: Mapping[str, Any]) -> Event:
    """Returns the event in a line of the gateway's JSON."""
    data = line["data"].encode() if "data" in line else base64.b64decode(line["data_base64"])
    kind = _KINDS[line.get("may_repeat", False), line.get("context", False)]
    return kind(parse_time(line["time"]), line["story"], int(line["client"]), line["index"], data)


class Closing:
    """Is closed at the end of `with`."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Events(Closing, Iterator[Event]):
    """Events as they are read, for one thread.

    The iteration ends without `Incomplete` only if no event is missing. To leave it early, use `with` or `close`.
    """

    def to_pandas(self, fields: bool = True) -> pandas.DataFrame:
        """Returns a row for each event that is left, indexed by its time to the nanosecond.

        The columns are story, client, index and data, and then each of the events' fields. A field with one of those
        names, or "time", gets "field." before its name. It raises if an event may be missing.
        """
        import pandas

        events = list(self)
        frame = pandas.DataFrame(events, columns=Event._fields)
        frame = frame.astype({"time_ns": "int64", "client": "uint64", "index": "uint32"})
        times = pandas.to_datetime(frame.pop("time_ns"), unit="ns", utc=True).rename("time")
        if fields:
            taken = {"time", *frame.columns}
            columns = {
                f"field.{name}" if name in taken else name: pandas.Series(values, dtype=_exact_type(values))
                for name, values in _field_columns(events).items()
            }
            frame = pandas.concat([frame, pandas.DataFrame(columns)], axis=1)
        return frame.set_index(times)


def _field_columns(events: list[Event]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for row, event in enumerate(events):
        for name, value in event.fields.items():
            if name not in columns:
                columns[name] = [None] * len(events)
            columns[name][row] = value
    return columns


def _exact_type(values: list[Any]) -> str | None:
    """Keeps whole numbers whole. Left to itself, pandas makes floats of a column with gaps, which rounds large ids."""
    given = [value for value in values if value is not None]
    if len(given) == len(values) or any(type(value) is not int for value in given):
        return None
    return "Int64" if all(-(1 << 63) <= value < 1 << 63 for value in given) else "object"
