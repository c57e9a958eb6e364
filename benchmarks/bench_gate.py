"""What the gate adds to a run of 10,000 tests, each with a 2 KB value in its baseline."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.measure import Row, duration, median_pair

FILES, CASES, PAIRS = 100, 100, 7
TESTS = """\
import pytest

@pytest.mark.ratchet
@pytest.mark.parametrize("case", range({cases}))
def test_value(ratchet, case):
    ratchet.lock("value", {{f"key {{n}}": f"{{case}} {text} {{n:024}}" for n in range(50)}})
"""


def rows() -> Iterator[Row]:
    """A whole pytest process with the gate, beside one without it on the same tree."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        git = partial(_run, folder, "git", "-c", "user.name=bench", "-c", "user.email=bench")
        pytest = partial(_run, folder, sys.executable, "-m", "pytest", "-p", "ratchet", "-q")
        (folder / "pytest.ini").write_text("[pytest]\n")
        for number in range(FILES):
            _write(folder, number, "old")
        pytest("--ratchet-update", "--ratchet-once")
        git("init", "-b", "main")
        git("add", ".")
        git("-c", "gc.auto=0", "commit", "-m", "Lock")
        _write(folder, 0, "new")
        pytest("--ratchet-accept=Reworded", "--ratchet-once", "part0")
        # A busy spell moves a run by more than the gate does, so the two runs share each spell.
        with ThreadPoolExecutor(2) as pool:
            both = (["--ratchet-base=main"], [])
            pairs = [list(pool.map(lambda args: pytest(*args), both)) for _ in range(PAIRS)]
    gate, plain = median_pair(pairs)
    yield Row(
        f"The gate on {FILES * CASES:,} baselines, {CASES} of them waived",
        duration(gate),
        floor=f"{duration(plain)} without the gate",
        ratio=f"{gate / plain - 1:+.1%}",
        goal="at most +10%",
    )


def _write(folder: Path, number: int, text: str) -> None:
    file = folder / f"part{number // 10}" / f"test_{number}.py"
    file.parent.mkdir(exist_ok=True)
    file.write_text(TESTS.format(cases=CASES, text=text))


def _run(folder: Path, *command: str) -> float:
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GITHUB_ACTIONS": ""}
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start
