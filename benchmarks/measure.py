"""What every benchmark is made of. A benchmark module has ``rows()``, which yields table rows."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Row(NamedTuple):
    """One measurement, beside its peer and its floor from the same run."""

    work: str
    ours: str
    peer: str = ""
    floor: str = ""
    ratio: str = ""
    goal: str = ""


def best_of(rounds: int, **works: Callable[[], object]) -> dict[str, float]:
    """The fewest seconds that each work took. They take turns, so that a busy spell hits all."""
    best = dict.fromkeys(works, float("inf"))
    for _ in range(rounds):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def duration(seconds: float) -> str:
    """Seconds in the unit that suits them."""
    if abs(seconds) < 0.002:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:,.1f} ms" if abs(seconds) < 1 else f"{seconds:,.2f} s"


def print_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table, a row as each is measured."""
    print(f"| {' | '.join(name.title() for name in Row._fields)} |")
    print("|---" * len(Row._fields) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
