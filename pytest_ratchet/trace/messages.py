"""The providers' message formats, as dicts or SDK objects.

Each message is read by its own shape, so one list may mix formats.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pytest_ratchet.trace.transcript import Call, Item, NotATrace, Result, Said

EXPECTED = "OpenAI chat, OpenAI Responses or Anthropic messages"

_USERS = ("user", "human")
_MODELS = ("assistant", "ai", "model")
_TOOLS = ("tool", "function")
_INSTRUCTIONS = ("system", "developer")
_ASIDES = ("reasoning", "item_reference", "compaction", "mcp_list_tools")
_ARGUMENT_FIELDS = ("action", "operation", "queries", "code")


def read_messages(messages: Iterable[Any]) -> Iterator[Item]:
    """What a list of messages says. Anything else in the list is an error."""
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise NotATrace(f"expected a list of {EXPECTED}, not {type(messages).__name__}")
    index = -1
    for index, message in enumerate(messages):
        try:
            yield from read_message(message)
        except NotATrace as error:
            raise NotATrace(f"messages[{index}]: {error}") from None
    if index < 0:
        raise NotATrace(f"the list is empty; expected {EXPECTED}")


def read_message(message: Any) -> list[Item]:
    """What one message, Responses item or whole model response says."""
    message = as_dict(message)
    try:
        return list(_items(message))
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        problem = f"has no {error}" if isinstance(error, KeyError) else "has a misshapen field"
        raise NotATrace(f"the message {problem}; expected {EXPECTED}") from None


def is_message(record: object) -> bool:
    """Whether a JSON value looks like a message or a Responses item."""
    if not isinstance(record, dict):
        return False
    kind = str(record.get("type"))
    return "role" in record or kind in _ASIDES or kind.endswith(("_call", "_call_output"))


def tokens_used(response: Any) -> int:
    """The tokens that a model response says it took, or 0."""
    response = as_dict(response)
    usage = as_dict(response.get("usage") or response.get("usageMetadata") or {})
    parts = (
        count for name, count in usage.items() if name.endswith(("input_tokens", "output_tokens"))
    )
    return int(
        usage.get("total_tokens") or usage.get("totalTokenCount") or sum(filter(None, parts))
    )


def as_dict(value: Any) -> Mapping[str, Any]:
    """The fields of a dict or an SDK object."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(warnings=False)
    if not isinstance(value, Mapping):
        raise NotATrace(f"expected {EXPECTED}, not {type(value).__name__}")
    return value


def _items(message: Mapping[str, Any]) -> Iterator[Item]:
    kind = message.get("type") or ""
    role = message.get("role") or kind
    if role in _TOOLS:
        failed = bool(message.get("is_error")) or message.get("status") == "error"
        call_id = message.get("tool_call_id")
        yield Result(call_id, _flat(message.get("content")), failed, message.get("name"))
    elif role in _USERS or role in _MODELS:
        yield from _turn(message, role in _USERS)
    elif kind.endswith("_call"):
        yield from _responses_call(message, kind)
    elif kind.endswith("_call_output"):
        yield Result(message["call_id"], _flat(message["output"]))
    elif "choices" in message:
        yield from _items(as_dict(message["choices"][0]["message"]))
    elif "candidates" in message:
        yield from _items(message["candidates"][0]["content"])
    elif isinstance(message.get("output"), list):
        for item in message["output"]:
            yield from _items(as_dict(item))
    elif not (role in _INSTRUCTIONS or kind in _ASIDES or kind.startswith(("mcp_", "tool_search"))):
        raise NotATrace(f"the message has no known role or type; expected {EXPECTED}")


def _turn(message: Mapping[str, Any], by_user: bool) -> Iterator[Item]:
    content = message.get("content") or message.get("parts") or message.get("refusal") or ()
    listed = [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())]
    texts: list[str] = []
    for block in [content] if isinstance(content, str) else content:
        found = block if isinstance(block, str) else _block(as_dict(block))
        if isinstance(found, str):
            texts.append(found)
        elif found is not None and not listed:  # a framework may list a call in both places
            if texts:
                yield Said(by_user, "".join(texts))
                texts = []
            yield found
    if texts:
        yield Said(by_user, ("\n" if by_user else "").join(texts))
    for call in map(as_dict, listed):
        yield _named_call(call.get("function") or call.get("custom") or call, call.get("id"))
    if message.get("function_call"):
        yield _named_call(message["function_call"], None)


def _block(block: Mapping[str, Any]) -> str | Call | Result | None:
    kind = block.get("type") or ""
    if kind.endswith("tool_use") or kind == "tool_call":
        return _named_call(block, block.get("id"))._replace(hosted=kind.endswith("_tool_use"))
    if kind.endswith("tool_result"):
        content = block.get("content")
        hosted_error = isinstance(content, Mapping) and "error_code" in content
        failed = bool(block.get("is_error")) or hosted_error
        return Result(block["tool_use_id"], _flat(content), failed)
    if kind == "tool_call_response":
        return Result(block.get("id"), block.get("response", block.get("result")))
    if call := block.get("functionCall") or block.get("function_call"):
        return _named_call(call, call.get("id"))
    if answer := block.get("functionResponse") or block.get("function_response"):
        return Result(answer.get("id"), answer["response"], name=answer["name"])
    text = block.get("text") or block.get("refusal") or (kind == "text" and block.get("content"))
    return text if isinstance(text, str) else None


def _named_call(call: Any, call_id: str | None) -> Call:
    call = as_dict(call)
    if not isinstance(call["name"], str):
        raise TypeError
    return Call(call["name"], call.get("arguments", call.get("input", call.get("args"))), call_id)


def _responses_call(item: Mapping[str, Any], kind: str) -> Iterator[Item]:
    call_id = item.get("call_id") or item.get("id")
    if kind in ("function_call", "custom_tool_call"):
        yield _named_call(item, call_id)
        return
    hosted = not item.get("call_id")
    arguments = item.get("arguments") or {f: item[f] for f in _ARGUMENT_FIELDS if item.get(f)}
    yield Call(item.get("name") or kind.removesuffix("_call"), arguments, call_id, hosted)
    if hosted:
        content = item.get("error") or item.get("output") or item.get("results")
        yield Result(call_id, content, bool(item.get("error")) or item.get("status") == "failed")


def _flat(content: Any) -> Any:
    """A list of nothing but text blocks is its text."""
    if not isinstance(content, list) or not content:
        return content
    blocks = [as_dict(block) if hasattr(block, "model_dump") else block for block in content]
    if all(isinstance(b, Mapping) and b.get("type") in ("text", "input_text") for b in blocks):
        return "\n".join(block["text"] for block in blocks)
    return blocks
