"""``ratchet resolve``."""

import argparse
import json
import shlex
from typing import Any

from pytest_ratchet.cli._output import add_json_option, print_json
from pytest_ratchet.cli._store import add_store_option, existing_store, find_run, when
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store import History, Journal
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import plain, printable, show

EXAMPLE = """ratchet resolve refund-A1 --happened --result '{"receipt": "R-17"}'"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_id", metavar="RUN", help="a run's id, or the start of it")
    parser.add_argument(
        "write", nargs="?", type=int, metavar="WRITE", help="which write, if several are in doubt"
    )
    finding = parser.add_mutually_exclusive_group()
    finding.add_argument(
        "--happened", action="store_true", help="it took effect: a resumed run gets --result"
    )
    finding.add_argument(
        "--not-happened", action="store_true", help="it took no effect: a resumed run may make it"
    )
    parser.add_argument("--result", metavar="JSON", help="what it returned (default: null)")
    add_store_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    store = existing_store(args)
    history = find_run(store, args.run_id)
    if args.result is not None and not args.happened:
        raise RatchetError("--result goes with --happened")
    if not (args.happened or args.not_happened):
        if args.json:
            print_json(redacted_doubts(history))
        elif not print_doubts(history, args):
            print("no write is in doubt")
        return 0
    value, journal = _result(args.result), Journal(store, history.run_id)
    history = journal.load()
    write = _chosen(history, args.write)
    journal.resolve(write, happened=args.happened, value=value)
    journal.close(ended=history.status == "ended")
    if args.json:
        print_json({"write": write, "happened": args.happened})
    else:
        tool = printable(history.doubts[write].tool)
        print(f"write {write}, {tool}, {'happened' if args.happened else 'did not happen'}")
    return 0


def redacted_doubts(history: History) -> list[dict[str, Any]]:
    """A run's writes in doubt, fit to be printed."""
    redactor = Redactor()
    if history.doubts:
        redactor.learn_trace(history.trace)
    return [
        {"write": seq, "tool": doubt.tool, "args": args, "time": when(doubt.time)}
        for seq, doubt in history.doubts.items()
        for args in [plain(redactor.value(canonical(doubt.args)))]
    ]


def print_doubts(history: History, args: argparse.Namespace) -> bool:
    """Print each write in doubt with the command that settles it. False if there is none."""
    # Another kind of address may hold a password.
    address = ["--store", args.store] if args.store and "://" not in args.store else []
    for doubt in redacted_doubts(history):
        print(
            f"in doubt since {doubt['time']}: {printable(doubt['tool'])} {show(doubt['args'], 400)}"
        )
        command = shlex.join(["ratchet", "resolve", history.run_id, str(doubt["write"]), *address])
        print(f"  {printable(Redactor().text(command))} --happened    # or --not-happened")
    return bool(history.doubts)


def _result(text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RatchetError(
            f"--result is not JSON ({error}). Text needs quotes: '\"sent\"'"
        ) from None


def _chosen(history: History, write: int | None) -> int:
    numbers = list(history.doubts)
    if not numbers:
        raise RatchetError(f"no write is in doubt in the run {show(history.run_id)}")
    if write in numbers or (write is None and len(numbers) == 1):
        return write or numbers[0]
    raise RatchetError(f"name one of the writes in doubt: {', '.join(map(str, numbers))}")
