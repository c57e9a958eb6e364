"""What every benchmark is made of. A benchmark module has ``rows()``, which yields table rows."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts at its parent's, so the parent is this small program.
_PARENT = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss)
"""


class Row(NamedTuple):
    """One measurement, beside its peer and its floor from the same run."""

    work: str
    ours: str
    peer: str = ""
    floor: str = ""
    ratio: str = ""
    goal: str = ""


class Cost(NamedTuple):
    """What a whole process took."""

    cpu_seconds: float
    seconds: float
    megabytes: float


def run_python(
    folder: Path, *arguments: str, env: Mapping[str, str] | None = None, worst_code: int = 0
) -> Cost:
    """Measure one Python process, which must not exit with more than *worst_code*."""
    command = [sys.executable, "-S", "-c", _PARENT, sys.executable, *arguments]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    code, cpu_seconds, seconds, peak = map(float, done.stdout.split())
    if not 0 <= code <= worst_code or "Traceback" in done.stderr:
        raise RuntimeError(f"{arguments} exited with {code:g}\n{done.stderr}")
    return Cost(cpu_seconds, seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def best_of(rounds: int, **works: Callable[[], object]) -> dict[str, float]:
    """The fewest seconds that each work took. They take turns, so that a busy spell hits all."""
    best = dict.fromkeys(works, float("inf"))
    for _ in range(rounds):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def median_pair(pairs: Sequence[Sequence[float]]) -> Sequence[float]:
    """The pair of times with the median ratio. A busy spell moves both times of a pair alike."""
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[len(pairs) // 2]


def duration(seconds: float) -> str:
    """Seconds in the unit that suits them."""
    if abs(seconds) < 0.002:
        return f"{seconds * 1e6:,.0f} µs"
    return f"{seconds * 1e3:,.1f} ms" if abs(seconds) < 1 else f"{seconds:,.2f} s"


def rows_of(name: str) -> list[Row]:
    """Run one benchmark module."""
    return list(import_module(f"benchmarks.bench_{name}").rows())


def print_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table, each row as soon as it comes."""
    print(f"| {' | '.join(name.title() for name in Row._fields)} |")
    print("|---" * len(Row._fields) + "|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
