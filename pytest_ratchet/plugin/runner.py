"""The hooks around each test, in the process that runs it."""

import os
from collections.abc import Generator
from typing import Any

import pytest

from pytest_ratchet.plugin import FOLDERS
from pytest_ratchet.plugin.entries import Entry
from pytest_ratchet.plugin.fixture import hand_over
from pytest_ratchet.plugin.ledger import Ledger
from pytest_ratchet.plugin.marked import MarkedTest
from pytest_ratchet.plugin.marks import Marks, is_marked
from pytest_ratchet.plugin.reruns import SILENT, STOPS
from pytest_ratchet.plugin.wide import WideFixtures

# Outside all other wrappers: output capture is over, and xfail has had its say.
_outermost = pytest.hookimpl(wrapper=True, tryfirst=True)


class Runner:
    """Hands pytest's phases to the marked test that is running, and its entry to the ledger."""

    def __init__(self, config: pytest.Config, ledger: Ledger | None) -> None:
        self.marks = Marks(config)
        self.wide = WideFixtures()
        self._config, self._ledger, self._pid = config, ledger, os.getpid()
        self._test: MarkedTest | None = None

    def receive(self, report: pytest.TestReport) -> None:
        """Take in the entry on a report from another process."""
        if self._ledger and getattr(report, "ratchet", SILENT) != SILENT:
            self._ledger.add(Entry.load(vars(report).pop("ratchet")))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Plugins that fork for each test send their reports back, as xdist's workers do."""
        self.receive(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """Leave out the subtests of a second run or a trial."""
        return ("", "", "") if getattr(report, "ratchet", None) == SILENT else None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Say which fixtures belong to marked tests."""
        for item in filter(is_marked, session.items):
            settings = self.marks.lenient(item)
            self.wide.claim(item, bool(settings and settings.real_store))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Begin to record before any fixture does anything."""
        __tracebackhide__ = True
        if not (self._test and self._test.repeating):
            self._test = MarkedTest(item, self.marks, self.wide) if is_marked(item) else None
        if self._test:
            self._test.executions.begin()
            hand_over(item)

    @_outermost
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        """Judge after the body, where a failure is the test's own to every other plugin."""
        __tracebackhide__ = True
        test, error = self._test, None
        if test is None:
            return (yield)
        test.check_usable()
        test.executions.set_in_body(True)
        try:
            yield
        except BaseException as raised:
            if test.repeating or isinstance(raised, STOPS):
                raise
            error = raised
        finally:
            test.executions.set_in_body(False)
        if not test.repeating:
            test.conclude(error)
        return None

    @_outermost
    def pytest_runtest_teardown(self) -> Generator[None, Any, Any]:
        """Stop recording after the last fixture."""
        __tracebackhide__ = True
        if (test := self._test) is None:
            return (yield)
        try:
            yield
        finally:
            test.executions.end()
        if test.executions.teardown_error:
            raise test.executions.teardown_error
        return None

    @_outermost
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Only the teardown's report shows that a test passed, so nothing is written before it."""
        report = yield
        if (test := self._test) is None:
            return report
        test.note(report, call)
        if report.when == "teardown" and not test.repeating:
            self._test, entry = None, test.finish(report)
            if self._ledger and os.getpid() == self._pid:
                self._ledger.add(entry)
            else:
                vars(report)["ratchet"] = entry.dump()
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Clear up after a test that was interrupted, and report to an xdist controller."""
        if self._test:
            self._test.executions.end()
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output["ratchet_folders"] = list(map(str, self._config.stash[FOLDERS]))
