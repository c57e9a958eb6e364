"""Questions about a value that its schema answers, place by place."""

import datetime as dt
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import orjson

from pytest_ratchet.harness.arguments.nodes import Node, type_of
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem
from pytest_ratchet.harness.arguments.scalars import DECIMAL
from pytest_ratchet.harness.arguments.values import NOT_FINITE, is_finite, texts_in
from pytest_ratchet.trace.canonical import canonical


def with_plain_numbers(data: Any, node: Node, path: Path = ()) -> Any:
    """Ordinary JSON, in which a number keeps all its digits if the parameter can hold them.

    JSON Schema takes 3.0 for an integer and Python does not, so there it becomes 3.
    """
    if isinstance(data, dict):
        return {k: with_plain_numbers(v, node.child(k), (*path, k)) for k, v in data.items()}
    if isinstance(data, list):
        return [with_plain_numbers(v, node.child(i), (*path, i)) for i, v in enumerate(data)]
    if type(data) is float and node.wants_integer and data.is_integer():
        return int(data)
    if not isinstance(data, Decimal):
        return data
    types = {branch.type for branch in node.branches}
    if node.format == DECIMAL:
        return format(data, "f")
    if data == int(data) and ("integer" in types or data.as_tuple().exponent == 0):
        return int(data)
    if "number" not in types:
        return format(data, "f")
    if not is_finite(float(data)):
        raise Invalid(Problem(path, NOT_FINITE))
    return float(data)


def key_of(data: Any, node: Node) -> bytes:
    """Bytes for *data* that leave out the differences which a tool cannot see."""
    return orjson.dumps(_essence(data, node), option=orjson.OPT_SORT_KEYS)


def _essence(data: Any, node: Node) -> Any:
    kind = type(data)
    if kind is dict:
        fields = {}
        for name, value in data.items():
            child = node.child(name)
            if not child.defaults or key_of(value, child) != key_of(child.defaults[0], child):
                plain = type(value) is str and child.format is None
                fields[name] = value if plain else _essence(value, child)
        return fields
    if kind is list:
        if any(branch.keywords.get("x-set") for branch in node.branches):
            return sorted({key_of(item, node.child(0)).decode() for item in data})
        return [_essence(item, node.child(index)) for index, item in enumerate(data)]
    if data is None or kind is bool:
        return data
    if node.format is not None:
        with suppress(ValueError, ArithmeticError):
            data = _meaning(data, node.format.removeprefix("x-"))
    if isinstance(data, str):
        return data
    # orjson's text for a float changes between releases, and it refuses a large integer.
    return orjson.Fragment(repr(int(data) if data == int(data) else data))


def _meaning(data: Any, format_name: str) -> Any:
    if format_name == "decimal":
        return canonical(Decimal(str(data)))["$decimal"]
    if format_name == "date-time":
        moment = dt.datetime.fromisoformat(str(data))
        return (moment.astimezone(dt.UTC) if moment.tzinfo else moment).isoformat()
    return str(data).lower().replace("-", "") if format_name.startswith("uuid") else data


def secrets_in(data: Any, node: Node, *, misplaced: bool) -> Iterator[str]:
    """The texts at secret places. With *misplaced*, also any that have no place in the schema."""
    fitting = [branch for branch in node.branches if branch.type == type_of(data)]
    lost = misplaced and not fitting and isinstance(data, str | dict | list)
    if lost or any(b.keywords.get("writeOnly") or b.format == "password" for b in node.branches):
        yield from texts_in(data)
    elif isinstance(data, dict | list):
        for key, item in _entries(data):
            if misplaced and all(branch.child(key).schema is False for branch in fitting):
                yield from texts_in(item)
            else:
                yield from secrets_in(item, node.child(key), misplaced=misplaced)


def effort(data: Any, node: Node, *, tags_help: bool) -> int:
    """The values that a validator visits, if it tries each alternative of a union in full.

    Under a recursive union that grows exponentially with the depth.
    """
    seen: dict[tuple[int, Node], int] = {}

    def visits(value: Any, node: Node) -> int:
        if not isinstance(value, dict | list):
            return 1
        if (id(value), node) not in seen:
            fitting = [branch for branch in node.branches if branch.type == type_of(value)]
            each = [
                sum(visits(item, b.child(key)) for key, item in _entries(value)) for b in fitting
            ]
            tagged = tags_help and any("discriminator" in branch.keywords for branch in fitting)
            seen[id(value), node] = 1 + (max(each) if tagged else sum(each))
        return seen[id(value), node]

    return visits(data, node)


def _entries(container: dict[str, Any] | list[Any]) -> Iterator[tuple[Any, Any]]:
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)
