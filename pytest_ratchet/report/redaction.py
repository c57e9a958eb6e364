"""The last check for secrets, before a report leaves the process.

Steps and changes come already redacted. Ids, tags, reasons and failure lines come as users and
pytest wrote them.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from pytest_ratchet.trace.secrets import Redactor

T = TypeVar("T")

# These are read back, by the gate or as one of a few fixed words.
_UNTOUCHED = frozenset({"evidence", "commit", "outcome", "verdict", "action"})


def redacted(data: T) -> T:
    """A copy of a report, or of any plain data, with the secrets in its texts hidden."""
    hidden: T = _hide(data, functools.cache(Redactor().text))
    return hidden


def _hide(data: Any, text: Callable[[str], str]) -> Any:
    if not data or isinstance(data, int | float):
        return data
    if isinstance(data, str):
        return text(data)
    if isinstance(data, dict):
        return {_hide(key, text): _hide(item, text) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return getattr(data, "_make", type(data))([_hide(item, text) for item in data])
    changed = {
        name: hidden
        for name in data.__dataclass_fields__
        if name not in _UNTOUCHED
        and (value := getattr(data, name))
        and (hidden := _hide(value, text)) != value
    }
    return dataclasses.replace(data, **changed) if changed else data
