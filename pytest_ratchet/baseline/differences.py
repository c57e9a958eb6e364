"""Where a value departs from a locked one, which may hold placeholders."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_ratchet.baseline.masks.placeholders import (
    ANY,
    IGNORED,
    PLACEHOLDER,
    TIME,
    Path,
    has_fields,
    has_placeholder,
    is_ignored,
    is_scalar,
    same,
    spelling,
)
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.baseline.wording import ABSENT
from pytest_ratchet.trace.canonical import Json

_ONE_WORD = re.compile(rf"\S+|{TIME}|<[^<>]*>")


@dataclass(slots=True)
class Terms:
    """What one comparison of two baselines goes by."""

    runs: Mapping[str, Run] | None = None
    """The runs, where the new side has just been observed. None where both sides are files."""
    unmasked: bool = False
    """The new side has dropped a mask."""
    slack: float = 0
    trials: int = 1
    passing: int = 1
    """How many of the trials the new side was drawn from."""
    subject: str = ""
    """The run, value or metric of the lock at hand."""
    bound: MutableMapping[str, str] = field(default_factory=dict)
    """What each placeholder has been found to stand for."""

    @property
    def observed(self) -> bool:
        """Whether the new side is a run. A run has leeway; a file must promise all the old did."""
        return self.runs is not None

    def tentative(self) -> "Terms":
        """Terms whose findings about placeholders do not reach these."""
        return replace(self, bound=ChainMap({}, self.bound))

    def filled(self, text: str) -> str:
        """*text* with what its placeholders are known to stand for."""
        return PLACEHOLDER.sub(lambda found: self.bound.get(found[0], found[0]), text)


class Difference(NamedTuple):
    """A place, with what was locked there and what is there now."""

    path: Path
    old: Json
    new: Json


def differences(old: Json, new: Json, terms: Terms, path: Path = ()) -> Iterator[Difference]:
    """Each place at which *new* is not what *old* allows."""
    if same(old, new):
        return
    if has_placeholder(old):
        if not _allows(old, new, terms):
            yield Difference(path, old, new)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _items(old, new, terms, path)
    elif has_fields(old) and has_fields(new):
        yield from _fields(old, new, terms, path)
    else:
        yield Difference(path, old, new)


def fits(old: Json, new: Json, terms: Terms) -> bool:
    """Whether *old* allows *new*. Nothing is learnt about placeholders."""
    return same(old, new) or next(differences(old, new, terms.tentative()), None) is None


def _items(old: list[Json], new: list[Json], terms: Terms, path: Path) -> Iterator[Difference]:
    # With the common end set aside, one inserted item does not show as a change to all after it.
    shorter, tail = min(len(old), len(new)), 0
    if len(old) != len(new):
        while tail < shorter and fits(old[-1 - tail], new[-1 - tail], terms):
            tail += 1
    for index in range(max(len(old), len(new)) - tail):
        if index < shorter - tail:
            yield from differences(old[index], new[index], terms, (*path, index))
        elif len(old) > len(new):
            yield Difference((*path, index), old[index], ABSENT)
        else:
            yield Difference((*path, index), ABSENT, new[index])


def _fields(old: Json, new: Json, terms: Terms, path: Path) -> Iterator[Difference]:
    unclaimed = {key: None for key in new if key not in old}
    # Masked keys are counted in the order that they came, and "key9" has to precede "key10".
    for key in sorted(old, key=lambda key: (has_placeholder(key) and len(key), key)):
        name = key if key in new else _key_for(key, old[key], new, unclaimed, terms)
        if name is not None:
            unclaimed.pop(name, None)
            yield from differences(old[key], new[name], terms, (*path, name))
        elif not (old[key] == ANY or (terms.observed and is_ignored(old[key]))):
            yield Difference((*path, key), old[key], ABSENT)
    for key in sorted(unclaimed):
        if not (terms.observed and is_ignored(new[key])):
            yield Difference((*path, key), ABSENT, new[key])


def _key_for(
    key: str, item: Json, new: Json, unclaimed: dict[str, None], terms: Terms
) -> str | None:
    """The key in *new* that a key with a placeholder stands for."""
    if not has_placeholder(key):  # which also spares a search of all the other keys
        return None
    if (name := terms.filled(key)) in unclaimed:
        return name
    found = next((name for name in unclaimed if fits([key, item], [name, new[name]], terms)), None)
    return found if found is not None and _allows(key, found, terms) else None


def _allows(old: str, new: Json, terms: Terms) -> bool:
    if old == ANY:
        return True
    if not terms.observed and not (terms.unmasked and "<ignored" in old):
        return False
    if new == ANY:
        return False
    if old == IGNORED:
        return terms.unmasked or is_ignored(new)
    if PLACEHOLDER.fullmatch(old):
        if old in terms.bound:
            return terms.bound[old] == spelling(new)
        terms.bound[old] = spelling(new)
        if old.startswith("<differs ") or (is_ignored(old) and terms.unmasked) or is_ignored(new):
            return True
        return is_scalar(new) and new not in (None, "")
    return isinstance(new, str) and _allows_text(PLACEHOLDER.split(old), new, terms)


def _allows_text(parts: list[str], text: str, terms: Terms) -> bool:
    """Match literal parts and placeholders by turns, in one pass."""
    position = 0
    for index, part in enumerate(parts):
        known = terms.bound.get(part) if index % 2 else part
        if known is None:
            after = parts[index + 1]
            if index + 2 == len(parts):
                end = len(text) - len(after)
            else:
                end = text.find(after, position + part.startswith("<varies "))
            known = terms.bound[part] = text[position:end]
            if end < position or (part.startswith("<varies ") and not _ONE_WORD.fullmatch(known)):
                return False
        if not text.startswith(known, position):
            return False
        position += len(known)
    return position == len(text)
