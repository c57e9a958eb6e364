"""What a failure says: what was locked, what happened, and the command to type next."""

import json
import os
from collections.abc import Sequence

import pytest

from pytest_ratchet.baseline.model import Verdict
from pytest_ratchet.plugin.commands import from_cwd, pytest_command
from pytest_ratchet.report.model import Result
from pytest_ratchet.trace.text import printable

_SHOWN = 20


def remedy(config: pytest.Config, verdict: Verdict, test: str, *accept_only: str) -> str:
    """The command that settles a verdict, by running *test*."""
    if not verdict.regressed:
        return pytest_command(config, test, "--ratchet-update")
    return _accept(config, test, accept_only)


def failure_text(config: pytest.Config, result: Result, *notes: str) -> str:
    """The text of a result that is new or regressed. *notes* go between changes and remedy."""
    verdict = Verdict(result.changes)
    lines = [*_changes(config, verdict.messages), *notes, ""]
    file = printable(from_cwd(config, result.file))
    if not verdict.regressed:
        return "\n".join([*lines, "To lock it:", f"  {result.remedy}"])
    refusal = ", which --ratchet-update never weakens" if config.option.ratchet_update else ""
    lines += [
        f"This breaks {printable(', '.join(verdict.lost[:5]))} in {file}{refusal}.",
        "If the change is meant, accept it with a reason:",
        f"  {result.remedy}",
    ]
    if verdict.ignore:
        lines += [
            "If the value is meant to vary, first add this to the marker:",
            f"  ignore={printable(json.dumps(verdict.ignore, ensure_ascii=False))}",
        ]
    return "\n".join(lines)


def second_run_text(config: pytest.Config, test: str, problem: str, *notes: str) -> str:
    """The text for a test that did not do the same thing twice."""
    command = pytest_command(config, test, "--ratchet-update", "--ratchet-once")
    if config.option.ratchet_accept is not None:
        command = _accept(config, test, config.option.ratchet_lock, "--ratchet-once")
    advice = "If the test cannot run twice in one process, lock it from a single run:"
    return "\n".join([problem, *notes, "", advice, f"  {command}"])


def own_failure(call: pytest.CallInfo[None]) -> str:
    """The kind and place of a test's own failure, for reports.

    Its message stays out: pytest shortens long values, and a part of a secret cannot be found.
    """
    where = "" if call.when == "call" else f" in {call.when}"
    if call.excinfo is None:
        return f"it failed{where}"
    frame = (call.excinfo.traceback.filter(call.excinfo) or call.excinfo.traceback)[-1]
    place = f"{os.path.basename(frame.path)}:{frame.lineno + 1}"
    return f"{call.excinfo.typename}{where} at {place}"


def _accept(config: pytest.Config, test: str, only: Sequence[str], *flags: str) -> str:
    limits = [word for lock in only for word in ("--ratchet-lock", lock)]
    return f'{pytest_command(config, test, *flags, *limits, "--ratchet-accept")} "why"'


def _changes(config: pytest.Config, messages: Sequence[str]) -> list[str]:
    if config.get_verbosity() > 0 or len(messages) <= _SHOWN:
        return list(messages)
    return [*messages[:_SHOWN], f"... and {len(messages) - _SHOWN:,} more (-v lists all)"]
