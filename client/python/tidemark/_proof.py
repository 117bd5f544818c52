"""Having a listener prove that it is the gateway, before it is sent the token in the clear.

Anybody on a shared machine may have bound the port. docs/internals/wire.md has the protocol.
"""

from __future__ import annotations

import contextlib
import hmac
import http.client
import ipaddress
import os
import re
import secrets
import socket
import sys

from ._errors import Refused

# Where Linux lists the TCP sockets. Other systems have no such files, and so vouch for nobody.
_SOCKET_TABLES = ("/proc/net/tcp", "/proc/net/tcp6")
_CHECK_URL = "check that TIDEMARK_URL has your own server's --http port"
_OR_TRUST = f"{_CHECK_URL}, or if you trust this one set TIDEMARK_INSECURE=1"


class Unproved(Refused):
    """The listener has been sent neither the token nor any event."""


class Challenge:
    """One connection's question, and the judge of its answer."""

    def __init__(self, url: str, token: bytes, sock: socket.socket, insecure: bool) -> None:
        self._url, self._token, self._insecure = url, token, insecure
        self._near, self._far = sock.getsockname()[:2], sock.getpeername()[:2]
        self._nonce = secrets.token_hex(16)

    def header(self) -> str:
        minted = re.match(rb"tidemark_(\d+)", self._token)
        number = minted[1].decode() if minted else "0"
        return f"Tidemark-Challenge: {number} {self._nonce} {self._sign('tidemark challenge', self._nonce)}"

    def wants_token(self, answer: http.client.HTTPResponse) -> bool:
        """Returns whether the listener is a gateway with tokens, and raises unless it may be sent a request."""
        place, proof = answer.getheader("Tidemark-Place", ""), answer.getheader("Tidemark-Proof", "")
        if answer.status == 401:
            raise self._unproved(f"it does not know the token; check TIDEMARK_TOKEN, and {_CHECK_URL}", 401, -9)
        if proof == "none":
            if self._insecure or self._own_listener():
                return False
            raise self._unproved(f"it admits anybody, and may be another user's; {_OR_TRUST}")
        if not hmac.compare_digest(proof.encode(), self._sign("tidemark gateway", self._nonce, place).encode()):
            raise self._unproved(
                f"it is another program, or a gateway of an earlier release, which must be upgraded; {_CHECK_URL}"
            )
        direct = place == self._sign("tidemark place", socket.gethostname(), *self._far, *self._near)
        if direct or self._insecure or (place == "tls" and self._own_listener()):
            return True
        raise self._unproved(f"it relays to a gateway elsewhere; {_OR_TRUST}")

    def _sign(self, *words: object) -> str:
        return hmac.new(self._token, os.fsencode(" ".join(map(str, words))), "sha256").hexdigest()

    def _unproved(self, why: str, status: int | None = None, code: int | None = None) -> Unproved:
        return Unproved(f"{self._url} has not proved that it is the gateway, so it gets no token: {why}", status, code)

    def _own_listener(self) -> bool:
        """Returns whether the kernel says that the far end is this user's or root's, who have the token anyway."""
        far, near = _table_form(*self._far), _table_form(*self._near)
        for path in _SOCKET_TABLES:
            with contextlib.suppress(OSError), open(path, encoding="ascii") as table:
                for _, local, remote, state, _, _, _, uid, _, inode, *_ in map(str.split, table):
                    if local.endswith(far) and remote.endswith(near):
                        # A socket that its owner has closed is listed as root's.
                        return state == "01" and inode != "0" and int(uid) in (0, os.geteuid())
        return False


def _table_form(ip: str, port: int) -> str:
    """Returns how an address ends in the tables. An IPv4 address ends alike in both."""
    return f"{int.from_bytes(ipaddress.ip_address(ip).packed[-4:], sys.byteorder):08X}:{port:04X}"
