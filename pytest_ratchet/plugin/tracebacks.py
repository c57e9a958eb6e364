"""Keeping secrets out of what pytest says of a marked test that failed.

pytest shows each frame's arguments, and in a tool those are the password and the key.
"""

from collections.abc import Callable
from typing import Any

import pytest

_LAYOUT = ("type", "style")


def hide_in(report: pytest.TestReport, config: pytest.Config, hide: Callable[[str], str]) -> None:
    """Pass each text in a report's failure through *hide*, and keep its layout and colours."""
    bare = pytest.TestReport("", report.location, {}, "failed", report.longrepr, "call")
    data = config.hook.pytest_report_to_serializable(config=config, report=bare)
    if (hidden := _hidden(data["longrepr"], hide)) != data["longrepr"]:
        data["longrepr"] = hidden
        bare = config.hook.pytest_report_from_serializable(config=config, data=data)
        report.longrepr = bare.longrepr


def _hidden(data: Any, hide: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: item if key in _LAYOUT else _hidden(item, hide) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(_hidden(item, hide) for item in data)
    return hide(data) if isinstance(data, str) else data
