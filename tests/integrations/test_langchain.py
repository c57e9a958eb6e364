"""What only LangChain and LangGraph have. The models are scripted."""

import asyncio
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import InjectedState, ToolException, ToolRuntime, tool
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel, field_validator

from pytest_ratchet import Harness, RatchetError
from pytest_ratchet.harness import current_run
from pytest_ratchet.integrations.langchain import attach
from tests.integrations.frameworks import Chat, LangChain, LangGraph
from tests.integrations.shop import CHECK, REFUND, STORY, outcomes

ASK = {"messages": "Refund A1"}
THREAD = {"configurable": {"thread_id": "1"}}


def test_injected_arguments_reach_the_tool_and_not_the_step(traces):
    def count(size: int, state: Annotated[dict, InjectedState], runtime: ToolRuntime) -> str:
        return f"{size} {len(state['messages'])} {runtime.tool_call_id}"

    agent = LangChain([count], [[("count", {"size": "1", "state": {"messages": []}})], "Done."])
    agent.attach().run()
    assert (agent.told, traces()[0].steps[0].args) == (["1 2 call_0_0"], {"size": 1})


def test_structured_output_is_the_output_and_not_a_step(shop, traces):
    class Refund(BaseModel):
        order_id: str
        cents: int

    script = [[CHECK], [("Refund", REFUND[1])]]
    LangChain(shop.tools, script, response_format=ToolStrategy(Refund)).attach().run()
    assert (outcomes(traces), traces()[0].output) == ([("check_policy", "ok")], Refund(**REFUND[1]))


def test_an_interrupt_in_a_write_leaves_no_doubt(traces):
    paid = []

    def pay(cents: int) -> None:
        paid.append((cents, interrupt("Sure?")))

    script, harness = [[("pay", {"cents": 1})], "Done."], Harness()
    graph = LangGraph([pay], script, checkpointer=InMemorySaver()).attach(harness).agent
    with harness.run() as run:
        assert graph.invoke(ASK, THREAD)["__interrupt__"][0].value == "Sure?"
        assert not run.finished
        graph.invoke(Command(resume="yes"), THREAD)
    assert outcomes(traces) == [("pay", "blocked"), ("pay", "ok")]
    assert (paid, run.output, run.trace.violations) == ([(1, "yes")], "Done.", ())


def test_a_person_approves_the_repaired_calls_and_they_stay_one_turn(shop, traces):
    script = [[("refund", {"orderId": "A1", "cents": 500}), CHECK], "Done."]
    options = {"middleware": [HumanInTheLoopMiddleware({"refund": True})]}
    graph = LangChain(shop.tools, script, checkpointer=InMemorySaver(), **options).attach().agent
    (asked,) = graph.invoke(ASK, THREAD)["__interrupt__"][0].value["action_requests"]
    assert (asked["args"], shop.paid) == (REFUND[1], [])
    graph.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    paused, resumed = traces()
    assert ([step.ok for step in paused.steps], paused.finished) == ([False, False], False)
    assert [step.ok for step in resumed.steps] == [True, True]
    assert len({step.turn for step in resumed.steps}) == 1


def test_retry_middleware_cannot_repeat_a_write(shop, traces):
    shop.failures = [RuntimeError("lost")]
    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    LangChain(shop.tools, [[REFUND], "Done."], middleware=[retry]).attach().run()
    assert len(shop.paid) == 1
    assert traces()[0].violations == ("RuntimeError: lost",)


def test_a_tool_exception_and_a_validator_s_refusal_leave_no_doubt(shop, traces):
    class Arguments(BaseModel):
        order_id: str
        cents: int

        @field_validator("cents")
        @classmethod
        def even(cls, cents):
            if cents % 2:
                raise ValueError("must be even")
            return cents

    shop.failures = [ToolException("Declined.")]
    refund = tool(shop.tools[1], description="Pays.", args_schema=Arguments)
    refund.handle_tool_error = True
    script = [[("refund", REFUND[1] | {"cents": 1})], [REFUND], [REFUND], "Done."]
    agent = LangChain([refund], script).attach()
    agent.run()
    assert [how for _, how in outcomes(traces)] == ["invalid_params", "tool_internal", "ok"]
    assert ("must be even" in agent.told[0], agent.told[1]) == (True, "Declined.")


def test_an_artifact_is_kept_and_replayed(traces):
    @tool(response_format="content_and_artifact", description="Draws.")
    def chart():
        return "drawn", {"points": [1, 2]}

    graph = LangChain([chart], [[("chart", {})], "Done."]).attach(harness := Harness()).agent
    for replay in (None, True):
        with harness.run("one", replay=replay) as run:
            message = graph.invoke(ASK)["messages"][2]
        assert (message.content, message.artifact) == ("drawn", {"points": [1, 2]})
    assert run.steps[0].replayed


@pytest.mark.parametrize("goto", ["billing", [Send("billing", {"messages": ["Pay"]})]])
def test_a_handoff_by_command_is_followed_and_replayed(goto, shop, traces):
    def transfer(runtime: ToolRuntime) -> Command:
        said = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], said]}
        return Command(goto=goto, update=update, graph=Command.PARENT)

    script = [[REFUND], "Done."] if isinstance(goto, list) else [[], [REFUND], "Done."]
    team = StateGraph(MessagesState).add_edge(START, "triage")
    team.add_node("triage", LangChain([transfer], [[("transfer", {})]]).agent)
    team.add_node("billing", LangChain(shop.tools, script).agent)
    graph = attach(team.compile(), harness := Harness())
    for replay in (None, True):
        with harness.run("one", replay=replay) as run:
            graph.invoke(ASK)
        assert [(s.tool, s.ok) for s in run.steps] == [("transfer", True), ("refund", True)]
        assert (run.output, run.usage.tokens, len(shop.paid)) == ("Done.", 30, 1)


def test_an_attached_subgraph_is_counted_once(shop, traces):
    team = StateGraph(MessagesState).add_edge(START, "agent")
    team.add_node("agent", LangChain(shop.tools, STORY).attach().agent)
    attach(team.compile()).invoke(ASK)
    assert [(len(trace.steps), trace.usage.tokens) for trace in traces()] == [(2, 30)]


def test_copies_batches_and_event_streams_are_attached_too(shop, traces):
    graph = LangChain(shop.tools, STORY).attach().agent.with_config(tags=["copy"])

    async def events():
        return [event async for event in graph.astream_events(ASK)]

    graph.batch([ASK, ASK])
    assert asyncio.run(events())
    assert [(len(trace.steps), trace.output) for trace in traces()] == [(2, "Refunded.")] * 3


def test_interleaved_streams_stay_apart_and_an_abandoned_one_closes(shop, traces):
    graph = LangChain(shop.tools, STORY).attach().agent
    first, second, third = (graph.stream(ASK) for _ in range(3))
    for _ in zip(first, second, strict=True):
        assert current_run() is None
    next(third)
    third.close()
    assert [(len(t.steps), t.finished) for t in traces()] == [(2, True), (2, True), (0, False)]


def test_calls_from_no_chat_model_make_one_turn(shop, traces):
    calls = [{"name": name, "args": args, "id": name} for name, args in (CHECK, REFUND)]
    graph = StateGraph(MessagesState).add_edge(START, "tools")
    graph.add_node("tools", ToolNode(LangChain([], []).tools(shop.tools)).with_retry())
    graph = attach(graph.compile())
    graph.invoke({"messages": [AIMessage("", tool_calls=calls)]}, {"max_concurrency": 1})
    assert [step.turn for step in traces()[0].steps] == [0, 0]


def test_a_graph_with_no_tool_node_is_refused():
    graph = StateGraph(MessagesState).add_edge(START, "talk").add_node("talk", lambda state: {})
    with pytest.raises(RatchetError, match="no ToolNode"):
        attach(graph.compile())


def test_a_call_that_arrives_in_chunks_is_repaired(shop, traces):
    class Chunked(Chat):
        def _stream(self, messages, *args, **options):
            pieces = ['{"orderId": "A1",', ' "cents": "500"}'] if len(messages) == 1 else []
            for piece, name in zip(pieces, ["refund", None], strict=False):
                chunk = {"name": name, "args": piece, "id": name, "index": 0}
                yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[chunk]))
            yield ChatGenerationChunk(message=AIMessageChunk("" if pieces else "Done."))

    graph = attach(
        create_agent(Chunked(framework=LangChain([], [])), LangChain([], []).tools(shop.tools))
    )
    chunks = [chunk for chunk, _ in graph.stream(ASK, stream_mode="messages")]
    assert any(isinstance(chunk, AIMessageChunk) for chunk in chunks)
    assert (shop.paid, traces()[0].output) == ([("A1", 500)], "Done.")


def test_a_release_that_moves_the_seam_is_refused(shop, monkeypatch):
    monkeypatch.delattr("langgraph.prebuilt.ToolNode._execute_tool_async")
    with pytest.raises(
        RatchetError, match=r"needs ToolNode\._execute_tool_async, and this release"
    ):
        LangChain(shop.tools, []).attach()
