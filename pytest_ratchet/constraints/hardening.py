"""A soft constraint hardens on three hits and a harmless replay."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import Features
from pytest_ratchet.constraints.evidence import MAX_HARM, Replay
from pytest_ratchet.constraints.registry import Registry
from pytest_ratchet.constraints.replay import replay
from pytest_ratchet.constraints.storage import key_for
from pytest_ratchet.trace import Trace

HITS = 3
MIN_RUNS = 20
_CHEAP_REPLAY, _PAUSE = 100, 3_600


def is_ready(constraint: Constraint) -> bool:
    """Whether only a replay stands between a constraint and hardening."""
    evidence = constraint.evidence
    return evidence is not None and evidence.status == "soft" and evidence.strength >= HITS


def is_due(constraint: Constraint) -> bool:
    """Whether a replay is worth its cost now. One that was refused is not tried at every hit."""
    evidence = constraint.evidence
    return (
        evidence is not None
        and is_ready(constraint)
        and (
            evidence.replay is None
            or evidence.replay.runs < _CHEAP_REPLAY
            or evidence.strength >= 2 * evidence.replayed_strength
            or time.time() - evidence.replayed > _PAUSE
        )
    )


def obstacle(constraint: Constraint, result: Replay) -> str | None:
    """What in a replay keeps a constraint soft."""
    if result.harm >= MAX_HARM:
        return f"it would harm {result.harmed} of {result.used} successful runs"
    if result.harmful:
        return f"it would block {result.wrong} of {result.calls} calls that worked"
    if result.runs < MIN_RUNS:
        return f"too little evidence: {result.runs} of {MIN_RUNS} successful runs in its context"
    if constraint.needs_examples and result.calls < MIN_RUNS:
        return f"too little evidence: {result.calls} of {MIN_RUNS} calls that worked"
    return None


def review(
    registry: Registry,
    constraints: Sequence[Constraint],
    traces: Iterable[Trace],
    features: Features,
) -> list[Constraint]:
    """Replay learned *constraints*: harden the ready and harmless, and soften the harmful."""
    if not constraints:
        return []
    results, now = replay(constraints, traces, features), time.time()
    changes = {key_for(each): partial(_judged, each, results[each.id], now) for each in constraints}
    return registry.change(changes)


def _judged(
    replayed: Constraint, result: Replay, now: float, latest: Constraint | None
) -> Constraint:
    latest = latest or replayed
    if latest.evidence is None or latest.id != replayed.id:  # another process has widened it
        return latest
    now = max(now, latest.evidence.updated)
    evidence = latest.evidence.at(now)
    if evidence.status == "hard" and result.harmful:
        evidence = evidence.softened(now)
    elif is_ready(latest.but(evidence=evidence)) and not obstacle(latest, result):
        evidence = replace(evidence, status="hard", confirmed=now, updated=now)
    noted = replace(evidence, replay=result, replayed=now, replayed_strength=evidence.strength)
    return latest.but(evidence=noted)
