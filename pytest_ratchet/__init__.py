"""Lock the behaviour of tool-calling agents, and run them under a harness that keeps it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_ratchet.baseline import compare as compare
    from pytest_ratchet.errors import RatchetError as RatchetError
    from pytest_ratchet.harness import Harness as Harness
    from pytest_ratchet.harness import RunStopped as RunStopped
    from pytest_ratchet.harness import Tool as Tool
    from pytest_ratchet.harness import ToolError as ToolError
    from pytest_ratchet.harness import tool as tool
    from pytest_ratchet.memory import AnchorMismatch as AnchorMismatch
    from pytest_ratchet.trace import Step as Step
    from pytest_ratchet.trace import Trace as Trace
    from pytest_ratchet.trace.readers import read_traces as read_traces

# pytest imports this package in every project that has it installed, so names load on first use.
_HOMES = {
    "AnchorMismatch": "memory",
    "Harness": "harness",
    "RatchetError": "errors",
    "RunStopped": "harness",
    "Step": "trace",
    "Tool": "harness",
    "ToolError": "harness",
    "Trace": "trace",
    "compare": "baseline",
    "read_traces": "trace.readers",
    "tool": "harness",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
