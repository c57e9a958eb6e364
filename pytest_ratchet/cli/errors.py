"""``ratchet errors``."""

import argparse
import functools
from typing import Any

from pytest_ratchet.cli._output import add_json_option, print_json, print_table, progress
from pytest_ratchet.cli._store import add_store_option, count, existing_store, when
from pytest_ratchet.store import Store, read_run
from pytest_ratchet.store.fingerprints import listed, mark_fixed
from pytest_ratchet.trace import Step, Trace
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet errors --fixed 3f9a"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument(
        "--fixed",
        metavar="FINGERPRINT",
        help="mark this error fixed, so that its return emits an event; the start of it will do",
    )
    parser.add_argument(
        "--limit", type=count, default=50, help="how many to list, or 0 for all (default: 50)"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    store = existing_store(args)
    if args.fixed is not None:
        fingerprint = mark_fixed(store, args.fixed)
        if args.json:
            print_json({"fingerprint": fingerprint, "status": "fixed"})
        else:
            print(f"{printable(fingerprint)} is marked fixed")
        return 0
    every = listed(store)
    failures = functools.cache(functools.partial(_failures, store))
    found = [
        _described(fault, failures(fault["run_id"]).get(fault["fingerprint"]))
        for fault in progress(every[: args.limit or None], "errors read")
    ]
    if args.json:
        print_json(found)
    elif not found:
        print("no errors")
    else:
        columns = ("fingerprint", "status", "count", "last", "category", "tool", "message")
        rows = ([str(fault[name])[:100] for name in columns] for fault in found)
        print_table([name.upper() for name in columns], rows)
        if len(found) < len(every):
            print(f"These are the latest {len(found)} of {len(every)}. --limit 0 lists all.")
    return 0


def _described(fault: dict[str, Any], step: Step | None) -> dict[str, Any]:
    return fault | {
        "first": when(fault["first"]),
        "last": when(fault["last"]),
        "run_id": Redactor().text(fault["run_id"]),
        "tool": step.tool if step else "",
        "message": step.message if step else "(its run was pruned)",
    }


def _failures(store: Store, run_id: str) -> dict[str, Step]:
    """A run's failed steps by fingerprint. The whole run says which of their words are secret."""
    trace, redactor = read_run(store, run_id).trace, Redactor()
    redactor.learn_trace(trace)
    failed = {step.error.fingerprint: step for step in trace.steps if step.error}
    return dict(zip(failed, redactor.trace(Trace(tuple(failed.values()))).steps, strict=True))
