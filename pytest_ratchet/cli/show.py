"""``ratchet show``."""

import argparse
import dataclasses
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pytest_ratchet.cli._output import (
    add_html_option,
    add_json_option,
    print_json,
    print_table,
    write_page,
)
from pytest_ratchet.cli._store import add_store_option, existing_store, find_run, status_of, when
from pytest_ratchet.cli.resolve import print_doubts, redacted_doubts
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.memory import Cause, causes, entries
from pytest_ratchet.store import History, Resolved, Store
from pytest_ratchet.trace import Step, Trace
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import plain, printable, show

EXAMPLE = "ratchet show refund-A1 --html run.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_id", metavar="RUN", help="a run's id, or the start of it")
    add_store_option(parser)
    add_json_option(parser)
    add_html_option(parser)


def run(args: argparse.Namespace) -> int:
    store = existing_store(args)
    history = find_run(store, args.run_id)
    status, redactor = status_of(store, history), Redactor()
    if status == "pruned":
        raise RatchetError(f"the run {show(history.run_id)} was pruned, and its steps are gone")
    trace = redactor.trace(history.trace)
    shown: set[str] = set()
    why = {entry.anchor: _causes(store, entry.anchor, shown, redactor) for entry in trace.memory}
    if args.html:
        from pytest_ratchet.report.html import run_page

        write_page(args.html, run_page(trace, status=status, causes=why))
    elif args.json:
        print_json(plain(_as_data(history, status, trace, why, redactor)))
    else:
        _print(history, status, trace, why, redactor)
        print_doubts(history, args)
    return 0


def _causes(store: Store, anchor: str, shown: set[str], redactor: Redactor) -> list[str]:
    """An entry's causes, up to an entry whose own causes have been *shown*."""
    data, found = entries.find(store, anchor), []
    for cause in islice(causes.follow(store, data) if data else (), 1, None):
        found.append(cause)
        if cause.kind == "entry" and cause.id in shown:
            break
    shown.update([anchor], (cause.id for cause in found))
    # From the input down, so that a secret is known before a later value quotes it.
    return [_cause(cause, redactor) for cause in reversed(found)][::-1]


def _cause(cause: Cause, redactor: Redactor) -> str:
    if cause.kind == "input":
        return f"input {show(redactor.value(canonical(cause.value)))}"
    if cause.kind == "step":
        (step,) = redactor.trace(Trace((cause.value,))).steps
        return f"step {printable(step.tool)} {show(step.args)}: {_outcome(step)}"
    key, content = redactor.value(canonical([cause.value.key, cause.value.content]))
    return f"memory {show(key)} = {show(content)}"


def _outcome(step: Step) -> str:
    if step.error:
        return f"{step.error.category}: {show(step.error.message)}"
    return show(step.result)


def _print(
    history: History, status: str, trace: Trace, why: dict[str, list[str]], redactor: Redactor
) -> None:
    label = {True: ", passed", False: ", failed", None: ""}[trace.passed]
    started = when(history.summary["started"])
    print(f"run {printable(redactor.text(history.run_id))}: {status}{label}, started {started}")
    facts = {"task": trace.task, "scopes": list(trace.scopes) or None, "input": trace.input}
    for name, value in facts.items():
        if value is not None:
            print(f"{name}: {show(value, 400)}")
    if trace.steps:
        header = ("STEP", "EFFECT", "TOOL", "ARGUMENTS", "OUTCOME", "NOTES")
        print_table(header, (_row(number, step) for number, step in enumerate(trace.steps, 1)))
    for found in history.records:
        if isinstance(found, Resolved):
            verb = "happened" if found.happened else "did not happen"
            print(f"resolved: write {found.intent.seq}, {printable(found.intent.tool)}, {verb}")
    for line in _closing_lines(trace, why):
        print(line)


def _row(number: int, step: Step) -> tuple[object, ...]:
    notes = [f"{step.duration * 1000:.0f} ms"]
    notes += [f"{step.attempts} attempts"] if step.attempts > 1 else []
    notes += [f"fallback for {step.fallback_for}"] if step.fallback_for else []
    args = show(step.args if step.raw is None else step.raw, 60)
    return number, step.effect, step.tool[:60], args, _outcome(step), ", ".join(notes)


def _closing_lines(trace: Trace, why: dict[str, list[str]]) -> Iterator[str]:
    for note in trace.notes:
        yield f"user, after step {note.position}: {show(note.text, 400)}"
    for entry in trace.memory:
        yield f"memory {show(entry.key)} = {show(entry.content)}, for {show(entry.intent)}"
        yield from (f"  because of {line}" for line in why[entry.anchor])
    for event in trace.events:
        yield f"event {printable(event.name)} {show(event.data, 200)}"
    for violation in trace.violations:
        yield f"raised: {show(violation, 400)}"
    if any(trace.usage):
        yield f"usage: {trace.usage.tokens:,} tokens, cost {trace.usage.cost:g}"
    if trace.finished:
        yield f"output: {show(trace.output, 400)}"


def _as_data(
    history: History, status: str, trace: Trace, why: dict[str, list[str]], redactor: Redactor
) -> dict[str, Any]:
    return {
        "run_id": redactor.text(history.run_id),
        "status": status,
        "started": when(history.summary["started"]),
        "task": trace.task,
        "scopes": trace.scopes,
        "input": trace.input,
        "output": trace.output,
        "passed": trace.passed,
        "usage": trace.usage._asdict(),
        "steps": list(map(_step_data, trace.steps)),
        "doubts": redacted_doubts(history),
        "notes": [note._asdict() for note in trace.notes],
        "memory": [entry._asdict() | {"causes": why[entry.anchor]} for entry in trace.memory],
        "events": [event._asdict() for event in trace.events],
        "violations": trace.violations,
        "environment": history.entries("opened")[-1].get("environment"),
    }


def _step_data(step: Step) -> dict[str, Any]:
    hidden = ("value", "secrets", "replayed")
    fields = {name: getattr(step, name) for name in Step.__slots__ if name not in hidden}
    return fields | {"ok": step.ok, "error": step.error and dataclasses.asdict(step.error)}
