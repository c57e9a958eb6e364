"""What a healthy set of constraints looks like, and what to do about each miss."""

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.evidence import MAX_HARM

TOO_LITTLE = "too little data"
YOUNG, MATURE = 100, 10_000
"""Under so many runs nothing is judged, and a small set of constraints is no miss."""
_FEW = 20


def checklist(
    runs: int,
    active: Sequence[Constraint],
    *,
    harm: float | None,
    exploration: float | None,
    load: float,
) -> Iterator[dict[str, Any]]:
    """The checks, as plain data. *load* is in seconds."""

    def check(name: str, value: str, target: str, ok: bool | None, remedy: str) -> dict[str, Any]:
        status = TOO_LITTLE if ok is None or runs < YOUNG else "ok" if ok else "miss"
        remedy = remedy if status == "miss" else ""
        return {"name": name, "value": value, "target": target, "status": status, "remedy": remedy}

    count = len(active)
    yield check(
        "active constraints",
        f"{count:,}",
        "100-500",
        None if count < 100 and runs < MATURE else 100 <= count <= 500,
        "Check that learning is on, that tools raise ToolError, and that runs call finish()."
        if count < 100
        else "Give runs a task that names a kind of work and not one request, and remove "
        "what is of no use with `ratchet constraints drop`.",
    )
    hard = sum(each.status == "hard" for each in active) / max(count, 1)
    yield check(
        "hard share",
        f"{hard:.0%}",
        "at most 30%",
        None if count < _FEW else hard <= 0.3,
        "Mend the prompts or tools behind the rules that fire most, and then drop those rules.",
    )
    hits = [each.evidence.hits for each in active if each.evidence]
    mean = sum(hits) / max(len(hits), 1)
    yield check(
        "mean hits",
        f"{mean:.1f}" if hits else "-",
        "above 2",
        None if len(hits) < _FEW else mean > 2,
        "Most learned rules come from one-off failures. Use fewer, broader tasks and features.",
    )
    yield check(
        "replay harm",
        "-" if harm is None else f"{harm:.1%}",
        f"under {MAX_HARM:.0%}",
        None if harm is None else harm < MAX_HARM,
        "`ratchet constraints replay` names the harmful rule: drop it.",
    )
    yield check(
        "exploration",
        "-" if exploration is None else f"{exploration:.0%}",
        "5-15%",
        None if exploration is None else 0.05 <= exploration <= 0.15,
        "Set Harness(learning=Learning(exploration=0.1)).",
    )
    yield check(
        "load time",
        f"{load * 1000:.0f} ms",
        "under 100 ms",
        load < 0.1,
        "Move a large file into the store with `ratchet constraints import`, which is indexed, "
        "and keep the store near its workers.",
    )
