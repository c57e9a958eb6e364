"""A run's old and new steps side by side, with the changed fields marked."""

import difflib
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.report.model import Steps
from pytest_ratchet.trace.canonical import Json, encode, tag_of
from pytest_ratchet.trace.text import show

_Places: TypeAlias = tuple[int | None, int | None]

_MAX_ROWS = 100
_MAX_FIELDS = 12
_CONTEXT = 3
_WINDOW = 150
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
    """A step as it was and as it is. A gap stands for ``hidden`` unchanged steps."""

    mark: Literal["same", "changed", "removed", "added", "gap", "rest"]
    old: Cell | None = None
    new: Cell | None = None
    hidden: int = 0


def side_by_side(steps: Steps) -> Iterator[Row]:
    """The rows to draw. Long unchanged stretches become gaps, and a very long list is cut off."""
    rows = _folded(steps)
    yield from itertools.islice(rows, _MAX_ROWS)
    if next(rows, None):
        yield Row("rest")


def _folded(steps: Steps) -> Iterator[Row]:
    old, new = ([encode(step) for step in side] for side in (steps.old, steps.new))

    def differ(places: _Places) -> bool:
        i, j = places
        return i is None or j is None or old[i] != new[j]

    for changed, stretch in itertools.groupby(_paired(steps, old, new), differ):
        if changed:
            yield from (_row(steps, *places, changed=True) for places in stretch)
            continue
        same = [_row(steps, *places, changed=False) for places in stretch]
        if (hidden := len(same) - 2 * _CONTEXT) > 1:
            same[_CONTEXT:-_CONTEXT] = [Row("gap", hidden=hidden)]
        yield from same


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
    # difflib can take cubic time, so it sees only what lies between the equal ends, in windows.
    i = j = _equal_lead(old, new)
    tail = _equal_lead(old[i:][::-1], new[j:][::-1])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, range(i), range(j)
    while i < old_end or j < new_end:
        window = old[i : min(i + _WINDOW, old_end)], new[j : min(j + _WINDOW, new_end)]
        edits = difflib.SequenceMatcher(None, *window).get_opcodes()
        if len(edits) > 1 and edits[-1][0] != "equal":
            edits.pop()  # its partner may lie beyond the window
        for kind, a, b, c, d in edits:
            yield kind == "equal", range(i + a, i + b), range(j + c, j + d)
        i, j = i + b, j + d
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
        shared = _equal_lead(value, other)
        if shared > _WIDTH // 2:
            value = f"...{value[shared - _WIDTH // 4 :]}"
    return show(value, _WIDTH)
