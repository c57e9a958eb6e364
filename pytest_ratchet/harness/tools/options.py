"""The options of a tool, and the checks that catch a mistake in them where it is made."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.policies import Policies
from pytest_ratchet.trace import Effect

if TYPE_CHECKING:
    from pytest_ratchet.harness.tools.model import Tool


@dataclass(frozen=True, slots=True)
class DryRun:
    """A stand-in for a tool's body with no side effect, which admission runs in its own process."""

    func: Callable[..., Any]
    seconds: float = 10.0
    megabytes: int = 512
    """The memory that it may use, on top of what the process has when it starts."""


class Options(TypedDict, total=False):
    """What ``@tool`` and ``Tool.from_schema`` take. :class:`Tool` says what each means."""

    description: str
    effect: Effect
    idempotent: bool
    timeout: float | None
    retries: int
    fallback: "Tool[..., Any] | Callable[..., Any] | str | None"
    scopes: Iterable[str]
    free_text: Iterable[str]
    version: str | int | None
    policies: Policies
    requires: "Iterable[Tool[..., Any] | str]"
    reconcile: Callable[..., Any] | None
    output_schema: Mapping[str, Any] | None
    examples: Iterable[Mapping[str, Any]]
    probe: Callable[[], Any] | None
    dry_run: DryRun | Callable[..., Any] | None


def check_options(tool: "Tool[..., Any]") -> None:
    """Raise for the first option that has no meaning."""
    timeout, retries = tool.timeout, tool.retries
    rules = {
        "name": (isinstance(tool.name, str) and tool.name.strip(), "text that is not empty"),
        "effect": (tool.effect in ("read", "write"), '"read" or "write"'),
        "idempotent": (isinstance(tool.idempotent, bool), "True or False"),
        "timeout": (
            timeout is None or (type(timeout) in (int, float) and 0 < timeout < 1e9),
            "a positive number of seconds, or None",
        ),
        "retries": (type(retries) is int and retries >= 0, "a whole number, 0 or more"),
        "fallback": (tool.fallback_name != tool.name, "another tool"),
        "probe": (tool.probe is None or callable(tool.probe), "a function"),
        "reconcile": (tool.reconcile is None or callable(tool.reconcile), "a function"),
        "dry_run": (tool.dry_run is None or callable(tool.dry_run.func), "a function or a DryRun"),
    }
    for option, (holds, wanted) in rules.items():
        if not holds:
            given = getattr(tool, option)
            raise RatchetError(f"Tool {tool.name}: {option} must be {wanted}, not {given!r}.")
