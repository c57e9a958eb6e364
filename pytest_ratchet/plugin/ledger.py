"""The session's results, and all that is done with them at its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.plugin.entries import Entry
from pytest_ratchet.plugin.options import action_of, any_given
from pytest_ratchet.plugin.sharing import Shared
from pytest_ratchet.report import github
from pytest_ratchet.report.model import Finding, Report, Result
from pytest_ratchet.report.terminal import findings_line, summary


class Ledger:
    """Kept by the process that the user started, which with xdist is the controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._report = Report(action=action_of(config))
        self._results: dict[str, Result] = {}
        self._shared = Shared(config, self._report)
        self._annotations: list[str] = []
        self._files = [
            config.invocation_params.dir / Path(name).expanduser()
            for name in config.option.ratchet_report
        ]
        for file in self._files:
            from pytest_ratchet.report.files import check_path

            check_path(file)

    def add(self, entry: Entry) -> None:
        """Take in a test. If a plugin runs it again after a failure, the last run counts."""
        self._results[entry.result.id] = entry.result
        if entry.waived:
            self._report.waived.append(entry.waived)
        if entry.sharing:
            self._shared.add(entry.result, entry.sharing)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Settle what is shared, hear the gate, write the reports and set the exit code."""
        config, report = self._config, self._report
        report.results.extend(self._results.values())
        for result, text in self._shared.settle():
            self._fail(result.id if result.shared else f"{result.id} (shared)", result.file, text)
        for result in report.results:
            config.hook.pytest_ratchet_result(config=config, result=result)
        report.results[:] = (r for r in report.results if r.changes or r.written or not r.shared)
        report.waived.sort(key=lambda waived: waived.test)
        with self._failing_closed():
            config.hook.pytest_ratchet_report(config=config, report=report)
        for file in self._files:
            from pytest_ratchet.report.files import write_report

            with self._failing_closed():
                write_report(report, file)
        if self._has_news():
            self._annotations = github.publish(report, config.rootpath)
        quiet = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if report.failed and session.exitstatus in quiet:
            if report.findings:
                self._fail("ratchet", "", findings_line(report))
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        """Print the summary."""
        if not self._has_news():
            return
        terminalreporter.write_sep("=", "ratchet")
        for text, colour in summary(self._report, verbose=self._config.get_verbosity() > 0):
            terminalreporter.write_line(text, **({colour: True} if colour else {}))
        for line in self._annotations:
            terminalreporter.write_line(line)

    def _has_news(self) -> bool:
        report = self._report
        return bool(report.results or report.findings or report.waived) or any_given(self._config)

    @contextmanager
    def _failing_closed(self) -> Iterator[None]:
        try:
            yield
        except RatchetError as error:
            self._report.findings.append(Finding("ratchet", str(error)))

    def _fail(self, name: str, file: str, text: str) -> None:
        """Report a failure that no test has shown, so that pytest's count and JUnit have it."""
        report = pytest.TestReport(name, (file, None, name), {}, "failed", text, "call")
        plugins = self._config.pluginmanager
        terminal = plugins.get_plugin("terminalreporter")
        # The progress line is complete, and --last-failed could not select this.
        others = [terminal, plugins.get_plugin("lfplugin")]
        plugins.subset_hook_caller("pytest_runtest_logreport", others)(report=report)
        if terminal:
            terminal.stats.setdefault("failed", []).append(report)
