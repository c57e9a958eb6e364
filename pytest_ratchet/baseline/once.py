"""A test that has to pass every time. It is run a second time only to learn what varies."""

import time

from pytest_ratchet.baseline.facts import Facts, facts_of
from pytest_ratchet.baseline.judge import HELD, differing
from pytest_ratchet.baseline.kinds import kind_of
from pytest_ratchet.baseline.locks import already_locked, locks_of, without_ignored
from pytest_ratchet.baseline.masks.evidence import may_follow_the_clock
from pytest_ratchet.baseline.model import Baseline
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.second_run import Unsteady, lockable
from pytest_ratchet.baseline.standard import Showing, Standard


class Once:
    """The runs of a test that has no trials."""

    rate = None

    def __init__(self, standard: Standard, *, locking: bool, accepting: bool) -> None:
        self._standard, self._locking, self._accepting = standard, locking, accepting
        self._first: Facts | None = None
        self._numbered = False
        self.wants_run = True
        self.passed = False
        self.verdict = HELD
        self.shown = Showing({}, {})

    def add(self, seen: Observation | None) -> None:
        """Take in a run of the test, or None for one that failed."""
        self.wants_run = self.passed = False
        if self._first is not None:
            if seen is None:
                raise Unsteady("it passed, and then it failed")
            self._show(lockable(self._first, facts_of(seen, self._standard.settings)))
            self._numbered = True
        elif seen is not None and not self._holds_as_it_is(seen):
            self._first = facts_of(seen, self._standard.settings)
            self._show(self._first)
            self.wants_run = self._needs_a_second_run()
            if self.wants_run:
                self._let_the_clock_move(seen)
        self.passed = seen is not None

    def fresh(self) -> Baseline:
        """The baseline that would make the verdict "held"."""
        shown = self.shown
        if self._first is not None and self._standard.settings.ignore and not self._numbered:
            if self._standard.settings.match == "exact":
                shown = shown._replace(locks=locks_of(lockable(self._first, self._first), "exact"))
            else:
                shown = shown._replace(locks=without_ignored(shown.locks))
        return self._standard.merged(shown, self.verdict)

    def _show(self, facts: Facts) -> None:
        self.shown = Showing(locks_of(facts, self._standard.settings.match), facts.runs)
        self.verdict = self._standard.verdict(self.shown)

    def _let_the_clock_move(self, seen: Observation) -> None:
        """Within one second, an expiry in whole seconds would look steady, and be locked."""
        values = [lock.value for lock in self.shown.locks.values()]
        if seen.ended and may_follow_the_clock(values, seen.started, seen.ended):
            time.sleep(1)

    def _holds_as_it_is(self, seen: Observation) -> bool:
        """A value that equals its lock has nothing in it to mask or redact. That is most tests."""
        _, settings, old = self._standard
        if seen.traces or seen.memory or settings.ignore or old is None:
            return False
        if (locks := already_locked(seen, old.locks)) is None:
            return False
        self.shown = Showing(locks, {})
        return not differing(old.locks, self._standard.baseline(self.shown).locks)

    def _needs_a_second_run(self) -> bool:
        if not self._locking or self._standard.settings.match != "exact":
            return False
        if self.verdict.regressed and not self._accepting:
            return False
        changed = [change.lock for change in self.verdict.changes]
        names = changed if self._standard.old else self.shown.locks
        return any(kind_of(name).masked and name in self.shown.locks for name in names)
