"""``ratchet log``: when each of a test's locks came and went, and why."""

import argparse
import itertools

from pytest_ratchet.baseline.gate.history import Event, events
from pytest_ratchet.baseline.gate.names import real
from pytest_ratchet.baseline.gate.selection import Selection
from pytest_ratchet.cli._output import add_json_option, print_json
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet log tests/test_refund.py::test_small"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("id", metavar="ID", help="a test, a file or a folder, even a deleted one")
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    """Print the history, oldest first."""
    redactor = Redactor()
    rows = [_row(event, redactor) for event in events(Selection.of(args.id))]
    if not rows:
        raise RatchetError(f"no commit holds a baseline of {printable(args.id)}")
    if args.json:
        print_json(rows)
        return 0
    for heading, group in itertools.groupby(rows, "{date} {commit:.10} {subject}".format_map):
        print(printable(heading))
        for test, changes in itertools.groupby(group, lambda row: row["test"]):
            print(printable(f"  {test}"))
            for row in changes:
                print(printable(f"    {row['event']:9} {_told(row)}"))
    return 0


def _row(event: Event, redactor: Redactor) -> dict[str, str]:
    return {
        "commit": event.commit.id,
        "date": event.commit.date,
        "subject": redactor.text(event.commit.subject),
        "test": event.name.seen_from(real(".")),
        "event": event.what,
        "lock": event.lock,
        "change": event.change,
        "reason": redactor.text(event.reason),
    }


def _told(row: dict[str, str]) -> str:
    why = {"waived": f" (reason: {row['reason']})", "lost": " (no waiver)"}.get(row["event"], "")
    return " - ".join(filter(None, (row["lock"], row["change"]))) + why
