"""Sending one call through a tool's own parsing and validation."""

import pytest

from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.tools import Tool


def schema_tool(required=(), closed=True, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    if closed:
        schema["additionalProperties"] = False
    return Tool.from_schema("book_room", schema, lambda **arguments: arguments)


def send(tool, raw):
    data, repairs = tool.parse(raw)
    arguments = tool.validate(data)
    return arguments._replace(repairs=repairs + arguments.repairs)


def refusal(tool, raw):
    with pytest.raises(ToolError) as caught:
        send(tool, raw)
    return caught.value
