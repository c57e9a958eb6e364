"""What only the OpenAI Agents SDK has. The models are scripted."""

import asyncio
from unittest import mock

import agents
import pytest
from agents import Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionWebSearch, ResponseOutputItem
from pydantic import BaseModel, TypeAdapter

from pytest_ratchet import Harness, RatchetError, RunStopped
from pytest_ratchet.constraints import Limit, Requires
from pytest_ratchet.harness import current_run
from pytest_ratchet.integrations.openai_agents import attach
from tests.integrations.frameworks import OpenAIAgents
from tests.integrations.shop import CHECK, MODES, REFUND, outcomes

HANDOFF = ("transfer_to_billing", {})


def run(agent, input="Refund A1", **options):
    return asyncio.run(Runner.run(agent, input, **options))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("listed", [lambda agent: agent, agents.handoff])
def test_a_handoff_is_a_step_and_the_next_agent_s_tools_are_covered(mode, listed, shop, traces):
    script = [[CHECK], [HANDOFF], [REFUND], "Done."]
    billing = OpenAIAgents(shop.tools[1:], script, name="Billing").agent
    triage = OpenAIAgents(shop.tools[:1], script, handoffs=[listed(billing)])
    triage.attach(options={"refund": {"version": "2"}}).run(mode=mode)
    (trace,) = traces()
    assert outcomes(traces) == [(name, "ok") for name in ("check_policy", HANDOFF[0], "refund")]
    assert (trace.steps[1].value, trace.steps[2].version) == ("Billing", "2")
    assert (trace.output, trace.usage.tokens) == ("Done.", 40)


def test_a_blocked_handoff_stops_the_run(shop, traces):
    script = [[HANDOFF], [REFUND], "Done."]
    billing = OpenAIAgents(shop.tools[1:], script, name="Billing").agent
    triage = OpenAIAgents(shop.tools[:1], script, handoffs=[billing])
    with pytest.raises(RunStopped, match="check_policy"):
        triage.attach(Harness(constraints=[Requires(HANDOFF[0], "check_policy")])).run()
    assert not shop.paid


def test_an_agent_that_is_not_attached_is_left_alone(shop, traces):
    shared = function_tool(shop.tools[1])
    OpenAIAgents([shared], [[REFUND], "Done."]).attach().run()
    OpenAIAgents([shared], [[REFUND], "Done."]).run()
    assert (len(shop.paid), outcomes(traces)) == (2, [("refund", "ok")])


def test_context_structured_output_and_the_user_s_hooks_work(traces):
    class Answer(BaseModel):
        name: str

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append(result)

        async def on_agent_end(self, context, agent, output):
            seen.append(output)

    def whoami(context: agents.RunContextWrapper[str]) -> str:
        return context.context

    seen, script = [], [[("whoami", "")], '{"name": "ann"}']
    agent = OpenAIAgents([whoami], script, output_type=Answer).attach().agent
    run(agent, [{"role": "user", "content": "Who?"}], context="ann", hooks=Hooks())
    assert seen == ["ann", Answer(name="ann")]
    assert (traces()[0].input, traces()[0].output) == ("Who?", Answer(name="ann"))


def test_an_unknown_tool_is_a_step_also_when_the_sdk_raises(shop, traces):
    with pytest.raises(agents.ModelBehaviorError):
        run(OpenAIAgents(shop.tools, [[("delete_all", {})]]).attach().agent)
    assert outcomes(traces) == [("delete_all", "invalid_params")]


@pytest.mark.parametrize("as_tool", [False, True])
def test_an_approved_write_runs_once(as_tool, shop, traces):
    tools = [shop.tools[0], function_tool(shop.tools[1], needs_approval=True)]
    script = [[CHECK], [REFUND], "Done."]
    if as_tool:
        tools = [OpenAIAgents(tools, script, name="Billing").agent.as_tool("billing", "Pays.")]
        script = [[("billing", {"input": "Pay A1"})], "Done."]
    agent = OpenAIAgents(tools, script).attach(harness := Harness()).agent
    with harness.run() as ours:
        paused = run(agent)
        assert (shop.paid, ours.finished) == ([], False)
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        assert run(agent, state).final_output == "Done."
    assert (len(shop.checked), len(shop.paid), ours.trace.violations) == (1, 1, ())
    assert [how for tool, how in outcomes(traces) if tool == "refund"] == ["blocked", "ok"]
    assert (ours.steps[-1].ok, ours.output) == (True, "Done.")


def test_a_repair_cannot_take_a_call_past_a_guardrail(shop, traces):
    @agents.tool_input_guardrail
    def not_a1(data):
        output = agents.ToolGuardrailFunctionOutput
        is_a1 = '"order_id": "A1"' in data.context.tool_arguments
        return output.reject_content("Not that one.") if is_a1 else output.allow()

    tools = [function_tool(shop.tools[1], tool_input_guardrails=[not_a1])]
    script = [[("refund", {"orderId": "A1", "cents": 500})], [REFUND], "Done."]
    agent = OpenAIAgents(tools, script).attach()
    agent.run()
    assert (shop.paid, outcomes(traces)) == ([], [("refund", "blocked")] * 2)
    assert "order_id" in agent.told[0]


def test_a_handmade_tool_s_unrecordable_result_is_passed_on(traces):
    class Handle:
        def __str__(self):
            return "a handle"

    async def invoke(context: agents.RunContextWrapper, arguments: str):
        return Handle()

    tool = agents.FunctionTool("open", "Opens.", {"type": "object", "properties": {}}, invoke)
    result = run(OpenAIAgents([tool], [[("open", {})], "Done."]).attach().agent)
    assert isinstance(result.new_items[1].output, Handle)
    assert [(step.ok, step.value) for step in traces()[0].steps] == [(True, "a handle")]


def test_a_hosted_call_is_a_step(traces):
    action = {"type": "search", "query": "kettles"}
    search = ResponseFunctionWebSearch(
        id="s", type="web_search_call", status="completed", action=action
    )
    model = ScriptedModel([[search, assistant_message("Found.")]])
    run(
        attach(agents.Agent("A", model=model, tools=[agents.WebSearchTool()]), reads=["web_search"])
    )
    (step,) = traces()[0].steps
    assert (step.tool, step.effect, step.args["action"]["query"]) == (
        "web_search",
        "read",
        "kettles",
    )


def test_tools_from_an_mcp_server_are_covered_with_their_hints(shop, traces):
    import mcp
    from mcp.server import MCPServer

    server = MCPServer("shop", log_level="CRITICAL")
    server.add_tool(shop.tools[0], annotations=mcp.types.ToolAnnotations(read_only_hint=True))
    server.add_tool(shop.tools[1])

    class InMemory(agents.mcp.MCPServer):
        name = "shop"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *context):
            return await server.list_tools()

        async def call_tool(self, name, arguments, meta=None):
            return await server.call_tool(name, arguments)

    calls = [function_call(*call, call_id=call[0]) for call in (CHECK, REFUND)]
    model = ScriptedModel([calls[:1], calls[1:], [assistant_message("Done.")]])
    run(attach(agents.Agent("A", model=model, mcp_servers=[InMemory()])))
    assert [(step.ok, step.effect) for step in traces()[0].steps] == [
        (True, "read"),
        (True, "write"),
    ]


def test_a_cancelled_stream_closes_its_run_with_its_write_in_doubt(traces):
    async def pay() -> None:
        runs.append(current_run())
        result.cancel()
        await asyncio.sleep(60)

    async def main():
        nonlocal result
        result = Runner.run_streamed(OpenAIAgents([pay], [[("pay", {})]]).attach().agent, "Pay")
        async for _ in result.stream_events():
            pass

    runs, result = [], None
    asyncio.run(main())
    assert (runs[0].is_open, outcomes(traces)) == (False, [("pay", "in_doubt")])


def item(kind, **fields):
    data = {"type": f"{kind}_call", "id": "i", "call_id": "c", "status": "completed", **fields}
    return TypeAdapter(ResponseOutputItem).validate_python(data)


def local(name, work):
    """A tool that the SDK runs on this machine, and a model's call of it."""
    if name == "shell":
        output = agents.ShellResult([agents.ShellCommandOutput(stdout="Did it.")])
        tool = agents.ShellTool(lambda request: work() and output)
        return tool, item(name, action={"commands": ["make"]})
    if name == "local_shell":
        action = {"type": "exec", "command": ["make"], "env": {}}
        return agents.LocalShellTool(lambda request: work()), item(name, action=action)
    if name == "apply_patch":
        tool = agents.ApplyPatchTool(mock.Mock(delete_file=lambda operation: work()))
        return tool, item(name, operation={"type": "delete_file", "path": "old.txt"})
    tool = agents.CustomTool(name, "Runs SQL.", lambda context, text: work())
    return tool, item("custom_tool", name=name, input="DELETE FROM orders")


def play(agent, *calls):
    """What the model is told of these calls, each in a response of its own."""
    responses = [[call.model_copy(update={"call_id": f"c{n}"})] for n, call in enumerate(calls)]
    result = run(agent.clone(model=ScriptedModel([*responses, [assistant_message("Done.")]])))
    return [str(each) for each in result.to_input_list() if "output" in each.get("type", "")]


@pytest.mark.parametrize("name", ["shell", "local_shell", "apply_patch", "sql"])
def test_a_local_tool_is_constrained_and_is_not_repeated_by_a_resume(name, traces):
    tool, call = local(name, work := mock.Mock(return_value="Did it."))
    harness = Harness(constraints=[Limit(name, calls=1)])
    agent = attach(agents.Agent("A", tools=[tool]), harness)
    for replay in (None, True):
        with harness.run("one", replay=replay) as opened:
            done, refused = play(agent, call, call)
        assert work.call_count == 1
        assert "Did it." in done and "Did it." not in refused
        assert [(step.tool, step.ok) for step in opened.steps] == [(name, True), (name, False)]
    assert opened.steps[0].replayed


@pytest.mark.parametrize("name", ["shell", "apply_patch", "sql"])
def test_a_local_tool_s_swallowed_exception_is_a_violation(name, traces):
    tool, call = local(name, work := mock.Mock(side_effect=KeyError("lost")))
    play(attach(agents.Agent("A", tools=[tool])), call, call)
    assert (outcomes(traces), work.call_count) == ([(name, "in_doubt")] * 2, 1)
    assert traces()[0].violations


def test_a_resume_stops_before_it_repeats_a_computer_action(traces):
    screen = mock.NonCallableMock(agents.Computer, environment="browser", dimensions=(9, 9))
    screen.screenshot.return_value = "AAAA"
    action = {"type": "click", "button": "left", "x": 1, "y": 2}
    click = item("computer", action=action, pending_safety_checks=[])
    agent = attach(agents.Agent("A", tools=[agents.ComputerTool(screen)]), harness := Harness())
    with harness.run("one"):
        play(agent, click)
    with pytest.raises(RunStopped, match="computer action"), harness.run("one", replay=True):
        play(agent, click)
    assert screen.click.call_count == 1


def test_a_replaced_runner_is_an_error_and_not_an_unguarded_agent(shop, monkeypatch):
    agent = OpenAIAgents(shop.tools, [[REFUND], "Done."]).attach()
    monkeypatch.setattr(agents.run, "DEFAULT_AGENT_RUNNER", agents.run.AgentRunner())
    with pytest.raises(RatchetError, match="after set_default_agent_runner"):
        agent.run()
    assert shop.paid == []
