"""``ratchet move``: carry baselines across a rename."""

import argparse
import os

from pytest_ratchet.baseline.gate.moves import move
from pytest_ratchet.baseline.gate.names import real
from pytest_ratchet.baseline.gate.selection import Selection
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet move tests/test_refund.py::test_small tests/test_refund.py::test_under_limit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("old", metavar="OLD", help="the test, file or folder as it was called")
    parser.add_argument("new", metavar="NEW", help="what it is called now")


def run(args: argparse.Namespace) -> int:
    """Move the baselines. The tests themselves are for the user to rename."""
    moves, here = move(Selection.of(args.old), Selection.of(args.new)), real(".")
    for old, new in moves:
        print(printable(f"Moved {old.name.seen_from(here)} -> {new.name.seen_from(here)}"))
    for file in sorted({new.name.test_file for _, new in moves}):
        if not os.path.exists(file):
            print(printable(f"{os.path.relpath(file)} does not exist yet. Move the tests there."))
    return 0
