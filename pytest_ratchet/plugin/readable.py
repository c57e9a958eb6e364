"""A trace as plain data for a snapshot: its input, steps, memory entries and output."""

import time
from typing import Any

from pytest_ratchet.baseline.facts import facts_of
from pytest_ratchet.baseline.masks.placeholders import displayed
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.runs import Call
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.plugin.recording import Recording
from pytest_ratchet.trace import Step, Trace, capture
from pytest_ratchet.trace.canonical import Json, canonical, encode
from pytest_ratchet.trace.text import plain


def readable(data: Any) -> Any:
    """Plain data for a trace or a step. Anything else is returned as it is."""
    if isinstance(data, Step):
        return readable(Trace((data,)))["steps"][0]
    if not isinstance(data, Trace):
        return data
    if isinstance(test := capture.current, Recording):
        seen, masks = test.observation(), test.settings.ignore
    else:
        now = time.time()
        began = min((step.started for step in data.steps if step.started), default=now)
        seen, masks = Observation(started=began, ended=now), ()
    seen = Observation(
        traces=(data,),
        values={"input": canonical(data.input, "input")},
        started=seen.started,
        ended=seen.ended,
        temp=seen.temp,
    )
    facts = facts_of(seen, Settings(ignore=masks))
    (run,) = facts.runs.values()
    parts = {"input": facts.values["input"], "memory": run.memory}
    shown = {"steps": list(map(_turn, run.turns)), "output": run.output}
    return plain(displayed(shown | {name: part for name, part in parts.items() if part}))


def _turn(calls: list[Call]) -> Json:
    # Amber sorts keys, which would put the tool's name last.
    steps = [
        {call.tool: {key: part for key, part in displayed(call.shown).items() if key != "tool"}}
        for call in calls
    ]
    return steps[0] if len(steps) == 1 else sorted(steps, key=encode)
