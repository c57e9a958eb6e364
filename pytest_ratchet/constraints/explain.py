"""Why a constraint stands as it does, for a person to read."""

import datetime as dt
from collections.abc import Iterator

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.evidence import LIFETIME, Evidence
from pytest_ratchet.constraints.hardening import HITS, obstacle


def explain(constraint: Constraint) -> Iterator[tuple[str, str]]:
    """Labelled lines about a constraint."""
    yield "rule", str(constraint)
    if constraint.reason:
        yield "reason", constraint.reason
    yield "priority", str(constraint.priority)
    if (evidence := constraint.evidence) is None:
        yield "status", "hard: it is declared, so nothing automatic changes it"
        return
    yield "status", f"{evidence.status}: {_standing(constraint, evidence)}"
    cause = constraint.learned_from or "any"
    yield "learned", f"{_day(evidence.created)}, from failures of the class {cause}"
    yield "hits", f"{evidence.hits}, the last on {_day(evidence.last_hit)}"
    if result := evidence.replay:
        used = f"{result.harmed} of the {result.used} that used the tool would be harmed"
        yield "replay", f"{_day(evidence.replayed)}, on {result.runs} successful runs: {used}"


def _standing(constraint: Constraint, evidence: Evidence) -> str:
    match evidence.status:
        case "hard" if evidence.on_write:
            return f"it blocks until {_day(evidence.confirmed + LIFETIME)}, unless borne out again"
        case "hard":
            return "it blocks, until exploration or a replay proves it wrong"
        case "dormant":
            return "it is wider than its evidence, and waits for hits from more tasks"
        case "archived":
            return "it had no hit for 30 days"
        case "dropped":
            return "it was dropped, and is not learned again"
    if evidence.strength < HITS:
        return f"it has foretold {evidence.strength} of the {HITS} failures that it needs to harden"
    if evidence.replay is None:
        return "it waits for a replay"
    return obstacle(constraint, evidence.replay) or "it is contradicted, or waits for a new replay"


def _day(time: float) -> str:
    return dt.datetime.fromtimestamp(time, dt.UTC).strftime("%Y-%m-%d")
