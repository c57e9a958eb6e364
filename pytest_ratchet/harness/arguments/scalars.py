"""What else a text or a number can mean, under one alternative of a schema."""

import datetime as dt
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pytest_ratchet.harness.arguments.nodes import Branch
from pytest_ratchet.harness.arguments.syntax import number

DECIMAL = "x-decimal"
"""The format of text that a typed tool reads as a Decimal."""

NUMBER = re.compile(r"[+-]?(?:\d{1,900}+\.?\d{0,900}+|\.\d{1,900})(?:[eE][+-]?\d{1,3})?", re.ASCII)
_QUOTED = re.compile(r"""\A(["'])(.+)\1\Z""")
_PADDED = re.compile(r"[+-]?0\d")
# Three decimal places may be a group of thousands, as in "1.000".
_INTEGER = re.compile(r"([+-]?\d{1,900})(?:\.00?)?", re.ASCII)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name: index for index, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])
}
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:[t ]00:00:00(?:\.0+)?z?)?",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        rf"(?P<month>[a-z]{{3,9}})\.? {_DAY},? (?P<year>\d{{4}})",
        rf"{_DAY} (?P<month>[a-z]{{3,9}})\.?,? (?P<year>\d{{4}})",
    )
]
_SPACED_TIME = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d\S*)", re.ASCII)
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[ _-](?=[^\W_])")
_LONGEST = 2_000


def means_null(value: Any) -> bool:
    """Whether this is null, or the word for it."""
    return value is None or (isinstance(value, str) and value.strip().lower() in ("null", "none"))


def readings(value: Any, branch: Branch) -> Iterator[tuple[Any, str]]:
    """Each scalar that *value* may stand for, with the words for that repair."""
    if type(value) is int and branch.type == "string" and branch.format is None:
        yield str(value), "read a whole number as text"
    if not isinstance(value, str) or len(value) > _LONGEST:
        return
    text = _QUOTED.sub(r"\2", value.strip())
    if branch.type == "null" and means_null(text):
        yield None, "read text as null"
    elif branch.type == "boolean" and text.lower() in ("true", "false"):
        yield text.lower() == "true", "read text as a boolean"
    elif branch.format == DECIMAL:  # as a number too, it would seem to have two readings
        if branch.type == "string":
            yield from _texts(text, branch)
    elif branch.type in ("integer", "number") and (found := _number(text, branch)) is not None:
        yield found, "read text as a number"
    elif branch.type == "string":
        yield from _texts(text, branch)


def _number(text: str, branch: Branch) -> float | Decimal | None:
    if _PADDED.match(text):  # the zeros of a postcode or an account number would be lost
        return None
    if (whole := _INTEGER.fullmatch(text)) and (branch.type == "integer" or "." not in text):
        return int(whole[1])
    return number(text) if branch.type == "number" and NUMBER.fullmatch(text) else None


def _texts(text: str, branch: Branch) -> Iterator[tuple[str, str]]:
    if branch.enum is not None:
        for member in branch.enum:
            if isinstance(member, str) and _folded(_QUOTED.sub(r"\2", member)) == _folded(text):
                yield member, "matched the spelling of an allowed value"
    elif branch.format == "date" and (date := _date(text.lower())):
        yield date.isoformat(), "wrote the date as YYYY-MM-DD"
    elif branch.format == "date-time" and (parts := _SPACED_TIME.fullmatch(text)):
        yield f"{parts[1]}T{parts[2]}", "put a T between the date and the time"
    elif branch.format is not None:
        yield text, "dropped the spaces or quotes around it"


def _folded(text: str) -> str:
    return _WORD_BREAK.sub("_", text.strip()).casefold()


def _date(text: str) -> dt.date | None:
    """A date whose order is certain: the year comes first, or the month is a word."""
    for pattern in _DATES:
        if found := pattern.fullmatch(text):
            month = _MONTH_NUMBERS.get(found["month"], found["month"])
            try:
                return dt.date(int(found["year"]), int(month), int(found["day"]))
            except ValueError:
                return None
    return None
