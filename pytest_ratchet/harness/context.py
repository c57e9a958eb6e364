"""The run and the call that the running code is part of, and the ticket that it holds."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call
    from pytest_ratchet.harness.run import Run
    from pytest_ratchet.harness.tickets import Ticket

inside: ContextVar[tuple["Run | None", "Call | None", "Ticket | None"]] = ContextVar(
    "run", default=(None, None, None)
)
"""One variable for all three, since every call pays for setting it."""


def current_run() -> "Run | None":
    """The run whose ``with`` block or tool is running. A bare thread starts outside any."""
    return inside.get()[0]


def current_call() -> "Call | None":
    """The call whose tool is running."""
    return inside.get()[1]


def held_ticket() -> "Ticket | None":
    """The ticket of the tool whose body is running. Tasks inherit it; a bare thread has none."""
    return inside.get()[2]
