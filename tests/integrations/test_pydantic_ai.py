"""What only pydantic-ai has. The model is scripted."""

import asyncio
from decimal import Decimal

import pytest
from pydantic import BaseModel, field_validator
from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    Tool,
    ToolReturn,
    UnexpectedModelBehavior,
)
from pydantic_ai.messages import ModelResponse, NativeToolCallPart, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import FunctionToolset

from pytest_ratchet import Harness
from pytest_ratchet.harness import current_run
from tests.integrations.frameworks import PydanticAI
from tests.integrations.shop import CHECK, REFUND, STORY, outcomes


def test_a_tool_gets_its_context_and_typed_arguments(traces):
    def pay(ctx: RunContext[str], amount: Decimal) -> str:
        return f"{ctx.deps} {amount!r}"

    agent = PydanticAI([pay], [[("pay", {"amount": "1.10"})], "Done."]).attach()
    agent.agent.run_sync("Pay", deps="ann")
    assert agent.told == ["ann Decimal('1.10')"]
    assert traces()[0].steps[0].args == {"amount": "1.10"}


def test_structured_output_is_the_output_and_not_a_step(shop, traces):
    class Answer(BaseModel):
        cents: int

    script = [[REFUND], [("final_result", {"cents": 500})]]
    assert PydanticAI(shop.tools, script, output_type=Answer).attach().run() == Answer(cents=500)
    assert (outcomes(traces), traces()[0].output) == ([("refund", "ok")], Answer(cents=500))


def test_model_retry_leaves_no_doubt_and_still_counts(shop, traces):
    shop.failures = [ModelRetry("Try again.")]
    agent = PydanticAI(shop.tools, [[REFUND], [REFUND], "Done."]).attach()
    agent.run()
    assert outcomes(traces) == [("refund", "tool_internal"), ("refund", "ok")]
    shop.failures = [ModelRetry("Try again.")] * 2
    with pytest.raises(UnexpectedModelBehavior, match="exceeded max retries"):
        agent.run()


def test_the_framework_s_own_timeout_leaves_a_write_in_doubt(traces):
    async def pay() -> None:
        await asyncio.sleep(60)

    PydanticAI([Tool(pay, timeout=0.01)], [[("pay", {})], [("pay", {})], "Done."]).attach().run()
    assert outcomes(traces) == [("pay", "in_doubt")] * 2
    assert [step.attempts for step in traces()[0].steps] == [1, 0]


def test_a_validator_s_refusal_is_a_step(traces):
    class Order(BaseModel):
        order_id: str

        @field_validator("order_id")
        @classmethod
        def known(cls, order_id):
            raise ValueError("no such order")

    def cancel(order: Order) -> None: ...

    PydanticAI([cancel], [[("cancel", {"order_id": "Z"})], "Done."]).attach().run()
    assert outcomes(traces) == [("cancel", "invalid_params")]
    assert "no such order" in traces()[0].steps[0].message


@pytest.mark.parametrize("asked_by", ["declaration", "tool"])
@pytest.mark.parametrize("replay", [False, None])
def test_an_approved_write_runs_once(asked_by, replay, traces):
    paid = []

    def pay(ctx: RunContext, cents: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        paid.append(cents)
        return "Paid."

    tools = [Tool(pay, requires_approval=asked_by == "declaration")]
    script, harness = [[("functions.pay", {"Cents": "5"})], "Done."], Harness()
    options = {"pay": {"fallback": lambda cents: paid.append("by fallback")}}
    agent = PydanticAI(tools, script, output_type=[str, DeferredToolRequests])
    agent = agent.attach(harness, options=options).agent
    with pytest.raises(SystemExit), harness.run("chat") as run:
        first = agent.run_sync("Pay")
        raise SystemExit
    (call,) = first.output.approvals
    assert (call.tool_name, call.args_as_dict()) == ("pay", {"cents": 5})
    assert (outcomes(traces), run.finished, run.trace.violations) == (
        [("pay", "blocked")],
        False,
        (),
    )
    approved = first.output.build_results(approve_all=True)
    with harness.run("chat", replay=replay) as run:
        agent.run_sync(message_history=first.all_messages(), deferred_tool_results=approved)
    assert (paid, run.steps[-1].ok, run.output) == ([5], True, "Done.")


def test_a_rich_return_is_kept_and_replayed(traces):
    def chart() -> ToolReturn:
        return ToolReturn("drawn", content=["Here it is."], metadata={"points": 3})

    agent = PydanticAI([chart], [[("chart", {})], "Done."]).attach(harness := Harness()).agent
    for replay in (None, True):
        with harness.run("one", replay=replay) as run:
            returned, shown = agent.run_sync("Draw").all_messages()[2].parts
        assert (returned.metadata, shown.content) == ({"points": 3}, ["Here it is."])
    assert run.steps[0].replayed


def test_tools_that_come_later_are_covered_and_hints_make_reads(shop, traces):
    agent = PydanticAI([], STORY).attach().agent
    agent.tool_plain(shop.tools[1])
    hinted = Tool(shop.tools[0], annotations=ToolAnnotations(read_only=True))
    agent.run_sync("Refund", toolsets=[FunctionToolset([hinted])])
    assert [(step.tool, step.effect) for step in traces()[0].steps] == [
        ("check_policy", "read"),
        ("refund", "write"),
    ]


def test_a_provider_s_own_call_is_a_step(shop, traces):
    search = NativeToolCallPart("web_search", {"query": "kettles"})
    model = FunctionModel(lambda messages, info: ModelResponse([search, TextPart("Found.")]))
    PydanticAI([], []).attach().agent.run_sync("Look", model=model)
    assert [(s.tool, s.args) for s in traces()[0].steps] == [("web_search", {"query": "kettles"})]


def test_attaching_again_does_not_double_a_step(shop, traces):
    PydanticAI(shop.tools, [[CHECK], "Done."]).attach().attach(reads=["check_policy"]).run()
    assert [step.effect for trace in traces() for step in trace.steps] == ["read"]


def test_the_framework_s_tool_search_is_not_an_unknown_tool(shop, traces):
    script = [[("search_tools", {"queries": ["refund"]})], [REFUND], "Done."]
    PydanticAI([Tool(shop.tools[1], defer_loading=True)], script).attach().run()
    assert (outcomes(traces), len(shop.paid)) == ([("refund", "ok")], 1)


def test_a_run_that_is_left_early_is_closed(shop, traces):
    agent = PydanticAI(shop.tools, STORY).attach().agent

    async def main():
        async with agent.iter("Refund") as nodes:
            async for _ in nodes:
                run = current_run()
                break
        return run, current_run()

    inside, after = asyncio.run(main())
    assert (inside.is_open, inside.finished, after) == (False, False, None)


def test_an_override_of_capabilities_keeps_the_harness(shop, traces):
    agent = PydanticAI(shop.tools, [[REFUND], "Done."]).attach()
    for capabilities in ([], agent.agent.root_capability.capabilities):
        with agent.agent.override(capabilities=capabilities):
            agent.run()
    assert outcomes(traces) == [("refund", "ok")] * 2
