"""A test with trials. A trial passes if the test passes and its behaviour keeps the locks."""

from collections import Counter
from functools import cached_property

from pytest_ratchet.baseline.facts import facts_of
from pytest_ratchet.baseline.locks import locks_of, shared_by, without_ignored
from pytest_ratchet.baseline.model import Baseline, Change, Lock, Verdict
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.standard import ALWAYS, Showing, Standard
from pytest_ratchet.baseline.trials import Count, Rate, needed, rate

_NOT_BEHAVIOUR = ("passes", "settings")
_FOLDS = 20


class Repeated:
    """The trials of a test. Unless they may be locked, they stop once the verdict is sure."""

    def __init__(self, standard: Standard, *, locking: bool, accepting: bool) -> None:
        self._standard, self._locking = standard, locking
        self._planned = standard.settings.trials
        self._ran = 0
        self._kept: list[Showing] = []
        self._broke: list[tuple[Showing, tuple[Change, ...]]] = []
        passes = standard.old and standard.old.locks.get("passes")
        self._always = bool(passes and passes.value is True)
        self._locked = Count(**passes.value) if passes and not self._always else None

    @property
    def wants_run(self) -> bool:
        """Whether another trial could still matter."""
        if self._locking or self._ran == self._planned:
            return self._ran < self._planned
        need = needed(self._locked, self._planned) if self._locked else 1
        need = self._planned if self._always else max(need, 1)
        return len(self._kept) < need <= len(self._kept) + self._planned - self._ran

    @property
    def passed(self) -> bool:
        """Whether there is a verdict to give: a trial got through the test, or a rate is locked."""
        return bool(self._kept or self._broke or self._locked)

    def add(self, seen: Observation | None) -> None:
        """Take in a trial, or None for one that failed."""
        self._ran += 1
        if seen is not None:
            facts = facts_of(seen, self._standard.settings)
            shown = Showing(locks_of(facts, self._standard.settings.match), facts.runs)
            if broken := _broken(self._standard, shown):
                self._broke.append((shown, broken))
            else:
                self._kept.append(shown)

    @cached_property
    def rate(self) -> Rate:
        """How often the test passed."""
        return rate(Count(len(self._kept), self._ran), self._locked, self._planned)

    @cached_property
    def verdict(self) -> Verdict:
        """The verdict on the rate, and on what the trials that kept the locks have in common."""
        changes = [
            change
            for change in self._standard.verdict(self._together).changes
            if change.status != "regressed" or change.lock in _NOT_BEHAVIOUR
        ]
        fell = any(c.lock == "passes" and c.status == "regressed" for c in changes)
        if self._broke and (fell or (not self._kept and len(self._broke) > 1)):
            changes[:0] = Counter(broken for _, broken in self._broke).most_common(1)[0][0]
        return Verdict(tuple(changes))

    @property
    def shown(self) -> Showing:
        """A trial that shows the verdict: one that broke a lock, if that is why it is regressed."""
        broke = [shown for shown, _ in self._broke]
        trials = broke + self._kept if self.verdict.regressed else self._kept + broke
        return trials[0] if trials else Showing({}, {}, passing=0)

    def fresh(self) -> Baseline:
        """The baseline that would make the verdict "held"."""
        if self._standard.old and set(self.verdict.lost) <= {"settings"}:
            return self._standard.merged(self._together, self.verdict)
        trials = [*self._kept, *(shown for shown, _ in self._broke)]
        shown = _shared(trials, self._passes(self._would_keep(trials)))
        return self._standard.merged(shown, self._standard.verdict(shown))

    @cached_property
    def _together(self) -> Showing:
        return _shared(self._kept, self._passes(len(self._kept)))

    def _passes(self, passed: int) -> Lock:
        if self._always and passed == self._ran:
            return ALWAYS
        return Lock.of(Count(passed, self._ran)._asdict())

    def _would_keep(self, trials: list[Showing]) -> int:
        """How many trials keep the locks that the other trials would give.

        Every trial keeps locks that it helped to make, so to count those would promise too much.
        """
        folds, kept = min(len(trials), _FOLDS), 0
        for fold in range(folds if folds > 1 else 0):
            others = _shared([t for n, t in enumerate(trials) if n % folds != fold], ALWAYS)
            standard = self._standard._replace(old=self._standard.baseline(others))
            kept += sum(not _broken(standard, shown) for shown in trials[fold::folds])
        return max(kept, min(len(trials), 1))


def _broken(standard: Standard, shown: Showing) -> tuple[Change, ...]:
    changes = standard.verdict(shown).changes
    return tuple(c for c in changes if c.status == "regressed" and c.lock not in _NOT_BEHAVIOUR)


def _shared(trials: list[Showing], passes: Lock) -> Showing:
    locks = shared_by([without_ignored(shown.locks) for shown in trials])
    return Showing(locks, trials[0].runs if trials else {}, passes, len(trials))
