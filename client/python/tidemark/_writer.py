"""Writing events.

A writer is one load under a random key, and numbers its lines. Each line carries its time, so one that is sent twice
has the same key twice, and the story keeps it once.
"""

from __future__ import annotations

import base64
import json
import multiprocessing.util
import operator
import os
import secrets
import threading
import time as clock
import weakref
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Callable, Union

from ._errors import Error, Expired, RateLimited, Refused, Unavailable
from ._fields import as_json
from ._gateway import Gateway, PassedOver, pause_after
from ._proof import Unproved
from ._times import format_time, nanoseconds, parse_time

Data = Union[bytes, str, Mapping[str, Any]]

_MAX_EVENT_BYTES = 16 << 20
_BATCH_BYTES = 1 << 20
_NOT_EXIST_CODE, _RATE_LIMITED_CODE = -3, -206
# A batch that has met a limit gets so many timeouts for its answer. A try that is given up counts against the rate too.
_RATE_LIMITED_PATIENCE = 20
# A load has at most 2^32-1 lines, so a batch that would begin beyond this one begins another load.
_LAST_FIRST_LINE = 1 << 31
# Stamps stay ahead of a clock that steps back, to keep their order. Beyond this they came from a clock that had leapt.
_MAX_STAMP_LEAD_NS = 24 * 3600 * 10**9


class Writer:
    """Buffers the events of one story, and has a thread send them in order. Any thread may use it.

    `Client.writer` makes one. An event is durable once a later `flush` or `close` has returned.
    """

    def __init__(self, gateway: Gateway, path: str, buffer_bytes: int, max_age: float) -> None:
        self._gateway, self._path = gateway, path
        self._buffer_bytes, self._max_age = buffer_bytes, max_age
        self._batch_bytes = min(_BATCH_BYTES, buffer_bytes // 2)
        self._closed = False
        self._leave: Callable[[], None] | None = None  # what the exit calls in place of close
        self._reset()
        gateway.patiently(lambda: self._post(b""))  # so that a wrong URL, token or name shows now
        _writers.add(self)
        multiprocessing.util.register_after_fork(self, Writer._watch_exit_again)

    def _reset(self) -> None:
        """Begins an empty load. After a fork the buffer is the parent's to send, and the lock may be held for ever."""
        self._changed = threading.Condition()
        self._key, self._first_line = secrets.token_hex(16), 1
        self._buffer = bytearray()  # the lines that are not known to be durable
        self._acked_bytes = 0  # the length of all lines before them
        self._wanted_bytes = 0  # what that must reach for all who wait
        self._due = 0.0  # when the buffer is to be sent, however little it has
        self._stamp = 0
        self._error: Error | None = None  # of the last try
        self._expired: PassedOver | None = None  # the first since the last flush, with the count of them all
        self._at_exit: multiprocessing.util.Finalize | None = None  # set once there is a thread

    def log(self, data: Data, *, time: datetime | None = None, time_ns: int | None = None) -> None:
        """Buffers an event: any bytes, text as UTF-8, or a dict as JSON.

        It waits if the buffer is full, and takes no event if it raises. The event's time is now, unless given as a
        datetime with a zone or in Unix nanoseconds.
        """
        self._log(data, time, time_ns, patient=True)

    def offer(self, data: Data, *, time: datetime | None = None, time_ns: int | None = None) -> bool:
        """Is `log` that does not wait for the end of an outage. It returns whether the buffer has taken the event."""
        return self._log(data, time, time_ns, patient=False)

    @property
    def failing(self) -> bool:
        """Whether the last try to send has failed."""
        return self._error is not None

    def _log(self, data: Data, time: datetime | None, time_ns: int | None, patient: bool) -> bool:
        payload = _bytes_of(data)
        if len(payload) > _MAX_EVENT_BYTES:
            raise ValueError(f"the event has {len(payload)} bytes, and the limit is 16 MiB")
        if time is not None and time_ns is not None:
            raise TypeError("give time or time_ns, and not both")
        if time is not None:
            time_ns = nanoseconds(time)
        with self._changed:
            if time_ns is None:
                now = clock.time_ns()
                time_ns = self._stamp = self._stamp if 0 < self._stamp - now <= _MAX_STAMP_LEAD_NS else now
            when = format_time(operator.index(time_ns)).encode()
            return self._add(b'{"time":"%b","data_base64":"%b"}\n' % (when, base64.b64encode(payload)), patient)

    def flush(self) -> None:
        """Returns when every event that was logged before is durable, or raises Expired if some were too old."""
        with self._changed:
            self._await(self._acked_bytes + len(self._buffer))
            self._report_expired()

    def close(self) -> None:
        """Flushes, and takes no more events. If that fails, `unsent` has those that are left."""
        with self._changed:
            try:
                while self._buffer:  # which other threads may add to meanwhile
                    self._await(self._acked_bytes + len(self._buffer))
                self._report_expired()
            finally:
                self._stop()

    def _stop(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            if self._at_exit:
                self._at_exit.cancel()

    def _watch_exit(self) -> None:
        # Unlike atexit, this also runs when a child of multiprocessing ends.
        self._at_exit = multiprocessing.util.Finalize(None, self._leave or self.close, exitpriority=0)

    def _watch_exit_again(self) -> None:
        """A child of multiprocessing imports the program, which may log, and then forgets its finalizers."""
        if self._at_exit and not self._closed:
            self._watch_exit()

    def unsent(self) -> list[tuple[int, bytes]]:
        """Returns the time_ns and data of each event that is not known to be durable. Some may be, all the same."""
        with self._changed:
            lines = map(json.loads, self._buffer.splitlines())
        return [(parse_time(line["time"]), base64.b64decode(line["data_base64"])) for line in lines]

    def __enter__(self) -> Writer:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, line: bytes, patient: bool) -> bool:
        while self._buffer and len(self._buffer) + len(line) > self._buffer_bytes:
            if patient or self._stopped():
                self._await(self._acked_bytes + 1)
            elif self.failing:
                return False
            else:
                self._want(self._acked_bytes + 1)
                self._changed.wait()
        if self._closed:
            raise ValueError("the writer is closed")
        if isinstance(self._error, Refused):
            raise self._failure()
        if self._at_exit is None:
            threading.Thread(target=self._send_all, name="tidemark writer", daemon=True).start()
            self._watch_exit()
        if not self._buffer:
            self._due = clock.monotonic() + self._max_age
        if not self._buffer or len(self._buffer) < self._batch_bytes <= len(self._buffer) + len(line):
            self._changed.notify_all()
        self._buffer += line
        return True

    def _want(self, acked_bytes: int) -> None:
        if acked_bytes > self._wanted_bytes:
            self._wanted_bytes = acked_bytes
            self._changed.notify_all()

    def _await(self, acked_bytes: int) -> None:
        """Waits until so much is durable, unless retry_for passes without progress."""
        self._want(acked_bytes)
        while (before := self._acked_bytes) < acked_bytes:
            self._changed.wait_for(lambda: self._acked_bytes > before or self._stopped(), self._gateway.retry_for)
            if self._acked_bytes == before:
                raise self._failure()

    def _report_expired(self) -> None:
        cause, self._expired = self._expired, None
        if cause:
            account = f"refused as too old: {cause.expired}; all other events are durable"
            error = Expired(f"{cause} ({account})", cause.status, cause.code)
            error.events = cause.expired
            raise error

    def _stopped(self) -> bool:
        return self._closed or isinstance(self._error, Refused)

    def _failure(self) -> Error:
        cause = self._error or Unavailable(f"no answer from {self._gateway.url}")
        passing = RateLimited if cause.code == _RATE_LIMITED_CODE else Unavailable
        kind, count = Refused if isinstance(cause, Refused) else passing, self._buffer.count(b"\n")
        return kind(f"{cause} (the last {count} events are not known to be durable)", cause.status, cause.code)

    def _send_all(self) -> None:
        """Is the thread. It outlasts any outage: only those who wait for it give up."""
        try:
            while batch := self._next_batch():
                self._send(batch)
        except Exception as error:
            with self._changed:
                self._error = error if isinstance(error, Refused) else Refused(f"the writer has failed: {error!r}")
                self._changed.notify_all()

    def _next_batch(self) -> bytes:
        """Waits until lines are due, and returns the oldest; or nothing once the writer is closed."""
        with self._changed:
            while not self._closed:
                wait = self._due - clock.monotonic() if self._buffer else threading.TIMEOUT_MAX
                urgent = len(self._buffer) >= self._batch_bytes or self._wanted_bytes > self._acked_bytes
                if self._buffer and (urgent or wait <= 0):
                    end = self._buffer.find(b"\n", self._batch_bytes) + 1 or len(self._buffer)
                    if end == len(self._buffer):
                        self._due = clock.monotonic() + self._max_age  # for what is logged from now on
                    return bytes(self._buffer[:end])
                self._changed.wait(min(wait, threading.TIMEOUT_MAX))
        return b""

    def _send(self, batch: bytes) -> None:
        failures, patience = 0, 1
        while True:
            try:
                self._post(batch, patience)
                break
            except (Unavailable, Unproved) as cause:
                # The gateway has had this port, and may get it back from whoever has it now.
                error = cause if isinstance(cause, Unavailable) else Unavailable(str(cause), cause.status, cause.code)
                with self._changed:
                    self._error = error
                    self._changed.notify_all()
                    if self._changed.wait_for(self._stopped, pause_after(failures, error)):
                        return
                failures += 1
                if error.code == _RATE_LIMITED_CODE:
                    patience = _RATE_LIMITED_PATIENCE
        self._first_line += batch.count(b"\n")
        if self._first_line > _LAST_FIRST_LINE:
            self._key, self._first_line = secrets.token_hex(16), 1
        with self._changed:
            del self._buffer[: len(batch)]
            self._acked_bytes += len(batch)
            self._error = None
            self._changed.notify_all()

    def _post(self, batch: bytes, patience: int = 1) -> None:
        path = f"{self._path}?format=events&first_line={self._first_line}"
        try:
            answer = self._gateway.post(path, self._key, batch, patience)
        except PassedOver as passed:
            if passed.stored + passed.expired != batch.count(b"\n"):
                raise
            with self._changed:
                if self._expired:
                    self._expired.expired += passed.expired
                else:
                    self._expired = passed
            return
        except Refused as refusal:
            if batch and refusal.code == _NOT_EXIST_CODE:  # It was destroyed just now, and the next try makes it again.
                raise Unavailable(str(refusal), refusal.status, refusal.code) from None
            raise
        if not isinstance(answer, dict) or answer.get("events") != batch.count(b"\n"):
            raise Refused(f"{self._gateway.url} did not acknowledge the events: it answered {answer!r:.100}")


def _bytes_of(data: Data) -> bytes:
    if isinstance(data, str):
        return data.encode()
    return as_json(data) if isinstance(data, Mapping) else memoryview(data).tobytes()


_writers: weakref.WeakSet[Writer] = weakref.WeakSet()


def _after_fork() -> None:
    for writer in _writers:
        writer._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
