"""``ratchet constraints``."""

import argparse
import dataclasses
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from pytest_ratchet.cli._output import add_json_option, print_json, print_table, progress
from pytest_ratchet.cli._store import add_store_option, existing_store
from pytest_ratchet.constraints import Constraint, Constraints
from pytest_ratchet.constraints.evidence import MAX_HARM
from pytest_ratchet.constraints.explain import explain
from pytest_ratchet.constraints.file import read_file, to_data, write_file
from pytest_ratchet.constraints.registry import default_no_loop
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store import open_store
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.readers import iter_traces
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable, show

EXAMPLE = "ratchet constraints export constraints.jsonl"
_ID = "a constraint's id, or the start of it"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(
        name: str, act: Callable[[argparse.Namespace], int], example: str, summary: str
    ) -> argparse.ArgumentParser:
        epilog = f"example: ratchet constraints {name} {example}"
        each = actions.add_parser(name, help=summary, description=summary, epilog=epilog)
        each.set_defaults(act=act, file=None)
        add_store_option(each)
        if name in ("export", "import"):
            each.add_argument("path", metavar="FILE", help="a JSON Lines file")
        else:
            each.add_argument("--file", help="a constraints file to take in as well")
        if name in ("list", "explain", "replay"):
            add_json_option(each)
        if name in ("explain", "pin", "drop"):
            each.add_argument("id", metavar="ID", help=_ID)
        return each

    listing = action("list", _list, "--json", "list the hard and soft constraints")
    listing.add_argument("--all", action="store_true", help="also dormant, archived and dropped")
    action(
        "explain", _explain, "3fa2", "say what a constraint rests on, and why it is hard or soft"
    )
    action("export", _export, "constraints.jsonl", "merge the store's constraints into a file")
    action("import", _import, "constraints.jsonl", "put a file's constraints in the store")
    replay = action("replay", _replay, "--file new.jsonl", "measure the harm to successful runs")
    replay.add_argument("ids", nargs="*", metavar="ID", help=f"{_ID} (default: all)")
    replay.add_argument("--traces", nargs="+", metavar="FILE", help="replay these trace files")
    action("pin", _pin, "3fa2", "make a learned constraint a declared one")
    action("drop", _drop, "3fa2", "remove a constraint, and do not learn it again")


def run(args: argparse.Namespace) -> int:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            code: int = args.act(args)
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                print(f"ratchet: {printable(message)}", file=sys.stderr)
    return code


def _list(args: argparse.Namespace) -> int:
    constraints = _open(args)
    chosen = [each for each in constraints if args.all or each.is_active]
    if args.json:
        _print_json([_data(each) for each in chosen])
    else:
        rows = (
            (c.id, c.status, _origin(c), c.evidence.hits if c.evidence else "", c) for c in chosen
        )
        _print_table(("ID", "STATUS", "ORIGIN", "HITS", "RULE"), rows)
    for contradiction in constraints.contradictions():
        warnings.warn(str(contradiction), stacklevel=1)
    return 0


def _explain(args: argparse.Namespace) -> int:
    constraints = _open(args)
    found = _find(constraints, args.id)
    clashes = [each for each in constraints.contradictions() if found.id in (c.id for c in each)]
    lines = [*explain(found), *(("conflict", str(each)) for each in clashes)]
    if args.json:
        _print_json(_data(found) | {"explanation": [f"{name}: {text}" for name, text in lines]})
    else:
        _print_table((found.id, f"{_origin(found)} {found.kind}"), lines)
    return 0


def _export(args: argparse.Namespace) -> int:
    written = _open(args).export(args.path)
    print(f"{printable(args.path)} holds {_counted(written)}")
    return 0


def _import(args: argparse.Namespace) -> int:
    store = open_store(args.store)
    print(f"imported {_counted(Constraints(lambda: store).keep(args.path))}")
    return 0


def _replay(args: argparse.Namespace) -> int:
    constraints = _open(args, needs_runs=not args.traces)
    chosen = [_find(constraints, id) for id in args.ids] or [c for c in constraints if c.is_active]
    traces = args.traces and progress(chain.from_iterable(map(iter_traces, args.traces)), "runs")
    results = constraints.replay(chosen, traces)
    pairs = [(each, results[each.id]) for each in chosen]
    if args.json:
        _print_json(
            [_data(c) | {"replay": dataclasses.asdict(r) | {"harm": r.harm}} for c, r in pairs]
        )
    else:
        rows = ((c.id, c.status, r.runs, r.used, r.harmed, f"{r.harm:.1%}", c) for c, r in pairs)
        _print_table(("ID", "STATUS", "RUNS", "USED", "HARMED", "HARM", "RULE"), rows)
    return int(any(each.status == "hard" and result.harm >= MAX_HARM for each, result in pairs))


def _pin(args: argparse.Namespace) -> int:
    constraints = _open(args)
    found = _find(constraints, args.id)
    if not found.learned:
        raise RatchetError(f"{found.id} is not a learned constraint, so it needs no pin")
    if args.file:
        _rewrite(args.file, found, found.but(evidence=None))
    else:
        constraints.pin(found)
    print(f"{found.id} is declared now, in {printable(args.file or 'the store')}")
    return 0


def _drop(args: argparse.Namespace) -> int:
    constraints = _open(args)
    found = _find(constraints, args.id)
    if found is default_no_loop():
        raise RatchetError("this guard is built in. Declare NoLoop(times=...) to take its place.")
    constraints.drop(found)
    if args.file:
        _rewrite(args.file, found)
    print(f"dropped {found.id}")
    return 0


def _open(args: argparse.Namespace, *, needs_runs: bool = False) -> Constraints:
    """A file can be worked on in a checkout that has no store."""
    optional = args.file and not args.store and not needs_runs
    absent = optional and not open_store(None).backend.exists()
    store = open_store(":memory:") if absent else existing_store(args)
    return Constraints(lambda: store, [args.file] if args.file else [])


def _find(constraints: Constraints, start: str) -> Constraint:
    found = [each for each in constraints if start and each.id.startswith(start)]
    if len(found) != 1:
        problem = "more than one constraint's id starts with" if found else "there is no constraint"
        raise RatchetError(f"{problem} {show(start)}. `ratchet constraints list --all` lists them.")
    return found[0]


def _rewrite(path: str, old: Constraint, *new: Constraint) -> None:
    write_file(path, [*(each for each in read_file(path) if each.id != old.id), *new])


def _origin(constraint: Constraint) -> str:
    return "built in" if constraint is default_no_loop() else to_data(constraint)["origin"]


def _data(constraint: Constraint) -> dict[str, object]:
    return to_data(constraint) | {"status": constraint.status, "rule": str(constraint)}


def _counted(constraints: list[Constraint]) -> str:
    learned = sum(each.learned for each in constraints)
    return f"{len(constraints) - learned:,} declared and {learned:,} learned constraints"


def _print_json(data: object) -> None:
    print_json(Redactor().value(canonical(data)))


def _print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    hide = Redactor().text
    print_table(header, ([hide(str(cell)) for cell in row] for row in rows))
