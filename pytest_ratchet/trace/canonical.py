"""The one canonical form that feeds every hash.

A canonical value is plain JSON. What JSON cannot say is an object with one tag for its key, such
as ``{"$decimal": "10.5"}``.
"""

import base64
import dataclasses
import datetime as dt
import enum
import hashlib
import json
import math
import numbers
import uuid
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeAlias

from pytest_ratchet.errors import RatchetError

Json: TypeAlias = Any
"""A canonical value: None, bool, int, float, str, or a list or str-keyed dict of those."""

MAX_DEPTH = 128
TAGS = frozenset(
    f"${name}"
    for name in (
        *("bytes", "complex", "date", "datetime", "decimal", "duration", "float", "fraction"),
        *("int", "map", "path", "secret", "set", "text", "time", "uuid"),
    )
)
_LOWEST, _INT_LIMIT = -(2**63), 2**63
# These modules' classes (URLs, addresses) are text with a validator around it.
_TEXT_MODULES = ("pydantic.networks", "pydantic_core", "ipaddress")
# The standard library's float text is fixed by the language; orjson's changes between releases.
_encode = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, check_circular=False
).encode


class Unrepresentable(RatchetError):
    """A value has no canonical form. The message names the path to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str] = []

    def __str__(self) -> str:
        path = self.path[::-1]
        shown = "".join(path if len(path) <= 12 else [*path[:12], "..."])
        return f"{shown} {self.args[0]}"


class Tagged(dict[str, Any]):
    """A tag that :func:`canonical` made, and so leaves alone if it meets it again."""


def canonical(value: object, name: str = "value") -> Json:
    """Return a canonical copy of *value*. *name* starts the path in an error."""
    try:
        return _convert(value, 0)
    except Unrepresentable as error:
        error.path.append(name)
        raise error.with_traceback(None) from None


def encode(data: Json) -> bytes:
    """The bytes of a canonical value: equal exactly when the values are.

    Python's ``==`` is no substitute, since it takes ``True`` for ``1``.
    """
    return _encode(data).encode()


def fingerprint(data: Json) -> str:
    """The SHA-256 of a canonical value, in hex."""
    return hashlib.sha256(encode(data)).hexdigest()


def tag_of(data: Json) -> str | None:
    """The tag of a canonical value, or None if it is ordinary JSON."""
    if isinstance(data, dict) and len(data) == 1:
        (key,) = data
        if key in TAGS:
            return str(key)
    return None


def _convert(value: Any, depth: int) -> Json:
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _text(value)
    if value is None or kind is bool or kind is Tagged:
        return value
    if kind is int:
        return value if _LOWEST <= value < _INT_LIMIT else _huge(value)
    if kind is float:
        return _float(value)
    if depth >= MAX_DEPTH:
        raise Unrepresentable(f"nests deeper than {MAX_DEPTH} levels, or contains itself")
    if kind is dict:
        return _mapping(value, depth)
    if kind is list or kind is tuple:
        return _sequence(value, depth)
    return _other(value, depth)


def _text(value: str) -> Json:
    try:
        value.encode()
    except UnicodeEncodeError:  # a lone surrogate, which no JSON library agrees on
        return Tagged({"$text": value.encode("unicode_escape").decode()})
    return value


def _huge(value: int) -> Json:
    return Tagged({"$int": format(Decimal(value), "f")})  # str() refuses past 4,300 digits


def _float(value: float) -> Json:
    if not math.isfinite(value):
        return Tagged({"$float": repr(value)})
    return _convert(int(value), 0) if value.is_integer() else value


def _decimal(value: Decimal) -> str:
    if not value.is_finite():
        return str(value)
    if not value:
        return "0"
    # Decimal.normalize() would round to the caller's context.
    if abs(value.adjusted()) > 100:
        digits, _, power = format(value, "e").partition("e")
        return f"{_trimmed(digits)}e{power}"
    return _trimmed(format(value, "f"))


def _trimmed(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _sequence(value: Any, depth: int) -> list[Json]:
    items: list[Json] = []
    try:
        for item in value:
            items.append(_convert(item, depth + 1))
    except Unrepresentable as error:
        error.path.append(f"[{len(items)}]")
        raise
    return items


def _mapping(value: Mapping[Any, Any], depth: int) -> Json:
    fields = {}
    for key, item in value.items():
        if type(key) is not str or not key.isascii():
            key = _convert(key, depth + 1) if isinstance(key, str) else None
            if type(key) is not str:
                return _pairs(value, depth)
        try:
            kind = type(item)
            as_it_is = (
                item.isascii() if kind is str else kind is int and _LOWEST <= item < _INT_LIMIT
            )
            fields[key] = item if as_it_is else _convert(item, depth + 1)
        except Unrepresentable as error:
            error.path.append(f".{key}")
            raise
    if len(fields) == 1 and not TAGS.isdisjoint(fields):  # data that merely looks like a tag
        return Tagged({"$map": [list(pair) for pair in fields.items()]})
    return fields


def _pairs(value: Mapping[Any, Any], depth: int) -> Json:
    return Tagged({"$map": sorted(_sequence(value.items(), depth + 1), key=encode)})


def _other(value: Any, depth: int) -> Json:
    kind = type(value)
    if isinstance(value, enum.Enum):
        return _convert(value.value, depth + 1)
    if isinstance(value, str):
        return _text(str.__str__(value))
    if (scalar := _tagged_scalar(value)) is not None:
        return Tagged([scalar])
    if isinstance(value, numbers.Integral):
        return _convert(int(value), depth)
    if isinstance(value, numbers.Real):
        return _float(float(value))
    if hasattr(kind, "get_secret_value"):
        return Tagged({"$secret": _convert(value.get_secret_value(), depth + 1)})
    if hasattr(kind, "model_dump"):
        return _convert(_dumped(value), depth + 1)
    if dataclasses.is_dataclass(kind):
        return _mapping({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, depth)
    if isinstance(value, Mapping):
        return _mapping(value, depth)
    if isinstance(value, Set):
        return Tagged({"$set": sorted(_sequence(value, depth + 1), key=encode)})
    if isinstance(value, Sequence):
        return _sequence(value, depth)
    if kind.__module__.startswith(_TEXT_MODULES):
        return _text(str(value))
    raise Unrepresentable(
        f"is of type {kind.__qualname__}, which cannot be recorded. "
        "Use plain data, a dataclass or a pydantic model."
    )


def _dumped(model: Any) -> Any:
    try:
        return model.model_dump(warnings=False)
    except TypeError:  # a set of models: pydantic would have to hash their dicts
        return {name: getattr(model, name) for name in model.model_dump(mode="json")}
    except ValueError as error:
        raise Unrepresentable(
            f"is a {type(model).__qualname__} that pydantic cannot dump ({type(error).__name__})"
        ) from None


def _tagged_scalar(value: object) -> tuple[str, Json] | None:
    match value:
        case Decimal():
            return "$decimal", _decimal(value)
        case dt.datetime():
            return "$datetime", value.isoformat()
        case dt.date():
            return "$date", value.isoformat()
        case dt.time():
            return "$time", value.isoformat()
        case dt.timedelta():
            return "$duration", _decimal(Decimal(f"{value // dt.timedelta.resolution}e-6"))
        case uuid.UUID():
            return "$uuid", str(value)
        case bytes() | bytearray() | memoryview():
            return "$bytes", base64.b64encode(bytes(value)).decode()
        case PurePath():
            return "$path", _text(value.as_posix())
        case complex():
            return "$complex", [_float(value.real), _float(value.imag)]
        case numbers.Rational() if not isinstance(value, numbers.Integral):
            return "$fraction", str(value)
    return None
