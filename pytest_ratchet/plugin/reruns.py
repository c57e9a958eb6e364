"""Running a test again with fresh fixtures, unreported, for trials and for update's second run.

It all happens inside the test's one reported call, so pytest's own protocol, and the plugins that
replace it, see a single test.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


def tear_down(item: pytest.Item) -> BaseException | None:
    """Tear the test's own fixtures down. Returns what that raised."""
    # With the parent as the next test, fixtures of a wider scope stay up.
    hook = item.ihook.pytest_runtest_teardown
    _, error = _phase(item, "teardown", lambda: hook(item=item, nextitem=item.parent))
    return error


def set_up(item: pytest.Item) -> None:
    """Give the test fresh fixtures. pytest's own teardown needs this after :func:`tear_down`."""
    __tracebackhide__ = True
    _forget(item)
    _, error = _phase(item, "setup", lambda: item.ihook.pytest_runtest_setup(item=item))
    if error:
        raise error


def run_body(item: pytest.Item) -> BaseException | None:
    """Run the test's body. Returns what that raised."""
    hook = item.ihook.pytest_runtest_call
    call = pytest.CallInfo.from_call(lambda: hook(item=item), "call", STOPS)
    return call.excinfo.value if call.excinfo else None


@contextmanager
def reseeded(config: pytest.Config, number: int) -> Iterator[None]:
    """Keep pytest-randomly from dealing every run of a test the same random numbers."""
    with pytest.MonkeyPatch.context() as patch:
        if isinstance(seed := getattr(config.option, "randomly_seed", None), int):
            patch.setattr(config.option, "randomly_seed", seed + number)
        yield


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
