"""The runtime: tools, and the harness that an agent calls them through."""

from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.context import current_call, current_run
from pytest_ratchet.harness.core import Harness
from pytest_ratchet.harness.errors import RunStopped, ToolError
from pytest_ratchet.harness.events import EventName, hookimpl
from pytest_ratchet.harness.failures import Failure
from pytest_ratchet.harness.hooks import Hook, HookCall, hook
from pytest_ratchet.harness.ledger import Happened, NotHappened
from pytest_ratchet.harness.policies import Policy
from pytest_ratchet.harness.run import Run
from pytest_ratchet.harness.state import StaleState
from pytest_ratchet.harness.tickets import TicketError, narrowed
from pytest_ratchet.harness.tools import DryRun, Tool, tool

__all__ = [
    "Call",
    "DryRun",
    "EventName",
    "Failure",
    "Happened",
    "Harness",
    "Hook",
    "HookCall",
    "NotHappened",
    "Policy",
    "Run",
    "RunStopped",
    "StaleState",
    "TicketError",
    "Tool",
    "ToolError",
    "current_call",
    "current_run",
    "hook",
    "hookimpl",
    "narrowed",
    "tool",
]
