"""A test's own settings, each of which has a strict and a loose direction."""

import functools
from collections.abc import Callable, Iterator

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.kinds.kind import Found, Kind
from pytest_ratchet.baseline.masks.named import described, glob
from pytest_ratchet.baseline.model import Lock
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import show

_DEFAULTS = Settings()
# The higher, the stricter.
_STRICTNESS: dict[str, Callable[[Json], float]] = {
    "match": lambda match: match == "exact",
    "slack": lambda slack: -slack,
    "trials": lambda trials: trials,
    "pending": lambda pending: not pending,
    "may_skip": lambda reason: reason is None,
    "cassette": lambda cassette: cassette,
    "real_store": lambda real: not real,
}


@functools.lru_cache(maxsize=256)
def lock_of(settings: Settings) -> Lock:
    """The lock for a test's settings. It holds ``match``, and the rest where they are set."""
    value = {name: getattr(settings, name) for name in _STRICTNESS}
    value = {n: item for n, item in value.items() if n == "match" or item != getattr(_DEFAULTS, n)}
    if settings.ignore:
        value["ignore"] = sorted(set(map(described, settings.ignore)))
    return Lock.of(Redactor().value(canonical(value)))


def uncovered(masks: Json, others: Json) -> list[str]:
    """Those masks of one lock's value that hide something which no mask of another's does."""
    wider = others.get("ignore", ())
    return [
        mask
        for mask in masks.get("ignore", ())
        if mask not in wider
        and (
            set(mask) & set("*([") or not any(glob(other).fullmatch(f".{mask}") for other in wider)
        )
    ]


def _compare(old: Json, new: Json, terms: Terms) -> Iterator[Found]:
    for name, strictness in _STRICTNESS.items():
        before, after = (value.get(name, getattr(_DEFAULTS, name)) for value in (old, new))
        change = f"{name} {show(before)} -> {show(after)}"
        if strictness(after) < strictness(before):
            yield Found("regressed", f"the marker was loosened: {change}")
        elif strictness(after) > strictness(before):
            yield Found("improved", f"the marker was tightened: {change}")
    for mask in uncovered(new, old):
        yield Found("regressed", f"the marker was loosened: ignore gained {show(mask)}")
    for mask in uncovered(old, new):
        yield Found("improved", f"the marker was tightened: ignore lost {show(mask)}")


KIND = Kind(_compare)
