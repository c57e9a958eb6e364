"""How often a test with trials fails, by seeded simulation of an agent with a known pass rate."""

import functools
import math
import random
from collections.abc import Iterator

from benchmarks.measure import Row
from pytest_ratchet.baseline.trials import Count, needed, raised


def chance_of_failing(
    trials: int, before: float, after: float, *, updates: int, histories: int
) -> float:
    """Lock an agent and update it again and again. Give the chance that the next check fails."""
    chance, tighten, total = random.Random(1), functools.cache(raised), 0.0
    weights, outcomes = _binomial(trials, before), _binomial(trials, after)
    for _ in range(histories):
        # A test is first locked by an update in which some trial passes.
        locked = Count(chance.choices(range(1, trials + 1), weights[1:])[0], trials)
        for passed in chance.choices(range(trials + 1), weights, k=updates):
            locked = tighten(locked, Count(passed, trials)) or locked
        total += sum(outcomes[: needed(locked, trials)])
    return total / histories


def _binomial(trials: int, rate: float) -> list[float]:
    return [math.comb(trials, n) * rate**n * (1 - rate) ** (trials - n) for n in range(trials + 1)]


def rows() -> Iterator[Row]:
    """False alarms at the worst of several pass rates, and the power to catch a fall."""
    for trials in (5, 10, 20, 50, 100):
        worst = max(
            chance_of_failing(trials, rate, rate, updates=updates, histories=1000)
            for rate in (0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
            for updates in (0, 100)
        )
        work = f"Unchanged agent fails, {trials} trials, up to 100 updates, worst rate of 30-95%"
        yield Row(work, f"{worst:.2%}", goal="under 1%")
    for updates in (0, 100):
        caught = chance_of_failing(20, 0.9, 0.4, updates=updates, histories=4000)
        work = f"Fall from 90% to 40% caught, 20 trials, after {updates} updates"
        yield Row(work, f"{caught:.1%}", goal="80% or more")
