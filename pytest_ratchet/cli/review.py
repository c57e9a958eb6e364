"""``ratchet review``: walk the last run's changes, and accept or leave each."""

import argparse
from pathlib import Path

from pytest_ratchet.baseline.gate import review
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

EXAMPLE = "pytest; ratchet review"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "--cache-dir", type=Path, help="pytest's cache_dir (default: the nearest .pytest_cache)"
    )


def run(args: argparse.Namespace) -> int:
    """Ask about each change. What is left is asked about again next time."""
    file = _cache(args.cache_dir) / "d" / "ratchet" / review.FILE
    proposals = review.load(file)
    if not proposals:
        print("The last run left nothing to review.")
        return 0
    left, hide = dict(enumerate(proposals, 1)), Redactor().text
    try:
        for number, proposal in enumerate(proposals, 1):
            print(printable(hide(f"[{number}/{len(proposals)}] {proposal.test}")))
            for line in proposal.lines:
                print(printable(f"  - {line}"))
            if _accepted(proposal):
                del left[number]
    except EOFError:
        print()
    finally:
        review.save(file, left.values())
    print(f"{len(proposals) - len(left)} accepted, {len(left)} left.")
    return 0


def _cache(given: Path | None) -> Path:
    nearest = [folder / ".pytest_cache" for folder in (Path.cwd(), *Path.cwd().parents)]
    for folder in [given] if given else nearest:
        if folder.is_dir():
            return folder
    raise RatchetError("pytest's cache was not found. Run pytest first, or give --cache-dir.")


def _accepted(proposal: review.Proposal) -> bool:
    while (answer := input("[a]ccept, [L]eave or [q]uit? ").strip().lower()) not in ("a", "accept"):
        if answer in ("q", "quit"):
            raise EOFError
        if answer in ("", "l", "leave"):
            return False
    try:
        proposal.accept(input("Reason: "))
    except RatchetError as error:
        print(f"Left as it is: {error}")
        return False
    return True
