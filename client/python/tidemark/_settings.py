"""What a client takes from its environment, by the rules of the commands."""

from __future__ import annotations

import os
import re
import ssl
import sys
from pathlib import Path


def find_token(given: str | None) -> bytes:
    """Returns the given token, or that of TIDEMARK_TOKEN, or that of the user's token file, or nothing."""
    token = os.fsencode(given or "").strip() or os.fsencode(os.environ.get("TIDEMARK_TOKEN", "")).strip()
    if not token:
        try:
            token = (_config_dir() / "tidemark" / "token").read_bytes().strip()
        except (FileNotFoundError, KeyError):  # a user without a home has no file
            return b""
    if re.search(rb"[\x00-\x1f\x7f]", token):
        raise ValueError("the token has a line break or another control character; check TIDEMARK_TOKEN or its file")
    return token


def _config_dir() -> Path:
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"])
    if sys.platform == "darwin":
        return Path(os.environ["HOME"], "Library", "Application Support")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path(os.environ["HOME"], ".config"))


def insecure_by_environment() -> bool:
    text = os.environ.get("TIDEMARK_INSECURE") or "0"
    if text.lower() not in ("1", "t", "true", "0", "f", "false"):
        raise ValueError(f"TIDEMARK_INSECURE is {text!r}, and must be 1 or 0")
    return text[0] in "1tT"


def trust(ca: str | os.PathLike[str] | None) -> ssl.SSLContext:
    """Returns a context that accepts the certificates of one CA, or without one those that the system does."""
    try:
        return ssl.create_default_context(cafile=ca and os.fspath(ca))
    except OSError as cause:
        raise ValueError(f"cannot read the CA's certificate in {ca}: {cause}; name the cluster's ca.pem") from cause
