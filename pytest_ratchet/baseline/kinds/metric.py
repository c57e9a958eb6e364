"""A number that may only move in the direction that the test calls better."""

from collections.abc import Iterator, Sequence

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.kinds.spread import ends, spread
from pytest_ratchet.trace.canonical import Json


def worst_and_best(metric: Json) -> tuple[float, float]:
    """The two ends of a metric's value, which are one number unless trials gave it."""
    low, high = ends(metric["value"])
    return (low, high) if metric["better"] == "higher" else (high, low)


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    if old["better"] != new["better"]:
        yield Found("regressed", f"{terms.subject}: better {old['better']} -> {new['better']}")
        return
    sign = 1 if old["better"] == "higher" else -1
    (locked, best), (now, _) = worst_and_best(old), worst_and_best(new)
    if sign * now < sign * locked:
        yield Found("regressed", f"{terms.subject}: {locked} -> {now} ({old['better']} is better)")
    elif sign * now > sign * best:
        yield Found("improved", f"{terms.subject}: {locked} -> {now}")


def _share(values: Sequence[Json]) -> Json:
    return values[0] | {"value": spread(value["value"] for value in values)}


KIND = Kind(_compare, share=_share)
