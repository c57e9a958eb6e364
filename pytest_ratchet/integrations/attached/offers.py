"""A framework's tool, as the harness is told of it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

import orjson

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Tool
from pytest_ratchet.harness.events import logger
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.isolation import failure_of
from pytest_ratchet.harness.tools.options import Options
from pytest_ratchet.trace import Effect
from pytest_ratchet.trace.text import printable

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


def offers_of(tools: list[tuple[str, Mapping[str, Any], object]]) -> tuple[Offer, ...]:
    """:meth:`Offer.of` for each tool of a list that seldom changes."""
    return _offers(orjson.dumps(tools, default=str))


@lru_cache(256)
def _offers(tools: bytes) -> tuple[Offer, ...]:
    return tuple(Offer.of(*tool) for tool in orjson.loads(tools))


def build(offer: Offer, declared: AnyTool | None, options: Options) -> AnyTool:
    """The tool for an offer. The harness's own tool of that name, if any, lends its options."""
    tool = _plain(offer, declared, options.get("effect"))
    return tool.replace(**options) if options.keys() - {"effect"} else tool


@lru_cache(4096)  # an application may build its agent, or its client, for each request
def _plain(offer: Offer, declared: AnyTool | None, effect: Effect | None) -> AnyTool:
    hinted: Effect = "read" if offer.read_only else "write"
    tool = declared or Tool(_in_framework, name=offer.name, effect=hinted)
    tool = tool.replace(
        func=_in_framework,
        effect=effect or tool.effect,
        input_schema=_lenient(orjson.loads(offer.schema)),
        output_schema=None,
        dry_run=None,
    )
    if problem := failure_of(getattr, tool, "signature"):
        logger.warning("Only its framework can validate %r: %s", tool.name, printable(problem))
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
