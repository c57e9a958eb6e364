"""``ratchet retire``: give a protected test up, with a reason."""

import argparse
import os

from pytest_ratchet.baseline.gate.names import Placed, real
from pytest_ratchet.baseline.gate.retire import retire
from pytest_ratchet.baseline.gate.selection import Selection
from pytest_ratchet.baseline.waivers import check_reason
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import printable

EXAMPLE = 'ratchet retire tests/test_refund.py::test_by_cheque --reason "Cheques are withdrawn"'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("ids", nargs="+", metavar="ID", help="a test, a file or a folder")
    parser.add_argument("--reason", required=True, help="why, for the waiver")


def run(args: argparse.Namespace) -> int:
    """Delete the baselines, and write a waiver for each."""
    reason = check_reason(args.reason)
    chosen = {each.name: each for text in args.ids for each in _baselines(text)}
    for placed, path, _ in retire(list(chosen.values()), reason):
        name = placed.name.seen_from(real("."))
        print(printable(f"Retired {name}, with the waiver {os.path.relpath(path)}"))
    print("Delete or unmark what is left of these tests, but not the waivers. Commit those.")
    return 0


def _baselines(text: str) -> list[Placed]:
    selection = Selection.of(text)
    found = selection.on_disk() or selection.deleted()
    if not found:
        raise RatchetError(
            f"{printable(text)} has no baseline to give up. "
            "Give its path from the working directory, as in tests/test_refund.py::test_small."
        )
    return found
