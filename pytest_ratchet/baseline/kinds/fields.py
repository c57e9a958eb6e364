"""Records in which each field has a direction, as a tool's contract has."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from pytest_ratchet.baseline.kinds.kind import Found
from pytest_ratchet.trace.canonical import Json, encode
from pytest_ratchet.trace.text import show

Rule: TypeAlias = Callable[[Json, Json], bool]
"""Whether a field's new value keeps all that its old one promised. A missing field is None."""


def compare_fields(
    subject: str, old: Json, new: Json, rules: Mapping[str, Rule]
) -> Iterator[Found]:
    """The changes in a record. A field that has no rule may not change at all."""
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if encode(before) != encode(after):
            kept = name in rules and rules[name](before, after)
            shown = ["none" if value is None else show(value) for value in (before, after)]
            message = f"{subject} {name} {shown[0]} -> {shown[1]}"
            yield Found("improved" if kept else "regressed", message)


def may_be_gained(old: Json, new: Json) -> bool:
    """It may be set where it was not."""
    return not old


def may_be_dropped(old: Json, new: Json) -> bool:
    """It may be unset where it was set."""
    return not new


def may_grow(old: Json, new: Json) -> bool:
    """A list may gain members."""
    return set(map(encode, old or ())) <= set(map(encode, new or ()))


def may_shrink(old: Json, new: Json) -> bool:
    """A list may lose members."""
    return may_grow(new, old)


def may_narrow(old: Json, new: Json) -> bool:
    """A list of what is allowed may lose members. No list allows everything."""
    return old is None or (new is not None and may_shrink(old, new))


def may_rise(missing: float) -> Rule:
    """A number may rise. Where there is none, it counts as *missing*."""
    return lambda old, new: _number(new, missing) >= _number(old, missing)


def may_fall(old: Json, new: Json) -> bool:
    """An upper limit may fall, or be set."""
    return _number(new, math.inf) <= _number(old, math.inf)


def _number(value: Json, missing: float) -> float:
    if isinstance(value, dict):  # tagged, as a decimal or an infinity is
        (value,) = value.values()
    return missing if value is None else float(value)
