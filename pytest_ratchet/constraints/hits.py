"""What one run says about one learned constraint, and how that adds up."""

import enum
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import met
from pytest_ratchet.constraints.evidence import Evidence
from pytest_ratchet.trace import Step, Trace
from pytest_ratchet.trace.canonical import canonical, fingerprint

# A rule is taken to hold for every task once this many have shown it.
_TASKS = 2
_RUNS_KEPT = 10


class Outcome(enum.IntEnum):
    """What became of a call that a constraint fired on. The highest counts for the run."""

    BLOCKED = 1
    FAILED = 2
    WORKED = 3


class Hit(NamedTuple):
    """A learned constraint, in the context where it fired."""

    constraint: Constraint
    outcome: Outcome
    step: Step
    trace: Trace


def tally(hits: Iterable[Hit], now: float, stored: Constraint | None) -> Constraint | None:
    """The constraint *stored*, or a new one, after *hits*."""
    current = stored
    for hit in hits:
        if current is None or _updated(hit.constraint) > _updated(current):  # from a newer file
            current = hit.constraint
        # Another process may have written since *now*. Its change must not look like the newer.
        current = _after(current, hit, max(now, _updated(current)))
    return current


def _after(constraint: Constraint, hit: Hit, now: float) -> Constraint:
    old = constraint.evidence
    if old is None or old.status == "dropped":
        return constraint
    old = old.at(now) if old.created else replace(old, created=now)
    if hit.outcome is Outcome.WORKED:
        return constraint.but(evidence=old.softened(now))
    run = (_hashed(hit.trace.run_id),) if hit.trace.run_id else ()
    if run and run[0] in old.runs:
        return constraint
    runs = (*old.runs, *run)[-_RUNS_KEPT:]
    new = replace(old, hits=old.hits + 1, last_hit=now, updated=now, runs=runs)
    if hit.outcome is Outcome.BLOCKED:
        return constraint.but(evidence=new)
    task = _hashed(hit.trace.task) if hit.trace.task else ""
    widened = met(constraint, hit.constraint)
    new = replace(
        new,
        strength=old.strength + 1,
        on_write=old.on_write or hit.step.effect == "write",
        tasks=tuple(sorted({*old.tasks, task}))[:_TASKS],
    )
    if old.status in ("dormant", "archived"):
        new = replace(new, status="soft" if _is_borne_out(widened, new) else "dormant")
    elif widened is not constraint:
        new = replace(new, status="soft", replayed_strength=0)
    elif old.status == "hard":
        new = replace(new, confirmed=now)
    return widened.but(evidence=new)


def _is_borne_out(constraint: Constraint, evidence: Evidence) -> bool:
    return bool(constraint.task) or "" in evidence.tasks or len(evidence.tasks) >= _TASKS


def _updated(constraint: Constraint) -> float:
    return constraint.evidence.updated if constraint.evidence else 0


def _hashed(text: str) -> str:
    return fingerprint(canonical(text))[:8]
