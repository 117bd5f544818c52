"""Named values to and from an event's data."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from numbers import Real
from typing import Any, Callable

_PAIR = re.compile(r"""(?<![^\s\[({,;])([A-Za-z_][\w.-]*)=("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\S*)""")
# A number with a leading zero or very many digits is a name, such as a node's or a hash.
_NUMBER = re.compile(r"(?a)-?(0|[1-9]\d{0,19})(\.\d+)?([eE][-+]?\d{1,2})?")


def fields_of(data: bytes) -> dict[str, Any]:
    text = data.decode(errors="backslashreplace")
    if (members := _members(text)) is not None:
        return members
    body, tab, last = text.rpartition("\t")  # OpenTelemetry and Loki's senders put an object there.
    members = _members(last) if tab else None
    fields: dict[str, Any] = {}
    for name, value in _PAIR.findall(text if members is None else body):
        fields.setdefault(name, _typed(value))
    for name, value in (members or {}).items():
        fields.setdefault(name, value)
    return fields


def _members(text: str) -> dict[str, Any] | None:
    """Returns None unless the text is a JSON object."""
    try:
        return dict(_flatten("", json.loads(text))) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _flatten(prefix: str, members: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _flatten(f"{prefix}{name}.", value)
        else:
            yield prefix + name, value


def _typed(value: str) -> Any:
    if len(value) > 1 and value[0] == value[-1] == '"':
        try:
            return json.loads(value, strict=False)
        except ValueError:  # It has a backslash that is no escape of JSON's.
            return value[1:-1]
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1]
    # Punctuation belongs to the sentence, as in "(uid=0)," and unlike in "nodes=cn[1-4]".
    value = value.rstrip(",;")
    if any(value.endswith(closing) and opening not in value for opening, closing in zip("([{", ")]}")):
        value = value[:-1]
    return json.loads(value) if _NUMBER.fullmatch(value) else value


def plain(value: object) -> Any:
    """Returns what stands in JSON for a date, or for a number or array of NumPy's or the like."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return listed
    if isinstance(value, Real):  # such as a long double, whose tolist gives itself
        return float(value)
    raise TypeError(f"a value of the type {type(value).__name__} has no form in JSON")


def as_json(members: Mapping[str, Any], default: Callable[[object], Any] = plain) -> bytes:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=default).encode
    try:
        text = encode(members)
    except TypeError:  # Odd keys are rare, and json has no hook for them.
        text = encode(_with_plain_keys(members))
    return text.encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def _with_plain_keys(value: Any) -> Any:
    """Makes text of the keys that json refuses, such as tuples and NumPy's integers."""
    if isinstance(value, Mapping):
        taken = (str, int, float, type(None))
        return {key if isinstance(key, taken) else str(key): _with_plain_keys(item) for key, item in value.items()}
    return [_with_plain_keys(item) for item in value] if isinstance(value, (list, tuple)) else value
