"""A framework's tool, as the harness is told of it."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import orjson

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Tool
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.isolation import failure_of
from pytest_ratchet.harness.tools.options import Options

_ANY_OBJECT = {"type": "object"}
_DATA = ("const", "default", "enum", "examples")
_BY_NAME = ("$defs", "definitions", "properties")
# pydantic publishes these formats, and takes more than they allow: a time with no offset, say.
_LENIENT = ("date-time", "duration", "email", "time", "uri", "uuid")


class Offer(NamedTuple):
    """A tool that a model is offered. It is hashable, so that its ``Tool`` is built only once."""

    name: str
    schema: bytes = orjson.dumps(_ANY_OBJECT)
    read_only: bool = False
    """MCP's hint."""

    @classmethod
    def of(cls, name: str, schema: Mapping[str, Any], read_only: object = None) -> Self:
        """From a JSON Schema."""
        return cls(name, orjson.dumps(schema, default=str), read_only is True)


def build(offer: Offer, declared: AnyTool | None, options: Options) -> AnyTool:
    """The tool for an offer. The harness's own tool of that name, if any, lends its options."""
    schema = _lenient(orjson.loads(offer.schema))
    if declared:
        tool = declared.replace(
            func=_in_framework, input_schema=schema, output_schema=None, dry_run=None
        )
    else:
        effect: Any = "read" if offer.read_only else "write"
        tool = Tool.from_schema(offer.name, schema, _in_framework, effect=effect)
    tool = tool.replace(**options)
    if problem := failure_of(getattr, tool, "signature"):
        warnings.warn(f"Only its framework can validate {tool.name}: {problem}", stacklevel=1)
        return tool.replace(input_schema=_ANY_OBJECT)
    return tool


def _in_framework(**arguments: Any) -> Any:
    raise RatchetError("This tool belongs to an attached agent, and only that agent can call it.")


def _lenient(schema: Any) -> Any:
    """A schema that refuses nothing which the framework, who checks again, would have taken."""
    if isinstance(schema, list):
        return list(map(_lenient, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {key: _inner(key, value) for key, value in schema.items()}
    if schema.get("format") in _LENIENT:
        schema["format"] = f"x-{schema['format']}"
    if schema.get("additionalProperties") is False and isinstance(schema.get("required"), list):
        # A strict schema lists every parameter as required, whatever its function says.
        known = schema.get("properties", {})
        schema["required"] = [n for n in schema["required"] if not _is_optional(known.get(n))]
    return schema


def _inner(key: str, value: Any) -> Any:
    if key in _BY_NAME and isinstance(value, dict):
        return {name: _lenient(schema) for name, schema in value.items()}
    return value if key in _DATA else _lenient(value)


def _is_optional(schema: Any) -> bool:
    return isinstance(schema, dict) and (
        "default" in schema or {"type": "null"} in schema.get("anyOf", ())
    )
