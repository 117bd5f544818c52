"""The way in."""

from __future__ import annotations

import operator
import os
import threading
from datetime import datetime
from functools import partial

from . import _settings
from ._gateway import Gateway, route
from ._replay import Replay
from ._times import format_time, nanoseconds
from ._writer import Writer

_MAX_BUFFER_BYTES = 1 << 30


class Client:
    """Where the gateway is, and how to reach it. It holds no connection, so threads and forks may share it.

    url: TIDEMARK_URL, or else 127.0.0.1:7601, by https if there is a CA.
    token: TIDEMARK_TOKEN, or else the file tidemark/token in the user's config directory.
    ca: the file of the CA that https trusts; TIDEMARK_CA, or else the system's.
    insecure: whether http may go beyond loopback, or through a proxy; TIDEMARK_INSECURE, or else no.
    timeout: the seconds of silence after which a request is given up.
    retry_for: the seconds without progress after which a call is.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        insecure: bool = False,
        timeout: float = 30,
        retry_for: float = 60,
    ) -> None:
        if not (timeout > 0 and retry_for > 0):
            raise ValueError("timeout and retry_for must be above 0")
        ca = ca or os.environ.get("TIDEMARK_CA") or None
        url = (url or os.environ.get("TIDEMARK_URL") or f"{'https' if ca else 'http'}://127.0.0.1:7601").strip()
        self._gateway = Gateway(
            url,
            _settings.find_token(token),
            _settings.trust(ca) if url.lower().startswith("https:") else None,
            insecure or _settings.insecure_by_environment(),
            timeout,
            min(retry_for, threading.TIMEOUT_MAX),
        )

    def writer(self, chronicle: str, story: str, *, buffer_bytes: int = 16 << 20, max_age: float = 1) -> Writer:
        """Opens a story, which is made if it is new. Events wait at most max_age seconds to be sent."""
        if not (0 < buffer_bytes <= _MAX_BUFFER_BYTES and max_age >= 0):
            raise ValueError("buffer_bytes must be from 1 byte to 1 GiB, and max_age must not be negative")
        return Writer(self._gateway, route(chronicle, "stories", story, "events"), buffer_bytes, max_age)

    def replay(
        self,
        chronicle: str,
        *stories: str,
        match: str | None = None,
        since: datetime | str | float | None = None,
        until: datetime | str | float | None = None,
        grep: str | None = None,
        n: int | None = None,
        follow: bool = False,
        timeout: float | None = None,
    ) -> Replay:
        """Returns the events in [since, until), in key order, of some stories or else of all.

        match: adds the stories whose names fit this pattern of *, ? and [a-z].
        since, until: a datetime with a zone, or what --since takes, such as "15m" or an event's time_ns.
        grep: keeps the events in which this RE2 pattern is found.
        n: keeps the newest so many.
        follow: goes on with each new event as it arrives.
        timeout: gives up after so many seconds of silence, which a search or a follower may well have.
        """
        query = {
            "format": "json",
            "state": 1,
            "story": stories,
            "match": match,
            "since": _bound(since),
            "until": _bound(until),
            "grep": grep,
            "n": None if n is None else operator.index(n),
            "follow": 1 if follow else None,
        }
        given = {name: value for name, value in query.items() if value is not None}
        return Replay(
            self._gateway.patiently(partial(self._gateway.stream, route(chronicle, "events"), given, timeout))
        )

    def chronicles(self) -> list[str]:
        return self._list("/v1/chronicles", "chronicles")

    def stories(self, chronicle: str) -> list[str]:
        return self._list(route(chronicle, "stories"), "stories")

    def _list(self, path: str, member: str) -> list[str]:
        return list(self._gateway.patiently(partial(self._gateway.get, path))[member])


def _bound(time: datetime | str | float | None) -> str | float | None:
    if isinstance(time, datetime):
        return format_time(nanoseconds(time))
    return time
