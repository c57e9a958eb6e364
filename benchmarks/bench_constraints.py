"""What learning stops on tau-bench, and what constraints cost a step."""

import json
import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Row, best_of, duration
from pytest_ratchet import Harness, Trace, tool
from pytest_ratchet.constraints import Constraints, Grounded, Limit, NoRepeat, Requires
from pytest_ratchet.store import StoreAt

DATA = Path(__file__).parents[2] / "shared" / "data"
WRITES = ("book_", "cancel_", "send_", "update_")
SPLITS = 40


class Score(NamedTuple):
    failing: int
    stopped: int
    harmed: int
    """Calls that worked and were blocked, in any run, passing or not."""


def tau_bench(data: Path) -> list[tuple[int, Trace]]:
    """Each run with the number of its task, which learning is not told."""
    runs = json.loads((data / "tau-bench" / "gpt-4o-airline.json").read_bytes())
    names = {m["name"] for run in runs for m in run["traj"] if m["role"] == "tool"}
    reads = [name for name in names if not name.startswith(WRITES)]
    read = partial(Trace.from_messages, reads=reads, failed=lambda text: text.startswith("Error"))
    return [(run["task_id"], read(run["traj"], passed=run["reward"] == 1)) for run in runs]


def cross_validate(runs: list[tuple[int, Trace]], fold_of: Callable[[int], int]) -> Score:
    """Learn from three quarters of the tasks and judge the rest, four times."""
    blocked: Counter[bool] = Counter()
    for fold in range(4):
        constraints = Constraints(StoreAt(":memory:"))
        constraints.learn(trace for task, trace in runs if fold_of(task) != fold)
        for trace in (trace for task, trace in runs if fold_of(task) == fold):
            blocked.update(trace.steps[index].ok for index in constraints.blocks(trace))
    failing = sum(not step.ok for _, trace in runs for step in trace.steps)
    return Score(failing, blocked[False], blocked[True])


def accuracy() -> Iterator[Row]:
    runs, goal = tau_bench(DATA), "25 failing, 0 working"
    for name, fold_of in ("in turn", lambda t: t % 4), ("in blocks", lambda t: t * 4 // 50):
        score = cross_validate(runs, fold_of)
        ours = f"{score.stopped} of {score.failing} failing, {score.harmed} working"
        yield Row(f"tau-bench calls blocked, tasks dealt into folds {name}", ours, goal=goal)
    deals = (random.Random(seed).sample(range(50), 50) for seed in range(SPLITS))
    scores = [cross_validate(runs, lambda task, deal=deal: deal[task] % 4) for deal in deals]
    stopped = [score.stopped for score in scores]
    yield Row(
        f"the same, over {SPLITS} random splits",
        f"mean {statistics.mean(stopped):.1f} failing ({min(stopped)}-{max(stopped)}; 25 or more "
        f"in {sum(n >= 25 for n in stopped)}), {sum(score.harmed for score in scores)} working",
        goal=goal,
    )


def lookup(order: str) -> str:
    return order


def run_of(steps: int, **options: object) -> None:
    harness = Harness([tool(lookup, effect="read")], **options)
    with harness.run(task="task 7", input=" ".join(f"A{n}" for n in range(steps))) as run:
        for number in range(steps):
            assert run.call("lookup", {"order": f"A{number}"}).ok
    harness.close()


def scale(folder: Path) -> Iterator[Row]:
    spreads = {
        "tools": lambda n: Limit("lookup" if n == 7 else f"tool_{n}", 5),
        "tasks": lambda n: Limit("lookup", 5, task=f"task {n}"),
    }
    for spread, make in spreads.items():
        works = {}
        for name, count in ("few", 100), ("many", 50_000):
            path = folder / f"{spread}{count}.db"
            Constraints(at := StoreAt(path)).keep(*map(make, range(count)))
            at().close()
            works[name] = partial(run_of, 1, store=path)
        best = best_of(30, **works)
        yield Row(
            f"open a store and check a step, 50,000 constraints over as many {spread}",
            duration(best["many"]),
            floor=f"{duration(best['few'])} with 100",
            ratio=f"{best['many'] / best['few']:.2f}x",
            goal="at most 2x",
        )


def length() -> Iterator[Row]:
    rules = [Grounded("lookup", "order"), Limit("lookup", 10**6), NoRepeat(), Requires("a", "b")]
    checked = partial(run_of, store=":memory:", constraints=rules)
    best = best_of(
        5,
        short=partial(checked, 1_000),
        long=partial(checked, 10_000),
        bare=partial(run_of, 10_000, store=":memory:"),
    )
    yield Row(
        "a step under three constraints, in a run of 10,000",
        duration(best["long"] / 10_000),
        floor=f"{duration(best['bare'] / 10_000)} with none",
        ratio=f"{best['long'] / 10 / best['short']:.2f}x a step in a run of 1,000",
    )


def rows() -> Iterator[Row]:
    if DATA.is_dir():
        yield from accuracy()
    with tempfile.TemporaryDirectory() as folder:
        yield from scale(Path(folder))
    yield from length()
