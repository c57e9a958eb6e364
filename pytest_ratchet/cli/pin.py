"""``ratchet pin``: a run in the store, or a trace file, as a marked test."""

import argparse
import keyword
import os
import shlex
from pathlib import Path

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline.traces import named
from pytest_ratchet.cli import _pinned
from pytest_ratchet.cli._store import add_store_option, existing_store, find_run
from pytest_ratchet.cli._traces import add_failed_option, traces_in
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.secrets import REDACTED, Redactor
from pytest_ratchet.trace.text import printable, show

EXAMPLE = "ratchet pin incident.json --harness shop.testing:harness -o tests/test_double_refund.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    add = parser.add_argument
    add("source", metavar="RUN_OR_FILE", help="a run's id or the start of it, or a trace file")
    add("-o", "--output", metavar="FILE", help="default: a new file in tests/, or here; - prints")
    add("--force", action="store_true", help="replace FILE if it exists")
    add(
        "--harness",
        metavar="MODULE:NAME",
        help="the harness to call the tools through; its writes really run",
    )
    add("--run", dest="only", metavar="NAME", help="only this run of a file, by task or position")
    add_failed_option(parser)
    add_store_option(parser)


def run(args: argparse.Namespace) -> int:
    """Write the test, and say what to do next."""
    harness = args.harness and _importable(args.harness)
    redactor = Redactor()
    name, runs = _runs(args, redactor)
    source = _pinned.module(name, runs, harness)
    if args.output == "-":
        print(source, end="")
        return 0
    path = Path(args.output or ("tests" if Path("tests").is_dir() else "."))
    if path.is_dir():
        path /= f"test_pinned_{_pinned.slug(name)}.py"
    shown = printable(shlex.quote(str(path)))
    if os.path.lexists(path) and not args.force:
        raise RatchetError(
            f"{shown} exists. Name another file with -o, or replace it with --force."
        )
    write_bytes(path, source.encode())
    steps = [
        *([] if harness else [f"In {shown}, return a harness from the fixture pinned_harness."]),
        *([f"Put test values in place of {REDACTED}."] if REDACTED in source else []),
        "Check that its tools are safe to call: writes really run.",
        f"Lock it: pytest {shown} --ratchet-update",
    ]
    calls = sum(len(trace.steps) for trace in runs.values())
    print(f"wrote {shown}: {len(runs):,} test(s), {calls:,} call(s). Next:")
    for number, step in enumerate(steps, 1):
        print(f"  {number}. {step}")
    return 0


def _importable(target: str) -> tuple[str, str]:
    module, _, name = target.partition(":")
    if not all(w.isidentifier() and not keyword.iskeyword(w) for w in (*module.split("."), name)):
        raise RatchetError(
            f"--harness takes MODULE:NAME, as in shop.tools:harness, not {show(target)}"
        )
    return module, name


def _runs(args: argparse.Namespace, redactor: Redactor) -> tuple[str, dict[str, Trace]]:
    """The source's name, and its runs that made calls. Neither has a secret in it."""
    if os.path.exists(args.source) or (
        args.source.endswith((".json", ".jsonl")) and not args.store
    ):
        name, traces = Path(args.source).stem, list(traces_in(args.source, args.failed))
    else:
        trace = find_run(existing_store(args), args.source).trace
        name, traces = str(trace.run_id), [trace]
    for trace in traces:
        redactor.learn_trace(trace)
    runs = dict(named(traces, redactor.text))
    if args.only is not None:
        if args.only not in runs:
            raise RatchetError(f"there is no run {show(args.only)}, only {show(list(runs), 200)}")
        runs = {args.only: runs[args.only]}
    for trace in runs.values():
        if trace.gaps:
            raise RatchetError(
                f"{printable(args.source)} leaves out {', '.join(trace.gaps)}, so its calls "
                "cannot be made again. Export whole runs with content."
            )
    if not (pinned := {key: redactor.trace(trace) for key, trace in runs.items() if trace.steps}):
        raise RatchetError(f"{show(redactor.text(args.source))} has no tool call to pin")
    return redactor.text(name), pinned
