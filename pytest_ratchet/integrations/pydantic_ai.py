"""pydantic-ai agents under the harness."""

import json
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

from pydantic import ValidationError

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness
from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.integrations.attached import extra, relies_on
from pytest_ratchet.integrations.attached.attachment import Attachment, Settings
from pytest_ratchet.integrations.attached.calls import Declined, Paused
from pytest_ratchet.integrations.attached.offers import Offer, offers_of
from pytest_ratchet.integrations.attached.seam import Changed, Seam, witness
from pytest_ratchet.integrations.attached.values import last_user_message
from pytest_ratchet.integrations.attached.visit import Asked, Visit, read
from pytest_ratchet.trace import Category

with extra("pydantic-ai"):
    from pydantic_ai import Agent, DeferredToolRequests, RunContext, ToolDefinition
    from pydantic_ai.agent import AbstractAgent, WrapperAgent
    from pydantic_ai.capabilities import AbstractCapability, CombinedCapability
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
    from pydantic_ai.messages import ModelResponse, NativeToolCallPart, ToolCallPart
    from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

A = TypeVar("A", bound=AbstractAgent[Any, Any])


def attach(agent: A, harness: Harness | None = None, **settings: Unpack[Settings]) -> A:
    """Put an agent's tools under a harness and its runs into the baseline, and return the agent.

    Attaching it again replaces the harness and the settings.
    """
    inner: object = agent
    while isinstance(inner, WrapperAgent):
        inner = inner.wrapped
    if not isinstance(inner, Agent):
        raise RatchetError(f"attach() takes a pydantic-ai Agent, not {type(inner).__name__}.")
    attachment, root = Attachment(harness, **settings), inner.root_capability
    if ours := next((each for each in root.capabilities if isinstance(each, _Ratchet)), None):
        ours.attachment = attachment
    else:
        _add(inner, _Ratchet(attachment))
    return agent


def _add(agent: Agent[Any, Any], ours: "_Ratchet") -> None:
    """pydantic-ai has no public way to add a capability to an agent, or to outlast an override."""
    relies_on(agent, "_root_capability", "_effective_root_capability")
    agent._root_capability = root = CombinedCapability([agent.root_capability, ours])

    def effective() -> CombinedCapability[Any]:
        found = type(agent)._effective_root_capability(agent)
        has_ours = found is root or any(each is ours for each in found.capabilities)
        return found if has_ours else CombinedCapability([found, ours])

    vars(agent)["_effective_root_capability"] = effective


class _Visit(Visit):
    def __init__(self, attachment: Attachment, input: Any) -> None:
        super().__init__(attachment, input)
        self.tools = Snapshot()
        self.sent: dict[str | None, Any] = {}
        """The arguments of each call as they went into validation, which makes objects of them."""


@dataclass
class _Ratchet(AbstractCapability[Any]):
    attachment: Attachment

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Toolset(toolset)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        prompt = ctx.prompt and last_user_message([("user", ctx.prompt)])
        async with _Visit(self.attachment, prompt) as visit:
            with visit.current():
                result = await handler()
                visit.paused = isinstance(result.output, DeferredToolRequests)
                visit.finish(result.output)
        return result

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        if visit := _Visit.find():
            offered = request_context.model_request_parameters
            names = {tool.name for tool in (*offered.output_tools, *offered.function_tools)}
            _hear(visit, response, names.difference(visit.tools.tools))
        return response

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (visit := _Visit.find()) is None or call.tool_name not in visit.tools.tools:
            return await handler(args)
        visit.sent[call.tool_call_id] = args
        try:
            return await handler(args)
        except (ValidationError, ModelRetry, ToolFailed) as error:
            asked = visit.awaited(call.tool_name, call.tool_call_id)
            visit.refuse(asked or _asked(call), _words(error))
            raise


def _hear(visit: _Visit, response: ModelResponse, others: set[str]) -> None:
    """*others* are the framework's own tools, for output or tool search, which make no steps."""
    for part in response.parts:
        if isinstance(part, NativeToolCallPart):
            witness(visit, Offer(part.tool_name), _asked(part))
    parts = [part for part in response.tool_calls if part.tool_name not in others]
    heard = [read(visit.tools, _asked(part)) for part in parts]
    visit.hear(heard, response.usage.total_tokens)
    for part, asked in zip(parts, heard, strict=True):
        part.tool_name = asked.name
        if asked.repairs:
            part.args = json.dumps(asked.arguments)
        elif asked.name not in visit.tools.tools:
            visit.refuse(asked)


def _asked(part: ToolCallPart | NativeToolCallPart) -> Asked:
    return Asked(part.tool_name, part.args or {}, part.tool_call_id)


class _Toolset(WrapperToolset[Any]):
    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        if visit := _Visit.find():
            visit.tools = visit.offer(offers_of([_parts(t.tool_def) for t in tools.values()]))
            if visit.attachment.unseen and ctx.agent:
                toolsets = ctx.agent.toolsets
                fixed = [each for each in toolsets if isinstance(each, FunctionToolset)]
                complete = len(fixed) == len(toolsets) and not _has_native_tools(ctx)
                names = (name for each in fixed for name in each.tools)
                visit.attachment.check_names(names, complete=complete)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        __tracebackhide__ = True
        if (visit := _Visit.find()) is None:
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)

        def invoke(changed: Changed) -> Any:
            args = tool_args
            if changed is not None:
                try:
                    context = ctx.validation_context
                    args = tool.args_validator.validate_json(json.dumps(changed), context=context)
                except ValidationError as error:
                    raise Declined(_words(error), error, Category.INVALID_PARAMS) from None
            return self.wrapped.call_tool(name, args, ctx, tool)

        sent = visit.sent.pop(ctx.tool_call_id, tool_args)
        offer = Offer.of(*_parts(tool.tool_def))
        return await _Seam(visit, offer, sent, ctx.tool_call_id).arun(invoke)


class _Seam(Seam):
    def explain(self, error: Exception) -> Exception:
        if isinstance(error, ApprovalRequired | CallDeferred):
            return Paused(f"{self.tool.name} was deferred.", error)
        if isinstance(error, ModelRetry | ToolFailed):
            return self.declined(error.message, error, error)
        return error

    def report(self, message: str) -> Any:
        raise ToolFailed(message)


def _parts(tool: ToolDefinition) -> tuple[str, Any, object]:
    return tool.name, tool.parameters_json_schema, tool.annotations and tool.annotations.read_only


def _has_native_tools(ctx: RunContext[Any]) -> bool:
    return bool(ctx.root_capability and ctx.root_capability.get_native_tools())


def _words(error: Exception) -> str:
    if isinstance(error, ValidationError):  # its own text quotes the values, which may be secret
        return " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())
    return str(error)
