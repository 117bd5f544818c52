"""The way in."""

from __future__ import annotations

import operator
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from http import HTTPStatus
from http.client import HTTPResponse
from typing import Any, Union

from . import _settings
from ._changes import Changes, Following
from ._errors import Incomplete, Unavailable
from ._gateway import Gateway, route, with_query
from ._questions import MAX_LINES, Counts, Line, Sample, is_for_lines, lines_in, samples_in
from ._replay import Range, Replay, rows_in
from ._times import format_time, nanoseconds
from ._writer import Writer

Time = Union[datetime, str, float]
Filter = Union[Time, bool, Sequence[str], None]

# The parameter of HTTP for each filter.
_FILTERS = {
    **{name: name for name in ("match", "since", "until", "grep", "exclude", "where", "severity", "ignore_case")},
    "words": "word_regexp",
}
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
        n: int | None = None,
        before: int | None = None,
        after: int | None = None,
        follow: bool = False,
        timeout: float | None = None,
        **filters: Filter,
    ) -> Replay:
        """Returns events in key order, of some stories or else of all.

        n: keeps the newest so many.
        before, after: adds so many events of its story round each match. Their `is_context` is true.
        follow: goes on with each new event as it arrives, through any outage.
        timeout: gives up after so many seconds without an event, which a search or a follower may well have.

        These are the filters, all of which must hold. Match, grep, exclude and where may also be lists.

        match: adds the stories that fit a pattern of *, ? and [a-z], or a list of hosts such as "cn[001-004]".
        since, until: the range [since, until). Each is a datetime with a zone, or what --since takes, such as "15m".
        grep, exclude: keeps or leaves out the events in which an RE2 pattern is found.
        ignore_case, words: let those patterns match in any case, and only as whole words.
        where: keeps the events that meet a condition on a field, such as "job=7".
        severity: keeps the events of a level or worse, such as "err".
        """
        query = _query(stories, filters, n=_whole(n), B=_whole(before), A=_whole(after), follow=follow)
        if follow:
            return Following(Changes(self._gateway, route(chronicle, "changes"), query, None, timeout), timeout)
        return Range(self._events(chronicle, query, timeout))

    def select(
        self, chronicle: str, *stories: str, fields: Sequence[str], n: int | None = None, **filters: Filter
    ) -> Iterator[dict[str, Any]]:
        """Is `replay` that gives only "time_ns" and the named fields of each event, which the server reads as text.

        A field that an event lacks is left out. It raises `Incomplete` at the end if events may be missing.
        """
        if not fields:
            raise ValueError("name at least one field")
        names = fields if isinstance(fields, str) else ",".join(fields)
        return rows_in(self._events(chronicle, _query(stories, filters, n=_whole(n), fields=names), None))

    def changes(
        self,
        chronicle: str,
        *stories: str,
        cursor: str | None = None,
        follow: bool = False,
        n: int | None = None,
        **filters: Filter,
    ) -> Changes:
        """Returns batches of what has been acknowledged since the cursor, late events and new stories included.

        cursor: that of the last batch that an earlier call gave, or None for the beginning.
        follow: never ends, and gives a batch at least every five seconds while the server is there.

        The other arguments are those of `replay`, but since and n apply only without a cursor.
        """
        query = _query(stories, filters, n=_whole(n), follow=follow)
        return Changes(self._gateway, route(chronicle, "changes"), query, cursor, None)

    def count(
        self,
        chronicle: str,
        *stories: str,
        by: Sequence[str] = (),
        every: str | None = None,
        top: int | None = None,
        **filters: Filter,
    ) -> Counts:
        """Counts the events that `replay` would give, on the server. It raises `Incomplete` if some may be missing.

        by: a field or several, whose values are counted apart.
        every: the length of periods that are counted apart, such as "1h".
        top: keeps only so many of the values with the most events.
        """
        query = _query(stories, filters, by=by, every=every, top=_whole(top), state=1)
        return Counts(self._call("GET", with_query(route(chronicle, "count"), query), slow=True))

    def count_changes(
        self,
        chronicle: str,
        *stories: str,
        cursor: str | None = None,
        by: Sequence[str] = (),
        every: str | None = None,
        top: int | None = None,
        **filters: Filter,
    ) -> Counts:
        """Counts the events that `changes` would give after a cursor. The result has the next `cursor`.

        If some events may be missing, it raises `Incomplete`, whose `counts` has the rows and the cursor to go on from.
        """
        path = with_query(
            route(chronicle, "count"), _query(stories, filters, by=by, every=every, top=_whole(top), state=1)
        )
        return Counts(self._call("POST", path, (cursor or "").encode(), slow=True))

    def query(
        self,
        logql: str,
        *,
        since: Time | None = None,
        until: Time | None = None,
        step: str | None = None,
        n: int | None = None,
    ) -> list[Line] | list[Sample]:
        """Runs a query in LogQL, over any chronicles. It raises `Incomplete` if events may be missing.

        A query for lines gives them in time order, or the newest n. A metric query gives its values at until, or with
        since at each step from then on. A time is a datetime with a zone, an age such as "15m", or a Unix time.
        """
        for_lines = is_for_lines(logql)
        if (n is not None and (not for_lines or n < 1)) or (step and (for_lines or since is None)):
            raise ValueError("n is a number above 0 for a query for lines, and step is for a metric query with since")
        span = self._call("GET", with_query("/v1/range", _query((), {"since": since, "until": until})))
        start, end = span.get("since") or "0", span.get("until") or None
        if for_lines:
            return lines_in(self._ask_loki("query_range", query=logql, start=start, end=end, limit=n or MAX_LINES), n)
        if since is None:
            return samples_in(self._ask_loki("query", query=logql, time=end))
        return samples_in(self._ask_loki("query_range", query=logql, start=start, end=end, step=step))

    def chronicles(self) -> list[str]:
        return list(self._call("GET", "/v1/chronicles")["chronicles"])

    def stories(self, chronicle: str) -> list[str]:
        return list(self._call("GET", route(chronicle, "stories"))["stories"])

    def create(self, chronicle: str, story: str | None = None) -> bool:
        """Makes a chronicle, or a story and its chronicle if need be. It returns whether the name was new."""
        return bool(self._call("PUT", _scope(chronicle, story))["created"])

    def attributes(self, chronicle: str) -> dict[str, str]:
        """Returns the notes that a chronicle's users have given it."""
        return dict(self._call("GET", route(chronicle, "attributes"))["attributes"])

    def set_attribute(self, chronicle: str, key: str, value: str) -> None:
        """An empty value removes the attribute."""
        self._call("PUT", route(chronicle, "attributes", key), value.encode())

    def destroy(self, chronicle: str, story: str | None = None, *, force: bool = False) -> None:
        """Deletes a story with all its events, or a whole chronicle.

        force: does so even if a client has acquired one of the stories, which a writer does only while it sends.
        """
        # There is no second try: a destroy that has failed may have happened, and the name may be in use again.
        self._gateway.call("DELETE", _scope(chronicle, story) + ("?force=1" if force else ""), slow=True)

    def flush(self, chronicle: str | None = None, story: str | None = None) -> None:
        """Returns when the acknowledged events of a story, a chronicle or the whole cluster are in the archive.

        Events are durable without it, and it does not send what writers have buffered.
        """
        if chronicle is None and story is not None:
            raise TypeError("a story needs its chronicle")
        self._call("POST", ("/v1" if chronicle is None else _scope(chronicle, story)) + "/flush", slow=True)

    def _events(self, chronicle: str, query: dict[str, Any], timeout: float | None) -> HTTPResponse:
        path, query = route(chronicle, "events"), {"format": "json", "state": 1, **query}
        return self._gateway.patiently(partial(self._gateway.stream, path, query, timeout))

    def _ask_loki(self, name: str, **parameters: Any) -> Any:
        def ask() -> Any:
            try:
                return self._gateway.call(
                    "GET", with_query(f"/loki/api/v1/{name}", _query((), {}, **parameters)), slow=True
                )
            except Unavailable as error:
                if error.status == HTTPStatus.BAD_GATEWAY:  # which is how these routes say "partial"
                    raise Incomplete(str(error), error.status) from None
                raise

        return self._gateway.patiently(ask)["data"]

    def _call(self, method: str, path: str, body: bytes | None = None, *, slow: bool = False) -> Any:
        return self._gateway.patiently(partial(self._gateway.call, method, path, body, slow=slow))


def _scope(chronicle: str, story: str | None) -> str:
    if "" in (chronicle, story):
        raise ValueError("the name of a chronicle or story is empty")
    return route(chronicle) if story is None else route(chronicle, "stories", story)


def _query(stories: tuple[str, ...], filters: Mapping[str, Filter], **others: Any) -> dict[str, Any]:
    """Returns the parameters of a request, without those that are None or False."""
    for name in filters.keys() - _FILTERS.keys():
        raise TypeError(f"{name!r} is no argument of this call; the filters are {', '.join(_FILTERS)}")
    given: dict[str, Any] = {"story": stories, **{_FILTERS[name]: value for name, value in filters.items()}, **others}
    return {name: _parameter(value) for name, value in given.items() if value is not None and value is not False}


def _whole(number: int | None) -> int | None:
    return None if number is None else operator.index(number)


def _parameter(value: Any) -> Any:
    if isinstance(value, datetime):
        return format_time(nanoseconds(value))
    return 1 if value is True else value
