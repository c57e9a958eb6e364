"""A run's ticket, which may only narrow."""

from collections.abc import Iterator

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.trace.canonical import Json


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for scope in sorted(set(new) - set(old)):
        yield Found("regressed", f"the ticket was widened with the scope {scope}")
    for scope in sorted(set(old) - set(new)):
        yield Found("improved", f"the ticket no longer has the scope {scope}")


KIND = Kind(_compare, lambda run: run.scopes, share=lambda values: sorted(set().union(*values)))
