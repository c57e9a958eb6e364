"""The verdict on two traces, with no test and no file."""

from collections.abc import Iterable, Sequence

from pytest_ratchet.baseline.check import Check
from pytest_ratchet.baseline.model import Verdict
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Mask, Match, Settings
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.model import Trace


def compare(
    old: Trace | Iterable[Trace],
    new: Trace | Iterable[Trace],
    match: Match = "exact",
    *,
    ignore: Sequence[Mask] = (),
    slack: float | None = None,
    partial: bool = False,
) -> Verdict:
    """The verdict that a test would get which had locked *old* and now showed *new*.

    Each side is a trace, a list of chat messages, or several traces, which pair up by task or
    else by position. The options are the marker's. Traces with gaps can pass only if *partial*.
    """
    settings = Settings.of(
        {"match": match, "ignore": ignore} | ({} if slack is None else {"slack": slack})
    )
    first = Check("compare", settings, None)
    first.add(before := _observation(old))
    second = Check("compare", settings, first.fresh())
    second.add(after := _observation(new))
    verdict = second.verdict
    if not (partial or verdict.regressed):
        for trace in (*before.traces, *after.traces):
            trace.require_whole(remedy="pass partial=True")
    return verdict


def _observation(given: Trace | Iterable[Trace]) -> Observation:
    if not isinstance(given, Trace | Iterable) or isinstance(given, str):
        raise RatchetError(f"compare takes traces or chat messages, not {type(given).__name__}")
    traces = [given] if isinstance(given, Trace) else list(given)
    if not traces or not all(isinstance(trace, Trace) for trace in traces):
        traces = [Trace.from_messages(traces)]
    # A trace's own running time stands in for the test's.
    timed = [step for trace in traces for step in trace.steps if step.started]
    return Observation(
        traces,
        started=min((step.started for step in timed), default=0),
        ended=max((step.started + step.duration for step in timed), default=0),
    )
