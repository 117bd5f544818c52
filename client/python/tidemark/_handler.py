"""Python's logging, into a story."""

from __future__ import annotations

import atexit
import logging
import sys
from typing import Any

from ._client import Client
from ._errors import Error, Unavailable
from ._fields import as_json, plain

# Whatever else a record has was given in `extra`.
_OWN_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_DETAILS = logging.Formatter()


class Handler(logging.Handler):
    """Stores each record as an event with the record's time.

    The event is a JSON object with level, logger, msg, any exception and stack, and all that was given in `extra`.
    A message that is a dict gives its members in place of msg. With a formatter, the event is the formatter's text.

    An outage does not hold the program up. Once it has filled the buffer, records are dropped. They are counted in
    `dropped`, on standard error, and in an event when the outage is over.
    """

    def __init__(
        self,
        chronicle: str,
        story: str,
        level: int | str = logging.NOTSET,
        *,
        client: Client | None = None,
        buffer_bytes: int = 16 << 20,
        max_age: float = 1,
    ) -> None:
        self._writer = (client or Client()).writer(chronicle, story, buffer_bytes=buffer_bytes, max_age=max_age)
        self.dropped = self._reported = 0
        self._open = True
        super().__init__(level)
        self._writer._leave = self._leave
        atexit.register(self._leave)  # which thus comes before logging.shutdown

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._report_drops()
            if not self._writer.offer(self._event_of(record), time_ns=round(record.created * 1e6) * 1000):
                if self.dropped == self._reported:
                    _complain("the server is away and the buffer is full, so records are being dropped")
                self.dropped += 1
        except Exception:
            self.handleError(record)

    def flush(self) -> None:
        """Returns when every record so far is durable. As in any handler, a failure is printed and not raised."""
        self._flush()

    def _flush(self) -> Error | None:
        try:
            if self._open:
                self._writer.flush()
                self._report_drops()
                self._writer.flush()
        except Error as error:
            _complain(str(error))
            return error
        return None

    def _leave(self) -> None:
        """Flushes at the exit, and stays open for later records. An outage is waited for only this once."""
        if isinstance(self._flush(), Unavailable):
            self._open = False
            self._writer._stop()

    def close(self) -> None:
        atexit.unregister(self._leave)
        try:
            if self._open:
                self._open = False
                with self._writer:
                    self._report_drops()
        except Error as error:
            _complain(str(error))
        if self.dropped:
            _complain(f"{self.dropped} records were dropped")
        super().close()

    def _report_drops(self) -> None:
        count = self.dropped - self._reported
        if count and not self._writer.failing:
            notice = {"level": "WARNING", "logger": "tidemark", "msg": "records were dropped", "dropped": count}
            self._reported += count * self._writer.offer(notice)

    def _event_of(self, record: logging.LogRecord) -> bytes:
        if self.formatter:
            return self.format(record).encode(errors="backslashreplace")
        members: dict[str, Any] = {"level": record.levelname, "logger": record.name}
        members.update(record.msg if isinstance(record.msg, dict) else {"msg": record.getMessage()})
        members.update((name, value) for name, value in vars(record).items() if name not in _OWN_ATTRIBUTES)
        if record.exc_info:
            members["exception"] = _DETAILS.formatException(record.exc_info)
        if record.stack_info:
            members["stack"] = record.stack_info
        return as_json(members, _plain_or_text)


def _plain_or_text(value: object) -> Any:
    try:
        return plain(value)
    except TypeError:
        return str(value)


def _complain(message: str) -> None:
    print(f"tidemark: {message}", file=sys.stderr)
