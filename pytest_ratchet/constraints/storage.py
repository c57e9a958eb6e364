"""Constraints in a store, filed by tool and task so that a step reads only its own."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

from pytest_ratchet.constraints.base import Constraint, InvalidConstraint
from pytest_ratchet.constraints.file import from_data, to_data
from pytest_ratchet.store import Store
from pytest_ratchet.trace.canonical import Json, canonical, fingerprint

Change: TypeAlias = Callable[[Constraint | None], Constraint | None]

log = logging.getLogger("pytest_ratchet.constraints")
_SPACE = "constraints"
_REVISION = "constraints.revision", "latest"


def key_for(constraint: Constraint) -> str:
    """Where a constraint is filed. A learned one stays there as its stage and features widen."""
    slot = _slot(constraint.watches, constraint.task)
    if constraint.learned:
        return f"{slot}learned/{constraint.family}"
    return f"{slot}declared/{constraint.id}"


class Storage:
    """The constraints that one store holds."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def revision(self) -> Json:
        """A value that differs after every change."""
        return self._store.get(*_REVISION)

    def filed(self, tool: str, task: str | None) -> Iterator[Constraint]:
        """Those for exactly this tool and task."""
        return self._scan(_slot(tool, task))

    def __iter__(self) -> Iterator[Constraint]:
        return self._scan("")

    def change(self, changes: Mapping[str, Change]) -> list[Constraint]:
        """Replace what is under each key, all in one step. Returns what is there now."""
        results: dict[str, Constraint | None] = {}

        def apply(stored: dict[str, Json]) -> dict[str, Json]:
            results.update({key: changes[key](_read(data)) for key, data in stored.items()})
            return {key: found and to_data(found) for key, found in results.items()}

        if changes:
            self._store.update(_SPACE, changes, apply)
            self._store.put(_REVISION[0], {_REVISION[1]: os.urandom(8).hex()})
        return [found for found in results.values() if found]

    def _scan(self, prefix: str) -> Iterator[Constraint]:
        return filter(None, (_read(data) for _, data in self._store.scan(_SPACE, prefix)))


def merged(constraints: Iterable[Constraint]) -> list[Constraint]:
    """One of each set of equal constraints, by priority and then recency, in any load order."""
    equals: defaultdict[tuple[bool, str], list[Constraint]] = defaultdict(list)
    for each in constraints:
        equals[each.learned, each.family if each.learned else each.id].append(each)
    best = (max(same, key=_standing) if same[1:] else same[0] for same in equals.values())
    kept = (each for each in best if not (each.learned and (False, each.id) in equals))
    return sorted(kept, key=lambda each: (-each.priority, -created_at(each), each.id))


def created_at(constraint: Constraint) -> float:
    """When a constraint was learned. A declared one states what its author wants today."""
    return constraint.evidence.created if constraint.evidence else float("inf")


def _standing(constraint: Constraint) -> tuple[float, int, str, str]:
    evidence = constraint.evidence
    updated = evidence.updated if evidence else 0
    return updated, constraint.priority, constraint.reason, repr(evidence)


def _slot(tool: str, task: str | None) -> str:
    return f"{fingerprint(canonical([tool, task]))[:16]}/"


def _read(data: Json) -> Constraint | None:
    try:
        return None if data is None else from_data(data)
    except InvalidConstraint as error:
        if data.get("origin") != "learned":
            raise InvalidConstraint(f"a declared constraint in the store: {error}") from None
        log.warning("a learned constraint in the store is skipped: %s", error)
        return None
