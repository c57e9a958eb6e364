"""What a run records of a framework's inputs, results and outputs."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from pytest_ratchet.trace.canonical import Json, Unrepresentable, canonical


class Rich(dict[str, Any]):
    """The parts of a result that is more than its data. The journal gives it back as this class."""


def recordable(value: Any) -> Any:
    """*value*, or its text if the journal cannot hold it. The framework keeps the real one."""
    return value if value is None or type(value) is str else with_canonical(value)[0]


def with_canonical(value: Any) -> tuple[Any, Json]:
    """:func:`recordable`, and its canonical form."""
    try:
        return value, canonical(value)
    except Unrepresentable:
        return (text := str(value)), canonical(text)


def decoded(text: str) -> Any:
    """The data in a result's text, so that masks and constraints can reach its fields."""
    try:
        data = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):  # the latter for half of a surrogate pair
        return text
    if type(data) is str or (type(data) is float and repr(data) != text):
        return text  # a replay has only the data to go by, and would turn "1.50" into "1.5"
    return data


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
