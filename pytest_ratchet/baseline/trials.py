"""The statistics of a test that passes only some of the time.

A locked count is itself a sample, so a new one is tested against it as a second sample (Fisher's
exact test, with the mid-p correction) and not against a rate that is taken to be known.
"""

import bisect
import functools
import math
from typing import NamedTuple

_FALL = 0.007
# A rise must be more unlikely than a fall: every update is another chance for a lucky one.
_RISE = 0.002
_LEAP = 0.0001
_SIZES = (5, 10, 20, 50, 200)
_Z = 1.96


class Count(NamedTuple):
    """How many trials passed, of how many."""

    passed: int
    trials: int

    @property
    def share(self) -> float:
        """The part that passed."""
        return self.passed / self.trials

    def __str__(self) -> str:
        return f"{self.passed} of {self.trials}"


class Rate(NamedTuple):
    """How often a test passed, for a summary."""

    passed: int
    trials: int
    low: float
    high: float
    """Wilson's 95% interval."""
    locked: float | None
    note: str
    """Why the figure says little, if so."""

    def pass_k(self, k: int) -> float:
        """The chance that *k* trials all pass."""
        return math.comb(self.passed, k) / math.comb(self.trials, k) if k <= self.trials else 0.0


def rate(now: Count, locked: Count | None, planned: int) -> Rate:
    """Describe a count, which stopped early if it has fewer trials than were *planned*."""
    middle = (now.passed + _Z**2 / 2) / (now.trials + _Z**2)
    margin = _Z * math.sqrt(now.passed * (1 - now.share) + _Z**2 / 4)
    margin /= now.trials + _Z**2
    note = ""
    if needed(locked or now, planned) <= 1:
        note = f"{planned} trials are too few to detect a fall from this rate: raise trials"
    share = locked.share if locked else None
    return Rate(*now, max(0, middle - margin), min(1, middle + margin), share, note)


@functools.lru_cache(maxsize=4096)
def needed(locked: Count, trials: int) -> int:
    """The fewest passes in *trials* that chance can explain."""
    fewest = bisect.bisect(range(trials), _FALL, key=lambda n: _chance(Count(n, trials), locked))
    # However few the trials, a test that never failed may not turn into one that never passes.
    return max(fewest, int(locked.passed == locked.trials))


def demands_as_much(new: Count, old: Count) -> bool:
    """Whether locking *new* would catch every fall that locking *old* does."""
    return all(needed(new, size) >= needed(old, size) for size in _SIZES)


def clearly_rose(old: Count, new: Count) -> bool:
    """Whether *new* is better than luck would make it, even over many updates."""
    return _chance(old, new) < _RISE


def raised(locked: Count, now: Count) -> Count | None:
    """The count to lock in place of *locked*, if *now* is evidence for a stricter one."""
    if _chance(locked, now) < _LEAP:
        # The old count is of another agent. The new one is marked down, as it may be lucky too.
        stricter = Count(now.passed - round(math.sqrt(now.trials) / 4), now.trials)
    elif clearly_rose(locked, now) or (now.trials > locked.trials and now.share >= locked.share):
        stricter = Count(locked.passed + now.passed, locked.trials + now.trials)
    else:
        return None
    gains = demands_as_much(stricter, locked) and not demands_as_much(locked, stricter)
    return stricter if gains else None


def _chance(low: Count, high: Count) -> float:
    """The chance that *low* would have so few of the passes, if both had the same rate."""
    passes = low.passed + high.passed
    whole = _log_ways(low.trials + high.trials, passes)
    terms = [
        math.exp(_log_ways(low.trials, n) + _log_ways(high.trials, passes - n) - whole)
        for n in range(max(0, passes - high.trials), low.passed + 1)
    ]
    return sum(terms) - terms[-1] / 2


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
