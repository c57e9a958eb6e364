"""The hooks that a conftest.py or another plugin can implement."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_ratchet.baseline.settings import Settings
    from pytest_ratchet.report.model import Report, Result
    from pytest_ratchet.trace.capture import Capture


@pytest.hookspec
def pytest_ratchet_start(item: pytest.Item, settings: Settings, capture: Capture) -> None:
    """A marked test is about to set up its fixtures, for a first run, a second run or a trial.

    What is entered on ``capture.cleanup`` is left after their teardown. A line that is added to
    ``capture.violations`` fails the test.
    """


@pytest.hookspec
def pytest_ratchet_result(config: pytest.Config, result: Result) -> None:
    """A marked test is over, or a shared lock was judged. With xdist, on the controller."""


@pytest.hookspec
def pytest_ratchet_report(config: pytest.Config, report: Report) -> None:
    """Every baseline is written, and the report is about to be. With xdist, on the controller.

    The report may be changed in place. A finding that is added to it fails the session.
    """
