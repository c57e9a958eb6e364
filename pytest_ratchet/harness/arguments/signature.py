"""The one path by which arguments reach a tool, whether it has types or a JSON Schema."""

import datetime as dt
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.annotations import Takes
from pytest_ratchet.harness.arguments.mending import Mender
from pytest_ratchet.harness.arguments.nodes import Node
from pytest_ratchet.harness.arguments.problems import Invalid, Path, Problem, place
from pytest_ratchet.harness.arguments.scalars import DECIMAL
from pytest_ratchet.harness.arguments.schema import Schema, has_format
from pytest_ratchet.harness.arguments.syntax import same
from pytest_ratchet.harness.arguments.values import NOT_FINITE, Copy, is_finite
from pytest_ratchet.trace.canonical import canonical, encode

_MOST_REPAIRS = 20


class Arguments(NamedTuple):
    """A call that has passed validation."""

    kwargs: dict[str, Any]
    """What the tool's function receives."""
    args: dict[str, Any]
    """What was sent, normalised, as JSON values. The function cannot reach this copy."""
    repairs: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()


class Signature:
    """The parameters that a JSON Schema describes. Types build on it in ``TypedSignature``."""

    def __init__(self, tool: str, document: dict[str, Any], takes: Takes) -> None:
        self.tool = tool
        self.schema = Schema(document)
        self.described = self.schema.root
        """Everything that is known of the parameters, constraints included."""
        if not any(branch.type == "object" for branch in self.described.branches):
            raise RatchetError('its schema must describe an object: set "type": "object"')
        if (narrower := takes.narrow(document)) != document:
            self.schema = Schema(narrower)
        self.repair_under: Sequence[Node] = [self.schema.root]

    def published(self) -> dict[str, Any]:
        """The JSON Schema to show to a model."""
        return {"type": "object", "properties": {}, **self.described.schema}

    def validate(self, data: dict[str, Any]) -> Arguments:
        """Check a call, and repair it if that fails. *data* is neither changed nor kept."""
        try:
            sent = Copy(data)
            try:
                arguments = self._accept(sent)
            except Invalid as invalid:
                arguments = self._repair(sent, invalid)
        except Invalid as invalid:
            raise invalid.as_arguments() from None
        if sent.secrets:
            return arguments._replace(secrets=(*sent.secrets, *arguments.secrets))
        return arguments

    def problem_with(self, example: dict[str, Any]) -> str | None:
        """What keeps an example from being valid as it is, without repair."""
        try:
            self._accept(Copy(example))
        except Invalid as invalid:
            return _explained(invalid).sentences("the arguments")
        return None

    def key(self, args: dict[str, Any]) -> bytes:
        """Bytes that are equal for every spelling of one valid call."""
        return encode(canonical(_essence(args, self.described)))

    def bind(self, args: dict[str, Any], kwargs: dict[str, Any]) -> Arguments:
        """Turn data that the schema accepts into a call. *kwargs* is a second copy of *args*."""
        return Arguments(kwargs, args)

    def _accept(self, sent: Copy) -> Arguments:
        args = _without_decimals(sent.data, self.described, ()) if sent.has_decimals else sent.data
        if not self.schema.accepts(args):
            raise _Misfit(self.schema, args)
        return self.bind(args, _clone(args) if sent.is_nested else args.copy())

    def _repair(self, sent: Copy, invalid: Invalid) -> Arguments:
        data = _without_decimals(sent.data, self.described, ()) if sent.has_decimals else sent.data
        for root in self.repair_under:
            reading = Mender(self.tool, has_format).arguments(data, root)
            if reading.repairs:
                try:
                    arguments = self._accept(Copy(reading.value))
                except Invalid as still_invalid:
                    invalid = still_invalid
                else:
                    return arguments._replace(repairs=worded(reading.repairs) + arguments.repairs)
        raise _explained(invalid)


class _Misfit(Invalid):
    """Data that a schema refuses. Finding the words costs time, and a repair may spare it."""

    def __init__(self, schema: Schema, data: Any) -> None:
        self.schema, self.data = schema, data


def _explained(invalid: Invalid) -> Invalid:
    if isinstance(invalid, _Misfit):
        return Invalid(*invalid.schema.problems(invalid.data))
    return invalid


def worded(repairs: Iterable[tuple[Path, str]]) -> tuple[str, ...]:
    """Repairs as a step records them."""
    repairs = list(repairs)
    words = [f"{place(path)}: {text}" if path else text for path, text in repairs[:_MOST_REPAIRS]]
    more = [f"and {len(repairs) - len(words)} more"] if len(repairs) > len(words) else []
    return (*words, *more)


def _clone(data: Any) -> Any:
    if type(data) is dict:
        return {k: _clone(v) if type(v) in (dict, list) else v for k, v in data.items()}
    return [_clone(item) if type(item) in (dict, list) else item for item in data]


def _without_decimals(data: Any, node: Node, path: Path) -> Any:
    """Ordinary JSON, in which a number keeps all its digits if the parameter can hold them."""
    if isinstance(data, dict):
        return {k: _without_decimals(v, node.child(k), (*path, k)) for k, v in data.items()}
    if isinstance(data, list):
        return [_without_decimals(v, node.child(i), (*path, i)) for i, v in enumerate(data)]
    if not isinstance(data, Decimal):
        return data
    types = {branch.type for branch in node.branches}
    if any(branch.format == DECIMAL for branch in node.branches):
        return format(data, "f")
    if data == int(data) and ("integer" in types or data.as_tuple().exponent == 0):
        return int(data)
    if "number" not in types:
        return format(data, "f")
    if not is_finite(float(data)):
        raise Invalid(Problem(path, NOT_FINITE))
    return float(data)


def _essence(data: Any, node: Node) -> Any:
    """*data* without the differences that a tool cannot see."""
    if node.schema is True:
        return data
    if isinstance(data, dict):
        fields = ((key, value, node.child(key)) for key, value in data.items())
        return {
            key: essence
            for key, value, child in fields
            for essence in [_essence(value, child)]
            if not (child.defaults and same(essence, _essence(child.defaults[0], child)))
        }
    if isinstance(data, list):
        items = [_essence(item, node.child(index)) for index, item in enumerate(data)]
        if any(branch.keywords.get("x-set") for branch in node.branches):
            return sorted({encode(canonical(item)) for item in items})
        return items
    for branch in node.branches:
        if branch.format and data is not None:
            with suppress(ValueError, ArithmeticError):
                return _meaning(str(data), branch.format.removeprefix("x-")) or data
    return data


def _meaning(text: str, format_name: str) -> Any:
    if format_name == "decimal":
        return canonical(Decimal(text))
    if format_name == "date-time":
        moment = dt.datetime.fromisoformat(text)
        return moment.astimezone(dt.UTC) if moment.tzinfo else moment
    return text.lower().replace("-", "") if format_name.startswith("uuid") else None
