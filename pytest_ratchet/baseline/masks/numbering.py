"""One value from two runs of a test, with a placeholder wherever the two have cause to differ."""

import re
from typing import TypeAlias

from pytest_ratchet.baseline.masks.placeholders import (
    WORD,
    Ignored,
    Path,
    common_start,
    displayed,
    has_fields,
    is_distinctive,
    is_scalar,
    map_scalars,
    placeholder,
    same,
    spelling,
    substituted,
)
from pytest_ratchet.trace.canonical import Json

_Pair: TypeAlias = tuple[str, str]

_ID_NAME = re.compile(r"(?:^|_)(?:id|key|ref|number|no)s?$|[a-z]Ids?$")
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?")
_AMOUNT_WORDS = frozenset(
    [
        "amount",
        "balance",
        "cents",
        "cost",
        "count",
        "credit",
        "credits",
        "debt",
        "due",
        "fee",
        "funds",
        "left",
        "limit",
        "owed",
        "points",
        "price",
        "qty",
        "quantity",
        "remaining",
        "stock",
        "subtotal",
        "sum",
        "tax",
        "total",
        "units",
        "value",
    ]
)


class Unexplained(Exception):
    """A value differs, is no result, and does not come from one."""

    def __init__(self, path: Path, first: Json, second: Json) -> None:
        self.path, self.first, self.second = path, first, second


class Numbering:
    """The placeholders of one test. Give it values in the order that they came up.

    A path starts with the name of the step, output or value that it is in.
    """

    def __init__(self) -> None:
        self._known: dict[_Pair, str] = {}
        self._by_key: dict[tuple[_Pair, str | int], str] = {}
        self._by_core: dict[_Pair, _Pair] = {}
        self._by_side: tuple[dict[str, str], dict[str, str]] = ({}, {})
        self._steady: dict[str, str] = {}

    def likeness(self, data: Json, side: int) -> Json:
        """A value of the first (0) or second (1) run, made the same as its fellow, to sort by."""
        known = self._by_side[side]
        return displayed(map_scalars(data, lambda item: substituted(item, known)))

    def merge(self, first: Json, second: Json, path: Path, *, result: bool = False) -> Json:
        """The value to lock. Only in a *result* may something vary for no known cause."""
        if isinstance(first, Ignored):
            return self._ignored((spelling(first), spelling(second)), path, result)
        if (is_scalar(first) or not first) and same(first, second):
            return substituted(first, self._steady)
        if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
            pairs = enumerate(zip(first, second, strict=True))
            return [self.merge(a, b, (*path, n), result=result) for n, (a, b) in pairs]
        if has_fields(first) and has_fields(second) and (keys := _paired_keys(first, second)):
            return self._fields(first, second, keys, path, result)
        pair = spelling(first), spelling(second)
        if known := self._recalled(pair, path, result):
            return known
        if isinstance(first, str) and isinstance(second, str) and first and second:
            return self._text(first, second, path, result)
        if not result:
            raise Unexplained(path, first, second)
        plain = all(is_scalar(value) and value not in (None, "") for value in (first, second))
        return self._new("varies" if plain else "differs", pair, path)

    def _fields(
        self, first: Json, second: Json, keys: list[_Pair], path: Path, result: bool
    ) -> Json:
        fields = {}
        for count, (a, b) in enumerate(keys, 1):
            key = self.merge(a, b, (*path, f"key{count}"), result=result)
            inner = (*path, a if key == a else f"value{count}")
            fields[key] = self.merge(first[a], second.get(b, first[a]), inner, result=result)
        return fields

    def _ignored(self, pair: _Pair, path: Path, result: bool) -> str:
        # Two ignored latencies may be equal by chance, so only ids are held to stay equal.
        is_id = is_distinctive(pair[0]) or _ID_NAME.search(str(path[-1]))
        known = self._recalled(pair, path, result) if is_id else None
        return known or self._new("ignored", pair, path)

    def _recalled(self, pair: _Pair, path: Path, result: bool) -> str | None:
        if result and not is_distinctive(pair[0]):  # two counters may just be in step
            return None
        known = self._by_key.get((pair, path[-1])) or self._known.get(pair)
        if known and path[1:2] == ("args",) and _is_amount(pair, known, path):
            return None
        return known

    def _new(self, sort: str, pair: _Pair, path: Path) -> str:
        made = placeholder(sort, ".".join(map(str, path)))
        self._known[pair] = self._by_key[pair, path[-1]] = made
        distinctive = is_distinctive(pair[0])
        if pair[0] != pair[1]:
            self._by_core[_core(pair)[1]] = pair
        elif distinctive:
            self._steady[pair[0]] = made
        if distinctive or pair[0] != pair[1]:
            for side, text in zip(self._by_side, pair, strict=True):
                side[text] = made
        return made

    def _text(self, first: str, second: str, path: Path, result: bool) -> str:
        """Mask only the words that differ, so that an amount beside a fresh id stays locked."""
        pieces = _pieces(first, second)
        merged = []
        for count, pair in enumerate(pieces):
            if pair[0] == pair[1]:
                merged.append(substituted(pair[0], self._steady))
            elif known := self._recalled(pair, path, result) or self._around(pair, path, result):
                merged.append(known)
            elif not result:
                raise Unexplained(path, first, second)
            else:
                sort = "varies" if all(map(WORD.fullmatch, pair)) else "differs"
                whole = pair == (first, second)
                merged.append(self._new(sort, pair, path if whole else (*path, count // 2 + 1)))
        return "".join(merged)

    def _around(self, pair: _Pair, path: Path, result: bool) -> str | None:
        """The template of a word that has a known value inside it, as "receipt-8f3a" has."""
        start, core = _core(pair)
        inner = self._by_core.get(core)
        if inner is None or not (known := self._recalled(inner, path, result)):
            return None
        start -= _core(inner)[0]
        before, after = pair[0][: max(start, 0)], pair[0][start + len(inner[0]) :]
        fits = all(a == before + b + after for a, b in zip(pair, inner, strict=True))
        return before + known + after if fits else None


def _is_amount(pair: _Pair, known: str, path: Path) -> bool:
    """Whether a number that varies is a quantity and no id. As an argument it is never masked.

    A balance that the first run changed would otherwise let a later run pay any sum at all.
    """
    if not known.startswith("<varies ") or not all(map(_NUMBER.fullmatch, pair)):
        return False
    source = re.findall(r"[^\W\d]\w*", known)[-1]
    names = source, next(part for part in reversed(path) if isinstance(part, str))
    if any(map(_ID_NAME.search, names)):
        return False
    words = (word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+", name))
    return "." in "".join(pair) or not _AMOUNT_WORDS.isdisjoint(words)


def _paired_keys(first: Json, second: Json) -> list[_Pair] | None:
    """Each key with its fellow. Keys that only one run has are fresh ids, if there are as many."""
    shared = sorted(key for key in first if key in second or isinstance(first[key], Ignored))
    lone = [
        [key for key, item in ours.items() if key not in theirs and not isinstance(item, Ignored)]
        for ours, theirs in ((first, second), (second, first))
    ]
    if len(lone[0]) != len(lone[1]):
        return None
    return [*((key, key) for key in shared), *zip(*lone, strict=True)]


def _pieces(first: str, second: str) -> list[_Pair]:
    """Two texts cut into stretches that are equal and stretches that differ, by turns."""
    ours, theirs = WORD.split(first), WORD.split(second)
    if ours[::2] != theirs[::2]:
        head = common_start(ours, theirs)
        tail = common_start(ours[head:][::-1], theirs[head:][::-1])
        ours, theirs = (
            ["".join(part) for part in (w[:head], w[head : len(w) - tail], w[len(w) - tail :])]
            for w in (ours, theirs)
        )
    stretches: list[list[_Pair]] = [[]]
    for a, b in zip(ours, theirs, strict=True):
        if (a != b) != (len(stretches) % 2 == 0):
            stretches.append([])
        stretches[-1].append((a, b))
    return [("".join(a for a, _ in part), "".join(b for _, b in part)) for part in stretches]


def _core(pair: _Pair) -> tuple[int, _Pair]:
    """Where two texts start to differ, and what is left of each without their common ends."""
    head = common_start(*pair)
    tail = common_start(pair[0][head:][::-1], pair[1][head:][::-1])
    return head, (pair[0][head : len(pair[0]) - tail], pair[1][head : len(pair[1]) - tail])
