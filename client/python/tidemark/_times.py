"""Unix nanoseconds to and from RFC 3339, which datetime alone would round to microseconds."""

from __future__ import annotations

import functools
from datetime import datetime, timedelta, timezone

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

_SECOND = 10**9


def nanoseconds(time: datetime) -> int:
    if time.utcoffset() is None:
        raise ValueError(f"the time {time} has no zone; give it a tzinfo, or use astimezone() if it is local")
    beyond_microseconds: int = getattr(time, "nanosecond", 0)  # which a pandas.Timestamp has
    return (time - EPOCH) // timedelta(microseconds=1) * 1000 + beyond_microseconds


def format_time(time_ns: int) -> str:
    if not 0 <= time_ns < 1 << 63:
        raise ValueError(f"the time, {time_ns} ns, is not between 1970 and 2262")
    second, fraction = divmod(time_ns, _SECOND)
    return f"{_format_second(second)}.{fraction:09}Z"


def parse_time(text: str) -> int:
    """Reads a time as the gateway prints it: in UTC, with nine decimals."""
    return _parse_second(text[:19]) + int(text[20:-1])


@functools.lru_cache(maxsize=16)
def _format_second(second: int) -> str:
    return f"{EPOCH + timedelta(seconds=second):%Y-%m-%dT%H:%M:%S}"


@functools.lru_cache(maxsize=16)
def _parse_second(text: str) -> int:
    return nanoseconds(datetime.fromisoformat(text + "+00:00"))
