"""How a cassette writes a value that it does not keep, and how a replay fills it in again."""

import json
import re
from collections.abc import Callable, Mapping
from typing import TypeAlias

from pytest_ratchet.trace.canonical import Json

PLACEHOLDER = re.compile(r"(<(?:secret|now|tmp|ignored|varies)#\d+>)")
Values: TypeAlias = dict[str, Json]
"""What each placeholder stands for."""

JSON_TEXT = "$json"
"""The only key of an object that stands for a text with JSON in it, as a tool's result is."""
NUMBER = "$number"
"""The only key of an object that holds the placeholder of a number."""


def parsed(text: str) -> Json | None:
    """The object or list that *text* spells in JSON, if it does."""
    try:
        return json.loads(text) if text.lstrip()[:1] in ("{", "[") else None
    except (ValueError, RecursionError):
        return None


def spelled(value: Json) -> str:
    """A value as it reads inside a text."""
    return value if isinstance(value, str) else json.dumps(value)


def can_be_followed(text: str) -> bool:
    """Whether to meet this text in an answer is to see it quoted, and no coincidence."""
    digits = sum(map(str.isdecimal, text))
    return len(text) >= 12 or (digits > 0 and len(text) >= (3 if text[0].isalpha() else 5))


def gaps(literals: list[str], text: str) -> list[str] | None:
    """What *text* has between *literals*, or None if it does not consist of them in that order."""
    first, *rest = literals
    if not text.startswith(first):
        return None
    found, start = [], len(first)
    for count, literal in enumerate(rest, 1):
        last = count == len(rest)
        end = len(text) - len(literal) if last else text.find(literal, start)
        if end < start or not text.startswith(literal, end):
            return None
        found.append(text[start:end])
        start = end + len(literal)
    return found if start == len(text) else None


def follower(names: Mapping[str, str]) -> Callable[[Json], Json]:
    """A function that puts, in a text or for a number, the placeholder of each value in *names*."""
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"{PLACEHOLDER.pattern}|(?<![^\W_])(?:{values})(?![^\W_])")

    def follow(data: Json) -> Json:
        if not isinstance(data, str):
            return {NUMBER: names[str(data)]} if str(data) in names else data
        return pattern.sub(lambda found: names.get(found[0], found[0]), data) if names else data

    return follow


def mapped(data: Json, change: Callable[[Json], Json]) -> Json:
    """A copy of *data* with *change* applied to each key and scalar."""
    if isinstance(data, list):
        return [mapped(item, change) for item in data]
    if isinstance(data, dict):
        return {change(key): mapped(item, change) for key, item in data.items()}
    return change(data)


def filled(data: Json, values: Values) -> Json:
    """*data* as it would be sent, with *values* in place of its placeholders."""
    if isinstance(data, str):
        return PLACEHOLDER.sub(lambda found: spelled(values.get(found[0], found[0])), data)
    if isinstance(data, list):
        return [filled(item, values) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() == {JSON_TEXT}:
        return json.dumps(filled(data[JSON_TEXT], values), ensure_ascii=False)
    if data.keys() == {NUMBER}:
        text = filled(str(data[NUMBER]), values)
        return next(iter(parsed(f"[{text}]") or ()), text)
    return {filled(key, values): filled(item, values) for key, item in data.items()}
