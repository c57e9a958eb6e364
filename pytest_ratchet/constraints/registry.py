"""The constraints in force on one store: those given to the harness, and those in the store."""

import functools
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.contradictions import contradictions, settled
from pytest_ratchet.constraints.kinds import NoLoop
from pytest_ratchet.constraints.past import ANY, FINISH, Outage, watchers_of
from pytest_ratchet.constraints.storage import Change, Storage, log, merged
from pytest_ratchet.store import Store
from pytest_ratchet.trace.capture import Capture

WINDOW = 1_000
"""How many successful runs a replay looks at."""
_POLL, _KEEP, _MOST_CACHED = 1, 600, 20_000
default_no_loop = functools.cache(NoLoop)


class Index:
    """Constraints in memory, filed as they are in a store."""

    def __init__(self, constraints: Iterable[Constraint] = ()) -> None:
        self._slots: defaultdict[tuple[str, str | None], list[Constraint]] = defaultdict(list)
        self.add(constraints)

    def add(self, constraints: Iterable[Constraint]) -> None:
        """File more."""
        for each in constraints:
            self._slots[each.watches, each.task].append(each)

    def watching(self, tool: str, task: str | None) -> Iterator[Constraint]:
        """Those that look at *tool* in a run of *task*."""
        return (each for slot in _slots(tool, task) for each in self._slots.get(slot, ()))

    def __iter__(self) -> Iterator[Constraint]:
        return (each for slot in list(self._slots.values()) for each in slot)


class Registry:
    """What applies to each tool, read from the store when first needed and then remembered.

    In a marked test, time stands still and a real store's learning is left out, so that the
    outcome depends on nothing but committed files.
    """

    def __init__(self, store: Store, given: Index, test: Capture | None) -> None:
        self.store, self.test = store, test
        self.storage = Storage(store)
        self.cache: dict[tuple[str, str | None], tuple[Constraint, ...]] = {}
        self.free: set[tuple[str, str | None]] = set()
        """The tools and tasks that only the default guard against loops watches."""
        self.outages: dict[str, Outage] = {}
        self.described = False
        self._given = given
        self._revision = None
        self._polled = self._cleared = 0.0

    def refresh(self) -> None:
        """Notice what other processes have changed. Most calls do not touch the store."""
        now = time.time()
        if not 0 <= now - self._polled < _POLL:
            self._polled, revision = now, self.storage.revision()
            stale = not 0 <= now - self._cleared < _KEEP or len(self.cache) > _MOST_CACHED
            if stale or revision != self._revision:
                self._revision, self._cleared = revision, now
                self.forget()

    def forget(self) -> None:
        """Read everything afresh."""
        self.cache, self.free, self.described = {}, set(), False

    def change(self, changes: Mapping[str, Change]) -> list[Constraint]:
        """Change constraints in the store, with effect from this process's next step."""
        changed = self.storage.change(changes)
        if changes:
            self.forget()
        return changed

    def in_force(self, tool: str, task: str | None) -> tuple[Constraint, ...]:
        """The hard and soft constraints on *tool* in a run of *task*, in order."""
        # If these are forgotten meanwhile, they take the stale answer with them.
        free, cache = self.free, self.cache
        if (found := cache.get((tool, task))) is None:
            own = self.known(tool, task)
            partners = {each.partner for each in own if each.learned and each.status == "hard"}
            partners |= {FINISH} if partners else set()
            rivals = [each for name in partners if name for each in self.known(name, task)]
            clashes = list(contradictions([*own, *rivals])) if partners else []
            for clash in clashes:
                log.warning("%s", clash)
            active = (each for each in settled(own, clashes) if each.is_active)
            found = cache[tool, task] = tuple(active)
            if len(found) == 1 and found[0] is default_no_loop():
                free.add((tool, task))
        return found

    def known(self, tool: str, task: str | None) -> list[Constraint]:
        """Every constraint on *tool* in a run of *task*, whatever its status."""
        stored = (each for slot in _slots(tool, task) for each in self.storage.filed(*slot))
        found = self._current(self._given.watching(tool, task), stored)
        return found + _default(found) if ANY in watchers_of(tool) else found

    def everything(self) -> list[Constraint]:
        """Every constraint, whatever its status, before contradictions are settled."""
        found = self._current(self._given, self.storage)
        return found + _default(each for each in found if each.watches == ANY and not each.task)

    def _current(
        self, given: Iterable[Constraint], stored: Iterable[Constraint]
    ) -> list[Constraint]:
        if self.test and self.test.real_store:
            stored = (each for each in stored if not each.learned)
        found, now = merged([*given, *stored]), time.time()
        return found if self.test else [aged(each, now) for each in found]


def aged(constraint: Constraint, now: float) -> Constraint:
    """A constraint as time has left it."""
    evidence = constraint.evidence and constraint.evidence.at(now)
    return constraint if evidence is constraint.evidence else constraint.but(evidence=evidence)


def _default(found: Iterable[Constraint]) -> list[Constraint]:
    """The guard against loops that every harness has, unless a declared one takes its place."""
    loops = (each for each in found if isinstance(each, NoLoop))
    narrow = (each.learned or each.stage or each.features or each.version for each in loops)
    return [default_no_loop()] if all(narrow) else []


def _slots(tool: str, task: str | None) -> list[tuple[str, str | None]]:
    return [(name, each) for name in watchers_of(tool) for each in dict.fromkeys([None, task])]
