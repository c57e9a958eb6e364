"""The attributes that our own spans carry a trace in: how they are written, and read back."""

import json
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeAlias

from pytest_ratchet.trace.canonical import Json, Tagged, tag_of
from pytest_ratchet.trace.model import (
    Category,
    Event,
    MemoryWrite,
    Note,
    Step,
    StepError,
    Trace,
    Usage,
)
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import plain
from pytest_ratchet.trace.transcript import NotATrace

Attributes: TypeAlias = dict[str, Any]

FORMAT = 1
NO_CONTENT = "arguments and results"
OPENING = "ratchet.opening"
"""The same on all spans of one ``with`` block, whatever their parents are."""

_ARGUMENTS, _RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
_FROM_OUTSIDE = frozenset(["tool", "call_id", "run_id", "task"])
_STEP = {"tool": "gen_ai.tool.name", "call_id": "gen_ai.tool.call.id"} | {
    name: f"ratchet.step.{name}"
    for name in (
        *("effect", "turn", "attempts", "fallback_for", "free_text", "version", "stage"),
        *("replayed", "hash", "started", "duration"),
    )
}
_RUN = {"run_id": "gen_ai.conversation.id"} | {
    name: f"ratchet.run.{name}" for name in ("task", "passed", "finished", "scopes")
}


def step_attributes(step: Step, content: bool, redactor: Redactor) -> Attributes:
    """The attributes for a step, less its secrets."""
    if content:
        (step,) = redactor.trace(Trace((step,))).steps
    found = _flat(step, _STEP, redactor)
    if error := step.error:
        found["error.type"] = str(error.category)
        found["ratchet.error.fingerprint"] = error.fingerprint
        found["ratchet.error.may_have_happened"] = error.may_have_happened
        found["ratchet.error.transient"] = error.transient
    if content:
        found[_ARGUMENTS] = _text(step.args)
        if error:
            found["ratchet.error.detail"] = _text([error.message, error.fields, step.raw])
        else:
            found[_RESULT] = _text(step.result)
    return found


def place_attributes(position: int, number: int = 0) -> Attributes:
    """Where a step is in its trace as it ends, and where it was asked for, which orders a turn."""
    return {"ratchet.step.position": position, "ratchet.step.number": number}


def run_attributes(
    trace: Trace, content: bool, redactor: Redactor, sent: Container[str]
) -> Attributes:
    """The same for a run. Steps whose hashes were not *sent* came from a resume, and go in here."""
    steps = trace.steps
    if content:
        redactor.learn_trace(replace(trace, steps=tuple(s for s in steps if s.hash not in sent)))
        trace = redactor.trace(replace(trace, steps=()))
    found = _flat(trace, _RUN, redactor) | {
        "ratchet.run.steps": len(steps),
        "ratchet.run.tokens": trace.usage.tokens,
        "ratchet.run.cost": trace.usage.cost,
    }
    earlier = [
        step_attributes(step, content, redactor) | place_attributes(position)
        for position, step in enumerate(steps)
        if step.hash not in sent
    ]
    if earlier:
        found["ratchet.run.earlier"] = json.dumps(earlier)
    if trace.events:
        events = [event if content else event._replace(data={}) for event in trace.events]
        found["ratchet.run.events"] = _text(events)
    if content:
        for name in ("input", "output", "notes", "memory", "violations"):
            found[f"ratchet.run.{name}"] = _text(getattr(trace, name))
    return found


class Opening:
    """Reads the spans of one ``with`` block back. What did not arrive is in the trace's gaps."""

    def __init__(self, spans: Iterable[Attributes]) -> None:
        self._spans = list(spans)
        self._gaps: set[str] = set()
        if any(span.get("ratchet.format") != FORMAT for span in self._spans):
            raise NotATrace("its spans are in a later format. Upgrade pytest-agent-ratchet.")

    def trace(self) -> Trace:
        """The trace as it was when the block ended."""
        run = next((span for span in self._spans if "ratchet.run.steps" in span), {})
        steps = self._steps([*self._value(run, "ratchet.run.earlier", []), *self._spans])
        if not run:
            self._gaps.add("the end of the run")
            return Trace(steps, finished=False, gaps=tuple(sorted(self._gaps)))
        if len(steps) != run["ratchet.run.steps"]:
            self._gaps.add("some steps")
        if "ratchet.run.input" not in run:
            self._gaps.add(NO_CONTENT)
        trace = Trace(
            steps,
            input=self._value(run, "ratchet.run.input"),
            output=self._value(run, "ratchet.run.output"),
            usage=Usage(run["ratchet.run.tokens"], float(run["ratchet.run.cost"])),
            notes=tuple(map(Note._make, self._value(run, "ratchet.run.notes", []))),
            events=tuple(map(Event._make, self._value(run, "ratchet.run.events", []))),
            memory=tuple(map(MemoryWrite._make, self._value(run, "ratchet.run.memory", []))),
            violations=tuple(self._value(run, "ratchet.run.violations", [])),
            **_fields(run, _RUN),
        )
        return replace(trace, gaps=tuple(sorted(self._gaps)))

    def _steps(self, spans: list[Attributes]) -> tuple[Step, ...]:
        placed = [span for span in spans if "ratchet.step.position" in span]
        placed.sort(key=lambda span: span["ratchet.step.position"])
        return tuple(
            self._step(span)
            for _, turn in groupby(placed, lambda span: span.get("ratchet.step.turn"))
            for span in sorted(turn, key=lambda span: span["ratchet.step.number"])
        )

    def _step(self, span: Attributes) -> Step:
        if _ARGUMENTS not in span:
            self._gaps.add(NO_CONTENT)
        result, error = self._value(span, _RESULT), None
        message, fields, raw = self._value(span, "ratchet.error.detail", ["", (), None])
        if "error.type" in span:
            error = StepError(
                Category(span["error.type"]),
                message,
                span.get("ratchet.error.fingerprint") or "",
                span["ratchet.error.may_have_happened"],
                tuple(fields),
                span["ratchet.error.transient"],
            )
        args, given = self._value(span, _ARGUMENTS, {}), _fields(span, _STEP)
        return Step(args=args, value=plain(result), result=result, error=error, raw=raw, **given)

    def _value(self, span: Attributes, key: str, default: Json = None) -> Json:
        if key in span:
            try:
                return json.loads(span[key], object_hook=lambda o: Tagged(o) if tag_of(o) else o)
            except json.JSONDecodeError:
                self._gaps.add("values past the exporter's length limit")
        return default


def _flat(source: object, keys: Mapping[str, str], redactor: Redactor) -> Attributes:
    return {
        key: _encodable(redactor.text(value)) if name in _FROM_OUTSIDE else value
        for name, key in keys.items()
        if (value := getattr(source, name)) not in (None, ())
    }


def _fields(span: Attributes, keys: Mapping[str, str]) -> dict[str, Any]:
    found = {name: span[key] for name, key in keys.items() if key in span}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in found.items()}


def _text(data: Json) -> str:
    return _encodable(json.dumps(data, ensure_ascii=False))


def _encodable(text: str) -> str:
    """A lone surrogate, which protobuf refuses, becomes its JSON escape."""
    return text.encode(errors="backslashreplace").decode()
