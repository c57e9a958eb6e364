"""Private copies of arguments as ordinary JSON, within the limits of size and depth."""

import dataclasses
import enum
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem

MAX_CHARACTERS = 4_000_000
MAX_VALUES = 200_000
MAX_DEPTH = 64
MAX_DIGITS = 1_000

TOO_LARGE = f"are too large: send at most {MAX_CHARACTERS:,} characters and {MAX_VALUES:,} values"
TOO_DEEP = f"are nested too deeply: send at most {MAX_DEPTH} levels"
NOT_FINITE = "must be a finite number, and not a vast one"

_INT_LIMIT = 10**MAX_DIGITS
_NESTED = frozenset((dict, list))
_Container = TypeVar("_Container", dict[str, Any], list[Any])


class Copy:
    """A checked copy of arguments. A number that no float holds stays a Decimal in ``data``."""

    __slots__ = (
        "characters",
        "data",
        "depth",
        "has_decimals",
        "has_whole_floats",
        "secrets",
        "values",
    )

    def __init__(self, data: Any) -> None:
        self.characters = self.values = 0
        self.depth = 0
        """The most levels of objects and arrays below the top one."""
        self.has_decimals = self.has_whole_floats = False
        self.secrets: tuple[str, ...] = ()
        self.data = self._object(data, ()) if type(data) is dict else self._value(data, ())

    def _object(self, data: Mapping[Any, Any], path: Path) -> dict[str, Any]:
        for key in data:
            if type(key) is not str or not key.isascii():
                data = {self._key(key, path): value for key, value in data.items()}
                break
            self.characters += len(key)
        return self._filled(dict(data), data.items(), path)

    def _filled(self, copy: _Container, entries: Iterable[Any], path: Path) -> _Container:
        """Finish a shallow copy. Most values are plain text or small numbers, which are done."""
        self.values += len(copy)
        if len(path) > self.depth:
            self.depth = len(path)
        if self.values > MAX_VALUES or self.depth >= MAX_DEPTH:
            raise Invalid(Problem((), TOO_LARGE if self.values > MAX_VALUES else TOO_DEEP))
        characters = 0
        for key, value in entries:
            kind = type(value)
            if kind is str and value.isascii():
                characters += len(value)
            elif not ((kind is int or kind is float) and -1e18 < value < 1e18):
                copy[key] = self._value(value, (*path, key))
            elif kind is float and value.is_integer():
                self.has_whole_floats = True
        self._count(characters)
        return copy

    def _value(self, value: Any, path: Path) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if kind is dict:
            return self._object(value, path)
        if kind is list:
            return self._filled(value.copy(), enumerate(value), path)
        if kind is str:
            return self._text(value, path)
        if kind is float or kind is int or kind is Decimal:
            if not is_finite(value):
                raise Invalid(Problem(path, NOT_FINITE))
            if kind is Decimal:
                self.has_decimals = True
                self._count(abs(value.adjusted()))  # the digits that an exponent stands for
            return value
        plain = self._value(_unwrapped(value, path), path)
        if is_secret(value):
            self.secrets += texts_in(plain)
        return plain

    def _key(self, key: Any, path: Path) -> str:
        key = self._value(key, path) if not isinstance(key, tuple | frozenset) else None
        if type(key) not in (str, int):
            raise Invalid(Problem(path, "must have text for keys"))
        return str(key)

    def _text(self, text: str, path: Path) -> str:
        self._count(len(text))
        try:
            text.encode()
        except UnicodeEncodeError:
            raise Invalid(Problem(path, "holds half of a Unicode surrogate pair")) from None
        return text

    def _count(self, characters: int) -> None:
        self.characters += characters
        if self.characters > MAX_CHARACTERS:
            raise Invalid(Problem((), TOO_LARGE))


def clone(data: _Container) -> _Container:
    """A copy of an object or array that is known to be JSON."""
    copy = data.copy()
    entries: Iterable[Any] = data.items() if isinstance(data, dict) else enumerate(data)
    for key, value in entries:
        if type(value) in _NESTED:
            copy[key] = clone(value)
    return copy


def is_finite(number: float | Decimal) -> bool:
    """Whether a number is finite, and short enough to compute with."""
    if isinstance(number, Decimal):
        digits = len(number.as_tuple().digits)
        return number.is_finite() and max(digits, abs(number.adjusted())) < MAX_DIGITS
    return -_INT_LIMIT < number < _INT_LIMIT if isinstance(number, int) else math.isfinite(number)


def is_secret(value: object) -> bool:
    """Whether this is one of pydantic's secret types."""
    return hasattr(type(value), "get_secret_value")


def texts_in(data: Any) -> tuple[str, ...]:
    """Every text and number in a JSON value, as text."""
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return tuple(text for item in items for text in texts_in(item))
    return () if data is None or isinstance(data, bool) else (str(data),)


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields that a model or dataclass was given, or None for any other value."""
    if isinstance(value, BaseModel):
        return {name: item for name, item in value if name in value.model_fields_set}
    if dataclasses.is_dataclass(type(value)):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    return None


def _unwrapped(value: Any, path: Path) -> Any:
    """One step from a Python object towards JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, RootModel):
        return value.root
    if is_secret(value):
        return value.get_secret_value()
    if (fields := fields_of(value)) is not None:
        return fields
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float | int):
        return float(value) if isinstance(value, float) else int(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
        return list(value)
    if not isinstance(value, Iterator):  # reading one would use it up, or never end
        with suppress(ValueError):
            return to_jsonable_python(value)
    raise Invalid(Problem(path, f"must be JSON data, not {type(value).__qualname__}"))
