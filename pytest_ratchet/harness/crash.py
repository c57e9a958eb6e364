"""``ratchet.crash_test``: interrupt an agent at every commit point, and resume it."""

import asyncio
import contextvars
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.core import Harness
from pytest_ratchet.harness.crash_points import Process
from pytest_ratchet.store import read_run
from pytest_ratchet.trace import capture
from pytest_ratchet.trace.canonical import Json, Unrepresentable, canonical, encode
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable, show


class CrashTestFailed(RatchetError, AssertionError):
    """An agent that was resumed repeated a write, or came to another outcome."""


def crash_test(
    agent: Callable[..., Any],
    harness: Harness | None = None,
    *,
    reset: Callable[[], object] = lambda: None,
    **options: Any,
) -> list[str]:
    """Fail if a crash at any commit point makes a write repeat or the outcome differ.

    ``agent()`` and ``agent(harness)`` open their runs under fixed ids. ``agent(run)`` gets a run of
    *harness* that is opened with *options*. Each trial starts with empty stores and a call of
    *reset*, which puts the tools' world back. Returns the names of the points.
    """
    __tracebackhide__ = True
    trials = _Trials(_as_program(agent, harness, options), reset)
    first, second = trials.run(captured=True), trials.run()
    points = first.process.points
    if not points:
        raise RatchetError("crash_test has nothing to interrupt: the agent opened no run")
    if first.counts != second.counts:
        raise RatchetError(
            "the agent makes other writes the second time, with no crash. Pass reset=, a "
            "function that puts its tools' world back, and script or record its model."
        )
    if points[-1] == "after the closed record":  # the work is done, and there is nothing to resume
        points = points[:-1]
    for index, point in enumerate(points):
        trial = trials.run(index)
        problem = _repeated(first, trial)
        # A write in doubt rightly changes the outcome, until a person has resolved it.
        if not problem and trial.process.needs_resolving():
            trial = trials.run(index, resolve=True)
        if problem := problem or _repeated(first, trial) or _different(first, second, trial):
            where = printable(next(iter(trial.process.points[index:]), point))
            raise CrashTestFailed(
                f"Interrupted {where} (point {index + 1} of {len(points)}) and resumed, "
                f"the agent {problem}"
            ) from trial.error
    return points


@dataclass(slots=True)
class _Trial:
    process: Process
    returned: object = None
    error: Exception | None = None

    @property
    def counts(self) -> Counter[str]:
        return Counter(name for name, _ in self.process.writes)

    @property
    def outcome(self) -> dict[str, Json]:
        traces = [read_run(store, run_id).trace for store, run_id in self.process.runs()]
        try:
            returned = canonical(self.returned)
        except Unrepresentable:
            returned = None
        return {
            "output": [canonical(trace.output) for trace in traces if trace.finished],
            "return value": returned,
            "writes": [list(write) for write in self.process.writes],
        }


class _Trials:
    def __init__(self, program: Callable[[], object], reset: Callable[[], object]) -> None:
        self._program, self._reset = program, reset
        self._test = capture.current or capture.Capture()
        self._faults = {tool: list(faults) for tool, faults in self._test.faults.items()}

    def run(
        self, die_at: int | None = None, *, resolve: bool = False, captured: bool = False
    ) -> _Trial:
        __tracebackhide__ = True
        trial = _Trial(process := Process())
        with self._capturing(process, captured):
            self._reset()
            process.begin(die_at)
            try:
                trial.returned = contextvars.copy_context().run(self._program)
            except BaseException as error:
                if not process.dead or isinstance(error, KeyboardInterrupt):
                    raise
            if process.dead:
                process.revive()
                if resolve:
                    process.resolve()
                try:
                    trial.returned = contextvars.copy_context().run(self._program)
                except Exception as error:
                    trial.error = error
        return trial

    @contextmanager
    def _capturing(self, process: Process, captured: bool) -> Iterator[None]:
        faults = {tool: list(faults) for tool, faults in self._faults.items()}
        own = capture.Capture(
            stores=process.stores, faults=faults, on_direct_write=process.see_direct
        )
        outer, capture.current = capture.current, own
        try:
            with own.cleanup:
                yield
        finally:
            capture.current = outer
        if captured:  # a marked test locks what the agent does when nothing goes wrong
            for name in ("runs", "shared", "memory", "violations"):
                getattr(self._test, name).extend(getattr(own, name))
            self._test.faults.update(own.faults)


def _as_program(
    agent: Callable[..., Any], harness: Harness | None, options: dict[str, Any]
) -> Callable[[], object]:
    parameters = inspect.signature(agent).parameters.values() if callable(agent) else ()
    needs = [p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
    if callable(agent) and not needs and not options:
        return lambda: _awaited(agent())
    if needs == ["harness"] and harness is not None and not options:
        return lambda: _awaited(agent(harness))
    if len(needs) != 1 or needs == ["harness"] or not isinstance(harness, Harness):
        raise RatchetError(
            "use crash_test(agent) for an agent() that opens its own runs, and "
            "crash_test(agent, harness, input=…) for an agent(run)"
        )

    def program() -> object:
        with harness.run(**{"run_id": "crash-test", **options}) as run:
            return _awaited(agent(run))

    return program


def _awaited(result: object) -> object:
    if not isinstance(result, Awaitable):
        return result

    async def wait() -> object:
        return await result

    with ThreadPoolExecutor(1) as pool:  # this thread may be running an async test's loop
        return pool.submit(contextvars.copy_context().run, asyncio.run, wait()).result()


def _repeated(clean: _Trial, trial: _Trial) -> str | None:
    alike = Counter((name, encode(args)) for name, args in trial.process.writes)
    counts, expected = trial.counts, clean.counts
    for name, args in reversed(trial.process.writes):
        if counts[name] > expected[name] and (expected[name] or alike[name, encode(args)] > 1):
            hint = ""
            if name in trial.process.called_directly:
                hint = "\nIt calls that tool directly. Use run.call, which the journal records."
            elif len(trial.process.runs()) > len(clean.process.runs()):
                hint = "\nIt opened a new run. Give harness.run an id that a restart keeps."
            return (
                f"repeated a write: {printable(name)} {show(Redactor().value(args), 200)} "
                f"({counts[name]} in all, against {expected[name]} with no crash).{hint}"
            )
    return None


def _different(first: _Trial, second: _Trial, trial: _Trial) -> str | None:
    redactor = Redactor()
    if trial.error:
        return f"raised {type(trial.error).__name__}: {redactor.text(str(trial.error))}"
    outcomes = first.outcome, second.outcome, trial.outcome
    redactor.learn(list(outcomes))
    for name in outcomes[0]:
        clean, again, resumed = (outcome[name] for outcome in outcomes)
        if not (_agree_in_any_order if name == "writes" else _agrees)(clean, again, resumed):
            return (
                f"came to another outcome. Its {name}:\n"
                f"  with no crash: {show(redactor.value(clean), 500)}\n"
                f"  resumed:       {show(redactor.value(resumed), 500)}"
            )
    return None


def _agree_in_any_order(clean: list[Json], again: list[Json], resumed: list[Json]) -> bool:
    """The same writes were made. Those that hold a fresh id can only be counted."""
    first, second, made = (Counter(map(encode, writes)) for writes in (clean, again, resumed))
    tools = [Counter(name for name, _ in writes) for writes in (clean, resumed)]
    return first & second <= made and tools[0] == tools[1]


def _agrees(clean: Json, again: Json, resumed: Json) -> bool:
    """Whether *resumed* has all that two clean trials share. A fresh id differs between those."""
    if encode(clean) == encode(again):
        return encode(clean) == encode(resumed)
    if isinstance(clean, dict) and isinstance(again, dict) and clean.keys() == again.keys():
        same_keys = isinstance(resumed, dict) and resumed.keys() == clean.keys()
        return same_keys and all(_agrees(clean[k], again[k], resumed[k]) for k in clean)
    if isinstance(clean, list) and isinstance(again, list) and len(clean) == len(again):
        same_length = isinstance(resumed, list) and len(resumed) == len(clean)
        return same_length and all(map(_agrees, clean, again, resumed))
    return True
