"""One hard constraint. Its name says all that it is but for its limits, which may only fall."""

from collections.abc import Iterator

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.fields import compare_fields, may_fall
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.trace.canonical import Json


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    rules = dict.fromkeys([*old["limits"], *new["limits"]], may_fall)
    return compare_fields(f'the constraint "{old["rule"]}":', old["limits"], new["limits"], rules)


KIND = Kind(_compare)
