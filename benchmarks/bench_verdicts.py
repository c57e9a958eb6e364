"""How often verdicts are right on real runs, and how their cost grows with a trace."""

import functools
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Step, Trace, compare

DATA = Path(__file__).parents[2] / "shared" / "data"
_WRITES = ("book_reservation", "cancel_reservation", "send_certificate", "update_reservation_")


def tau_bench(data: Path) -> list[dict[str, Any]]:
    """The 200 GPT-4o airline runs of sierra-research/tau-bench, each with its trace added."""
    runs = json.loads((data / "tau-bench" / "gpt-4o-airline.json").read_bytes())
    calls = (call for run in runs for said in run["traj"] for call in said.get("tool_calls") or ())
    reads = {c["function"]["name"] for c in calls if not c["function"]["name"].startswith(_WRITES)}
    return [
        run | {"trace": Trace.from_messages(run["traj"], reads, lambda t: t.startswith("Error"))}
        for run in runs
    ]


def score(runs: list[dict[str, Any]], alarms: Callable[[Any, Any], bool]) -> Counter[str]:
    """Hold each trial against each passing trial of its task. tau-bench's grade is the truth."""
    counts: Counter[str] = Counter()
    for old, new in itertools.permutations(runs, 2):
        if old["task_id"] == new["task_id"] and old["reward"] == 1:
            pairs, alarm = ("good", "false alarms") if new["reward"] == 1 else ("bad", "caught")
            counts[pairs] += 1
            counts[alarm] += alarms(old, new)
    return counts


def ours(old: Any, new: Any) -> bool:
    """Whether ``match="effects"`` calls it a regression."""
    return compare(old["trace"], new["trace"], "effects").regressed


def _peer_scores(runs: list[dict[str, Any]]) -> Iterator[Counter[str]]:
    from agentevals.trajectory.match import create_trajectory_match_evaluator

    for mode in ("strict", "unordered", "subset", "superset"):
        for args in ("exact", "ignore"):
            evaluate = create_trajectory_match_evaluator(
                trajectory_match_mode=mode, tool_args_match_mode=args
            )
            yield score(runs, functools.partial(_peer_alarms, evaluate))


def _peer_alarms(evaluate: Any, old: Any, new: Any) -> bool:
    return not evaluate(outputs=new["traj"], reference_outputs=old["traj"])["score"]


def _told(counts: Counter[str]) -> str:
    return "{false alarms} false alarms in {good}, {caught} of {bad} caught".format_map(counts)


def _long(steps: int, amount: int) -> Trace:
    pairs = (
        (Step("get", {"id": n}, {"total": n}, effect="read"), Step("pay", {"id": n, "sum": amount}))
        for n in range(steps // 2)
    )
    return Trace(tuple(itertools.chain.from_iterable(pairs)))


def _large(megabytes: float, first: int) -> Trace:
    rows = [{"id": n, "text": "x" * 80} for n in range(first, int(megabytes * 10_000))]
    return Trace((Step("export", {}, rows, effect="read"),))


def rows() -> Iterator[Row]:
    """Right and wrong verdicts beside agentevals' best setting, then times at two sizes."""
    if DATA.is_dir():
        runs = tau_bench(DATA)
        peer = max(_peer_scores(runs), key=lambda counts: counts["caught"] - counts["false alarms"])
        work = "Verdicts on tau-bench pairs (agentevals, best of 8 settings)"
        yield Row(work, _told(score(runs, ours)), _told(peer), goal="at most 12, at least 82")
    for work, small, large in (
        ("10,000 steps, half changed", (1_000, _long), (10_000, _long)),
        ("a 5 MB result, one row gone", (0.5, _large), (5, _large)),
    ):
        works = {
            name: functools.partial(compare, make(size, 0), make(size, 1))
            for name, (size, make) in {"small": small, "large": large}.items()
        }
        took = best_of(2, **works)
        ratio = f"{took['large'] / took['small']:.1f}x a tenth of the size"
        yield Row(f"Compare {work}", duration(took["large"]), ratio=ratio, goal="near 10x")
