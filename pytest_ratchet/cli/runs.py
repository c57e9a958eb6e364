"""``ratchet runs``."""

import argparse
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pytest_ratchet.cli._output import add_json_option, print_json, print_table, progress
from pytest_ratchet.cli._store import add_store_option, count, existing_store, status_of, when
from pytest_ratchet.store import Store, read_run, recent_runs
from pytest_ratchet.trace.secrets import Redactor

EXAMPLE = "ratchet runs --status crashed"
_FIELDS = ("run_id", "status", "started", "task", "version", "steps", "doubts", "passed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument("--status", choices=("running", "crashed", "interrupted", "ended"))
    parser.add_argument("--task", help="only runs of this task")
    parser.add_argument("--in-doubt", action="store_true", help="only runs with a write in doubt")
    parser.add_argument(
        "--limit", type=count, default=50, help="how many to list, or 0 for all (default: 50)"
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    chosen = (
        entry
        for entry in progress(_runs(existing_store(args)), "runs read")
        if args.status in (None, entry["status"])
        and args.task in (None, entry["task"])
        and (entry["doubts"] or not args.in_doubt)
    )
    runs = Redactor().value(list(islice(chosen, args.limit or None)))
    if args.json:
        print_json(runs)
    elif not runs:
        print("no runs")
    else:
        print_table(("RUN", "STATUS", "STARTED", "STEPS", "IN DOUBT", "TASK"), map(_row, runs))
        if next(chosen, None):
            print(f"These are the latest {args.limit}. --limit 0 lists all.")
    return 0


def _runs(store: Store) -> Iterator[dict[str, Any]]:
    for entry in recent_runs(store):
        if entry["status"] == "open":  # the catalog hears of its steps only when it closes
            history = read_run(store, entry["run_id"])
            status = status_of(store, history)
            entry |= history.summary | {"status": status, "doubts": len(history.doubts)}
        yield {name: entry[name] for name in _FIELDS} | {"started": when(entry["started"])}


def _row(run: dict[str, Any]) -> tuple[object, ...]:
    status = run["status"] + {True: ", passed", False: ", failed"}.get(run["passed"], "")
    return (
        run["run_id"],
        status,
        run["started"],
        run["steps"],
        run["doubts"] or "",
        run["task"] or "",
    )
