"""The three checks that a tool passes before it serves: contract, probe and dry run."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.annotations import underlying
from pytest_ratchet.harness.isolation import failure_in_own_process, failure_of, finished
from pytest_ratchet.harness.tools import Tool
from pytest_ratchet.harness.tools.model import in_admission

PROBE_SECONDS = 10.0


def admit(tools: Sequence[Tool[..., Any]]) -> dict[str, str]:
    """For each tool that may not serve, the reason."""
    reasons = {}
    for tool in tools:
        if reason := failure_of(_check_contract, tool):
            reasons[tool.name] = f"its contract is not valid: {reason}"
    # Probes mostly wait, so they all wait at once.
    probes = [_Probe(tool) for tool in tools if tool.probe and tool.name not in reasons]
    for probe in probes:
        if reason := probe.failure():
            reasons[probe.tool.name] = f"its probe failed: {reason}"
    for tool in tools:
        if tool.name not in reasons and (reason := _dry_run_failure(tool)):
            reasons[tool.name] = f"its dry run failed: {reason}"
    return reasons


def _check_contract(tool: Tool[..., Any]) -> None:
    signature, _ = tool.signature, tool.result
    for index, example in enumerate(tool.examples):
        if problem := signature.problem_with(example):
            raise RatchetError(f"in examples[{index}], {problem}")
    for name in tool.free_text:
        field, branches = name.partition(".")[0], signature.schema.root.branches
        if all(b.closed and not {name, field} & b.properties.keys() for b in branches):
            raise RatchetError(f"free_text names {name!r}, which is not one of its parameters")
    if tool.dry_run and not tool.examples and signature.problem_with({}):
        raise RatchetError("its dry run needs arguments: give the tool examples=[{...}]")
    for check in (tool.probe, tool.dry_run and tool.dry_run.func):
        if check and tool.effect == "write" and _is_same_function(check, tool.func):
            raise RatchetError("a write's real body is never run as a check: declare a stand-in")


def _is_same_function(left: Callable[..., Any], right: Callable[..., Any]) -> bool:
    left, right = underlying(left), underlying(right)
    return bool(left == right) and hasattr(left, "__code__")


class _Probe:
    def __init__(self, tool: Tool[..., Any]) -> None:
        self.tool = tool
        self._seconds = min(tool.timeout or PROBE_SECONDS, PROBE_SECONDS)
        self._deadline = time.monotonic() + self._seconds
        self._failure: str | None = f"no answer in {self._seconds:g} s"
        self._thread = threading.Thread(target=self._run, name=f"probe {tool.name}", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        in_admission.set(True)
        self._failure = failure_of(self._ask)

    def _ask(self) -> None:
        assert self.tool.probe is not None
        if finished(self.tool.probe()) is False:
            raise RatchetError("it returned False")

    def failure(self) -> str | None:
        self._thread.join(max(0.0, self._deadline - time.monotonic()))
        return self._failure


def _dry_run_failure(tool: Tool[..., Any]) -> str | None:
    if (dry_run := tool.dry_run) is None:
        return None

    def rehearse() -> None:
        in_admission.set(True)
        for example in tool.examples or ({},):
            tool.check_result(finished(dry_run.func(**tool.validate(example).kwargs)))

    return failure_in_own_process(rehearse, seconds=dry_run.seconds, megabytes=dry_run.megabytes)
