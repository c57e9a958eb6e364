"""The hook chain: for each phase, its hooks in running order."""

from collections.abc import Iterator
from itertools import pairwise

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds import fields
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.trace.canonical import Json

_FAILURES = ("skip", "log", "raise")
_RULES: dict[str, fields.Rule] = {
    "on_failure": lambda old, new: _FAILURES.index(new) > _FAILURES.index(old),
    "side_effects": fields.may_be_dropped,
}


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for phase in sorted(old.keys() | new.keys()):
        before, after = ({h["name"]: h for h in side.get(phase, ())} for side in (old, new))
        for name, hook in before.items():
            if name in after:
                yield from fields.compare_fields(f"hook {name}:", hook, after[name], _RULES)
            else:
                yield Found("regressed", f"hook {name} no longer runs at {phase}")
        places = {name: place for place, name in enumerate(after)}
        for first, second in pairwise(name for name in before if name in after):
            if places[first] > places[second]:
                yield Found("regressed", f"hook {first} no longer runs before {second} at {phase}")
        for name in after:
            if name not in before:
                yield Found("improved", f"hook {name} now runs at {phase}")


KIND = Kind(_compare)
