"""The same simulated agent with learning on and off, in a new process for each batch of runs.

python example_project/learning/compare.py
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

PROCESSES, RUNS = 4, 25
READING = """\
The agent errs as often as ever. With learning, a mistake is blocked before it reaches the tool, and
the block says what to do. A blocked step does not spoil a first pass, but it counts in the hit rate
and in the steps to recover."""


def work(store: str, learning: str, batch: str) -> None:
    """Serve one batch of requests. Only the store outlives this process."""
    from refunds import check_policy, get_card, refund, serve

    from pytest_ratchet import Harness

    tools = [check_policy, get_card, refund]
    harness = Harness(tools, store=store, learning=learning == "on", version=batch)
    for number in range(RUNS):
        serve(harness, seed=int(batch) * 1000 + number)
        harness.constraints.wait()  # so that the figures are the same on a slow machine


def ratchet(*words: str) -> str:
    """What a ``ratchet`` command prints."""
    command = [sys.executable, "-m", "pytest_ratchet", *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def measure(store: str, learning: str) -> list[str]:
    """The measures for each process."""
    for batch in range(1, PROCESSES + 1):
        subprocess.run([sys.executable, __file__, store, learning, str(batch)], check=True)
    batches = json.loads(ratchet("health", "--store", store, "--json"))["by_version"]
    line = "{first_pass_rate:>10.0%}  {steps_to_recover:>16.1f}  {hit_rate:>8.0%}"
    return [line.format(**row) for row in batches]


def main() -> None:
    """Print the comparison, and what was learned."""
    print(f"The agent is simulated, with seeded mistakes. Each process serves {RUNS} requests.\n")
    with tempfile.TemporaryDirectory() as folder:
        off, on = (str(Path(folder, f"{name}.db")) for name in ("off", "on"))
        rows = zip(measure(off, "off"), measure(on, "on"), strict=True)
        print(f"{'':9}{'learning off':<42}learning on")
        print("process" + "  first pass  steps to recover  hit rate  " * 2)
        for process, (without, with_learning) in enumerate(rows, 1):
            print(f"{process:<9}{without}    {with_learning}")
        print(f"\n{READING}")
        print(f"\n{ratchet('constraints', 'list', '--store', on)}", end="")


if __name__ == "__main__":
    work(*sys.argv[1:]) if sys.argv[1:] else main()
