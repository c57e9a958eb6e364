"""A run's old and new steps side by side, with the changed fields marked."""

import difflib
import itertools
import os.path
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.report.model import Steps
from pytest_ratchet.trace.canonical import Json, encode, tag_of
from pytest_ratchet.trace.text import show

_Places: TypeAlias = tuple[int | None, int | None]

_MAX_ROWS = 100
_MAX_FIELDS = 12
_CONTEXT = 3
_WIDTH = 240


class Field(NamedTuple):
    """One leaf of a step's arguments or outcome."""

    path: str
    text: str
    changed: bool


class Cell(NamedTuple):
    """One side of a row. Only a changed row spells its fields out."""

    number: int
    step: dict[str, Json]
    fields: Sequence[Field] = ()
    more: int = 0


class Row(NamedTuple):
    """A step as it was and as it is. A gap stands for ``count`` rows that are left out."""

    mark: Literal["same", "changed", "removed", "added", "gap", "rest"]
    old: Cell | None = None
    new: Cell | None = None
    count: int = 0


def side_by_side(steps: Steps) -> Iterator[Row]:
    """The rows to draw. Long unchanged stretches become gaps."""
    old, new = ([encode(step) for step in side] for side in (steps.old, steps.new))
    places = list(_paired(steps, old, new))
    changed = {n for n, (i, j) in enumerate(places) if i is None or j is None or old[i] != new[j]}
    near = {n + offset for n in changed or {0} for offset in range(-_CONTEXT, _CONTEXT + 1)}
    drawn = 0
    for wanted, stretch in itertools.groupby(range(len(places)), near.__contains__):
        numbers = list(stretch)
        if not wanted and len(numbers) > 1:
            yield Row("gap", count=len(numbers))
            continue
        for n in numbers:
            if (drawn := drawn + 1) > _MAX_ROWS:
                yield Row("rest", count=len(places) - n)
                return
            yield _row(steps, *places[n], changed=n in changed)


def _paired(steps: Steps, old: list[bytes], new: list[bytes]) -> Iterator[_Places]:
    """Pair the equal steps, and between those the steps of the same tool."""
    for equal, olds, news in _stretches(old, new):
        if equal:
            yield from zip(olds, news, strict=True)
            continue
        tools = [steps.old[i]["tool"] for i in olds], [steps.new[j]["tool"] for j in news]
        for alike, before, after in _stretches(*tools):
            if alike:
                yield from ((olds[i], news[j]) for i, j in zip(before, after, strict=True))
            else:
                yield from ((olds[i], None) for i in before)
                yield from ((None, news[j]) for j in after)


def _stretches(
    old: Sequence[Hashable], new: Sequence[Hashable]
) -> Iterator[tuple[bool, range, range]]:
    # difflib is quadratic at worst, and blind to a step that is repeated very often. Most changes
    # are local, so it is shown only what lies between the equal ends.
    start = _equal_lead(old, new)
    tail = _equal_lead(old[start:][::-1], new[start:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(start), range(start)
    matcher = difflib.SequenceMatcher(None, old[start:old_end], new[start:new_end])
    for kind, a, b, c, d in matcher.get_opcodes():
        yield kind == "equal", range(start + a, start + b), range(start + c, start + d)
    yield True, range(old_end, len(old)), range(new_end, len(new))


def _equal_lead(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))


def _row(steps: Steps, i: int | None, j: int | None, *, changed: bool) -> Row:
    old = None if i is None else Cell(i + 1, steps.old[i])
    new = None if j is None else Cell(j + 1, steps.new[j])
    if old is None or new is None:
        return Row("removed" if old else "added", old, new)
    if not changed:
        return Row("same", old, new)
    before, after = _fields(old.step), _fields(new.step)
    return Row("changed", _spelled(old, before, after), _spelled(new, after, before))


def _fields(step: dict[str, Json]) -> dict[str, Json]:
    first = [name for name in ("args", "error", "result") if name in step]
    names = [*first, *sorted(step.keys() - {"tool", *first})]
    return {path: leaf for name in names for path, leaf in _leaves(step[name], name)}


def _leaves(data: Json, path: str) -> Iterator[tuple[str, Json]]:
    if data and isinstance(data, dict) and not tag_of(data):
        for key in sorted(data):
            yield from _leaves(
                data[key], f"{path}.{key}" if key.isidentifier() else f"{path}[{key!r}]"
            )
    elif data and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, data


def _spelled(cell: Cell, own: dict[str, Json], other: dict[str, Json]) -> Cell:
    changed = {
        path for path in own if path not in other or encode(own[path]) != encode(other[path])
    }
    paths = [path for path in own if path in changed or path != "effect"]
    kept = set(sorted(paths, key=lambda path: path not in changed)[:_MAX_FIELDS])
    fields = [
        Field(path, _excerpt(own[path], other.get(path)), path in changed)
        for path in paths
        if path in kept
    ]
    return cell._replace(fields=fields, more=len(paths) - len(kept))


def _excerpt(value: Json, other: Json) -> str:
    """A value, or of a long text the part where it departs from *other*."""
    if isinstance(value, str) and isinstance(other, str) and value != other:
        shared = len(os.path.commonprefix([value, other]))
        if shared > _WIDTH // 2:
            value = f"...{value[shared - _WIDTH // 4 :]}"
    return show(value, _WIDTH)
