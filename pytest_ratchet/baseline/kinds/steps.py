"""Every step and its result or error, in order. Order is free within a parallel turn."""

from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Difference, Terms
from pytest_ratchet.baseline.kinds.calls import Tally, added, altered, gone, now_succeeds
from pytest_ratchet.baseline.kinds.kind import Found, Kind, common
from pytest_ratchet.baseline.masks.placeholders import ANY
from pytest_ratchet.baseline.pairing import likeness, pair
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.baseline.wording import call_text
from pytest_ratchet.trace.canonical import Json


def flattened(value: Json) -> tuple[list[Json], list[int]]:
    """The steps in a lock's value, and the turn of each."""
    turns = [item.get("parallel", [item]) for item in value]
    return [s for turn in turns for s in turn], [n for n, turn in enumerate(turns) for _ in turn]


def _describe(run: Run) -> Json:
    return [
        turn[0].shown
        if len(turn) == 1
        else {"parallel": sorted((c.shown for c in turn), key=likeness)}
        for turn in run.turns
    ]


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    if ANY in (old, new):
        if old != ANY:
            yield Found("regressed", "the steps now differ from trial to trial")
        return
    (before, old_turns), (after, new_turns) = flattened(old), flattened(new)
    pairs = pair(before, after, terms)
    locked, seen, writes = Tally(before), Tally(after), _next_writes(before, old_turns)
    extra = pairs.extra[::-1]
    # The steps that now run last: of those in earlier locked turns, and of all so far.
    earlier: int | None = None
    latest: int | None = None
    for index, step in enumerate(before):
        if old_turns[index] != old_turns[index - 1]:
            earlier = latest
        if (fellow := pairs.new_of.get(index)) is None:
            if step["effect"] == "read" and (write := writes[index]):
                yield Found(
                    "regressed", f"{step['tool']} no longer runs before {locked.name(write)}"
                )
            else:
                yield gone(step, seen)
            continue
        while extra and extra[-1] < fellow:
            yield added(after[extra.pop()], seen)
        if earlier is not None and new_turns[pairs.new_of[earlier]] >= new_turns[fellow]:
            first = before[earlier]
            subject = call_text(first) if first["tool"] == step["tool"] else first["tool"]
            yield Found("regressed", f"{subject} no longer runs before {locked.name(step)}")
            earlier = latest = None
        if latest is None or fellow > pairs.new_of[latest]:
            latest = index
        yield from _step_changes(step, after[fellow], pairs.found[index])
    yield from (added(after[index], seen) for index in reversed(extra))


def _next_writes(steps: list[Json], turns: list[int]) -> list[Json]:
    """For each step, the first write in a later turn, if there is one."""
    writes: list[Json] = []
    later = nearest = None
    for index in reversed(range(len(steps))):
        if index + 1 < len(steps) and turns[index] != turns[index + 1]:
            later = nearest
        writes.append(later)
        if steps[index]["effect"] == "write":
            nearest = steps[index]
    return writes[::-1]


def _step_changes(old: Json, new: Json, found: Sequence[Difference]) -> Iterator[Found]:
    if ("error" in old) == ("error" in new):
        yield from altered(old["tool"], found)
    elif args := [difference for difference in found if difference.path[0] == "args"]:
        yield from altered(old["tool"], args)
    elif "error" in old:
        yield now_succeeds(old)
    else:
        yield Found("regressed", f"{call_text(old)} now fails ({new['error']})")


def _share(values: Sequence[Json]) -> Json:
    outlines = [
        [
            (step["tool"], step["effect"], sorted(step), turn)
            for step, turn in zip(*flattened(v), strict=True)
        ]
        for v in values
    ]
    return common(values) if all(outline == outlines[0] for outline in outlines) else ANY


KIND = Kind(_compare, _describe, exact=True, masked=True, share=_share)
