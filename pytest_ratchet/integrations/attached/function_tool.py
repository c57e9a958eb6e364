"""The calls of the OpenAI Agents SDK's ``FunctionTool``, through the harness."""

import functools
import json
from typing import Any

from agents import FunctionTool, ModelBehaviorError, function_tool

from pytest_ratchet.harness import ToolError
from pytest_ratchet.integrations.attached import relies_on
from pytest_ratchet.integrations.attached.calls import Declined, Paused
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.seam import Changed, Seam
from pytest_ratchet.integrations.attached.visit import Visit
from pytest_ratchet.trace import Category


@functools.cache
def check_release() -> None:
    """Without its inner layer, the SDK would turn a tool's exception into a result unseen."""
    relies_on(tool := function_tool(lambda: None, name_override="probe"), "_is_agent_tool")
    relies_on(tool.on_invoke_tool, "_invoke_tool_impl")


def wrap(tool: FunctionTool, visits: type[Visit]) -> Offer:
    """Send a tool's calls through the harness during these visits, and say what the tool is."""
    parts = id(tool), tool.name, tool.on_invoke_tool, tool.params_json_schema
    known = vars(tool).get("_ratchet")
    if known and known[0] == parts:
        return known[1]  # type: ignore[no-any-return]
    hints = tool.mcp_annotations
    offer = Offer.of(tool.qualified_name, tool.params_json_schema, hints and hints.read_only_hint)

    # Beneath the SDK's own layers the tool's exceptions can still be seen, and those layers, which
    # check approvals and word failures, work as before.
    holder: Any = tool
    slot = "on_invoke_tool"
    for deeper in ("_invoke", "_invoke_tool_impl"):
        if hasattr(getattr(holder, slot), deeper):
            holder, slot = getattr(holder, slot), deeper
    # A copy of a tool comes with the wrapper of the tool that it was made from.
    original = getattr(getattr(holder, slot), "_unattached", getattr(holder, slot))

    @functools.wraps(original)
    async def invoke(context: Any, sent: str) -> Any:
        __tracebackhide__ = True
        if (visit := visits.find()) is None:
            return await original(context, sent)
        seam = _Seam(visit, offer, sent or "{}", getattr(context, "tool_call_id", None))
        seam.function_tool = tool
        return await seam.arun(lambda changed: original(context, seam.text(sent, changed)))

    vars(invoke)["_unattached"] = original
    setattr(holder, slot, invoke)
    vars(tool)["_ratchet"] = (*parts[:2], tool.on_invoke_tool, parts[3]), offer
    return offer


class _Seam(Seam):
    function_tool: FunctionTool

    def text(self, sent: str, changed: Changed) -> str:
        if changed is None:
            return sent
        tool = self.function_tool
        # The SDK lets nobody change a response, so its guards have judged the call unrepaired.
        if self.call.asked is None and (tool.tool_input_guardrails or tool.needs_approval):
            advice = f"It was not run. Fix this and send it again: {'; '.join(self.call.repairs)}."
            raise Paused(advice, advice)
        return json.dumps(changed)

    def record(self, result: Any) -> Any:
        if self.call.sub_agent_paused and self.function_tool._is_agent_tool:
            raise Paused(f"{self.tool.name} waits for an approval.", result)
        return super().record(result)

    def explain(self, error: Exception) -> Exception:
        if isinstance(error, ModelBehaviorError) and error.message.startswith("Invalid JSON input"):
            return Declined("The arguments are not valid.", error, Category.INVALID_PARAMS)
        return error

    def report(self, message: str) -> Any:
        if self.function_tool.output_json_schema:  # text would not fit it
            raise ToolError(message)
        return message
