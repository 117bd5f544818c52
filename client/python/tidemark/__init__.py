"""Write, replay and follow the events of a Tidemark log store, over its HTTP gateway.

Start with `Client`.
"""

from ._client import Client
from ._errors import Error, Expired, Incomplete, RateLimited, Refused, Unavailable
from ._replay import Event, Replay
from ._writer import Writer

__all__ = [
    "Client",
    "Error",
    "Event",
    "Expired",
    "Incomplete",
    "RateLimited",
    "Refused",
    "Replay",
    "Unavailable",
    "Writer",
]
