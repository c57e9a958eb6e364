"""What a second run shows to vary, such as a fresh receipt id in a tool's result."""

import functools
import operator
import re
from collections.abc import Iterable, Iterator

from pytest_ratchet.baseline.masks.placeholders import WORD, is_distinctive
from pytest_ratchet.integrations.cassettes import streams
from pytest_ratchet.integrations.cassettes.matching import ABSENT, Comparison, Difference
from pytest_ratchet.integrations.cassettes.placeholders import (
    NUMBER,
    PLACEHOLDER,
    Values,
    can_be_followed,
    follower,
    mapped,
    spelled,
)
from pytest_ratchet.trace.canonical import Json

_BASE64 = r"(?<![\w/+.-])(?=[a-z0-9+/]*[A-Z])[A-Za-z0-9+/]{20,}+={0,2}(?![\w-])"
_WORDS = re.compile(f"({PLACEHOLDER.pattern[1:-1]}|{_BASE64}|{WORD.pattern[1:-1]})")


class Varying:
    """Puts placeholders into *exchanges*, in place, and the ids that they stand for in *fresh*."""

    def __init__(self, exchanges: list[Json], fresh: set[str]) -> None:
        self._exchanges, self._fresh = exchanges, fresh
        self._names: dict[str, str] = {}

    def learn(self, left: Iterable[int], asked: Json, values: Values) -> None:
        """Make the nearest of the *left* requests fit *asked*, if they differ only in ids."""
        near = []
        for index in left:
            found = list(Comparison(self._exchanges[index]["request"], asked, values).differences)
            if None not in (ids := [each for one in found for each in _ids(one)]):
                near.append((len(ids), index, found))
        if not near:
            return
        _, index, found = min(near)
        for difference in found:
            self._loosen(self._exchanges[index]["request"], difference)
        follow = follower({text: n for text, n in self._names.items() if text in self._fresh})
        for exchange in self._exchanges[index:]:
            if "stream" in (response := exchange["response"]):
                response["stream"] = streams.changed_whole(response["stream"], follow)
            exchange.update(mapped(exchange, follow))

    def _loosen(self, request: Json, difference: Difference) -> None:
        (*parents, key), old, new = difference
        holder = functools.reduce(operator.getitem, parents, request)
        if new is ABSENT:
            holder[self._name(str(key))] = holder.pop(key)
        elif isinstance(old, int | float):
            holder[key] = {NUMBER: self._name(spelled(old))}
        elif old is not ABSENT:
            holder[key] = "".join(self._name(a) if varies else a for a, varies in _words(old, new))

    def _name(self, text: str) -> str:
        if can_be_followed(text):
            self._fresh.add(text)
        return self._names.setdefault(text, f"<varies#{len(self._names) + 1}>")


def _ids(difference: Difference) -> Iterator[str | None]:
    """The ids that make up a difference, with None for any other part of it."""
    path, old, new = difference
    if old is ABSENT or new is ABSENT:
        yield str(path[-1]) if is_distinctive(str(path[-1])) else None
    elif {type(old), type(new)} <= {int, float}:
        yield spelled(old)
    elif isinstance(old, str) and isinstance(new, str) and (words := _words(old, new)):
        for word in (word for word, varies in words if varies):
            yield word if len(word) >= 6 or any(map(str.isdecimal, word)) else None
    else:
        yield None


def _words(old: str, new: str) -> list[tuple[str, bool]]:
    """The parts of *old*, and whether each varies. Empty unless the two have the same outline."""
    ours, theirs = _WORDS.split(old), _WORDS.split(new)
    if ours[::2] != theirs[::2]:
        return []
    return [(a, a != b and not PLACEHOLDER.fullmatch(a)) for a, b in zip(ours, theirs, strict=True)]
