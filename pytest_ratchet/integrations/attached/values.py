"""What a run records of a framework's inputs, results and outputs."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pytest_ratchet.trace.canonical import Unrepresentable, canonical


class Rich(dict[str, Any]):
    """The parts of a result that is more than its data. The journal gives it back as this class."""


def recordable(value: Any) -> Any:
    """*value*, or its text if the journal cannot hold it. The framework keeps the real one."""
    if value is None or type(value) is str:
        return value
    try:
        canonical(value)
    except Unrepresentable:
        return str(value)
    return value


def decoded(text: str) -> Any:
    """The data in a result's text, so that masks and constraints can reach its fields."""
    with suppress(ValueError, RecursionError):
        if not isinstance(data := json.loads(text), str):
            return data
    return text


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
    parts = content if isinstance(content, list | tuple) else [content]
    texts = (part.get("text") if isinstance(part, Mapping) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
