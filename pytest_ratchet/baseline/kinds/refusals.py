"""The calls that were refused. A run need not try one again, but if it does, it must not work."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.calls import now_succeeds
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.kinds.writes import essence
from pytest_ratchet.baseline.pairing import likeness, pair
from pytest_ratchet.baseline.runs import Call, Run
from pytest_ratchet.baseline.wording import call_text
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.model import Category

_REFUSALS = (
    Category.BLOCKED,
    Category.INVALID_PARAMS,
    Category.PERMISSION_DENIED,
    Category.TOOL_INTERNAL,
)


def _successes(run: Run) -> Iterator[Json]:
    return (call.essence for call in run.calls() if "error" not in call.shown)


def _is_refusal(call: Call) -> bool:
    return call.shown.get("error") in _REFUSALS and not (call.wrote or call.transient)


def _distinct(calls: Iterable[Json]) -> list[Json]:
    by_likeness = {likeness(call): call for call in calls}
    return [by_likeness[key] for key in sorted(by_likeness)]


def _describe(run: Run) -> Json:
    refused = _distinct(
        call.essence | {"error": call.shown["error"]} for call in run.calls() if _is_refusal(call)
    )
    worked = set(map(likeness, _successes(run))) if refused else set()
    return [call for call in refused if likeness(call) not in worked]


def _same(old: Json, new: Json, terms: Terms) -> dict[int, int]:
    pairs = pair(list(map(essence, old)), list(map(essence, new)), terms.tentative())
    return {index: fellow for index, fellow in pairs.new_of.items() if not pairs.found[index]}


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    kept = _same(old, new, terms)
    missing = [call for index, call in enumerate(old) if index not in kept]
    if terms.runs is None:
        for call in missing:
            yield Found("regressed", f"the refusal of {call_text(call)} is no longer locked")
    elif missing and terms.subject in terms.runs:
        worked = list(_successes(terms.runs[terms.subject]))
        yield from (now_succeeds(missing[index]) for index in _same(missing, worked, terms))
    for index in sorted(set(range(len(new))) - set(kept.values())):
        yield Found("improved", f"{call_text(new[index])} is refused ({new[index]['error']})")


def _tighten(old: Json, new: Json, terms: Terms) -> Json:
    known = set(_same(old, new, terms).values())
    return _distinct([*(call for index, call in enumerate(new) if index not in known), *old])


def _share(values: Sequence[Json]) -> Json:
    always = set.intersection(*(set(map(likeness, value)) for value in values))
    return [call for call in values[0] if likeness(call) in always]


KIND = Kind(_compare, _describe, masked=True, tighten=_tighten, share=_share)
