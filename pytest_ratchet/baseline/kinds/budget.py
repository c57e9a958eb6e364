"""A run's steps, attempts, tokens and cost, which may only fall."""

from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.kinds.spread import ends, spread
from pytest_ratchet.baseline.observation import steady
from pytest_ratchet.trace.canonical import Json

# A share of a very short run would allow next to nothing, so slack counts these as well.
_HEAD_START = {"steps": 5, "attempts": 5}
_ENOUGH_TRIALS = 3


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for name in sorted(old.keys() | new.keys(), key=lambda name: (name != "steps", name)):
        if name not in old:
            yield Found("new", f"{name} is not locked yet: {ends(new[name])[1]}")
        elif name not in new:
            yield Found("regressed", f"{name} is no longer reported, and was {ends(old[name])[1]}")
        else:
            locked, used = ends(old[name])[1], ends(new[name])[1]
            leeway = terms.slack * (locked + _HEAD_START.get(name, 0)) if terms.observed else 0
            if used > (limit := steady(locked + leeway)):
                beyond = f", past the limit of {limit}" if leeway else ""
                yield Found("regressed", f"{name} {locked} -> {used}{beyond}")
            elif _fell(old[name], new[name], terms):
                yield Found("improved", f"{name} {locked} -> {used}")


def _fell(old: Json, new: Json, terms: Terms) -> bool:
    """Where runs are expected to vary, one cheap run is luck, and only many are evidence."""
    evident = not terms.observed or not terms.slack or terms.passing >= _ENOUGH_TRIALS
    return evident and ends(new)[1] < ends(old)[0]


def _tighten(old: Json, new: Json, terms: Terms) -> Json:
    return new | {name: used for name, used in old.items() if not _fell(used, new[name], terms)}


def _share(values: Sequence[Json]) -> Json:
    names = set.intersection(*map(set, values))
    return {name: spread(value[name] for value in values) for name in names}


KIND = Kind(_compare, lambda run: run.budget, tighten=_tighten, share=_share)
