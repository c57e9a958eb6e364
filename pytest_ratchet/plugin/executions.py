"""The executions of a marked test: the first, update's second run, and trials."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import pytest

from pytest_ratchet.baseline.check import Check
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin import reruns
from pytest_ratchet.plugin.options import action_of
from pytest_ratchet.plugin.recording import RECORDING, Recording
from pytest_ratchet.plugin.wide import WideFixtures
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable


class Failure(NamedTuple):
    """How an execution failed by itself."""

    error: BaseException
    text: str


class Executions:
    """Records each, and runs as many as a check wants.

    If *forgiving*, a failure is evidence for the check. Otherwise the first one is the test's.
    """

    def __init__(
        self, item: pytest.Item, settings: Settings, wide: WideFixtures, *, forgiving: bool
    ) -> None:
        self._item, self._settings, self._wide, self._forgiving = item, settings, wide, forgiving
        self._properties = len(item.user_properties)
        self._count = 0
        self._subtest = ""
        self._latest: Recording | None = None
        self.in_body = False
        self.failure: Failure | None = None
        """The latest."""
        self.passed: list[Recording] = []
        """The recordings behind the first execution that passed."""
        self.called: set[str] = set()
        self.problem: RatchetError | None = None
        """Why the check refused an execution."""
        self.xpassed = False
        """The body passed, although an xfail marker applies."""
        self.teardown_error: BaseException | None = None
        """From between two executions. It is raised in the teardown that pytest reports."""

    def begin(self) -> None:
        """Start to record an execution."""
        __tracebackhide__ = True
        item = self._item
        self._count, self._subtest = self._count + 1, ""
        del item.user_properties[self._properties :]
        recording = item.stash[RECORDING] = Recording(self._settings, self._wide.temp)
        self._latest = recording
        recording.resume()
        item.ihook.pytest_ratchet_start(item=item, settings=self._settings, capture=recording)

    def end(self) -> None:
        """Stop recording, and let go of what was recorded."""
        __tracebackhide__ = True
        if recording := self._item.stash.get(RECORDING, None):
            del self._item.stash[RECORDING]
            recording.close()

    @property
    def cause(self) -> str:
        """Why the present execution failed, if its recording knows."""
        return self._item.stash[RECORDING].cause if RECORDING in self._item.stash else ""

    def redactor(self) -> Redactor:
        """What hides the secrets of the latest execution."""
        if self._latest:
            with suppress(RatchetError):  # a value that cannot be recorded may be why it failed
                return self._latest.observation(*self._wide.used_by(self._item)).redactor()
        return Redactor()

    def set_in_body(self, inside: bool) -> None:
        """Note that the test's body starts or ends."""
        given = getattr(getattr(self._item, "obj", None), "is_hypothesis_test", False)
        self.in_body, self._item.stash[RECORDING].runs.generating = inside, inside and given

    def note_subtest(self, report: pytest.TestReport) -> None:
        """Take in a subtest's report, and silence it unless this is the one run that counts."""
        if report.failed and not self._subtest:
            self._subtest = report.longreprtext
        if not self._is_decisive:
            report.outcome, report.longrepr = "passed", None
            vars(report)["ratchet"] = reruns.SILENT

    def feed(self, check: Check, error: BaseException | None) -> bool:
        """Give *check* the execution that has just raised *error* or not, and all that it wants.

        False means that the test has failed in a way that pytest reports without an exception here.
        """
        item = self._item
        while True:
            seen = self._observe(error)
            if self.failure and self._is_decisive:
                if self._subtest:
                    return False
                raise self.failure.error
            if seen is not None and item.stash[RECORDING].encore:
                error = self._run_again()
                if self.teardown_error:
                    return False
                item.stash[RECORDING].passed = reruns.outcome(item, error)[0].passed
            try:
                check.add(seen)
            except RatchetError as problem:
                self.problem = problem
            if self.problem or not check.wants_run:
                return True
            error = self._run_again()
            if self.teardown_error:
                return False

    def _run_again(self) -> BaseException | None:
        __tracebackhide__ = True
        self.teardown_error = reruns.tear_down(self._item)
        with reruns.reseeded(self._item.config, self._count):
            reruns.set_up(self._item)
            return None if self.teardown_error else reruns.run_body(self._item)

    @property
    def _is_decisive(self) -> bool:
        """Whether this execution's failure is simply the test's."""
        return self._count == 1 and not self._forgiving

    def _observe(self, error: BaseException | None) -> Observation | None:
        __tracebackhide__ = True
        item, text = self._item, self._subtest
        xfail = "xfail" in item.keywords
        writing = action_of(item.config) != "check" or item.config.option.ratchet_record
        if self._forgiving or xfail or writing:
            report, error = reruns.outcome(item, error)
            if error and report.skipped:
                raise error
            self.xpassed = (xfail and not error) and (report.failed or hasattr(report, "wasxfail"))
            text = report.longreprtext if report.failed and not self.xpassed else text
        recordings = [*self._wide.used_by(item), item.stash[RECORDING]]
        seen = recordings[-1].observation(*recordings[:-1])
        called = {step.tool for trace in seen.traces for step in trace.steps}
        violations = list(_violations(recordings, seen, called))
        recordings[-1].passed = not (error or text or violations)
        if recordings[-1].passed:
            self.passed = self.passed or recordings
            self.called |= called
            return seen
        if error and (untold := [line for line in violations if line not in str(error)]):
            item.add_report_section("call", "ratchet", _safe("\n".join(untold), seen))
        if error and self._is_decisive:
            raise error
        text = _safe(text or "\n".join(violations), seen)
        self.failure = Failure(error or pytest.fail.Exception(text, pytrace=False), text)
        return None


def _violations(recordings: list[Recording], seen: Observation, called: set[str]) -> Iterator[str]:
    for recording in recordings:
        yield from recording.violations
    for trace in seen.traces:
        yield from (f"swallowed in a run: {line}" for line in trace.violations)
    for tool in recordings[-1].faults.keys() - called:
        if not any(entry[:2] == ("tool", tool) for each in recordings for entry in each.shared):
            yield f"a fault was injected into {tool}, but no run had a tool of that name"


def _safe(text: str, seen: Observation) -> str:
    return "\n".join(map(printable, seen.redactor().shortened(text).split("\n")))
