"""What the subcommands that work on a store share."""

import argparse
import datetime as dt
import sys
from itertools import islice

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store import History, Store, open_store, read_run
from pytest_ratchet.store.chain import RUN
from pytest_ratchet.trace.text import printable, show


def add_store_option(parser: argparse.ArgumentParser) -> None:
    """Offer ``--store``."""
    parser.add_argument(
        "--store",
        metavar="ADDRESS",
        help="a SQLite file or postgresql://… (default: $RATCHET_STORE, else .ratchet/store.db)",
    )


def existing_store(args: argparse.Namespace) -> Store:
    """The store that ``--store`` names. A mistyped address must not pass for an empty store."""
    store = open_store(args.store)
    if not store.blocking or not store.backend.exists():
        raise RatchetError(
            f"there is no store at {printable(store.name)}. Name one with --store or RATCHET_STORE."
        )
    return store


def find_run(store: Store, start: str) -> History:
    """The run with this id, or the only one whose id starts so."""
    history = read_run(store, start)
    if history.status != "new":
        return history
    found = [chain.removeprefix(RUN) for chain in islice(store.chains(RUN + start), 2)]
    if len(found) != 1:
        problem = "more than one run's id starts with" if found else "there is no run"
        raise RatchetError(f"{problem} {show(start)}. `ratchet runs` lists them.")
    return read_run(store, found[0])


def status_of(store: Store, history: History) -> str:
    """A run's status, with an open run told apart as ``running`` or ``crashed``."""
    if history.status != "open":
        return history.status
    return "running" if history.holder(store) else "crashed"


def when(time: float) -> str:
    """A time, to the second, in UTC."""
    return dt.datetime.fromtimestamp(time, dt.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def count(text: str) -> int:
    """An option's value that is a whole number from 0."""
    if (number := int(text)) < 0:
        raise ValueError
    return min(number, sys.maxsize)
