"""Locks, baselines and verdicts, as plain data."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

from pytest_ratchet.trace.canonical import Json, fingerprint

Status: TypeAlias = Literal["held", "improved", "new", "regressed"]
WORST_FIRST: tuple[Status, ...] = ("regressed", "new", "improved")


def today() -> str:
    """The date that a lock made now carries. It is UTC's, so that machines agree."""
    return dt.datetime.now(dt.UTC).date().isoformat()


WAY_UP = r"^(\.\.(/\.\.)*)?$"
"""All that ``Baseline.shared_in`` may be."""


class Lock(NamedTuple):
    """One fact about a test's behaviour. ``Lock(**lock._asdict())`` is its trip through JSON."""

    value: Json
    fingerprint: str
    """Of the value alone."""
    since: str = ""
    """The date it was made. What a run has only just shown has none."""

    @classmethod
    def of(cls, value: Json, since: str = "") -> Self:
        """The lock that holds a canonical value."""
        return cls(value, fingerprint(value)[:16], since)


@dataclass(frozen=True, slots=True)
class Baseline:
    """The locks of a test, or of something that tests share.

    A lock's name is its kind, then for most kinds a colon and the run, value or metric it is of.
    """

    id: str
    """A test's id from its own folder (``test_x.py::test_a``), or ``shared/`` and a name."""
    locks: Mapping[str, Lock]
    tags: tuple[str, ...] = ()
    formerly: tuple[str, ...] = ()
    """The ids that it had before it was moved."""
    shared_in: str = ""
    """The way up to the folder that keeps its shared baselines, as in ``../..``."""

    @property
    def shared(self) -> bool:
        """Whether it holds a tool's contract, a hook chain or hard constraints."""
        return self.id.startswith("shared/")

    @property
    def may_skip(self) -> str | None:
        """The locked reason for which the test may be skipped."""
        settings = self.locks.get("settings")
        value = settings.value if settings else None
        return value.get("may_skip") if isinstance(value, dict) else None


class Change(NamedTuple):
    """One difference in one lock. Its text is redacted and safe to print."""

    status: Status
    lock: str
    message: str
    ignore: str | None = None
    """The mask to add, where the value that changed looks volatile."""


class Verdict(NamedTuple):
    """What a comparison found. Regressions come first, and the first changed step leads them."""

    changes: tuple[Change, ...] = ()

    @classmethod
    def of(cls, changes: Iterable[Change]) -> Self:
        """The verdict with these changes, the worst first."""
        return cls(tuple(sorted(changes, key=lambda change: WORST_FIRST.index(change.status))))

    @property
    def status(self) -> Status:
        """The worst of the changes."""
        found = {change.status for change in self.changes}
        return next((status for status in WORST_FIRST if status in found), "held")

    @property
    def regressed(self) -> bool:
        """Whether a lock was broken."""
        return self.status == "regressed"

    @property
    def lost(self) -> tuple[str, ...]:
        """The names of the locks that were broken."""
        return tuple(dict.fromkeys(c.lock for c in self.changes if c.status == "regressed"))

    @property
    def messages(self) -> tuple[str, ...]:
        """A line for each change. One that breaks two locks, such as an amount, is told once.

        Beside a regression nothing is told as a gain: a dropped check also saves a step.
        """
        unsaid = "improved" if self.regressed else None
        return tuple(dict.fromkeys(c.message for c in self.changes if c.status != unsaid))

    @property
    def ignore(self) -> tuple[str, ...]:
        """The masks for those changed values that look volatile."""
        return tuple(dict.fromkeys(change.ignore for change in self.changes if change.ignore))

    def __str__(self) -> str:
        return "\n  ".join([self.status, *self.messages])
