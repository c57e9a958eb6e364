"""What a test, or a fixture that outlives it, shows of its behaviour while it runs."""

import sys
import threading
import time
from collections.abc import Callable

import pytest

from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.trace import capture
from pytest_ratchet.trace.canonical import Json, canonical, encode
from pytest_ratchet.trace.model import MemoryWrite, Trace
from pytest_ratchet.trace.secrets import environment_secrets

# Inside a tuple, they are out of the reach of libraries that freeze time.
_CLOCKS = (time.time, time.perf_counter)


class Runs(list[Callable[[], Trace]]):
    """The runs in a capture, as far as the next execution of the test will open the same ones."""

    def __init__(self) -> None:
        self.generating = False
        """The body of a ``@given`` test is running, with whatever threads it starts."""
        self._thread = threading.get_ident()
        self._in_threads: set[int] = set()
        self.secrets: set[str] = set()
        """Those in the environment as each run opened. A patch may be undone before the verdict."""

    @property
    def generated(self) -> bool:
        """Whether what happens now depends on the inputs that Hypothesis chose."""
        hypothesis = sys.modules.get("hypothesis")
        return self.generating or bool(hypothesis and hypothesis.currently_in_test_context())

    def append(self, run: Callable[[], Trace]) -> None:
        """Take in a run that has just been opened."""
        self.secrets.update(environment_secrets())
        if self.generated:
            return
        if threading.get_ident() != self._thread:
            self._in_threads.add(id(run))
        super().append(run)

    def traces(self) -> list[Trace]:
        """The test's own runs as they were opened, then those of other threads, which race."""
        racing = [run() for run in self if id(run) in self._in_threads]
        own = [run() for run in self if id(run) not in self._in_threads]
        return own + sorted(racing, key=_content)


class _MemoryWrites(list[MemoryWrite]):
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def append(self, entry: MemoryWrite) -> None:
        if not self._runs.generated:
            super().append(entry)


class Recording(capture.Capture):
    """One execution of a test with its own fixtures, or the life of one wider fixture.

    *temp* gives the folders that hold pytest's temporary folders.
    """

    runs: Runs

    def __init__(self, settings: Settings, temp: Callable[[], tuple[str, ...]] = tuple) -> None:
        runs = Runs()
        super().__init__(settings.real_store, runs, memory=_MemoryWrites(runs))
        self.settings, self._temp = settings, temp
        self.values: dict[str, Json] = {}
        self.objects: dict[str, object] = {}
        self.metrics: dict[str, tuple[float, str]] = {}
        self.passed: bool | None = None
        """Whether the execution passed by itself, whatever the verdict. None until known."""
        self.encore = False
        """If it passes, another execution follows before it is judged, to fill ``fresh``."""
        self.fresh: set[str] = set()
        self.cause = ""
        """Why it failed, for reports, where that is better known than from an exception."""
        self._started, self._ticks = _CLOCKS[0](), _CLOCKS[1]()
        self._outer: capture.Capture | None = None

    @property
    def is_empty(self) -> bool:
        """Whether the runtime has handed it nothing."""
        return not (self.runs or self.shared or self.memory or self.violations)

    def resume(self) -> None:
        """Become the capture that the runtime hands things to."""
        self._outer, capture.current = capture.current, self

    def pause(self) -> None:
        """Give way to the capture that was there before."""
        capture.current = self._outer

    def close(self) -> None:
        """Give way for good, and throw the stores away."""
        try:
            self.cleanup.close()
        finally:
            self.pause()

    def observation(self, *fixtures: "Recording") -> Observation:
        """All that was shown so far, after what the test's wider *fixtures* showed."""
        parts = [*fixtures, self]
        return Observation(
            traces=[trace for part in parts for trace in part.runs.traces()],
            values=self.values,
            metrics=self.metrics,
            memory=[entry for part in parts for entry in part.memory],
            started=min(part._started for part in parts),
            ended=self._started + _CLOCKS[1]() - self._ticks,
            temp=self._temp(),
            objects=self.objects,
            fresh=self.fresh,
            secrets=[secret for part in parts for secret in part.runs.secrets],
        )


RECORDING = pytest.StashKey[Recording]()
"""On a marked test, while it runs."""


def _content(trace: Trace) -> list[bytes]:
    # What is most likely to be volatile comes last, where it seldom decides.
    parts = [
        trace.task,
        trace.input,
        [step.tool for step in trace.steps],
        *(step.args for step in trace.steps),
        trace.output,
        [step.result for step in trace.steps],
    ]
    return [encode(canonical(part)) for part in parts]
