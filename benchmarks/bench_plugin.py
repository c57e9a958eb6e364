"""What the plugin costs: for each marked test beside syrupy, and for a suite that does not use it.

Each figure is the CPU time of a whole pytest process, so imports and the summary count.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Row, duration

PER_FILE = 100
PRELUDE = """
import pytest

def value(n):
    return {
        "order": f"A{n}",
        "lines": [
            {"sku": f"SKU-{n}-{i}", "name": f"Item number {i}", "price": i + 0.25, "gift": False}
            for i in range(26)
        ],
    }
"""
TESTS = {
    "plain": "def test_{n}():\n    order = value({n})\n    assert order == dict(order)\n",
    "syrupy": "def test_{n}(snapshot):\n    assert value({n}) == snapshot\n",
    "ratchet": (
        "@pytest.mark.ratchet\ndef test_{n}(ratchet):\n    ratchet.lock('order', value({n}))\n"
    ),
}
PLUGINS = {"plain": [], "syrupy": ["-p", "syrupy"], "ratchet": ["-p", "ratchet"]}
FIRST_RUN = {
    "plain": [],
    "syrupy": ["--snapshot-update"],
    "ratchet": ["--ratchet-update", "--ratchet-once"],
}


class Cost(NamedTuple):
    seconds: float
    kilobytes: int


def run_pytest(folder: Path, args: Sequence[str]) -> Cost:
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "pytest", "-q", *args]
    process = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    kilobytes = usage.ru_maxrss // (1024 if sys.platform == "darwin" else 1)
    return Cost(usage.ru_utime + usage.ru_stime, kilobytes)


def write_suite(folder: Path, kind: str, count: int) -> Path:
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    for first in range(0, count, PER_FILE):
        tests = (TESTS[kind].format(n=n) for n in range(first, min(first + PER_FILE, count)))
        (folder / f"test_{first}.py").write_text("\n".join([PRELUDE, *tests]))
    return folder


def least(rounds: int, runs: dict[str, tuple[Path, Sequence[str]]]) -> dict[str, Cost]:
    """The least that each run cost. They take turns, so that a busy spell hits all."""
    costs = [{name: run_pytest(*run) for name, run in runs.items()} for _ in range(rounds)]
    return {name: min(each[name] for each in costs) for name in runs}


def marked(root: Path, count: int, rounds: int) -> Iterator[Row]:
    runs = {
        kind: (write_suite(root / f"{kind}{count}", kind, count), PLUGINS[kind]) for kind in TESTS
    }
    for kind, (folder, plugins) in runs.items():
        run_pytest(folder, [*plugins, *FIRST_RUN[kind]])
    plain, syrupy, ours = least(rounds, runs).values()
    above = [(cost.seconds - plain.seconds) / count for cost in (ours, syrupy)]
    yield Row(
        f"Lock a 2 KB value, above a plain assert, in {count:,} tests",
        duration(above[0]),
        f"syrupy {duration(above[1])}",
        f"plain test {duration(plain.seconds / count)}",
        f"{above[0] / above[1]:.2f} of syrupy's",
        "at most 0.33",
    )
    yield Row(
        f"Peak memory of those {count:,} tests",
        f"{ours.kilobytes / 1024:,.0f} MB",
        f"syrupy {syrupy.kilobytes / 1024:,.0f} MB",
        f"plain {plain.kilobytes / 1024:,.0f} MB",
        f"{ours.kilobytes / syrupy.kilobytes:.2f} of syrupy's",
        "under 1",
    )


def unmarked(root: Path) -> Row:
    folder = write_suite(root / "unmarked", "plain", 10)
    without, ours = least(
        9, {"without": (folder, []), "with": (folder, PLUGINS["ratchet"])}
    ).values()
    return Row(
        "Start and run 10 unmarked tests",
        duration(ours.seconds),
        floor=f"no plugin {duration(without.seconds)}",
        ratio=f"{ours.seconds / without.seconds - 1:+.1%}",
        goal="at most +5%",
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield unmarked(Path(name))
        yield from marked(Path(name), 1_000, rounds=3)
        yield from marked(Path(name), 10_000, rounds=1)
