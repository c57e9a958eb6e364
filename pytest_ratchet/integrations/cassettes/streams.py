"""Streamed responses: server-sent events, and JSON Lines."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from pytest_ratchet.integrations.cassettes.placeholders import parsed
from pytest_ratchet.trace.canonical import Json

_EVENT = re.compile(
    r"^(?:event: ?(?P<event>.*)\n)?data: ?(?P<data>\{.*)\n\n|^(?P<line>\{.*)\n|.*\n+|.+",
    re.MULTILINE,
)
_NAMES_A_PART = ("index", "item_id", "output_index", "content_index", "summary_index")
_COMES_IN_PIECES = {"delta", "text", "content", "response", "thinking"}


def events_of(text: str) -> list[Json]:
    """Each event that holds JSON as an object, and whatever is between them as text."""
    events: list[Json] = []
    for found in _EVENT.finditer(text.replace("\r\n", "\n")):
        fields = {key: value for key, value in found.groupdict().items() if value}
        key = "line" if "line" in fields else "data"
        data = parsed(fields.get(key, ""))
        events.append(found[0] if data is None else fields | {key: data})
    return events


def text_of(events: list[Json]) -> str:
    """The stream that :func:`events_of` was given."""
    return "".join(map(_text, events))


def changed_whole(events: list[Json], change: Callable[[str], Json]) -> list[Json]:
    """*events* with *change* applied to each text that came in pieces.

    A text that it changes goes into its first piece. The others stay as they came.
    """
    events = deepcopy(events)
    texts: defaultdict[Any, list[tuple[Json, str]]] = defaultdict(list)
    for event in events:
        for name, holder, key in _pieces(event, ()):
            texts[name].append((holder, key))
    for pieces in texts.values():
        whole = "".join(holder[key] for holder, key in pieces)
        if len(pieces) > 1 and (changed := change(whole)) != whole:
            for holder, key in pieces:
                holder[key], changed = changed, ""
    return events


def _text(event: Json) -> str:
    if isinstance(event, str):
        return event
    if "line" in event:
        return f"{json.dumps(event['line'])}\n"
    name = f"event: {event['event']}\n" if "event" in event else ""
    return f"{name}data: {json.dumps(event.get('data'))}\n\n"


def _pieces(data: Json, name: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json, str]]:
    """Where each piece is, with a name that the pieces of one text share."""
    if isinstance(data, list):
        for item in data:
            yield from _pieces(item, name)
    elif isinstance(data, dict):
        name += tuple(f"{key}={data[key]}" for key in _NAMES_A_PART if key in data)
        if "delta" in data:
            name += (f"type={data.get('type')}",)
        for key, item in data.items():
            if not isinstance(item, str):
                # The Responses API repeats finished texts under these.
                if key not in ("response", "item", "part"):
                    yield from _pieces(item, (*name, key))
            elif item and (key in _COMES_IN_PIECES or "delta" in name):
                yield (*name, key), data, key
