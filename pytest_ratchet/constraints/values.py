"""The values inside a call's arguments. A path such as ``flights.date`` passes through lists."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from pytest_ratchet.trace.canonical import canonical, encode

_TOKEN = re.compile(r"\S{2,200}")
_QUANTITY = re.compile(r"[-+$€£¥]?\d{1,4}(?:,\d{3})*%?|[-+$€£¥]?[\d,]*\.\d+%?")
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:T.*)?|\d\d?:\d\d.*")
_ID_NAME = re.compile(r"(?:^|[_.])ids?$|_number$|[a-z](?:Ids?|Number)$")


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar in a JSON value, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, path)
    elif value is not None:
        yield path, value


def values_at(args: dict[str, Any], path: str) -> list[Any]:
    """The scalars at or under *path*."""
    if "." not in path and type(value := args.get(path)) in (str, int, float):
        return [value]
    inside = f"{path}."
    return [value for at, value in leaves(args) if at == path or at.startswith(inside)]


def key_of(value: Any) -> bytes:
    """Bytes that are equal exactly when the values are."""
    return encode(canonical(value))


def subject_of(args: dict[str, Any], same: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """What a call is about: its values at the paths *same*. ``7`` and ``"7"`` are one subject."""
    return tuple(tuple(str(canonical(v)) for v in values_at(args, path)) for path in same)


def shared_identifiers(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    """The arguments in which two calls name the same thing."""
    return [k for k, value in one.items() if is_identifier(k, value) and other.get(k) == value]


def is_identifier(path: str, value: Any) -> bool:
    """Whether a value names something, so that it can only be copied and never worked out."""
    if type(value) in (str, int) and _ID_NAME.search(path):
        return True
    return is_token(value) and any(each.isdigit() or each == "@" for each in value)


def is_token(value: Any) -> bool:
    """Whether a value is text without spaces, and no amount, date or time."""
    return (
        isinstance(value, str)
        and bool(_TOKEN.fullmatch(value))
        and not _QUANTITY.fullmatch(value)
        and not _DATE_OR_TIME.fullmatch(value)
    )


def number_in(value: Any) -> Decimal | None:
    """The finite number that a value is or spells."""
    try:
        number = Decimal(str(value))
    except (InvalidOperation, ValueError):
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 1000 else None
