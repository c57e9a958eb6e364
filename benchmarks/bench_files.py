"""Large trace files, and each command on a store of usual size. Each is a process of its own."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

from benchmarks.measure import Row, duration, run_python
from pytest_ratchet import Harness, ToolError, tool

MEGABYTES = (50, 500)
RUNS, STEPS = 1_000, 20
COMMANDS = (
    *("--help", "runs", "show run-7", "resolve run-7", "errors", "verify"),
    *("constraints list", "health", "archive --older-than 0"),
)
_RATCHET = ("-m", "pytest_ratchet")
_READ = "import sys, pytest_ratchet; pytest_ratchet.read_traces(sys.argv[1])"
_PARSE = "import sys, json; all(map(json.loads, open(sys.argv[1])))"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from commands(Path(folder))
        for megabytes in MEGABYTES:
            yield from trace_file(Path(folder), megabytes)


def commands(folder: Path) -> Iterator[Row]:
    _fill(folder / ".ratchet" / "store.db")
    floor = f"Python starts {_cost(folder, '-c', 'pass')}"
    for line in COMMANDS:
        work = f"`ratchet {line}`, {RUNS:,} runs of {STEPS} steps"
        yield Row(work, _cost(folder, *_RATCHET, *line.split()), floor=floor)


def trace_file(folder: Path, megabytes: int) -> Iterator[Row]:
    with (folder / "log.jsonl").open("w") as file:
        for number in count():
            file.write(json.dumps(_conversation(number)) + "\n")
            if file.tell() > megabytes * 10**6:
                break
    size = f"{megabytes} MB of JSON Lines, {number + 1:,} runs"
    floor = f"json.loads of one file {_cost(folder, '-c', _PARSE, 'log.jsonl')}"
    yield Row(f"`read_traces`, {size}", _cost(folder, "-c", _READ, "log.jsonl"), floor=floor)
    took = _cost(folder, *_RATCHET, "diff", "log.jsonl", "log.jsonl")
    yield Row(f"`ratchet diff`, twice {size}", took, floor=floor)


def _cost(folder: Path, *arguments: str) -> str:
    """The time and peak memory of one Python process."""
    cost = run_python(folder, *arguments, worst_code=1)
    return f"{duration(cost.seconds)}, {cost.megabytes:,.0f} MB"


def _conversation(number: int) -> dict[str, object]:
    """About 20 KB, as in tau-bench: a long system prompt and six calls."""
    messages: list[object] = [
        {"role": "system", "content": "Follow the policy. " * 400},
        {"role": "user", "content": f"Change booking {number}"},
    ]
    for step in range(6):
        function = {"name": f"tool_{step}", "arguments": json.dumps({"booking": number})}
        flights = [{"id": f"F{number}-{n}", "note": "on time " * 15} for n in range(12)]
        messages += [
            {"role": "assistant", "tool_calls": [{"id": str(step), "function": function}]},
            {"role": "tool", "tool_call_id": str(step), "content": json.dumps(flights)},
        ]
    return {"task": number, "messages": [*messages, {"role": "assistant", "content": "Done."}]}


def _fill(store: Path) -> None:
    @tool(effect="read")
    def look(order: int) -> str:
        if order % 97 == 0:
            raise ToolError("no such order")
        return "x" * 200

    with closing(Harness([look], store=store)) as harness:
        for number in range(RUNS):
            with harness.run(f"run-{number}") as run:
                for step in range(STEPS):
                    run.call("look", {"order": number * STEPS + step})
                run.finish("done", passed=True)
