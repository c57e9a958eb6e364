"""From a model's response to the tool-result messages of the next request."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace import Step
from pytest_ratchet.trace.messages import as_dict, read_message, tokens_used
from pytest_ratchet.trace.transcript import Call

Message: TypeAlias = dict[str, Any]
_Answer: TypeAlias = Callable[[Call, Step], Message]


class Turn:
    """The tool calls in one response, message, or list of calls, output items or blocks."""

    def __init__(self, response: Any) -> None:
        listed = isinstance(response, list | tuple)
        response = _holding(list(map(as_dict, response))) if listed else as_dict(response)
        self.tokens = tokens_used(response)
        self._asked = list(_asked(response))
        self.calls = [(call.name, call.arguments, call.id) for call, _ in self._asked]
        """Each call's tool, arguments and id, as ``run.call_many`` takes them."""
        if self.calls and _ends_inside_a_call(response):
            name, arguments, call_id = self.calls[-1]
            self.calls[-1] = name, _as_cut_off(arguments), call_id

    def messages(self, steps: Sequence[Step]) -> list[Message]:
        """The answers to the calls, in the format that they came in."""
        answers = [
            answer(call, step) for (call, answer), step in zip(self._asked, steps, strict=True)
        ]
        if answers and self._asked[0][1] is _anthropic:
            return [{"role": "user", "content": answers}]
        return answers


def _holding(items: list[Mapping[str, Any]]) -> Mapping[str, Any]:
    """A response for a list that was taken out of one."""
    if any(item.get("role", "assistant") != "assistant" for item in items):
        raise RatchetError("This is a conversation, whose calls have run. Pass the last response.")
    if any("function" in item for item in items):
        return {"role": "assistant", "tool_calls": items}
    if any(item.get("type") in ("tool_use", "text", "thinking") for item in items):
        return {"role": "assistant", "content": items}
    return {"output": items}


def _asked(response: Mapping[str, Any]) -> Iterator[tuple[Call, _Answer]]:
    parts = response["output"] if isinstance(response.get("output"), list) else [response]
    for part in map(as_dict, parts):
        calls = [item for item in read_message(part) if isinstance(item, Call) and not item.hosted]
        if calls and (answer := _answer_to(part)):
            yield from ((call, answer) for call in calls)


def _answer_to(part: Mapping[str, Any]) -> _Answer | None:
    kind = part.get("type") or ""
    if kind.endswith("_call"):  # the caller answers the other kinds, such as computer_call
        return _responses if kind == "function_call" else None
    message = as_dict(as_dict(part["choices"][0])["message"]) if "choices" in part else part
    if message.get("tool_calls") or message.get("invalid_tool_calls"):
        return _chat
    return _chat_function if message.get("function_call") else _anthropic


def _chat(call: Call, step: Step) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "content": step.message}


def _chat_function(call: Call, step: Step) -> Message:
    return {"role": "function", "name": call.name, "content": step.message}


def _responses(call: Call, step: Step) -> Message:
    return {"type": "function_call_output", "call_id": call.id, "output": step.message}


def _anthropic(call: Call, step: Step) -> Message:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": step.message}
    return block if step.ok else {**block, "is_error": True}


def _ends_inside_a_call(response: Mapping[str, Any]) -> bool:
    if response.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"):
        return as_dict(response["content"][-1]).get("type") == "tool_use"
    if "choices" in response:
        return as_dict(response["choices"][0]).get("finish_reason") == "length"
    last = as_dict((response.get("output") or [response])[-1])
    return last.get("type") == "function_call" and last.get("status") == "incomplete"


def _as_cut_off(arguments: Any) -> str:
    """Text shows where it was cut. What a provider has parsed, or left empty, only looks whole."""
    if isinstance(arguments, str) and arguments.strip():
        return arguments
    return json.dumps(arguments or {}).removesuffix("}")
