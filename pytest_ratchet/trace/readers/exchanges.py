"""Logs of the requests that were sent to a model, and its responses."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from pytest_ratchet.trace.messages import read_message, read_messages, tokens_used
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.readers.streams import assemble
from pytest_ratchet.trace.transcript import Call, Item, Reading, Said


@dataclass
class _Conversation:
    items: list[Item] = field(default_factory=list)
    tokens: int = 0


class Exchanges:
    """A request continues the conversation that it repeats, or that it names by id."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._all: list[_Conversation] = []
        self._by_id: dict[str, _Conversation] = {}
        self._by_history: defaultdict[int, list[_Conversation]] = defaultdict(list)

    def claims(self, record: Any) -> bool:
        return isinstance(record, dict) and (
            isinstance(record.get("request"), dict) or {"uri", "status"} <= record.keys()
        )

    def add(self, record: Any) -> tuple[()]:
        request, response = record.get("request") or {}, _response(record)
        sent = request.get("messages") or request.get("contents") or request.get("input")
        if not sent or "data" in response:  # housekeeping, or embeddings
            return ()
        if isinstance(sent, str):
            sent = [{"role": "user", "content": sent}]
        items = list(read_messages(sent))
        named = request.get("conversation") or request.get("previous_response_id")
        named = named["id"] if isinstance(named, dict) else named
        if named:
            conversation = self._by_id.setdefault(named, self._by_id.get(named) or self._begin())
            conversation.items += items
        else:
            conversation = self._continued(items)
        if response:
            conversation.items += read_message(response)
            conversation.tokens += tokens_used(response)
            self._by_id[response.get("id", "")] = conversation
        if not named:
            self._by_history[_histories(conversation.items)[-1]].append(conversation)
        return ()

    def finish(self) -> Iterator[Trace]:
        for conversation in self._all:
            yield self._reading.trace(conversation.items, tokens=conversation.tokens)

    def _begin(self) -> _Conversation:
        self._all.append(_Conversation())
        return self._all[-1]

    def _continued(self, items: list[Item]) -> _Conversation:
        keys = reversed(_histories(items))
        earlier = (self._by_history[key] for key in keys if self._by_history.get(key))
        found = next(earlier, None)
        conversation = found.pop(0) if found else self._begin()
        conversation.items = items
        return conversation


def _histories(items: list[Item]) -> list[int]:
    """A key for each prefix of a conversation.

    Frameworks rewrite ids and the model's text when they send them again, so those play no part.
    """
    keys = [0]
    for item, following in zip_longest(items, items[1:]):
        if isinstance(item, Call):
            keys.append(hash((keys[-1], item.name)))
        elif isinstance(item, Said) and item.by_user:
            keys.append(hash((keys[-1], None, item.text)))
        elif isinstance(item, Said) and not isinstance(following, Call):
            keys.append(hash((keys[-1], None)))
    return keys


def _response(record: dict[str, Any]) -> dict[str, Any]:
    response = record.get("response") or record.get("response_sse") or {}
    response = assemble(response) if isinstance(response, str) else response
    return {} if response.get("error") else dict(response)
