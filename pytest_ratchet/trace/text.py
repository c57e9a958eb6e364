"""Canonical values as text, for models and for people."""

import json
import re

from pytest_ratchet.trace.canonical import Json, tag_of

# Control characters move a terminal's cursor, and direction overrides reorder what is read.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# CI runners obey "##[" anywhere in a log, and "::" at the start of a line.
_RUNNER_COMMAND = re.compile(r"##(?:vso)?\[|^\s*:(?=:)")


def plain(data: Json, *, reveal: bool = False) -> Json:
    """Ordinary JSON for a canonical value, without tags. Secrets are starred unless *reveal*."""
    if isinstance(data, list):
        return [plain(item, reveal=reveal) for item in data]
    if not isinstance(data, dict):
        return data
    tag = tag_of(data)
    if tag is None:
        return {key: plain(item, reveal=reveal) for key, item in data.items()}
    if tag == "$secret" and not reveal:
        return "**********"
    if tag == "$map":
        return {as_text(key): plain(item, reveal=reveal) for key, item in data[tag]}
    return plain(data[tag], reveal=reveal)


def as_text(data: Json) -> str:
    """A canonical value for a model to read: text as it is, anything else as JSON."""
    data = plain(data)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def show(data: Json, limit: int = 80) -> str:
    """A canonical value on one short line that is safe to print."""
    tag = tag_of(data)
    bare = tag in ("$date", "$datetime", "$decimal", "$float", "$int", "$time", "$uuid")
    text = str(data[tag]) if bare else json.dumps(plain(data), ensure_ascii=False)
    return printable(text if len(text) <= limit else f"{text[: limit - 3]}...")


def printable(text: str) -> str:
    """*text* on one line, with anything that a terminal or CI runner would obey escaped."""
    text = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _RUNNER_COMMAND.sub(lambda found: f"{found[0][:-1]}\\x{ord(found[0][-1]):x}", text)
