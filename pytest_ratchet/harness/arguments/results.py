"""Validation of what a tool returns. A result is checked, and never changed."""

import functools
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from pytest_ratchet.harness.arguments.hints import Namespace
from pytest_ratchet.harness.arguments.nodes import Node
from pytest_ratchet.harness.arguments.problems import Invalid, Problem
from pytest_ratchet.harness.arguments.schema import Schema
from pytest_ratchet.harness.arguments.shapes import Described
from pytest_ratchet.harness.arguments.typed import problems
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import plain

_UNCONSTRAINED = {"dict[str, typing.Any]": dict, "list[typing.Any]": list}


class SchemaResult:
    """Results that an output schema describes."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._schema = Schema(document)
        self.described = self._schema.root

    def check(self, value: Any) -> None:
        """Raise :class:`Invalid` unless *value* fits."""
        try:
            if self._schema.accepts(value):
                return
        except ValueError:  # not plain JSON, such as a dataclass or a date
            pass
        data = plain(canonical(value, "result"), reveal=True)
        if not self._schema.accepts(data):
            raise Invalid(*self._schema.problems(data))

    def read(self, data: Any) -> Any:
        """The value for JSON that fits."""
        return data


class TypedResult:
    """Results that a return annotation describes."""

    def __init__(self, annotation: Any, names: Namespace | None = None) -> None:
        self._annotation = _UNCONSTRAINED.get(repr(annotation), annotation)
        # Inside a tuple, since pydantic takes no config for a type that may have its own.
        self._adapter: TypeAdapter[Any] = TypeAdapter(
            tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True)
        )
        self._adapter.rebuild(_types_namespace=names)

    @functools.cached_property
    def described(self) -> Node:
        """Everything that is known of the result."""
        document = self._adapter.json_schema(by_alias=False, schema_generator=_AnyObject)
        return Node(document).child(0)

    def check(self, value: Any) -> None:
        """Raise :class:`Invalid` unless *value* has the type, or is that type's JSON form."""
        if type(value) is self._annotation or self._annotation is Any:
            return
        validator = self._adapter.validator
        try:
            validator.validate_python((value,), strict=True, by_name=True)
        except ValidationError as error:
            try:
                validator.validate_json(to_json([value]), strict=True, by_name=True)
            except ValueError as as_json:
                error = as_json if isinstance(as_json, ValidationError) else error
                found = problems(error, [value], hide_values=True)
                raise Invalid(*(Problem(path[1:], text) for path, text in found)) from None

    def read(self, data: Any) -> Any:
        """The value for JSON that fits."""
        return self._adapter.validate_python((data,), strict=False, by_name=True)[0]


class _AnyObject(Described):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


def typed_result(annotation: Any, names: Namespace) -> TypedResult:
    """The check for a return annotation. Most tools return one of a few classes."""
    if isinstance(annotation, type) and "<locals>" not in annotation.__qualname__:
        return _for_class(annotation)
    return TypedResult(annotation, names)


_for_class = functools.lru_cache(maxsize=256)(TypedResult)
