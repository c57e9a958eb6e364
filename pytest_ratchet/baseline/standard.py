"""What a test is held to: its baseline, under today's settings."""

from dataclasses import replace
from typing import NamedTuple

from pytest_ratchet.baseline.differences import Terms
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.kinds import kind_of
from pytest_ratchet.baseline.kinds.settings import lock_of
from pytest_ratchet.baseline.locks import Locks
from pytest_ratchet.baseline.model import Baseline, Lock, Verdict
from pytest_ratchet.baseline.runs import Runs
from pytest_ratchet.baseline.settings import Settings

ALWAYS = Lock.of(True)


class Showing(NamedTuple):
    """What a test showed, in one run or over its trials."""

    locks: Locks
    runs: Runs
    passes: Lock = ALWAYS
    passing: int = 1
    """How many trials the locks were drawn from."""


class Standard(NamedTuple):
    """A test's id, settings and baseline."""

    id: str
    settings: Settings
    old: Baseline | None

    def baseline(self, shown: Showing) -> Baseline:
        """The baseline that has just what was shown, and no dates."""
        locks = {**shown.locks, "passes": shown.passes, "settings": lock_of(self.settings)}
        old, tags = self.old, tuple(sorted(set(self.settings.tags)))
        if old and "uses" in old.locks:  # settled with the shared baselines, not here
            locks["uses"] = old.locks["uses"]
        return replace(old or Baseline(self.id, {}), id=self.id, locks=locks, tags=tags)

    def verdict(self, shown: Showing) -> Verdict:
        """The verdict on what was shown."""
        return judge(self.old, self.baseline(shown), self._terms(shown))

    def merged(self, shown: Showing, verdict: Verdict) -> Baseline:
        """The baseline as it was where it held, tighter where it improved, and else as shown."""
        old, new = self.old, self.baseline(shown)
        if old is None:
            return new
        lost, changed = set(verdict.lost), {change.lock for change in verdict.changes}
        locks = {name: lock for name, lock in old.locks.items() if name not in lost}
        tightened = set()
        for name, lock in new.locks.items():
            if name not in locks or _follows_a_lost_lock(name, lost, new):
                locks[name] = lock
            elif name in changed:
                tighten = kind_of(name).tighten
                locks[name] = Lock.of(tighten(locks[name].value, lock.value, self._terms(shown)))
                tightened.add(name)
        # The gate will compare the two files. Whatever it would call a loss is no tightening.
        if tightened:
            unsafe = tightened.intersection(judge(old, replace(new, locks=locks)).lost)
            locks |= {name: old.locks[name] for name in unsafe}
        return replace(new, locks=locks)

    def _terms(self, shown: Showing) -> Terms:
        settings = self.settings
        return Terms(
            shown.runs, slack=settings.slack, trials=settings.trials, passing=shown.passing
        )


def _follows_a_lost_lock(name: str, lost: set[str], new: Baseline) -> bool:
    """Placeholders are named after steps, and reads are listed by write, so they go with them."""
    kind, _, run = name.partition(":")
    if kind == "reads" and f"writes:{run}" in lost:
        return True
    return kind_of(name).masked and any(n.startswith("steps:") and n in new.locks for n in lost)
