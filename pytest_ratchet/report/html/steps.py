"""A run's old and new steps side by side, paired and marked as the verdict was reached."""

import itertools
import json
from collections import deque
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

from pytest_ratchet.baseline.differences import Difference, Terms
from pytest_ratchet.baseline.masks.placeholders import Path, common_start, is_scalar
from pytest_ratchet.baseline.pairing import pair
from pytest_ratchet.baseline.wording import ABSENT
from pytest_ratchet.report.model import Steps
from pytest_ratchet.trace.canonical import Json, encode
from pytest_ratchet.trace.text import show

_PARTS = ("args", "error", "result")
_MAX_ROWS = 100
_MAX_FIELDS = 12
_CONTEXT = 3
_WIDTH = 240


class Field(NamedTuple):
    """A part of a step's arguments or outcome."""

    path: str
    text: str
    changed: bool


class Cell(NamedTuple):
    """One side of a row. Only a changed row spells its fields out, and maybe not all."""

    number: int
    step: dict[str, Json]
    fields: Sequence[Field] = ()
    more: bool = False

    @property
    def brief(self) -> str:
        """The arguments and outcome on one line, with keys in the same order on both sides."""
        step = json.loads(encode(self.step))
        return " → ".join(show(step[part], 160) for part in _PARTS if part in step)


class Row(NamedTuple):
    """A step as it was and as it is. A gap stands for ``hidden`` steps that broke no lock."""

    mark: Literal["same", "changed", "reordered", "removed", "added", "gap", "rest"]
    old: Cell | None = None
    new: Cell | None = None
    hidden: int = 0


def side_by_side(steps: Steps) -> Iterator[Row]:
    """The rows to draw. Long unchanged stretches become gaps, and a very long list is cut off."""
    rows = _folded(_rows(steps.old, steps.new))
    yield from itertools.islice(rows, _MAX_ROWS)
    if next(rows, None):
        yield Row("rest")


def _folded(rows: Iterator[Row]) -> Iterator[Row]:
    for same, stretch in itertools.groupby(rows, lambda row: row.mark == "same"):
        if not same:
            yield from stretch
            continue
        kept = list(stretch)
        if (hidden := len(kept) - 2 * _CONTEXT) > 1:
            kept[_CONTEXT:-_CONTEXT] = [Row("gap", hidden=hidden)]
        yield from kept


def _rows(old: list[Json], new: list[Json]) -> Iterator[Row]:
    # Where only writes are locked they come without an outcome, and order and other steps are free.
    exact = any(map(_has_outcome, old))
    judged = [j for j, step in enumerate(new) if exact or not _has_outcome(step)]
    pairs = pair(old, [new[j] for j in judged], Terms(runs={}))
    old_of = {judged[j]: i for i, j in pairs.new_of.items()}
    removed = deque(i for i in range(len(old)) if i not in pairs.new_of)
    previous = -1
    for j, step in enumerate(new):
        now = Cell(j + 1, step)
        if (i := old_of.get(j)) is None:
            yield Row("added" if exact or not _has_outcome(step) else "same", None, now)
            continue
        while removed and removed[0] < i:
            gone = removed.popleft()
            yield Row("removed", Cell(gone + 1, old[gone]))
        was = Cell(i + 1, old[i])
        if found := [each for each in pairs.found[i] if each.path != ("optional",)]:
            mirrored = [Difference(each.path, each.new, each.old) for each in found]
            yield Row("changed", _spelled(was, found), _spelled(now, mirrored))
        else:
            yield Row("reordered" if exact and i < previous else "same", was, now)
        previous = i
    yield from (Row("removed", Cell(i + 1, old[i])) for i in removed)


def _has_outcome(step: Json) -> bool:
    return "result" in step or "error" in step


def _spelled(cell: Cell, found: list[Difference]) -> Cell:
    """*cell* with its fields: the changed ones, then as many others as there is room for."""
    changed = {path: (own, other) for path, own, other in found if own is not ABSENT}
    fields = {path: _excerpt(*changed[path]) for path in itertools.islice(changed, _MAX_FIELDS)}
    others = (
        leaf
        for name in _PARTS
        if name in cell.step
        for leaf in _leaves(cell.step[name], (name,), changed)
    )
    for path, value in itertools.islice(others, _MAX_FIELDS - len(fields)):
        fields[path] = show(value, _WIDTH)
    order = sorted(fields, key=lambda path: [(isinstance(part, str), part) for part in path])
    return cell._replace(
        fields=[Field(_name(path), fields[path], path in changed) for path in order],
        more=len(changed) > _MAX_FIELDS or any(others),
    )


def _leaves(data: Json, path: Path, skipped: Container[Path]) -> Iterator[tuple[Path, Json]]:
    if path in skipped:
        return
    if not data or is_scalar(data):
        yield path, data
        return
    for key, item in enumerate(data) if isinstance(data, list) else data.items():
        yield from _leaves(item, (*path, key), skipped)


def _name(path: Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]


def _excerpt(value: Json, other: Json) -> str:
    """A value, or of a long text the part where it departs from *other*."""
    if isinstance(value, str) and isinstance(other, str):
        shared = common_start(value, other)
        if shared > _WIDTH // 2:
            value = f"...{value[shared - _WIDTH // 4 :]}"
    return show(value, _WIDTH)
