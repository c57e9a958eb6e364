"""One OTLP span, and what the GenAI and OpenInference conventions say in its attributes."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pytest_ratchet.trace.messages import read_message
from pytest_ratchet.trace.readers.own import OPENING
from pytest_ratchet.trace.transcript import Call, Item, Result, parsed

_CONVENTIONS = ("gen_ai.", "llm.", "openinference.")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args"),
    *("tool_arguments", "input.value"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gcp.vertex.agent.tool_response"),
    *("tool_response", "output.value"),
)
_FLATTENED = re.compile(
    r"(?:llm\.(input|output)_messages|gen_ai\.(prompt|completion))\.(\d+)\.(?:message\.)?(.+)"
)
_FLATTENED_CALL = re.compile(r"tool_calls\.(\d+)\.(?:tool_call\.)?(?:function\.)?(\w+)")


@dataclass(slots=True)
class Span:
    """What a trace needs of a span."""

    id: str
    parent: str | None
    start: int
    end: int
    tokens: int
    tool: tuple[Call, Result] | None
    heard: list[Item]
    """What a model was sent."""
    said: list[Item]
    """What a model answered."""
    own: dict[str, Any]
    """All its attributes, if this package's exporter wrote it."""
    offered: frozenset[str]
    """The tools that a model was offered, if the span says."""
    invalid: bool
    """A framework refused the call's arguments."""
    is_agent: bool


def read_span(span: dict[str, Any]) -> Span:
    """Read a span of OTLP JSON."""
    attributes = _fields(span.get("attributes", ()))
    own = attributes if OPENING in attributes else {}
    heard, said = ([], []) if own else _messages(attributes)
    return Span(
        id=span.get("spanId", ""),
        parent=span.get("parentSpanId"),
        start=int(span.get("startTimeUnixNano", 0)),
        end=int(span.get("endTimeUnixNano", 0)),
        tokens=_tokens(attributes),
        tool=_tool(span, attributes),
        heard=heard,
        said=said,
        own=own,
        offered=_offered(attributes),
        invalid=attributes.get("pydantic_ai.tool.failure_stage") == "validation",
        is_agent=any(key.startswith(_CONVENTIONS) for key in attributes),
    )


def _fields(pairs: Any) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _value(wrapped: dict[str, Any]) -> Any:
    for kind, value in wrapped.items():
        if kind == "arrayValue":
            return [_value(item) for item in value.get("values", ())]
        if kind == "kvlistValue":
            return _fields(value.get("values", ()))
        return int(value) if kind == "intValue" else value
    return None


def _first(attributes: dict[str, Any], *keys: str) -> Any:
    return next((attributes[key] for key in keys if key in attributes), None)


def _tokens(attributes: dict[str, Any]) -> int:
    kinds = (("input", "prompt"), ("output", "completion"))
    names = "gen_ai.usage.{0}_tokens", "gen_ai.usage.{1}_tokens", "llm.token_count.{1}"
    counts = (_first(attributes, *(name.format(*kind) for name in names)) for kind in kinds)
    return sum(int(count or 0) for count in counts) or int(
        attributes.get("llm.token_count.total", 0)
    )


def _offered(attributes: dict[str, Any]) -> frozenset[str]:
    tools = parsed(attributes.get("gen_ai.tool.definitions"))
    if not isinstance(tools, list):
        return frozenset()
    return frozenset(tool["name"] for tool in tools if isinstance(tool, dict) and "name" in tool)


def _tool(span: dict[str, Any], attributes: dict[str, Any]) -> tuple[Call, Result] | None:
    operation = attributes.get("gen_ai.operation.name")
    if not (
        operation == "execute_tool"
        or attributes.get("openinference.span.kind") == "TOOL"
        or (operation is None and "gen_ai.tool.name" in attributes)
    ):
        return None
    name = _first(attributes, "gen_ai.tool.name", "tool.name")
    call_id = _first(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id")
    status = span.get("status") or {}
    failed = status.get("code") in (2, "STATUS_CODE_ERROR") or "error.type" in attributes
    content = _first(attributes, *_RESULTS)
    if failed:
        content = status.get("message") or content or attributes.get("error.type", "")
    name = name or span["name"].removeprefix("execute_tool ")
    return Call(name, _first(attributes, *_ARGUMENTS), call_id), Result(call_id, content, failed)


def _messages(attributes: dict[str, Any]) -> tuple[list[Item], list[Item]]:
    flattened: defaultdict[tuple[bool, int], dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if found := _FLATTENED.fullmatch(key):
            is_output = (found[1] or found[2]) in ("output", "completion")
            flattened[is_output, int(found[3])][found[4]] = value
    heard: list[Item] = []
    said: list[Item] = []
    for (is_output, _), fields in sorted(flattened.items()):
        (said if is_output else heard).extend(read_message(_unflattened(fields, is_output)))
    for items, key in ((heard, "gen_ai.input.messages"), (said, "gen_ai.output.messages")):
        # Exporters cut long attributes short, and what is left is then not a list.
        if not items and isinstance(messages := parsed(attributes.get(key)), list):
            for message in messages:
                role = "user" if message["role"] == "tool" else message["role"]
                items.extend(read_message({**message, "role": role}))
    return heard, said


def _unflattened(fields: dict[str, Any], is_output: bool) -> dict[str, Any]:
    calls: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in fields.items():
        if found := _FLATTENED_CALL.fullmatch(key):
            calls[int(found[1])][found[2]] = value
    texts = [value for key, value in fields.items() if key.endswith("message_content.text")]
    return {
        "role": fields.get("role") or ("assistant" if is_output else "user"),
        "content": fields.get("content") or "\n".join(texts),
        "tool_call_id": fields.get("tool_call_id"),
        "tool_calls": [call for _, call in sorted(calls.items()) if "name" in call],
    }
