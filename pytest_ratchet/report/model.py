"""What a session found, as plain data. Every form of report is made from this alone."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from pytest_ratchet.baseline.model import Change, Status
from pytest_ratchet.baseline.trials import Rate
from pytest_ratchet.trace.canonical import Json

Outcome: TypeAlias = Literal["passed", "failed", "skipped", "xfailed"]

STATUSES = ("regressed", "failed", "new", "waived", "improved", "skipped", "pending", "held")
"""What :attr:`Result.status` can be, most pressing first."""


@dataclass(frozen=True, slots=True)
class Steps:
    """One run's steps, as they were locked and as they are now.

    A step is canonical and masked: ``tool``, ``args``, ``effect``, and ``result`` or ``error``.
    """

    run: str
    old: list[dict[str, Json]]
    new: list[dict[str, Json]]


@dataclass(frozen=True, slots=True)
class Budget:
    """A budget or a metric. ``locked`` is None if it is new."""

    name: str
    locked: float | None
    now: float


@dataclass(slots=True)
class Result:
    """What became of one marked test, one thing that tests share, or another test that failed."""

    id: str
    outcome: Outcome = "passed"
    """What pytest made of it, the ratchet's own failure included."""
    verdict: Status | None = None
    """None if the test did not get as far as a comparison."""
    changes: tuple[Change, ...] = ()
    tags: tuple[str, ...] = ()
    path: str = ""
    """The test's file, from pytest's root folder."""
    line: int | None = None
    """The test's first line, counted from 1."""
    file: str = ""
    """The baseline's file, from pytest's root folder."""
    protected: bool = False
    """It had a baseline when the session began."""
    pending: bool = False
    """It is marked as a goal."""
    written: bool = False
    """This session wrote its baseline."""
    shared: bool = False
    """It is a tool's contract, a hook chain or hard constraints, and not a test."""
    detail: str = ""
    """Why it was skipped, or the line that says why it failed by itself."""
    remedy: str = ""
    """What to type next."""
    rate: Rate | None = None
    budgets: tuple[Budget, ...] = ()
    runs: tuple[Steps, ...] = ()
    """Needed only where the verdict is not held."""
    proposed: str | None = None
    """The baseline that accepting would write. No report file holds it."""
    proposed_shared: dict[str, str] = field(default_factory=dict)
    """The new shared baselines that it would use, by their files' names. Nor these."""

    @property
    def status(self) -> str:
        """The one of :data:`STATUSES` under which this is listed."""
        if self.verdict == "regressed":
            return "waived" if self.written and self.outcome != "failed" else "regressed"
        if self.pending and not self.protected and not self.written:
            return "pending"
        if self.outcome == "failed" and (self.verdict != "new" or self.written):
            return "failed"
        if self.outcome in ("skipped", "xfailed"):
            return "skipped"
        return self.verdict or "held"


@dataclass(frozen=True, slots=True)
class Finding:
    """A loss that no test's result shows: the gate's, or a baseline whose test is gone."""

    test: str
    message: str
    lock: str = ""
    remedy: str = ""
    path: str = ""
    """The file at fault, from pytest's root folder."""


@dataclass(frozen=True, slots=True)
class Waived:
    """Locks that were given up, by this session's accept or by a waiver that the branch adds."""

    test: str
    reason: str
    locks: tuple[str, ...] = ()
    """One line for each."""
    date: str = ""
    path: str = ""
    """The waiver's file, from pytest's root folder."""


class Goals(NamedTuple):
    """The score of the tests that are marked ``pending``."""

    total: int
    locked: int
    ready: int


@dataclass(slots=True)
class Report:
    """One session, or the shards of one as the gate merged them."""

    results: list[Result] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    waived: list[Waived] = field(default_factory=list)
    moved: dict[str, str] = field(default_factory=dict)
    """The tests that the branch carried across a rename, each with the id that it had."""
    stale: dict[str, int] = field(default_factory=dict)
    """Protected tests not verified here for long, each with the days since it was."""
    action: Literal["check", "update", "accept"] = "check"
    commit: str | None = None
    base: str | None = None
    """The ref that the gate compared with, if it ran."""
    evidence: dict[str, Json] = field(default_factory=dict)
    """What the gate needs of a shard. Only JSON carries it."""

    @property
    def failed(self) -> bool:
        """Whether anything here must fail a pull request."""
        return bool(self.findings) or any(r.outcome == "failed" for r in self.results)

    @property
    def counts(self) -> dict[str, int]:
        """How many results have each status, most pressing first."""
        found = Counter(result.status for result in self.results)
        return {status: found[status] for status in STATUSES if found[status]}

    @property
    def goals(self) -> Goals:
        """How many goals there are, and how many are locked or ready to be."""
        goals = [result for result in self.results if result.pending]
        unlocked = [result for result in goals if result.status == "pending"]
        ready = sum(result.outcome == "passed" for result in unlocked)
        return Goals(len(goals), len(goals) - len(unlocked), ready)
