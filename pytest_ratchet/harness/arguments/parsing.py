"""Finding the one object in the text that a model sent."""

import re
from collections.abc import Mapping
from typing import Any

from pytest_ratchet.harness.arguments.problems import Invalid, Problem
from pytest_ratchet.harness.arguments.syntax import (
    CUT_OFF,
    NOT_JSON,
    Unreadable,
    lenient,
    same,
    strict,
)
from pytest_ratchet.harness.arguments.values import MAX_CHARACTERS, TOO_LARGE, Copy
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.trace import Category

_MAX_ENCODINGS = 4
_MAX_REPEATS = 16
_THOUGHT = re.compile(r"\s*+<(think|thinking|reasoning)>.*?</\1>", re.DOTALL)
_MARKUP = re.compile(
    r"```\w{0,20}|<[|｜][^<>]{1,40}>|</?\w{1,30}(?:=[\w.-]{1,80})?>|\[/?[A-Z_]{3,30}\]|\ufeff"
)
# Outside the object, any of these may be a piece of the arguments that would be lost.
_DATA = re.compile(r"""[][{}=]|["']\s*+:|\A\s*+[,:"']\s*+\S""")
_ESCAPED = re.compile(r'\{(?:\s|\\[nrt])*+\\++"')
_NOTHING = ("", "null", "None", "undefined", "()")


def parse(raw: object, *, empty_is_valid: bool = True) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The arguments in a model's text or mapping, and the repairs that reading them took."""
    try:
        if type(raw) is dict:
            return raw, ()
        if not isinstance(raw, str | bytes):
            return _object(raw, [], empty_is_valid)
        if len(raw) > MAX_CHARACTERS:
            raise Invalid(Problem((), TOO_LARGE))
        text = raw if isinstance(raw, str) else raw.decode()
        value = strict(text)
        if type(value) is dict:
            return value, ()
        repairs: list[str] = []
        value = _dug_out(text, repairs, empty_is_valid) if value is NOT_JSON else value
        return _object(value, repairs, empty_is_valid)
    except Invalid as invalid:
        raise invalid.as_arguments() from None
    except (Unreadable, UnicodeDecodeError) as error:
        reason = error if isinstance(error, Unreadable) else "they are not UTF-8 text"
        raise ToolError(
            f"The arguments are not one valid JSON object: {reason}. The tool did not run.",
            category=Category.PARSE_ERROR,
        ) from None


def _object(
    value: Any, repairs: list[str], empty_is_valid: bool
) -> tuple[dict[str, Any], tuple[str, ...]]:
    for _ in range(_MAX_ENCODINGS):
        if isinstance(value, Mapping):
            return dict(value), tuple(repairs)
        if value is None:
            return {}, tuple(repairs)
        if isinstance(value, str):
            repairs.append("decoded arguments that were encoded twice")
            text, value = value, strict(value)
            if value is NOT_JSON:
                value = _dug_out(text, repairs, empty_is_valid)
        elif isinstance(value, list) and len(value) < 2 and all(type(v) is dict for v in value):
            repairs.append("took the arguments out of an array")
            value = value[0] if value else None
        elif isinstance(value, list) or not isinstance(value := Copy(value).data, dict):
            break
    raise Invalid(Problem((), "must be one JSON object, with a key for each parameter"))


def _dug_out(text: str, repairs: list[str], empty_is_valid: bool) -> Any:
    """The value of text that is not plain JSON."""
    if thought := _THOUGHT.match(text):
        text = text[thought.end() :]
        repairs.append("dropped reasoning before the arguments")
    start = text.find("{")
    if start < 0 and _MARKUP.sub("", text).strip() in _NOTHING:
        if text.strip():
            repairs.append("read an empty value as no arguments")
        return None
    if start < 0:
        raise Unreadable('no object was found. Send {"parameter": value, ...}')
    if _ESCAPED.match(text, start):
        end = text.rfind("}") + 1
        if end < start or (body := strict(f'"{text[start:end]}"')) is NOT_JSON:
            raise Unreadable(CUT_OFF if end < start else "the quotes are escaped. Send plain JSON")
        return text[:start] + body + text[end:]
    objects, around = _objects(text, start)
    if len(objects) > 1 and not empty_is_valid:  # some streams open with a placeholder
        objects = [found for found in objects if found] or objects
    if not all(same(found, objects[0]) for found in objects):
        raise Unreadable("there are several different objects. Make one call for each")
    if len(around) > 2:
        repairs.append("dropped a repeat of the arguments")
    if "".join(around).strip():
        _check_holds_no_data([_MARKUP.sub(" ", piece) for piece in around])
        repairs.append("dropped text around the arguments")
    elif len(around) == 2:
        repairs.append("mended the JSON syntax")
    return objects[0]


def _objects(text: str, start: int) -> tuple[list[Any], list[str]]:
    objects: list[Any] = []
    around, end = [], 0
    while start >= 0:
        if len(objects) == _MAX_REPEATS:
            raise Unreadable("there are many objects. Make one call for each")
        around.append(text[end:start])
        found, end = lenient(text, start)
        objects.append(found)
        start = text.find("{", end)
    return objects, [*around, text[end:]]


def _check_holds_no_data(around: list[str]) -> None:
    before, *between, after = (piece.strip() for piece in around)
    if before in ('"', "'") and after == before and not any(between):
        return
    if before == "[" and not after.startswith(("]", ",]")):
        raise Unreadable(CUT_OFF)
    if before == "[" or not after.strip("}], \t\r\n"):  # a doubled closing bracket loses nothing
        before, after = before.removesuffix("["), after.lstrip("}], \t\r\n")
    if any(_DATA.search(piece) for piece in (before, *between, after)):
        raise Unreadable("there is more data outside the object. Put it all in one object")
