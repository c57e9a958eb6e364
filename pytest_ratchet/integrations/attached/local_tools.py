"""The calls of the OpenAI Agents SDK's shell, patch and custom tools, through the harness."""

import inspect
from collections.abc import Callable
from typing import Any

from agents import ApplyPatchTool, CustomTool, LocalShellTool, ShellTool

from pytest_ratchet.harness import ToolError
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.seam import Changed, Seam
from pytest_ratchet.integrations.attached.visit import Visit

Reader = Callable[..., tuple[dict[str, Any], str | None]]
"""Gives a call's arguments, in the shape that the model sent, and its id."""


def wrap(tool: object, visits: type[Visit]) -> Offer | None:
    """Send a tool's calls through the harness during these visits, if it is of such a kind."""
    read: Reader
    match tool:
        case ShellTool() if tool.executor:
            name, slot, read = "shell", "executor", _shell
        case LocalShellTool():
            name, slot, read = "local_shell", "executor", _local_shell
        case ApplyPatchTool():
            name, slot, read = "apply_patch", "editor", _patch
        case CustomTool():
            name, slot, read = tool.name, "on_invoke_tool", _custom
        case _:
            return None
    if not isinstance(inner := getattr(tool, slot), _Local):
        setattr(tool, slot, _Local(inner, Offer(name), read, visits))
    return Offer(name)


class _Local:
    """What the SDK takes for an executor, or for an editor and then for each of its methods."""

    def __init__(self, inner: Any, offer: Offer, read: Reader, visits: type[Visit]) -> None:
        self._inner, self._offer, self._read, self._visits = inner, offer, read, visits

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_inner"), name)
        if name in ("create_file", "update_file", "delete_file"):
            return _Local(found, self._offer, self._read, self._visits)
        return found

    def __call__(self, *request: Any) -> Any:
        if (visit := self._visits.find()) is None:
            return self._inner(*request)

        async def invoke(changed: Changed) -> Any:
            if changed is not None:
                raise ToolError(f"A hook cannot change the arguments of {self._offer.name}.")
            result = self._inner(*request)
            return await result if inspect.isawaitable(result) else result

        return _Seam(visit, self._offer, *self._read(*request)).arun(invoke)


class _Seam(Seam):
    def record(self, result: Any) -> Any:
        fields = result if isinstance(result, dict) else _given(result, "status", "output")
        if self.tool.name == "apply_patch" and fields.get("status") == "failed":
            raise self.failed(str(fields.get("output", "The patch failed.")), result)
        return super().record(result)

    def report(self, message: str) -> str:
        if self.tool.name == "local_shell":  # the one whose exceptions do not reach the model
            return message
        raise ToolError(message)


def _shell(request: Any) -> tuple[dict[str, Any], str | None]:
    action = _given(request.data.action, "commands", "timeout_ms", "max_output_length")
    return {"action": action}, request.data.call_id


def _local_shell(request: Any) -> tuple[dict[str, Any], str | None]:
    return {"action": request.data.action.model_dump(exclude_none=True)}, request.data.call_id


def _patch(operation: Any) -> tuple[dict[str, Any], str | None]:
    return {"operation": _given(operation, "type", "path", "diff", "move_to")}, operation.call_id


def _custom(context: Any, text: str) -> tuple[dict[str, Any], str | None]:
    return {"input": text}, context.tool_call_id


def _given(owner: object, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(owner, name, None)) is not None}
