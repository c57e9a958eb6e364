"""``ratchet archive``."""

import argparse

from pytest_ratchet.cli._output import add_json_option, print_json, progress
from pytest_ratchet.cli._store import add_store_option, count, existing_store
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.memory.archive import IDLE_DAYS, archive_idle
from pytest_ratchet.store.retention import archive_runs, prune_runs

EXAMPLE = "ratchet archive --older-than 90 --prune"
_DAYS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument(
        "--older-than",
        type=count,
        metavar="DAYS",
        help=f"runs closed this long ago (default: {_DAYS}); memory waits {IDLE_DAYS} idle days",
    )
    parser.add_argument(
        "--prune", action="store_true", help="delete those that ended with no write in doubt"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.prune and args.older_than is None:
        raise RatchetError("--prune deletes runs for good, so say how old: --older-than DAYS")
    store, days = existing_store(args), _DAYS if args.older_than is None else args.older_than
    works = {
        "runs pruned": prune_runs(store, days) if args.prune else (),
        "runs archived": archive_runs(store, days),
        "memory branches archived": archive_idle(store),
    }
    done = {noun: sum(1 for _ in progress(work, noun)) for noun, work in works.items()}
    if args.json:
        print_json({noun.replace(" ", "_"): number for noun, number in done.items()})
    else:
        print(", ".join(f"{noun}: {number:,}" for noun, number in done.items()))
    return 0
