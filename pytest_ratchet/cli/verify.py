"""``ratchet verify``."""

import argparse
import json
from functools import partial
from pathlib import Path

from pytest_ratchet.cli._output import add_json_option, print_json, print_table, progress
from pytest_ratchet.cli._store import add_store_option, existing_store
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.chain import END
from pytest_ratchet.store.errors import Damaged
from pytest_ratchet.store.verify import MAX_PROBLEMS, Head, Problem, Verified, verify
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet verify --json > heads.json; ratchet verify --against heads.json"
_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    parser.add_argument(
        "--against",
        type=Path,
        metavar="FILE",
        help="the --json output of an earlier check, whose heads the store must still hold",
    )
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    against = _read_heads(args.against) if args.against else []
    try:
        store = existing_store(args)
        found = verify(store, against=against, watch=partial(progress, noun="records checked"))
    except Damaged as error:
        found = Verified(problems=[Problem("", 0, str(error))])
    hide = Redactor().text
    problems = [problem._replace(chain=hide(problem.chain)) for problem in found.problems]
    # A name that holds a secret is left out. The catalog's head vouches for that run's opening.
    heads = [head for head in found.heads if hide(head.chain) == head.chain]
    if args.json:
        counts = {"chains": found.chains, "records": found.records}
        lists = {"problems": [p._asdict() for p in problems], "heads": [h._asdict() for h in heads]}
        print_json({"format": _FORMAT, "ok": not problems, **counts, **lists})
    elif problems:
        for chain, seq, text in problems:
            print(
                printable(f"BROKEN: record {seq} of {chain} {text}" if seq else f"BROKEN: {text}")
            )
        if len(problems) >= MAX_PROBLEMS:
            print("The check stopped here, and more may be broken.")
    else:
        print(f"ok: {found.records:,} records in {found.chains:,} chains")
        print_table(("CHAIN", "RECORDS", "HEAD"), heads)
    return 1 if problems else 0


def _read_heads(path: Path) -> list[Head]:
    from pydantic import TypeAdapter  # a third of the command's start-up time

    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] > _FORMAT:
            raise RatchetError(f"{path} is from a later release. Upgrade pytest-agent-ratchet.")
        heads = TypeAdapter(list[Head]).validate_python(saved["heads"])
        if not saved["ok"] or not all(0 < h.seq < END and "\0" not in h.chain for h in heads):
            raise ValueError
    except (ValueError, LookupError, TypeError, RecursionError):
        raise RatchetError(
            f"{path} is not what `ratchet verify --json` prints for a sound store"
        ) from None
    return heads
