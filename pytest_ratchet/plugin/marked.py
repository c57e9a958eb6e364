"""One marked test, from its baseline to its entry in the ledger."""

from dataclasses import replace
from typing import NoReturn

import pytest

from pytest_ratchet.baseline import files
from pytest_ratchet.baseline.check import Check
from pytest_ratchet.baseline.model import Baseline
from pytest_ratchet.baseline.second_run import Unsteady
from pytest_ratchet.baseline.settings import Settings
from pytest_ratchet.baseline.shared import folders
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin import failures, locking, tracebacks
from pytest_ratchet.plugin.entries import Entry, Sharing, reported_in
from pytest_ratchet.plugin.executions import Executions
from pytest_ratchet.plugin.marks import Marks
from pytest_ratchet.plugin.options import action_of
from pytest_ratchet.plugin.places import place_of
from pytest_ratchet.plugin.wide import WideFixtures
from pytest_ratchet.report.model import Budget, Outcome, Result, Steps
from pytest_ratchet.report.wording import pass_rate
from pytest_ratchet.trace.secrets import Redactor


class MarkedTest:
    """Judges the test after its body, and writes its baseline after its teardown."""

    def __init__(self, item: pytest.Item, marks: Marks, wide: WideFixtures) -> None:
        self._config, self._place = item.config, place_of(item)
        self._action = action_of(item.config)
        self._settings, self._old, self._problem = Settings(), None, ""
        try:
            self._settings = marks.settings(item)
            self._old = files.read(self._place.baseline)
        except RatchetError as error:
            self._problem = str(error)
            # Its fixtures are still set up, and must not reach a model for that.
            if any(mark.kwargs.get("cassette") for mark in item.iter_markers("ratchet")):
                self._settings = replace(self._settings, cassette=True)
        self._new: Baseline | None = None
        self._raised: BaseException | None = None
        self._sound = True
        self.repeating = False
        """The phases that pytest's hooks now see are not reported."""
        self._goal = (self._settings.pending and not self._problem) and (
            self._old is None or locking.returns_to_goals(item.config, self._old)
        )
        forgiving = self._goal or self._settings.trials > 1
        self.executions = Executions(item, self._settings, wide, forgiving=forgiving)
        line = item.location[1]
        self._result = Result(
            self._place.test,
            "skipped",
            tags=self._settings.tags,
            path=self._place.path,
            line=None if line is None else line + 1,
            file=self._place.file,
            protected=self._place.baseline.exists() if self._problem else self._old is not None,
            pending=self._settings.pending,
        )

    def check_usable(self) -> None:
        """Fail for a fault in the marker or the baseline's file."""
        __tracebackhide__ = True
        if self._problem:
            self._refuse(self._problem)

    def conclude(self, error: BaseException | None) -> None:
        """Raise what the test ends in, now that its body has run once and raised *error* or not."""
        __tracebackhide__ = True
        settings, option = self._settings, self._config.option
        again = self._action != "check" and not (option.ratchet_once and settings.trials == 1)
        accepting = again and self._action == "accept"
        check = Check(self._place.id, settings, self._old, locking=again, accepting=accepting)
        self.repeating = True
        try:
            if not self.executions.feed(check, error):
                return
        finally:
            self.repeating = False
        failure, problem = self.executions.failure, self.executions.problem
        if self._goal and (isinstance(problem, Unsteady) or not (problem or check.passed)):
            pytest.xfail(self.executions.cause or "a goal that is not reached yet")
        if isinstance(problem, Unsteady):
            texts = [str(problem), *(["", failure.text] if failure else [])]
            self._refuse(failures.second_run_text(self._config, self._place.test, *texts))
        if problem:
            self._refuse(str(problem))
        self._result.rate = check.rate
        if check.passed:
            self._judge(check)
        elif failure:
            raise failure.error

    def note(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        """Take in a report. Any but a pass, or the verdict's own failure, leaves it unlocked."""
        if report.failed or self._result.outcome == "failed":
            self._hide_secrets(report, call)
        if self.executions.in_body:
            self.executions.note_subtest(report)
            if report.failed:
                self._spoil("failed", "a subtest failed")
        elif self.repeating:
            return
        elif hasattr(report, "wasxfail"):
            self._spoil("xfailed", report.wasxfail)
        elif report.skipped:
            self._spoil("skipped", str(call.excinfo.value) if call.excinfo else "")
        elif report.failed and not (call.excinfo and call.excinfo.value is self._raised):
            known = self._result.detail or self.executions.cause
            self._spoil("failed", known or failures.own_failure(call))
        elif report.when == "call" and self._sound:
            self._result.outcome = report.outcome

    def finish(self, report: pytest.TestReport) -> Entry:
        """Write what may be written. If that fails, so does the teardown's *report*."""
        result, old, waived = self._result, self._old, None
        new = self._new if self._sound else None
        if old and not self._sound and result.outcome == "skipped":
            new = locking.excused(self._config, old, self._settings)
        try:
            if new:
                waived = locking.write(self._config, result, old, new)
            elif old and self._goal and result.outcome == "xfailed":
                waived = locking.unlock(self._config, result, old)
        except RatchetError as error:
            report.outcome, report.longrepr = "failed", str(error)
            self._spoil("failed", str(error))
        sharing = None
        if result.verdict and (old or result.written):
            reported = reported_in(self.executions.passed)
            if self.executions.passed and (reported != "[]" or (old and "uses" in old.locks)):
                called = tuple(sorted(self.executions.called))
                sharing = Sharing(self._place.id, reported, called, folders.recorded(old))
        return Entry(result, waived, sharing)

    def _judge(self, check: Check) -> None:
        config, result, verdict = self._config, self._result, check.verdict
        result.verdict, result.changes = verdict.status, verdict.changes
        if config.option.ratchet_report:
            result.budgets = tuple(Budget(*budget) for budget in check.budgets())
            result.runs = tuple(Steps(*run) for run in check.steps()) if verdict.changes else ()
        if locking.may_write(config, verdict):
            self._new = check.accepted(config.option.ratchet_lock)
        left = locking.left_after_writing(config, verdict) if self._new else verdict
        # Under xfail, a failure for being new would hide that the test now passes.
        may_be_new = self._goal or self.executions.xpassed
        if left.status in ("held", "improved") or (left.status == "new" and may_be_new):
            return
        result.changes, result.proposed = left.changes, files.dump(check.fresh()).decode()
        result.remedy = failures.remedy(config, left, result.id)
        notes = [pass_rate(check.rate)] if check.rate else []
        if left.regressed and (failure := self.executions.failure):
            notes += ["", "The last trial that failed:", failure.text]
        text = failures.failure_text(config, result, *notes)
        self._raised = pytest.fail.Exception(text, pytrace=False)
        raise self._raised

    def _hide_secrets(self, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
        hide = self.executions.redactor().shortened
        report.sections = [(title, hide(text)) for title, text in report.sections]
        if report.failed and not (call.excinfo and call.excinfo.value is self._raised):
            tracebacks.hide_in(report, self._config, hide)

    def _refuse(self, problem: str) -> NoReturn:
        text = Redactor().text(problem)
        self._result.detail = text.partition("\n")[0]
        pytest.fail(text, pytrace=False)

    def _spoil(self, outcome: Outcome, detail: str) -> None:
        result = self._result
        if self._sound or (outcome == "failed" and result.outcome != "failed"):
            result.outcome, result.detail = outcome, detail
        self._sound = False
        result.verdict, result.changes, result.remedy, result.proposed = None, (), "", None
