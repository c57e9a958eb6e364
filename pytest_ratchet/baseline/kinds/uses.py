"""The ids of the shared baselines that a test relies on."""

from collections.abc import Iterator

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.trace.canonical import Json


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for id in sorted(set(old) - set(new)):
        yield Found("regressed", f"the test is no longer held to {id}")
    for id in sorted(set(new) - set(old)):
        yield Found("improved", f"the test is now held to {id}")


KIND = Kind(_compare)
