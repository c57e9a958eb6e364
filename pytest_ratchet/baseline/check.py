"""One test held against its baseline, from its first run to the baseline that may be written."""

from collections.abc import Collection, Iterator

from pytest_ratchet.baseline.judge import dated, give_up
from pytest_ratchet.baseline.kinds.metric import worst_and_best
from pytest_ratchet.baseline.kinds.spread import ends
from pytest_ratchet.baseline.kinds.steps import flattened
from pytest_ratchet.baseline.locks import Locks
from pytest_ratchet.baseline.masks.placeholders import displayed
from pytest_ratchet.baseline.model import Baseline, Verdict
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.once import Once
from pytest_ratchet.baseline.pairing import likeness
from pytest_ratchet.baseline.repeated import Repeated
from pytest_ratchet.baseline.runs import Runs
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.baseline.standard import Standard
from pytest_ratchet.baseline.trials import Rate
from pytest_ratchet.trace.canonical import Json


class Check:
    """Run the test and :meth:`add` what it showed, for as long as the check :attr:`wants_run`.

    *locking* says that a baseline may be written afterwards, and *accepting* that it may be weaker.
    """

    def __init__(
        self,
        id: str,
        settings: Settings,
        old: Baseline | None,
        *,
        locking: bool = False,
        accepting: bool = False,
    ) -> None:
        self._old = old
        self._runs = (Once if settings.trials == 1 else Repeated)(
            Standard(id, settings, old), locking=locking or accepting, accepting=accepting
        )

    @property
    def wants_run(self) -> bool:
        """Whether the test has to be run, or run again."""
        return self._runs.wants_run

    def add(self, seen: Observation | None) -> None:
        """Take in a run, or None if the test failed. A second run that differs is an error."""
        self._runs.add(seen)

    @property
    def passed(self) -> bool:
        """Whether the verdict decides. If not, the test's own failure does."""
        return self._runs.passed

    @property
    def verdict(self) -> Verdict:
        """The verdict on what was added."""
        return self._runs.verdict

    @property
    def rate(self) -> Rate | None:
        """How often the test passed, if it has trials."""
        return self._runs.rate

    def fresh(self) -> Baseline:
        """The baseline with every change taken in, regressions too. :func:`give_up` dates it."""
        return self._runs.fresh()

    def updated(self) -> Baseline | None:
        """The baseline with what is new or improved, or None if there is nothing to write."""
        return None if self.verdict.regressed else self.accepted()

    def accepted(self, only: Collection[str] = ()) -> Baseline | None:
        """Like :meth:`updated`, but broken locks are given up: all, or *only* those named."""
        if not self.passed or not self._runs.shown.passing:
            return None
        old = self._old
        new = give_up(old, self.fresh(), only) if old else dated(self.fresh())
        return None if new == old else new

    def budgets(self) -> list[tuple[str, float | None, float]]:
        """The name, locked value and present value of each budget and metric."""
        now = dict(_measures(self._runs.shown.locks))
        locked = dict(_measures(self._old.locks)) if self._old and now else {}
        return [(name, locked.get(name), value) for name, value in now.items()]

    def steps(self) -> list[tuple[str, list[Json], list[Json]]]:
        """Each run's name, locked steps and present steps. Some baselines hold only the writes."""
        locks, runs = self._old.locks if self._old else {}, self._runs.shown.runs
        names = [name.removeprefix("writes:") for name in locks if name.startswith("writes:")]
        return [(name, *_sides(locks, runs, name)) for name in dict.fromkeys([*runs, *names])]


def _measures(locks: Locks) -> Iterator[tuple[str, float]]:
    several = sum(name.startswith("budget:") for name in locks) > 1
    for name, lock in locks.items():
        kind, _, subject = name.partition(":")
        if kind == "metric":
            yield subject, worst_and_best(lock.value)[0]
        elif kind == "budget":
            for budget, used in lock.value.items():
                yield f"{budget} (run {subject})" if several else budget, ends(used)[1]


def _sides(locks: Locks, runs: Runs, name: str) -> tuple[list[Json], list[Json]]:
    turns = runs[name].turns if name in runs else []
    calls = [call for turn in turns for call in sorted(turn, key=lambda c: likeness(c.shown))]
    steps, writes = locks.get(f"steps:{name}"), locks.get(f"writes:{name}")
    if writes and not (steps and isinstance(steps.value, list)):
        old = [write | {"effect": "write"} for write in writes.value]
        new = [call.essence | {"effect": "write"} if call.wrote else call.shown for call in calls]
    else:
        old, new = flattened(steps.value)[0] if steps else [], [call.shown for call in calls]
    return old, displayed(new)
