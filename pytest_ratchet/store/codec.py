"""Brings a recorded value back with its Python types.

A packed value is JSON in which anything else is ``{"$type": [kind, data]}``, with the name of a
class as a third item where the kind is a family of classes.
"""

import base64
import datetime as dt
import marshal
import math
import uuid
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

from pytest_ratchet.store.classes import FAMILIES, class_name, family_of, loaded_class
from pytest_ratchet.trace.canonical import MAX_DEPTH, Json, Unrepresentable, canonical
from pytest_ratchet.trace.text import plain

_TAG = "$type"
_INT_LIMIT = 2**63
_SCALARS = (str, float, bool, type(None))


def _moment(value: dt.datetime | dt.time) -> Json:
    return [value.isoformat(), getattr(value.tzinfo, "key", None), value.fold]


def _zoned(value: Any, zone: str | None, fold: int) -> Any:
    with suppress(KeyError, ValueError):  # this machine lacks the zone, so the offset has to do
        value = value.replace(tzinfo=ZoneInfo(zone)) if zone else value
    return value.replace(fold=fold)


def _base64(value: Any) -> str:
    return base64.b64encode(bytes(value)).decode()


# For each kind: its type, how to take a value apart, and how to put it together again.
_KINDS: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "int": (int, hex, lambda text: int(text, 16)),
    "float": (float, float.__repr__, float),
    "complex": (complex, complex.__repr__, complex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (Fraction, lambda v: [v.numerator, v.denominator], lambda d: Fraction(*d)),
    "bytearray": (bytearray, _base64, lambda text: bytearray(base64.b64decode(text))),
    "bytes": (bytes | memoryview, _base64, base64.b64decode),
    "datetime": (dt.datetime, _moment, lambda d: _zoned(dt.datetime.fromisoformat(d[0]), *d[1:])),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, _moment, lambda d: _zoned(dt.time.fromisoformat(d[0]), *d[1:])),
    "duration": (
        dt.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "range": (range, lambda v: [v.start, v.stop, v.step], lambda parts: range(*parts)),
    "tuple": (tuple, list, tuple),
    "frozenset": (frozenset, list, frozenset),
    "set": (Set, list, set),
    "dict": (Mapping, lambda v: [list(pair) for pair in v.items()], dict),
    "list": (Sequence, list, list),
}


def is_plain(value: Any, canonical_form: Json) -> bool:
    """Whether a value is its own canonical form, types included, and so needs no packing."""
    # == takes 2.0 for 2 and an enum for its value. marshal tells them apart, at C's speed.
    try:
        return marshal.dumps(value, 2) == marshal.dumps(canonical_form, 2)
    except ValueError:
        return False


def is_flat(value: Any) -> bool:
    """Whether this is a dict of scalars under plain names, and so its own canonical form."""
    if type(value) is not dict:
        return False
    for key, item in value.items():
        kind = type(item)
        if not (
            type(key) is str
            and key.isidentifier()
            and (
                (item.isascii() if kind is str else kind is int and abs(item) < _INT_LIMIT)
                or (kind in _SCALARS and canonical(item) is item)
            )
        ):
            return False
    return True


def pack(value: object, name: str = "value") -> Json:
    """JSON from which :func:`unpack` rebuilds *value*. *name* starts the path in an error."""
    try:
        return _pack(value, 0)
    except Unrepresentable:
        # Either this raises, with the path, or a model knows how to dump its odd field.
        return _pack(plain(canonical(value, name)), 0)


def unpack(data: Json) -> Any:
    """The value that was packed. An object whose class is not loaded comes back as plain data."""
    if isinstance(data, list):
        return [unpack(item) for item in data]
    if not isinstance(data, dict):
        return data
    if _TAG not in data:
        return {key: unpack(item) for key, item in data.items()}
    kind, parts, *named = data[_TAG]
    parts = unpack(parts)
    if not named:
        try:
            return _KINDS[kind][2](parts)
        except TypeError:  # a set or key of objects that came back as dicts
            return parts
    family = FAMILIES[kind]
    cls = loaded_class(named[0])
    if cls is not None and family.includes(cls):
        with suppress(Exception):  # the class has changed since
            return family.rebuild(cls, parts)
    return family.without_class(parts)


def _pack(value: Any, depth: int) -> Json:
    cls: type = type(value)
    if cls is str or value is None or cls is bool:
        return value
    if (cls is int and -_INT_LIMIT <= value < _INT_LIMIT) or (
        cls is float and math.isfinite(value)
    ):
        return value
    if depth > 2 * MAX_DEPTH:
        raise Unrepresentable("nests too deeply")
    if cls is list:
        return [_pack(item, depth + 1) for item in value]
    if cls is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: _pack(item, depth + 1) for key, item in value.items()}
    if family := family_of(cls):
        try:
            parts = _pack(FAMILIES[family].take_apart(value), depth + 1)
        except Unrepresentable:
            if family != "model":
                raise
            family, parts = "dumped", _pack(FAMILIES["dumped"].take_apart(value), depth + 1)
        return {_TAG: [family, parts, class_name(cls)]}
    for kind, (base, take_apart, _) in _KINDS.items():
        if isinstance(value, base):
            return {_TAG: [kind, _pack(take_apart(value), depth + 1)]}
    return _pack(plain(canonical(value)), depth + 1)
