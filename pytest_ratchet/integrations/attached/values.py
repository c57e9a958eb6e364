"""What a run records of a framework's inputs, results and outputs."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from pytest_ratchet.trace.canonical import Unrepresentable, canonical


class Rich(dict[str, Any]):
    """The parts of a result that is more than its data. The journal gives it back as this class."""


def recordable(value: Any) -> Any:
    """*value*, or its text if the journal cannot hold it. The framework keeps the real one."""
    if value is None or type(value) in (str, bool):
        return value
    try:
        canonical(value)
    except Unrepresentable:
        return str(value)
    return value


def decoded(text: str) -> Any:
    """The data in a result's text, so that masks and constraints can reach its fields."""
    try:
        data = from_json(text)
    except (ValueError, TypeError):  # the latter for half of a surrogate pair
        return text
    return text if isinstance(data, str) else data


def last_user_message(input: Any) -> Any:
    """The text that a list of messages ends by asking. Any other input is as it is."""
    if not isinstance(input, list | tuple):
        return input
    for message in reversed(input):
        match message:
            case str(content) | ("user" | "human", content):
                return _text(content)
            case {"role": "user" | "human", "content": content}:
                return _text(content)
            case {"type": "human", "content": content}:
                return _text(content)
            case _ if getattr(message, "type", None) == "human":
                return _text(message.content)
    return None


def _text(content: Any) -> str:
    if type(content) is str:
        return content
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (part.get("text") if isinstance(part, Mapping) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
