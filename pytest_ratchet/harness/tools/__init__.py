"""Tools: functions with a contract."""

from pytest_ratchet.harness.tools.declare import tool
from pytest_ratchet.harness.tools.model import Tool
from pytest_ratchet.harness.tools.options import DryRun

__all__ = ["DryRun", "Tool", "tool"]
