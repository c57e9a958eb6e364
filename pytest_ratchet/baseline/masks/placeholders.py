"""How a masked value is written in a lock.

A placeholder names the place where its value first came up, as in ``<varies refund#1.id>``. Every
placeholder of that name has to stand for the same value, so a wrong id is still caught.
"""

import re

from pytest_ratchet.trace.canonical import Json, encode, tag_of

ANY = "<any>"
"""What passing trials did not agree on. It stands for anything, each time afresh."""
PLACEHOLDER = re.compile(r"(<(?:varies|differs|ignored) [^<>]*>|<any>)")
"""``varies`` is a number or a word that changes from run to run, and ``differs`` is any other
value that does. ``ignored`` is what the user named."""


class Ignored(dict[str, Json]):
    """A value in a run that the user's masks cover. It is kept to see where else it turns up."""

    def __init__(self, value: Json) -> None:
        super().__init__({"$ignored": value})
        self.value = value


def placeholder(sort: str, place: str) -> str:
    """The placeholder for a value that first came up at *place*."""
    return f"<{sort} {re.sub('[<>]', '_', place)}>"


def escaped(text: str) -> str:
    """*text* with whatever looks like a placeholder made harmless."""
    return PLACEHOLDER.sub(lambda found: f"<\\{found[0][1:]}", text) if "<" in text else text


def listed(data: Json) -> list[str]:
    """The placeholders in a value that a second run gave the evidence for."""
    found = PLACEHOLDER.findall(encode(data).decode())
    return sorted({text[1:-1].partition(" ")[2] for text in found if text[1] in "vd"})


def spelling(data: Json) -> str:
    """A value as it reads inside a text, so that 7 and "7", or a UUID and its text, are one id."""
    if isinstance(data, Ignored):
        return spelling(data.value)
    if tag := tag_of(data):
        data = data[tag]
    return data if isinstance(data, str) else encode(data).decode()
