"""Running a test again with fresh fixtures, unreported, for trials and for update's second run.

It all happens inside the test's one reported call, so pytest's own protocol, and the plugins that
replace it, see a single test.
"""

from collections.abc import Callable
from typing import Any, Literal

import pytest

STOPS = (pytest.exit.Exception, KeyboardInterrupt)
"""What ends the session, and is not the outcome of a test."""
SILENT = "silent"
"""On a subtest's report, in place of an entry: it is from a run that is not reported."""


def outcome(
    item: pytest.Item, error: BaseException | None
) -> tuple[pytest.TestReport, BaseException | None]:
    """pytest's report on the body that has just run, and its exception.

    Only the report knows of a unittest failure or an xfail marker.
    """

    def again() -> None:
        __tracebackhide__ = True
        if error is not None:
            raise error

    return _phase(item, "call", again)


def run_again(item: pytest.Item, number: int) -> BaseException | None:
    """Renew the test's own fixtures and run its body. Returns what the body raised.

    An error in a fixture is raised. The last fixtures are left for pytest to tear down.
    """
    __tracebackhide__ = True
    hooks = item.ihook
    # With the parent as the next test, fixtures of a wider scope stay up.
    _, in_teardown = _phase(
        item, "teardown", lambda: hooks.pytest_runtest_teardown(item=item, nextitem=item.parent)
    )
    _forget(item)
    with pytest.MonkeyPatch.context() as patch:
        # pytest-randomly would deal every run the same random numbers.
        if isinstance(seed := getattr(item.config.option, "randomly_seed", None), int):
            patch.setattr(item.config.option, "randomly_seed", seed + number)
        # Even after an error: the teardown that is still to come needs a set-up before it.
        _, in_setup = _phase(item, "setup", lambda: hooks.pytest_runtest_setup(item=item))
        if error := in_teardown or in_setup:
            raise error
        call = pytest.CallInfo.from_call(
            lambda: hooks.pytest_runtest_call(item=item), "call", STOPS
        )
    return call.excinfo.value if call.excinfo else None


def _phase(
    item: pytest.Item, when: Literal["setup", "call", "teardown"], work: Callable[[], None]
) -> tuple[pytest.TestReport, BaseException | None]:
    call = pytest.CallInfo.from_call(work, when, STOPS)
    # Fixtures such as tmp_path rely on what this hook leaves on the item.
    report = item.ihook.pytest_runtest_makereport(item=item, call=call)
    return report, call.excinfo.value if call.excinfo else None


def _forget(item: Any) -> None:
    """Drop what the last run left on the item. pytest has no public way to."""
    item._report_sections.clear()
    if hasattr(item, "_initrequest"):
        item._initrequest()
    if isinstance(item, pytest.Function) and isinstance(item.parent, pytest.Class):
        vars(item).pop("_instance", None)
        item._obj = None
