"""The calls that LangGraph's ``ToolNode`` makes, through the harness."""

import dataclasses
from collections.abc import Collection, Mapping
from functools import lru_cache, partial
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langchain_core.utils.pydantic import model_json_schema
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, Send
from pydantic import ValidationError

from pytest_ratchet.integrations.attached import relies_on
from pytest_ratchet.integrations.attached.calls import Declined, Paused
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.seam import Changed, Seam
from pytest_ratchet.integrations.attached.values import Rich, decoded, recordable
from pytest_ratchet.integrations.attached.visit import Asked, Visit
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import as_text

_EXECUTE = ("_execute_tool_sync", "_execute_tool_async")


def wrap(node: ToolNode) -> Collection[Offer]:
    """Put the harness inside the node's middleware and error handling, and say what it offers."""
    relies_on(node, *_EXECUTE, "_messages_key", "_wrap_tool_call", "_awrap_tool_call")
    offers = {id(tool): _offer(tool) for tool in node.tools_by_name.values()}
    for name in _EXECUTE:
        setattr(node, name, partial(_execute, node, offers, getattr(type(node), name)))
    return offers.values()


def _offer(tool: BaseTool) -> Offer:
    """What a model sees of a tool."""
    metadata = tool.metadata or {}
    hints = metadata.get("mcp", {}).get("tool", {}).get("annotations", metadata)
    read_only = hints.get("read_only_hint", hints.get("readOnlyHint"))
    if isinstance(schema := tool.tool_call_schema, dict):
        return Offer.of(tool.name, schema, read_only)
    return _offer_of_model(tool.name, schema, read_only)


def state_field(state: Any, name: str) -> Any:
    """A field of a graph's state, which is a dict or an object."""
    return state.get(name) if isinstance(state, Mapping) else getattr(state, name, None)


@lru_cache(1024)
def _offer_of_model(name: str, model: Any, read_only: object) -> Offer:
    return Offer.of(name, model_json_schema(model), read_only)


def _execute(
    node: ToolNode, offers: dict[int, Offer], execute: Any, request: ToolCallRequest, *rest: Any
) -> Any:
    if visit := Visit.find():
        call = request.tool_call
        _expect_turn(visit, request, node._messages_key)
        if request.tool is None:
            visit.refuse(Asked(call["name"], call["args"], call["id"]), "There is no such tool.")
        else:
            offer = offers.get(id(request.tool)) or _offer(request.tool)  # one from middleware
            stand_in: Any = _StandIn(visit, request.tool, offer, call["args"])
            request = type(request)(**vars(request) | {"tool": stand_in})  # override() is slow
    return execute(node, request, *rest)


def _expect_turn(visit: Visit, request: ToolCallRequest, messages_key: str) -> None:
    """Find a call's turn in the state, if no model was heard to ask: after an interrupt, say."""
    call, state = request.tool_call, request.state
    with visit.run.lock:
        if request.tool and not visit.awaited(call["name"], call["id"]):
            messages = state if isinstance(state, list) else state_field(state, messages_key) or ()
            last = next((m for m in reversed(messages) if isinstance(m, AIMessage)), None)
            calls = last.tool_calls if last else ()
            visit.expect([Asked(c["name"], c["args"], c["id"], owed=False) for c in calls])


class _StandIn:
    """What the node takes for the tool."""

    def __init__(self, visit: Visit, tool: BaseTool, offer: Offer, sent: dict[str, Any]) -> None:
        self._visit, self._tool, self._offer, self._sent = visit, tool, offer, sent

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tool, name)

    def invoke(self, call: dict[str, Any], config: Any) -> Any:
        __tracebackhide__ = True
        seam = _Seam(self._visit, self._tool, self._offer, call, self._sent)
        return seam.run(lambda changed: self._tool.invoke(seam.tool_call(changed), config))

    async def ainvoke(self, call: dict[str, Any], config: Any) -> Any:
        __tracebackhide__ = True
        seam = _Seam(self._visit, self._tool, self._offer, call, self._sent)
        return await seam.arun(lambda changed: self._tool.ainvoke(seam.tool_call(changed), config))


class _Seam(Seam):
    def __init__(
        self, visit: Visit, tool: BaseTool, offer: Offer, call: dict[str, Any], sent: dict[str, Any]
    ) -> None:
        """*call* has the arguments that the model *sent*, and those that the node injected."""
        given = call["args"]
        own = {name: sent[name] for name in given if name in sent and sent[name] is given[name]}
        super().__init__(visit, offer, own, call["id"])
        self._native, self._sent, self._own = tool, call, own

    def tool_call(self, changed: Changed) -> Any:
        if changed is None:
            return self._sent
        injected = {name: arg for name, arg in self._sent["args"].items() if name not in self._own}
        return {**self._sent, "args": changed | injected}

    def record(self, result: Any) -> Any:
        if not isinstance(result, ToolMessage):
            return Rich(commands=self._taken_apart(result))
        if result.status == "error":
            if "mcp" in (self._native.metadata or {}):  # a server's word for any failure at all
                raise self.failed(result.text, result)
            raise Declined(result.text, result)
        if isinstance(result.content, str) and result.artifact is None:
            return decoded(result.content)
        return Rich(content=recordable(result.content), artifact=recordable(result.artifact))

    def restore(self, value: Any) -> Any:
        if not isinstance(value, Rich):
            return self._message(content=as_text(canonical(value)))
        return (
            self._put_together(value["commands"]) if "commands" in value else self._message(**value)
        )

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, GraphBubbleUp):
            self.visit.paused = True
            return Paused(f"{self.tool.name} was interrupted.", error)
        if isinstance(error, ToolException):
            return self.declined(str(error), error, error)
        if (
            isinstance(error, ValidationError)
            and error.title == self._native.get_input_schema().__name__
        ):
            return Declined("The arguments are not valid.", error, Category.INVALID_PARAMS)
        return error

    def report(self, message: str) -> ToolMessage:
        return self._message(content=message, status="error")

    def _message(self, **parts: Any) -> ToolMessage:
        return ToolMessage(**parts, name=self.tool.name, tool_call_id=self._sent["id"])

    def _put_together(self, parts: Any) -> Any:
        match parts:
            case Rich({"node": node, "arg": arg}):
                return Send(node, arg)
            case Rich({"content": _}):
                return self._message(**parts)
            case Rich():
                return Command(**self._put_together(dict(parts)))
        return _mapped(self._put_together, parts)

    def _taken_apart(self, value: Any) -> Any:
        """A command as plain data, without the call's id, which a resumed run may not share."""
        match value:
            case Send():
                return Rich(node=value.node, arg=recordable(value.arg))
            case ToolMessage() if value.tool_call_id == self._sent["id"]:
                artifact = recordable(value.artifact)
                return Rich(content=value.content, artifact=artifact, status=value.status)
            case Command():
                fields = ((f.name, getattr(value, f.name)) for f in dataclasses.fields(value))
                return Rich({name: self._taken_apart(part) for name, part in fields if part})
            case dict() | list() | tuple():
                return _mapped(self._taken_apart, value)
        return recordable(value)


def _mapped(change: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: change(item) for key, item in value.items()}
    return type(value)(map(change, value)) if type(value) in (list, tuple) else value
