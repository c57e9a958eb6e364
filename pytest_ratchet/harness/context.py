"""The run, and the call, that the running code is part of."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call
    from pytest_ratchet.harness.run import Run

inside: ContextVar[tuple["Run | None", "Call | None"]] = ContextVar("run", default=(None, None))


def current_run() -> "Run | None":
    """The run whose ``with`` block or tool is running. A bare thread starts outside any."""
    return inside.get()[0]


def current_call() -> "Call | None":
    """The call whose tool is running."""
    return inside.get()[1]
