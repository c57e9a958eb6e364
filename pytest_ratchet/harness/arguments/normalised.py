"""What pydantic made of a call, as JSON again, so that equal values have one spelling."""

import dataclasses
import datetime as dt
import enum
import functools
import uuid
from collections import deque
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from pydantic import PydanticUserError, RootModel, TypeAdapter

from pytest_ratchet.harness.arguments.nodes import Node
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem
from pytest_ratchet.harness.arguments.scalars import NUMBER
from pytest_ratchet.harness.arguments.values import Copy, fields_of, is_finite, is_secret, texts_in

_UNSENT: Any = object()
_PLAIN = (str, int, bool, float, type(None))
_WRITTEN = (dt.date, uuid.UUID)
_MOMENTS = (dt.date, dt.time)


class Normalised:
    """Walks validated values beside the data that they came from."""

    def __init__(self, kwargs: dict[str, Any], sent: dict[str, Any], described: Node) -> None:
        self.repairs: list[tuple[Path, str]] = []
        self.secrets: tuple[str, ...] = ()
        self.args = self._fields(kwargs, sent, described, (), defaults=kwargs)

    def _value(self, value: Any, sent: Any, node: Node, path: Path) -> Any:
        kind = type(value)
        if kind in _PLAIN or kind is Decimal:
            return self._scalar(value, sent, path)
        if isinstance(value, enum.Enum):
            return self._value(value.value, sent, node, path)
        if isinstance(value, list | tuple | deque):
            if hasattr(value, "_field_defaults") and isinstance(sent, list):  # a named tuple
                value = tuple(value)[: len(sent)]
            paired = isinstance(sent, list) and len(sent) == len(value)
            if not paired:
                self._changed(sent, path)
            return [
                self._value(item, sent[i] if paired else _UNSENT, node.child(i), (*path, i))
                for i, item in enumerate(value)
            ]
        if isinstance(value, Mapping):
            return self._fields(_with_text_keys(value), sent, node, path, defaults={})
        if isinstance(value, Set):
            return self._set(value, sent, path)
        if is_secret(value):
            json = self._value(value.get_secret_value(), sent, node, path)
            self.secrets += texts_in([json, None if sent is _UNSENT or sent == json else sent])
            return json
        if isinstance(value, RootModel):
            return self._value(value.root, sent, node, path)
        if (fields := fields_of(value)) is not None:
            return self._fields(fields, sent, node, path, _dataclass_defaults(value, fields))
        return self._scalar(value, sent, path)

    def _fields(
        self, fields: Mapping[str, Any], sent: Any, node: Node, path: Path, defaults: Any
    ) -> dict[str, Any]:
        """*defaults* names the fields that are left out unless they were sent."""
        given = sent if isinstance(sent, dict) else {}
        json, used = {}, 0
        for name, value in fields.items():
            item = given.get(name, _UNSENT)
            kind = type(value)
            if (kind in _PLAIN and kind is type(item) and value == item) or (
                kind in _WRITTEN and type(item) is str and str(value) == item
            ):
                json[name] = item
            else:
                child = node.child(name)
                if item is _UNSENT:
                    item = self._aliased(given, child, (*path, name))
                if item is not _UNSENT or name not in defaults:
                    json[name] = self._value(value, item, child, (*path, name))
            used += item is not _UNSENT
        if given is not sent or not used == len(given) == len(json):
            self._changed(sent, path)
        return json

    def _aliased(self, given: dict[str, Any], node: Node, path: Path) -> Any:
        for alias in node.schema.get("x-aliases", ()) if isinstance(node.schema, dict) else ():
            try:
                item = functools.reduce(lambda data, key: data[key], alias, given)
            except (LookupError, TypeError):
                continue
            self.repairs.append((path, f"read from its alias {'.'.join(map(str, alias))}"))
            return item
        return _UNSENT

    def _set(self, value: Set[Any], sent: Any, path: Path) -> Any:
        copy = Copy(value)
        self.secrets += copy.secrets
        items = [_digits(item) if isinstance(item, Decimal) else item for item in copy.data]
        if not (isinstance(sent, list) and set(map(str, sent)) == set(map(str, items))):
            self._changed(sent, path)
        return items

    def _scalar(self, value: Any, sent: Any, path: Path) -> Any:
        kind = type(value)
        if (kind is type(sent) and value == sent) or (kind is bytes and isinstance(sent, str)):
            return sent
        if is_respelling := _is_respelling(value, sent):
            if isinstance(sent, bool) or (_is_numeric(sent) and isinstance(value, _MOMENTS)):
                wanted = "a number" if isinstance(sent, bool) else "in ISO 8601 form"
                raise Invalid(Problem(path, f"must be {wanted}"))
            if kind in (int, float) and type(sent) in (int, float):
                return sent
            if kind is Decimal and type(sent) is float:  # 10.0 is 10, as for any other number
                return _digits(value).removesuffix(".0")
        try:
            json = _digits(value) if kind is Decimal else Copy(value).data
        except Invalid as invalid:
            if kind in _PLAIN or sent is _UNSENT:
                raise Invalid(Problem(path, invalid.problems[0].text)) from None
            return sent  # a validator made an object that JSON has no form for
        if kind in _PLAIN or not is_respelling:
            self._changed(sent, path)
        return json

    def _changed(self, sent: Any, path: Path) -> None:
        if sent is not _UNSENT:
            self.repairs.append((path, "normalised"))


def _digits(number: Decimal) -> str:
    return format(number, "f") if is_finite(number) else str(number)


def _is_numeric(sent: Any) -> bool:
    return isinstance(sent, int | float) or bool(NUMBER.fullmatch(str(sent)))


def _is_respelling(value: Any, sent: Any) -> bool:
    """Whether pydantic alone would have read *sent* as *value*, without a user's normaliser."""
    kind: Any = type(value)
    try:
        return bool(_adapter(kind).validate_python(sent) == value)
    except (ValueError, TypeError, ArithmeticError, PydanticUserError):
        return False


@functools.lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _with_text_keys(value: Mapping[Any, Any]) -> Mapping[str, Any]:
    if all(type(key) is str for key in value):
        return value
    return {str(Copy(key).data): item for key, item in value.items()}


def _dataclass_defaults(value: Any, fields: dict[str, Any]) -> set[str]:
    if not dataclasses.is_dataclass(value):
        return set()
    return {
        field.name
        for field in dataclasses.fields(value)
        if field.default_factory is not dataclasses.MISSING
        or field.default == fields.get(field.name)
    }
