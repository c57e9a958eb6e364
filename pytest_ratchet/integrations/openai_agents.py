"""Agents of the OpenAI Agents SDK under the harness."""

import asyncio
import functools
from collections.abc import Iterator
from contextlib import ExitStack
from types import MethodType
from typing import Any, TypeVar, Unpack

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness
from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.integrations.attached import extra
from pytest_ratchet.integrations.attached.attachment import Attachment, Settings
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.seam import witness
from pytest_ratchet.integrations.attached.values import last_user_message
from pytest_ratchet.integrations.attached.visit import Asked, Visit
from pytest_ratchet.trace.messages import read_message
from pytest_ratchet.trace.transcript import Call, parsed

with extra("openai-agents"):
    from agents import Agent, FunctionTool, Handoff, ModelResponse, RunState
    from agents.lifecycle import RunHooksBase
    from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

    from pytest_ratchet.integrations.attached import function_tool, local_tools

A = TypeVar("A", bound=Agent[Any])
_LOCAL = ("shell_call", "local_shell_call", "apply_patch_call", "custom_tool_call")


def attach(agent: A, harness: Harness | None = None, **settings: Unpack[Settings]) -> A:
    """Put an agent's tools under a harness and its runs into the baseline, and return the agent.

    The agents that it hands off to, or calls as tools, are part of its runs. Attaching it again
    replaces the harness and the settings.
    """
    if not isinstance(agent, Agent):
        raise RatchetError(f"attach() takes an OpenAI Agents Agent, not {type(agent).__name__}.")
    function_tool.check_release()
    attachment, team = Attachment(harness, **settings), list(_team(agent, set()))
    members = [member for member in team if member]
    tools = [tool for member in members for tool in member.tools]
    names = [tool.qualified_name for tool in tools if isinstance(tool, FunctionTool)]
    complete = len(names) == len(tools) and all(each and not each.mcp_servers for each in team)
    names += (name for member in members for name in _handoffs(member))
    attachment.check_names(names, complete=complete)
    for member in members:
        _watch(member)
    vars(agent)["_ratchet"] = attachment
    # No hook of an agent's sees a run fail, so only the runner can open and close one.
    if not isinstance(runner := get_default_agent_runner(), _Runner):
        set_default_agent_runner(_Runner(runner))
    return agent


class _Visit(Visit):
    def __init__(self, attachment: Attachment, input: Any) -> None:
        super().__init__(
            attachment, None if isinstance(input, RunState) else last_user_message(input)
        )
        self.tools: dict[int, Snapshot] = {}
        """What each agent was last offered, by its id."""

    def end(self, result: Any) -> None:
        if result.interruptions:
            self.paused = True
            self.finish()
        self.check_stopped()


class _Runner(AgentRunner):
    """Leaves every agent that is not attached to the runner that it took the place of."""

    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        if (visit := _visit(starting_agent, input, options)) is None:
            return await self._inner.run(starting_agent, input, **options)
        async with visit:
            with visit.current():
                visit.end(result := await self._inner.run(starting_agent, input, **options))
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        if (visit := _visit(starting_agent, input, options)) is None:
            return self._inner.run_sync(starting_agent, input, **options)
        with visit, visit.current():
            visit.end(result := self._inner.run_sync(starting_agent, input, **options))
        return result

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        if (visit := _visit(starting_agent, input, options)) is None:
            return self._inner.run_streamed(starting_agent, input, **options)
        with ExitStack() as starting, visit.current():
            starting.enter_context(visit)
            result = self._inner.run_streamed(starting_agent, input, **options)
            assert result.run_loop_task
            result.run_loop_task.add_done_callback(functools.partial(_close, visit, result))
            starting.pop_all()
        return result


def _visit(agent: Agent[Any], input: Any, options: dict[str, Any]) -> _Visit | None:
    outer = _Visit.find()
    attachment = vars(agent).get("_ratchet") or (outer.attachment if outer else None)
    hooks = options.get("hooks") or RunHooksBase()
    if attachment is None or not isinstance(hooks, RunHooksBase):  # the SDK says what is wrong
        return None
    visit = _Visit(attachment, input)
    options["hooks"] = _Hooks(visit, hooks)
    return visit


def _close(visit: _Visit, result: Any, task: asyncio.Task[Any]) -> None:
    error = asyncio.CancelledError() if task.cancelled() else task.exception()
    try:
        if error is None and not visit.run.stopped:
            visit.end(result)
    finally:
        visit.__exit__(None, error, None)


class _Hooks(RunHooksBase[Any, Any]):
    def __init__(self, visit: _Visit, inner: RunHooksBase[Any, Any]) -> None:
        self._visit, self._inner = visit, inner
        vars(self).update(on_tool_start=inner.on_tool_start, on_tool_end=inner.on_tool_end)

    async def on_agent_start(self, context: Any, agent: Any) -> None:
        _watch(agent)
        await self._inner.on_agent_start(context, agent)

    async def on_llm_start(self, context: Any, agent: Any, *request: Any) -> None:
        self._visit.check_stopped()
        await self._inner.on_llm_start(context, agent, *request)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        _hear(self._visit, self._visit.tools.get(id(agent), Snapshot()), response)
        await self._inner.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        targets = _handoffs(from_agent)
        for name in sorted(targets, key=lambda name: targets[name] != to_agent.name):
            if asked := self._visit.awaited(name, None):
                witness(self._visit, Offer(name, read_only=True), asked, to_agent.name)
                break
        await self._inner.on_handoff(context, from_agent, to_agent)

    async def on_agent_end(self, context: Any, agent: Any, output: Any) -> None:
        await self._inner.on_agent_end(context, agent, output)
        self._visit.finish(output)


def _hear(visit: _Visit, tools: Snapshot, response: ModelResponse) -> None:
    calls = []
    for item in response.output:
        if item.type == "function_call":
            calls.append(Asked(_name(item), item.arguments or "{}", item.call_id))
        elif item.type.endswith("_call"):
            asked = _built_in(item)
            if item.type in _LOCAL and asked.name in tools.tools:
                calls.append(asked)
            elif witness(visit, Offer(asked.name), asked).replayed and item.type == "computer_call":
                visit.run.stop("The run cannot resume: it would repeat a computer action.")
    visit.hear(calls, response.usage.total_tokens)
    for asked in calls:
        if asked.name not in tools.tools:
            visit.refuse(asked, f"Tool {asked.name} was not found.")


def _built_in(item: Any) -> Asked:
    """A call of any tool but a function."""
    read = read_message(item.model_dump(mode="json", exclude_none=True))
    call = next(each for each in read if isinstance(each, Call))
    sent = call.arguments if item.type == "custom_tool_call" else parsed(call.arguments)
    return Asked(call.name, sent if isinstance(sent, dict) else {"input": call.arguments}, call.id)


def _name(item: Any) -> str:
    return f"{item.namespace}.{item.name}" if item.namespace not in (None, item.name) else item.name


def _team(agent: Agent[Any] | None, seen: set[int]) -> Iterator[Agent[Any] | None]:
    """An agent and all that it can reach. None stands for one that is chosen as it runs."""
    if id(agent) not in seen:
        seen.add(id(agent))
        yield agent
        for each in agent.handoffs if agent else ():
            target: Any = each
            if isinstance(each, Handoff):
                target = (reference := getattr(each, "_agent_ref", None)) and reference()
            yield from _team(target, seen)
        for tool in agent.tools if agent else ():
            if inner := getattr(tool, "_agent_instance", None):
                yield from _team(inner, seen)


def _handoffs(agent: Agent[Any]) -> dict[str, str]:
    """The name of the agent behind each handoff's tool name."""
    return dict(
        (each.tool_name, each.agent_name)
        if isinstance(each, Handoff)
        else (Handoff.default_tool_name(each), each.name)
        for each in agent.handoffs
    )


def _watch(agent: Agent[Any]) -> None:
    if "get_all_tools" not in vars(agent):
        vars(agent).update(get_all_tools=MethodType(_tools, agent), clone=MethodType(_clone, agent))


async def _tools(agent: Agent[Any], context: Any) -> list[Any]:
    """Wrap each tool as the agent lists it, since those from MCP are new in every turn."""
    tools = await type(agent).get_all_tools(agent, context)
    if visit := _Visit.find():
        offers = [
            function_tool.wrap(tool, _Visit)
            if isinstance(tool, FunctionTool)
            else local_tools.wrap(tool, _Visit)
            for tool in tools
        ]
        if agent.handoffs:
            offers += (Offer(name, read_only=True) for name in _handoffs(agent))
        visit.tools[id(agent)] = visit.offer(tuple(filter(None, offers)))
    elif "_ratchet" in vars(agent) and not isinstance(get_default_agent_runner(), _Runner):
        raise RatchetError(
            f"The SDK's default runner was replaced, so {agent.name} would run with no harness. "
            "Call attach() after set_default_agent_runner()."
        )
    return tools


def _clone(agent: Agent[Any], **changes: Any) -> Agent[Any]:
    """A clone, often with a test's model, is attached as its original is."""
    _watch(clone := type(agent).clone(agent, **changes))
    if attachment := vars(agent).get("_ratchet"):
        vars(clone)["_ratchet"] = attachment
    return clone
