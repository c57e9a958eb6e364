"""``ratchet diff``: the verdict on two trace files, with no test written."""

import argparse
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from pytest_ratchet.baseline import Change, Verdict, compare
from pytest_ratchet.baseline.model import WORST_FIRST
from pytest_ratchet.baseline.traces import named
from pytest_ratchet.cli._output import add_json_option, print_json
from pytest_ratchet.cli._traces import add_failed_option, traces_in
from pytest_ratchet.trace.model import Trace
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet diff monday.json tuesday.json --match effects --reads get_order,check_policy"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("old", metavar="OLD", help="a message log or OTLP file to go by")
    parser.add_argument(
        "new", metavar="NEW", help="the one to judge; runs pair by task or position"
    )
    parser.add_argument("--match", choices=("exact", "effects"), default="exact")
    parser.add_argument(
        "--reads",
        action="extend",
        type=lambda names: [name.strip() for name in names.split(",")],
        default=[],
        metavar="TOOLS",
        help="the tools that have no side effect, with commas between; the rest are writes",
    )
    add_failed_option(parser)
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="GLOB", help="a mask, such as '**.id'"
    )
    parser.add_argument("--slack", type=float, help="the share by which a budget may be passed")
    parser.add_argument(
        "--partial", action="store_true", help="accept spans that lack arguments or whole steps"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    """Print each run's verdict. Exit with 1 if any has regressed."""
    gaps: set[str] = set()
    verdicts = dict(_verdicts(args, gaps))
    whole = Verdict(tuple(change for verdict in verdicts.values() for change in verdict.changes))
    if args.json:
        runs = [
            {"run": name, "verdict": v.status, "changes": [c._asdict() for c in v.changes]}
            for name, v in verdicts.items()
        ]
        print_json({"verdict": whole.status, "runs": runs, "not_compared": sorted(gaps)})
    else:
        for status in WORST_FIRST:
            for name, verdict in verdicts.items():
                if verdict.status == status:
                    print(f"run {name}: {verdict}")
        for mask in whole.ignore:
            print(f"If that value is meant to vary, add --ignore {printable(shlex.quote(mask))}")
        if gaps:
            print(f"not compared: {', '.join(sorted(gaps))}")
        counts = Counter(verdict.status for verdict in verdicts.values())
        print(", ".join(f"{counts[s]} {s}" for s in (*WORST_FIRST, "held") if counts[s]))
    return int(whole.regressed)


def _verdicts(args: argparse.Namespace, gaps: set[str]) -> Iterator[tuple[str, Verdict]]:
    # The old file is read only as far as needed, so files in the same order take flat memory.
    unread, old = _runs(args.old, args, gaps), dict[str, Trace]()
    for name, trace in _runs(args.new, args, gaps):
        while name not in old and (found := next(unread, None)):
            old[found[0]] = found[1]
        if name in old:
            options = {"ignore": args.ignore, "slack": args.slack, "partial": True}
            yield name, compare(old.pop(name), trace, args.match, **options)
        else:
            yield name, Verdict((Change("new", "writes", "only the new file has it"),))
    for name, _ in chain(old.items(), unread):
        yield name, Verdict((Change("regressed", "writes", "only the old file has it"),))


def _runs(path: str, args: argparse.Namespace, gaps: set[str]) -> Iterator[tuple[str, Trace]]:
    traces = traces_in(path, args.failed, args.reads)
    redactor = Redactor()
    for name, trace in named(traces, lambda task: printable(redactor.text(task))):
        if not args.partial:
            trace.require_whole(f"run {name} of {printable(path)}", "add --partial")
        gaps.update(trace.gaps)
        yield name, trace
