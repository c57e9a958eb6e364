"""That the test passes: ``true``, or for trials how many passed of how many."""

from collections.abc import Iterator

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.trials import Count, demands_as_much, needed, raised
from pytest_ratchet.trace.canonical import Json


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    if new is True:
        yield Found("improved", "the test now has to pass every time")
        return
    now = Count(**new)
    if old is True:
        yield Found("regressed", f"passes {now} trials, and is locked to pass every time")
        return
    locked = Count(**old)
    if terms.observed:
        need = needed(locked, terms.trials)
        fell = now.trials - now.passed > terms.trials - need
        rose = now.trials == terms.trials and raised(locked, now) is not None
        reason = f": at least {need} of {terms.trials} have to pass"
    else:
        fell, rose, reason = not demands_as_much(now, locked), True, ""
    if fell:
        yield Found("regressed", f"passes {locked} -> {now} trials{reason}")
    elif rose:
        yield Found("improved", f"passes {locked} -> {now} trials")


def _tighten(old: Json, new: Json, terms: Terms) -> Json:
    return new is True or (raised(Count(**old), Count(**new)) or Count(**old))._asdict()


KIND = Kind(_compare, tighten=_tighten)
