"""Strict JSON, and the dialects of it that models write."""

import json
import re
from decimal import Decimal
from typing import Any

from pytest_ratchet.harness.arguments.problems import Invalid, Problem, short
from pytest_ratchet.harness.arguments.values import (
    MAX_DEPTH,
    MAX_DIGITS,
    MAX_VALUES,
    NOT_FINITE,
    TOO_DEEP,
    TOO_LARGE,
)

CUT_OFF = "they are cut off before the end. Send them complete, and shorter if need be"

# Every repeat is possessive, so that no text makes the search go back over itself.
# "10 // 3" is a sum left undone, and not a comment.
_TOKEN = re.compile(
    r"""(?:\s++|\\[nrt]|(?:\#|(?<!\d)(?<!\d\ )//|//(?!\s*+\d))[^\n]*+|/\*(?:[^*]|\*(?!/))*+\*/)*+
    (?:(?P<text>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|“[^“”"\\]*+”)
      |(?P<number>-?+\d[\d.eE+-]*+)
      |(?P<word>-?+[^\W\d][\w$-]*+)
      |(?P<mark>[][{}(),:，：])
      |(?P<end>["'“]|/\*|\Z)
      |(?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:(["\\/bfnrt]|u[0-9a-fA-F]{4})|(')|(x\w\w|U\w{8})|.)|\"""", re.DOTALL)
_WORDS = {"True": "true", "False": "false", "None": "null"}
_FULL_WIDTH = {"，": ",", "：": ":"}
_CLOSERS = {"{": "}", "[": "]", "(": ")"}


class Unreadable(Exception):
    """Text that has no reading, or more than one. The message says why."""


def number(text: str) -> float | Decimal:
    """A JSON number with a fraction or an exponent. A Decimal where a float would lose digits."""
    value = float(text)
    if len(text) < 16 and 1e-300 < abs(value) < 1e15:
        return value
    try:
        exact = Decimal(text)
    except ArithmeticError:
        raise Invalid(Problem((), f"hold a number that {NOT_FINITE}")) from None
    return value if Decimal(repr(value)) == exact else exact


def same(left: Any, right: Any) -> bool:
    """Whether two JSON values are equal. Python alone takes ``True`` for ``1``."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(same(item, right[key]) for key, item in left.items())
    if isinstance(left, list):
        return all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) != len(pairs):
        for key, value in pairs:
            if not same(value, data[key]):
                raise Unreadable(f"{short(key)} is given twice, with different values. Send one")
    return data


# orjson keeps the last of two equal keys, and rounds long numbers, without a word.
_strict = json.JSONDecoder(object_pairs_hook=_object, parse_float=number)
_lenient = json.JSONDecoder(object_pairs_hook=_object, parse_float=number, strict=False)

NOT_JSON: Any = object()


def strict(text: str) -> Any:
    """The value of JSON text, or ``NOT_JSON``."""
    if len(text) > MAX_VALUES and _has_too_many_values(text):
        raise Invalid(Problem((), TOO_LARGE))
    text = text.strip(" \t\r\n")
    try:
        value, end = _strict.scan_once(text, 0)  # type: ignore[attr-defined]
    except (StopIteration, ValueError):
        return NOT_JSON
    except RecursionError:
        raise Invalid(Problem((), TOO_DEEP)) from None
    return value if end == len(text) else NOT_JSON


def _has_too_many_values(text: str) -> bool:
    if text.count(",") <= MAX_VALUES:
        return False
    return re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", text, flags=re.DOTALL).count(",") > MAX_VALUES


def lenient(text: str, start: int = 0) -> tuple[Any, int]:
    """The object or array that opens at *start*, and the place where it ends.

    Python's literals and quotes, bare keys, comments, trailing commas and raw line breaks are read.
    """
    parts: list[str] = []
    closers: list[str] = []
    for count, token in enumerate(_TOKEN.finditer(text, start)):
        kind = token.lastgroup or ""
        part = _FULL_WIDTH.get(token[kind], token[kind])
        if kind == "end":
            if part in ('"', "'") and text.rstrip().endswith("}"):
                raise Unreadable("they are cut off, or a quote inside a string needs a backslash")
            break
        if kind == "other":
            raise Unreadable(f"there is a stray character at position {token.start(kind)}")
        if len(closers) > MAX_DEPTH or count > MAX_VALUES:
            raise Invalid(Problem((), TOO_LARGE if count > MAX_VALUES else TOO_DEEP))
        if kind == "text":
            part = _quoted(part)
        elif kind == "number" and len(part) > MAX_DIGITS:
            raise Invalid(Problem((), f"hold a number that {NOT_FINITE}"))
        elif part == ":" and parts[-1][0] not in '"{}[],:':
            parts[-1] = f'"{parts[-1]}"'
        elif part == "{" and parts[-1:] == ["{"]:  # doubled, as in a prompt's template
            closers.append("")
            continue
        elif part == "}" and closers[-1] == "":
            closers.pop()
            continue
        elif part in _CLOSERS:
            closers.append(_CLOSERS[part])
            part = part.replace("(", "[")
        elif part in ("}", "]", ")"):
            if part != closers.pop():
                raise Unreadable(f"the bracket at position {token.start(kind)} does not match")
            if parts[-1] == "," and parts[-2] not in _CLOSERS:
                parts.pop()
            elif part == ")" and parts[-2:-1] == ["["]:
                raise Unreadable("a value is in parentheses. Use [] for an array")
            part = part.replace(")", "]")
        parts.append(part)
        if not closers:
            return _decoded(parts), token.end()
    raise Unreadable(CUT_OFF)


def _decoded(parts: list[str]) -> Any:
    try:
        return _lenient.decode(" ".join(_WORDS.get(part, part) for part in parts))
    except json.JSONDecodeError as error:
        raise Unreadable(f"{error.msg.lower()}. Check the quotes, commas and colons") from None


def _quoted(token: str) -> str:
    """A string in any of the quotes, as a JSON string."""
    kinds = set()

    def escape(found: re.Match[str]) -> str:
        if found[0] == '"':
            return '\\"'
        if found[2]:
            return "'"
        if found[3]:
            raise Unreadable("a string has an escape that JSON lacks. Use \\uXXXX, or \\\\ for \\")
        kinds.add(bool(found[1]))
        return found[0] if found[1] else f"\\{found[0]}"

    body = _ESCAPE.sub(escape, token[1:-1])
    if len(kinds) > 1:  # "C:\new\data" may or may not hold a line break
        raise Unreadable("a string has a lone backslash. Write each backslash as \\\\")
    return f'"{body}"'
