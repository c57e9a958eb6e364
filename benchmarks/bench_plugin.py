"""What the plugin costs: for each marked test beside syrupy, and for a suite that does not use it.

A figure is the CPU time of a whole pytest process, so imports and the summary count.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import Cost, Row, duration, median_pair, run_python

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
XDIST = ["-p", "xdist", "-n", "2"]
FIRST_RUN = {
    "plain": [],
    "syrupy": ["--snapshot-update"],
    "ratchet": ["--ratchet-update", "--ratchet-once"],
}


def run_pytest(folder: Path, args: Sequence[str]) -> Cost:
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    return run_python(folder, "-m", "pytest", "-q", *args, env=env)


def write_suite(folder: Path, kind: str, count: int) -> Path:
    folder.mkdir()
    (folder / "pytest.ini").write_text("[pytest]\n")
    for first in range(0, count, PER_FILE):
        tests = (TESTS[kind].format(n=n) for n in range(first, min(first + PER_FILE, count)))
        (folder / f"test_{first}.py").write_text("\n".join([PRELUDE, *tests]))
    return folder


def typical(rounds: int, runs: dict[str, tuple[Path, Sequence[str]]]) -> dict[str, Cost]:
    """The median cost of each run. They take turns, so that a busy spell hits all."""
    costs = [{name: run_pytest(*run) for name, run in runs.items()} for _ in range(rounds)]
    return {name: sorted(each[name] for each in costs)[rounds // 2] for name in runs}


def marked(root: Path, count: int, rounds: int) -> Iterator[Row]:
    runs = {
        kind: (write_suite(root / f"{kind}{count}", kind, count), PLUGINS[kind]) for kind in TESTS
    }
    for kind, (folder, plugins) in runs.items():
        run_pytest(folder, [*plugins, *FIRST_RUN[kind]])
    plain, syrupy, ours = typical(rounds, runs).values()
    above = [(cost.cpu_seconds - plain.cpu_seconds) / count for cost in (ours, syrupy)]
    yield Row(
        f"Lock a 2 KB value, above a plain assert, in {count:,} tests",
        duration(above[0]),
        f"syrupy {duration(above[1])}",
        f"plain test {duration(plain.cpu_seconds / count)}",
        f"{above[0] / above[1]:.2f} of syrupy's",
        "at most 0.33",
    )
    yield Row(
        f"Peak memory of those {count:,} tests",
        f"{ours.megabytes:,.0f} MB",
        f"syrupy {syrupy.megabytes:,.0f} MB",
        f"plain {plain.megabytes:,.0f} MB",
        f"{ours.megabytes / syrupy.megabytes:.2f} of syrupy's",
        "under 1",
    )
    spread = {kind: (folder, [*args, *XDIST]) for kind, (folder, args) in runs.items()}
    plain, syrupy, ours = typical(3, spread).values()
    yield Row(
        f"Those {count:,} tests on two xdist workers, by the clock",
        duration(ours.seconds),
        f"syrupy {duration(syrupy.seconds)}",
        f"plain {duration(plain.seconds)}",
    )


def unmarked(root: Path) -> Row:
    folder = write_suite(root / "unmarked", "plain", 10)
    # A busy spell moves a run by more than the plugin does, so only neighbours are compared.
    both = ([], PLUGINS["ratchet"])
    pairs = [[run_pytest(folder, args).cpu_seconds for args in both] for _ in range(41)]
    without, ours = median_pair(pairs)
    return Row(
        "Start and run 10 unmarked tests",
        duration(ours),
        floor=f"no plugin {duration(without)}",
        ratio=f"{ours / without - 1:+.1%}",
        goal="at most +5%",
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield unmarked(Path(name))
        yield from marked(Path(name), 1_000, rounds=15)
        yield from marked(Path(name), 10_000, rounds=3)
