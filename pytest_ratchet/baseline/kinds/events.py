"""A run's events, in any order, since the steps of a parallel turn emit them as they go."""

from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind, common, regressions
from pytest_ratchet.baseline.masks.placeholders import ANY
from pytest_ratchet.baseline.pairing import likeness, pair
from pytest_ratchet.baseline.runs import Run
from pytest_ratchet.baseline.wording import call_text
from pytest_ratchet.trace.canonical import Json


def _as_call(event: Json) -> Json:
    return {"tool": event["name"], "args": event["data"]}


def _describe(run: Run) -> Json:
    return sorted(run.events, key=lambda event: likeness(_as_call(event)))


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    if ANY in (old, new):
        if old != ANY:
            yield Found("regressed", "the events now differ from trial to trial")
        return
    before, after = list(map(_as_call, old)), list(map(_as_call, new))
    pairs = pair(before, after, terms)
    for index, event in enumerate(before):
        if index in pairs.found:
            found = (each._replace(path=each.path[1:]) for each in pairs.found[index])
            yield from regressions(f"event {event['tool']}", f"events.{event['tool']}", found)
        else:
            yield Found("regressed", f"the event {call_text(event)} is no longer emitted")
    for index in pairs.extra:
        yield Found("regressed", f"the event {call_text(after[index])} is now emitted")


def _share(values: Sequence[Json]) -> Json:
    outlines = {tuple((event["name"], *sorted(event["data"])) for event in v) for v in values}
    return common(values) if len(outlines) == 1 else ANY


KIND = Kind(_compare, _describe, exact=True, masked=True, share=_share)
