"""How a masked value is written in a lock.

A placeholder names the place where its value first came up, as in ``<varies refund#1.id>``. Every
placeholder of that name has to stand for the same value, so a wrong id is still caught.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import orjson

from pytest_ratchet.trace.canonical import Json, encode, tag_of

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a place in a value."""

ANY = "<any>"
"""What passing trials did not agree on. It stands for anything, each time afresh."""
IGNORED = "<ignored>"
"""What the user named, where steps have no fixed place to name it after."""
PLACEHOLDER = re.compile(r"(<(?:varies|differs|ignored) [^<>]*>|<ignored>|<any>)")
"""``varies`` is a number or a word that changes from run to run, and ``differs`` is any other
value that does. ``ignored`` is what the user named."""

TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
WORD = re.compile(rf"({TIME}|\d\d:\d\d:\d\d(?:\.\d+)?|[\w+-]+(?:\.\d+)*)")
"""The smallest part of a text that is masked."""

_sorted_json = functools.partial(orjson.dumps, option=orjson.OPT_SORT_KEYS)
_AMOUNT_OR_DATE = re.compile(rf"{TIME}|\d{{4}}-\d\d-\d\d|-?\d+\.\d+")


class Ignored(dict[str, Json]):
    """A value in a run that the user's masks cover. It is kept to see where else it turns up."""

    @classmethod
    def of(cls, value: Json) -> "Ignored":
        """Mark a canonical value."""
        return cls({"$ignored": value})

    @property
    def value(self) -> Json:
        """The value that was marked."""
        return self["$ignored"]


def placeholder(sort: str, place: str) -> str:
    """The placeholder for a value that first came up at *place*."""
    return f"<{sort} {place.replace('<', '').replace('>', '')}>"


def has_placeholder(data: Json) -> bool:
    """Whether *data* is a text with a placeholder in it."""
    return isinstance(data, str) and "<" in data and bool(PLACEHOLDER.search(data))


def is_ignored(data: Json) -> bool:
    """Whether *data* is what the user named: in a run, or as it is written in a lock."""
    if isinstance(data, str):
        return data.startswith("<ignored") and bool(PLACEHOLDER.fullmatch(data))
    return isinstance(data, Ignored)


def escaped(text: str) -> str:
    """*text* with whatever looks like a placeholder made harmless."""
    return PLACEHOLDER.sub(lambda found: f"<\\{found[0][1:]}", text) if "<" in text else text


def listed(data: Json) -> list[str]:
    """The places in a value that were masked on the evidence of a second run."""
    found = PLACEHOLDER.findall(encode(data).decode())
    return sorted({text[1:-1].partition(" ")[2] for text in found if text[1] in "vd"})


def is_scalar(data: Json) -> bool:
    """Whether a canonical value has no parts. A date or a decimal has none."""
    return not isinstance(data, list | dict) or tag_of(data) not in (None, "$map", "$set")


def has_fields(data: Json) -> bool:
    """Whether a canonical value is a mapping to look into."""
    return isinstance(data, dict) and not is_scalar(data) and not isinstance(data, Ignored)


def same(first: Json, second: Json) -> bool:
    """Whether two canonical values are equal. ``==`` is quick, but takes ``True`` for 1."""
    if first != second or isinstance(first, str):
        return bool(first == second)
    return _sorted_json(first) == _sorted_json(second)


def spelling(data: Json) -> str:
    """A value as it reads inside a text, so that 7 and "7", or a UUID and its text, are one id."""
    if isinstance(data, Ignored):
        return spelling(data.value)
    if tag := tag_of(data):
        data = data[tag]
    return data if isinstance(data, str) else encode(data).decode()


def is_distinctive(text: str) -> bool:
    """Whether to meet this text again is to meet the same thing, and no coincidence."""
    if not 6 <= len(text) <= 200 or " " in text or _AMOUNT_OR_DATE.fullmatch(text):
        return False
    return len(text) >= 16 or (not text.isdecimal() and any(map(str.isdecimal, text)))


def substituted(data: Json, names: Mapping[str, str]) -> Json:
    """A scalar with a name put for it, or for any of its words, where *names* has one."""
    if not names:
        return data
    if (name := names.get(spelling(data))) or not isinstance(data, str):
        return name or data
    return WORD.sub(lambda found: names.get(found[0], found[0]), data)


def common_start(first: Sequence[object], second: Sequence[object]) -> int:
    """How many characters or items two sequences begin with alike."""
    unlike = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unlike, min(len(first), len(second)))


def map_scalars(data: Json, change: Callable[[Json], Json]) -> Json:
    """A copy of *data* with *change* applied to each scalar, key and ignored value."""
    if isinstance(data, list):
        return [map_scalars(item, change) for item in data]
    if not isinstance(data, dict) or isinstance(data, Ignored) or is_scalar(data):
        return change(data)
    fields = {}
    for key, item in data.items():
        name = change(key)
        while name in fields:  # two masked keys must not become one entry
            name += "'"
        fields[name] = map_scalars(item, change)
    return fields


def displayed(data: Json) -> Json:
    """A value without what the user asked to have ignored."""
    return map_scalars(data, lambda item: IGNORED if isinstance(item, Ignored) else item)
