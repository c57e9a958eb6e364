"""Turning a test's facts into ones that can be locked, on the evidence of a second run."""

from collections import Counter
from collections.abc import Iterator

from pytest_ratchet.baseline.facts import Facts
from pytest_ratchet.baseline.masks.numbering import Numbering, Unexplained
from pytest_ratchet.baseline.runs import Call, Run
from pytest_ratchet.baseline.wording import changed, mask_for
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json, encode

_USE_EFFECTS = (
    'If a live model drives it, use match="effects". '
    "If state outlives the test, reset that in a fixture."
)


class Unsteady(RatchetError):
    """A test did something else when it was run again, so nothing was locked."""

    def __init__(self, difference: str, remedy: str = _USE_EFFECTS) -> None:
        super().__init__(
            f"nothing was locked, because a second run of the test differed: {difference}\n{remedy}"
        )


def lockable(first: Facts, second: Facts) -> Facts:
    """*first* with placeholders for what is ignored, and for results that differ in *second*."""
    _require_same(list(first.runs), list(second.runs), "its runs")
    _require_same(sorted(first.values), sorted(second.values), "its values")
    _require_same(sorted(first.metrics), sorted(second.metrics), "its metrics")
    numbering = Numbering()
    try:
        runs = {
            name: _run(numbering, run, second.runs[name], "" if name == "1" else f"{name}/")
            for name, run in first.runs.items()
        }
        memory = _entries(numbering, first.memory, second.memory, "memory")
        values = {
            name: numbering.merge(value, second.values[name], (name,))
            for name, value in sorted(first.values.items())
        }
    except Unexplained as found:
        root, *inner = found.path
        start = str(root).rpartition("/")[2].partition("#")[0]
        whole_entry = start == "memory" and inner[1:] == ["content"]
        mask = "memory.*" if whole_entry else mask_for(start, tuple(inner))
        difference = changed(str(root), tuple(inner), found.first, found.second)
        remedy = f'If that value is meant to vary, add ignore=["{mask}"]. {_USE_EFFECTS}'
        raise Unsteady(difference, remedy) from None
    metrics = {
        name: ((min if better == "higher" else max)(value, second.metrics[name][0]), better)
        for name, (value, better) in first.metrics.items()
    }
    return Facts(runs, values, metrics, memory)


def _require_same(first: Json, second: Json, what: str) -> None:
    if first != second:
        raise Unsteady(changed(what, (), first, second))


def _run(numbering: Numbering, first: Run, second: Run, prefix: str) -> Run:
    _require_same(_outline(first), _outline(second), "its steps")
    events = [sorted(event["name"] for event in run.events) for run in (first, second)]
    _require_same(events[0], events[1], "its events")
    calls: Counter[str] = Counter()
    turns = [
        list(_turn(numbering, ours, theirs, calls, prefix))
        for ours, theirs in zip(first.turns, second.turns, strict=True)
    ]
    return first._replace(
        turns=turns,
        memory=_entries(numbering, first.memory, second.memory, f"{prefix}memory"),
        output=numbering.merge(first.output, second.output, (f"{prefix}output",)),
        events=_entries(numbering, first.events, second.events, f"{prefix}events", result=True),
        budget={name: max(used, second.budget.get(name, 0)) for name, used in first.budget.items()},
    )


def _outline(run: Run) -> list[str]:
    return [
        " & ".join(sorted(f"{call.tool} {call.shown.get('error', '')}".strip() for call in turn))
        for turn in run.turns
    ]


def _turn(
    numbering: Numbering, first: list[Call], second: list[Call], calls: Counter[str], prefix: str
) -> Iterator[Call]:
    if len(first) > 1:
        first, second = (
            sorted(turn, key=lambda call: _call_key(numbering, call, side))
            for side, turn in enumerate((first, second))
        )
    for ours, theirs in zip(first, second, strict=True):
        calls[ours.tool] += 1
        place = f"{prefix}{ours.tool}#{calls[ours.tool]}"
        shown = dict(ours.shown)
        for part in ("args", "raw", "result"):
            if part in shown:
                path = (place, part) if part != "result" else (place,)
                other = theirs.shown.get(part)
                shown[part] = numbering.merge(shown[part], other, path, result=part == "result")
        yield ours._replace(shown=shown)


def _call_key(numbering: Numbering, call: Call, side: int) -> tuple[str, bytes, str]:
    args = encode(numbering.likeness(call.shown["args"], side))
    return call.tool, args, call.shown.get("error", "")


def _entries(
    numbering: Numbering, first: list[Json], second: list[Json], root: str, *, result: bool = False
) -> list[Json]:
    """Memory entries or events. A parallel turn can shuffle those of different keys or tools."""
    _require_same(len(first), len(second), f"the number of entries in {root}")

    def label(entry: Json) -> Json:
        return entry["key"] if "key" in entry else [entry["name"], entry["data"].get("tool")]

    ours, theirs = (
        sorted(entries, key=lambda entry: encode(numbering.likeness(label(entry), side)))
        for side, entries in enumerate((first, second))
    )
    return list(numbering.merge(ours, theirs, (root,), result=result))
