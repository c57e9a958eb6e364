"""A run's steps, messages and events in order, with each memory write after its cause."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pytest_ratchet.report.html.charts import ticks
from pytest_ratchet.trace.model import Category, Event, MemoryWrite, Note, Step, Trace

_FIRST = ("failed", "blocked", "retried", "fallback", "write", "read", "memory")


class Moment(NamedTuple):
    """One row. ``kinds`` are what the filters know it by, and the first says what ``what`` is."""

    kinds: tuple[str, ...]
    what: Step | Note | Event | MemoryWrite
    number: int = 0
    """A step's place from 1. For a memory write, that of the step that caused it, if any did."""


class Timeline(NamedTuple):
    """The rows, and the time axis in seconds from ``start``."""

    moments: list[Moment]
    kinds: Counter[str]
    start: float
    span: float
    ticks: list[float]


def timeline(trace: Trace) -> Timeline:
    """Lay a run out."""
    timed = [step for step in trace.steps if step.started]
    start = min((step.started for step in timed), default=0.0)
    span = max((step.started + step.duration for step in timed), default=0.0) - start
    moments = [moment for _, moment in sorted(_placed(trace), key=lambda pair: pair[0])]
    kinds = Counter(dict.fromkeys(_FIRST, 0))
    kinds.update(kind for moment in moments for kind in moment.kinds)
    unit = next((size for size in (86400, 3600, 60) if span >= 4 * size), 1)
    return Timeline(moments, kinds, start, span, [unit * tick for tick in ticks(span / unit)])


def _placed(trace: Trace) -> Iterator[tuple[float, Moment]]:
    """Each row, with how many steps had been made by then. Rows that tie keep this order."""
    turns = Counter(step.turn for step in trace.steps if not step.degraded)
    for number, step in enumerate(trace.steps, 1):
        yield (
            number,
            Moment(
                _kinds(step, parallel=step.turn is not None and turns[step.turn] > 1), step, number
            ),
        )
    starts = list(itertools.accumulate((step.started for step in trace.steps), max))
    for event in trace.events:
        yield bisect.bisect(starts, event.time), Moment(("event",), event)
    numbers = {step.hash: number for number, step in enumerate(trace.steps, 1) if step.hash}
    place = 0
    for entry in trace.memory:
        cause = numbers.get(entry.cause, 0)
        place = max(place, cause)
        yield place, Moment(("memory",), entry, cause)
    for note in trace.notes:
        yield note.position, Moment(("message",), note)


def _kinds(step: Step, *, parallel: bool) -> tuple[str, ...]:
    blocked = step.error is not None and step.error.category == Category.BLOCKED
    facts = {
        step.effect: True,
        "failed": not step.ok and not blocked,
        "blocked": blocked,
        "retried": step.attempts > 1,
        "fallback": step.degraded,
        "repaired": bool(step.repairs),
        "parallel": parallel,
        "replayed": step.replayed,
    }
    return tuple(kind for kind, holds in facts.items() if holds)
