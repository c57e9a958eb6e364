"""Logs that hold the messages themselves."""

from collections.abc import Iterator
from typing import Any

from pytest_ratchet.trace.messages import is_message, read_message, read_messages, tokens_used
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.transcript import Item, Reading


class Conversations:
    """A record is a list of messages, or an object with such a list and perhaps a label."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def claims(self, record: Any) -> bool:
        return bool(_messages(record))

    def add(self, record: Any) -> Iterator[Trace]:
        fields = record if isinstance(record, dict) else {}
        task = fields.get("task", fields.get("task_id"))
        label = fields.get("passed", fields.get("reward"))
        yield self._reading.trace(
            read_messages(_messages(record)),
            tokens=tokens_used(fields),
            task=str(task) if isinstance(task, str | int) else None,
            passed=label >= 1 if isinstance(label, int | float) else None,
        )

    def finish(self) -> tuple[()]:
        return ()


class LooseMessages:
    """Each record is one message, and together they are one conversation."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._items: list[Item] = []

    def claims(self, record: Any) -> bool:
        return is_message(record)

    def add(self, record: Any) -> tuple[()]:
        self._items += read_message(record)
        return ()

    def finish(self) -> Iterator[Trace]:
        if self._items:
            yield self._reading.trace(self._items)


def _messages(record: Any) -> list[Any]:
    # Logs disagree on the key. A Responses body has two lists, which make one conversation.
    if isinstance(record, dict):
        lists = {key: value for key, value in record.items() if _is_conversation(value)}
        if "messages" not in lists and lists.keys() & {"input", "output"}:
            asked = record.get("input")
            opening = [{"role": "user", "content": asked}] if isinstance(asked, str) else []
            return [*opening, *lists.get("input", ()), *lists.get("output", ())]
        only = next(iter(lists.values())) if len(lists) == 1 else []
        return list(lists.get("messages", only))
    return record if _is_conversation(record) else []


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_message(value[0])
