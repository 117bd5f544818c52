"""What the package raises, besides ValueError and TypeError for a wrong argument."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._questions import Counts


class Error(Exception):
    """A call has failed. If the gateway said so, `status` is HTTP's number and `code` is ChronoLog's."""

    def __init__(self, message: str, status: int | None = None, code: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Refused(Error):
    """Trying again would not help: the token, a name, an event or the server's certificate is at fault."""


class Expired(Refused):
    """So many `events` were older than the story's retention. All others are durable, and the writer goes on."""

    events = 0


class Unavailable(Error):
    """The server could not be reached, or stayed busy. A later try may succeed."""


class RateLimited(Unavailable):
    """The story or its chronicle has stayed over its limit. The writer keeps its events, and goes on sending them."""


class Incomplete(Error):
    """A replay may lack acknowledged events, as it was partial, failed or was cut short."""

    counts: Counts | None = None
    """For a count, what could be counted."""
