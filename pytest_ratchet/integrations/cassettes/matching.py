"""Whether a request is one that was recorded, and how it differs if not."""

import difflib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from pytest_ratchet.baseline.masks.placeholders import TIME, common_start
from pytest_ratchet.integrations.cassettes.placeholders import (
    JSON_TEXT,
    NUMBER,
    PLACEHOLDER,
    Values,
    filled,
    gaps,
    spelled,
)
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

_ONE_VALUE = re.compile(rf"\S*|{TIME}")
ABSENT = object()
"""On one side of a difference: only the other has this field or item."""
_LINES, _WIDTH = 40, 200


class Difference(NamedTuple):
    """One place where two requests differ."""

    path: tuple[str | int, ...]
    recorded: Json
    asked: Json


class Comparison:
    """A masked request, whose placeholders stand for *values*, against a recorded one."""

    def __init__(self, recorded: Json, asked: Json, values: Values) -> None:
        self._own = values
        self.values: Values = {}
        """What the recorded placeholders stand for now, as far as the comparison has gone."""
        self.differences = self._compare(recorded, asked, ())

    def _compare(self, old: Json, new: Json, path: tuple[str | int, ...]) -> Iterator[Difference]:
        if old == new and (text := repr(old)) == repr(new) and not PLACEHOLDER.search(text):
            return
        old, new = _bare(old), _bare(new)
        if isinstance(old, dict) and isinstance(new, dict):
            added = [key for key in new if key not in old]
            for key, item in old.items():
                # A fresh id may be a key.
                others = (other for other in added if self._fits(key, other))
                fellow = key if key in new and self._fits(key, key) else next(others, None)
                added = [other for other in added if other != fellow]
                yield from self._compare(item, new.get(fellow, ABSENT), (*path, key))
            yield from (Difference((*path, key), ABSENT, new[key]) for key in added)
        elif isinstance(old, list) and isinstance(new, list):
            yield from self._items(old, new, path)
        elif old is ABSENT or new is ABSENT or not self._fits(old, new):
            yield Difference(path, old, new)

    def _items(self, old: Json, new: Json, path: tuple[str | int, ...]) -> Iterator[Difference]:
        if len(old) != len(new):  # one added tool is one difference, wherever it is
            at = min(len(old), len(new)) - common_start(old[::-1], new[::-1])
            size = max(len(old), len(new))
            old, new = (s[:at] + [ABSENT] * (size - len(s)) + s[at:] for s in (old, new))
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from self._compare(*pair, (*path, index))

    def _fits(self, old: Json, new: Json) -> bool:
        """Each machine masks its own secrets, so either side may have the placeholder."""
        if not (isinstance(old, str) and isinstance(new, str)):
            if not (_is_placeholder(old) or _is_placeholder(new)):
                return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)
            old, new = spelled(old), spelled(new)
        if _is_placeholder(new) and new.startswith("<ignored") and not _is_placeholder(old):
            return True
        for text in (new, filled(new, self._own)):
            if (found := _placed(old, text)) is not None:
                self.values |= {name: filled(gap, self._own) for name, gap in found.items()}
                return True
        return _placed(new, old) is not None


def described(differences: list[Difference]) -> str:
    """A diff to read: ``-`` is the recording, and ``+`` is the request."""
    lines = []
    for path, old, new in differences:
        keys = (key for key in path[path[0] == "body" and len(path) > 1 :] if key != JSON_TEXT)
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        lines += [f"{place.removeprefix('.')}:", *_diff(old, new)]
    if len(lines) > _LINES:
        lines[_LINES:] = [f"... and {len(lines) - _LINES:,} more lines"]
    return "\n".join(f"  {printable(line)}" for line in lines)


def _bare(data: Json) -> Json:
    return data[NUMBER] if isinstance(data, dict) and data.keys() == {NUMBER} else data


def _is_placeholder(data: Json) -> bool:
    return isinstance(data, str) and bool(PLACEHOLDER.fullmatch(data))


def _placed(template: str, text: str) -> Values | None:
    """What *text* has for each placeholder of *template*, or None if they differ elsewhere."""
    parts = PLACEHOLDER.split(template)
    found = gaps(parts[::2], text)
    if found is None or not all(map(_ONE_VALUE.fullmatch, found)):
        return None
    return dict(zip(parts[1::2], found, strict=True))


def _diff(old: Json, new: Json) -> list[str]:
    ours, theirs = (_lines(side, quoted=type(old) is not type(new)) for side in (old, new))
    if [line.strip() for line in ours] == [line.strip() for line in theirs]:
        ours, theirs = _lines(old, quoted=True), _lines(new, quoted=True)
    lines = []
    for kind, a, b, c, d in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
        if kind != "equal":
            alike = common_start(ours[a], theirs[c]) if kind == "replace" else 0
            for sign, changed in (("-", ours[a:b]), ("+", theirs[c:d])):
                lines += [f"{sign} {_cut(t, 0 if n else alike)}" for n, t in enumerate(changed)]
    return lines


def _lines(data: Json, *, quoted: bool) -> list[str]:
    if data is ABSENT:
        return []
    if isinstance(data, str) and not quoted:
        return data.split("\n")
    return [json.dumps(data, ensure_ascii=False)]


def _cut(line: str, change: int) -> str:
    """The part of a long line that starts a little before its first *change*."""
    start = max(0, min(change - _WIDTH // 4, len(line) - _WIDTH))
    return "..." * bool(start) + line[start : start + _WIDTH] + "..." * (len(line) > start + _WIDTH)
