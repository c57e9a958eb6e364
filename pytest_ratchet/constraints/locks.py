"""Hard constraints as a marked test locks them."""

from collections.abc import Iterable

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.trace.canonical import Json, canonical


def describe(constraints: Iterable[Constraint]) -> list[tuple[str, str, Json]]:
    """The entries for ``Capture.shared``. A limit is no part of a name, so that it may fall."""
    entries: dict[str, dict[str, Json]] = {}
    for each in sorted(constraints, key=lambda each: each.id):
        if each.status != "hard":
            continue
        about = getattr(each, "tool", "*").replace("*", "all")
        name = f"{each.kind} {about} {each.hash_without(*each.limits)[:8]}"
        limits = entries.setdefault(name, {"rule": str(each), "limits": {}})["limits"]
        for field in each.limits:
            if (limit := getattr(each, field)) is not None:
                limits[field] = min(limit, limits.get(field, limit))
    return [("constraints", name, canonical(entry)) for name, entry in entries.items()]
