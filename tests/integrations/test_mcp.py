"""What only MCP has, over a real client and server."""

import asyncio
import sys
from typing import Annotated

import pytest
from mcp import Client, StdioServerParameters, types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Context, Elicit, Image, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

from pytest_ratchet import Harness, RatchetError
from pytest_ratchet.integrations.mcp import attach
from tests.integrations.frameworks import McpClient, McpServer
from tests.integrations.shop import CHECK, REFUND, STORY, outcomes
from tests.project import Project

either_side = pytest.mark.parametrize("side", [McpClient, McpServer])


def call(client, *calls):
    async def main():
        async with client:
            return [await client.call_tool(*each) for each in calls]

    return asyncio.run(main())


@either_side
def test_effects_come_from_hints_unless_the_user_says(side, shop, traces):
    agent, hint = side([], STORY), types.ToolAnnotations(read_only_hint=True)
    for function in shop.tools:
        agent.server.add_tool(function, annotations=hint)
    call(agent.attach(options={"refund": {"effect": "write"}}).client(), CHECK, REFUND)
    assert [step.effect for trace in traces() for step in trace.steps] == ["read", "write"]


@pytest.mark.parametrize(("side", "sizes"), [(McpClient, [2]), (McpServer, [1, 1])])
def test_a_connection_is_a_run_and_so_is_a_call_to_a_server(side, sizes, shop, traces):
    side(shop.tools, STORY).attach().run()
    assert [len(trace.steps) for trace in traces()] == sizes
    assert all(trace.finished for trace in traces())


def test_a_call_with_both_sides_attached_is_one_step(shop, traces):
    call(attach(McpServer(shop.tools, []).attach().client()), REFUND)
    assert (outcomes(traces), len(shop.paid)) == ([("refund", "ok")], 1)


@either_side
def test_results_are_kept_and_replayed(side, traces):
    class Point(BaseModel):
        x: int

    async def chart(context: Context):
        await context.report_progress(1)
        return ["drawn", Image(data=b"png", format="png")]

    def point() -> Point:
        return Point(x=1)

    def digits() -> str:
        return "12"

    def many() -> list[int]:
        return [1, 2]

    def nothing() -> None: ...

    functions = [chart, point, digits, many, nothing]
    calls, agent = [(function.__name__, {}) for function in functions], side(functions, [])
    plain = call(agent.client(), *calls)
    agent.attach(harness := Harness())
    with harness.run("one"):
        assert call(agent.client(), *calls) == plain
    with harness.run("one", replay=True) as run:
        replayed = call(agent.client(), *calls)
    assert [step.replayed for step in run.steps] == [True] * 5
    assert [step.value for step in run.steps[1:3]] == [{"x": 1}, "12"]
    assert [r.structured_content for r in replayed] == [r.structured_content for r in plain]
    assert replayed[0].content == plain[0].content


@either_side
def test_a_write_that_asks_for_input_runs_once(side, traces):
    class Sure(BaseModel):
        sure: bool

    def ask() -> Elicit[Sure]:
        return Elicit("Sure?", Sure)

    def pay(answer: Annotated[Sure, Resolve(ask)]) -> str:
        paid.append(answer.sure)
        return "Paid."

    async def agree(context, params):
        return types.ElicitResult(action="accept", content={"sure": True})

    paid, client = [], side([pay], []).attach().client()
    client.elicitation_callback = agree
    assert call(client, ("pay", {}))[0].content[0].text == "Paid."
    assert (paid, outcomes(traces)) == ([True], [("pay", "blocked"), ("pay", "ok")])


@pytest.mark.parametrize(
    ("side", "expected"), [(McpClient, ["in_doubt"] * 2), (McpServer, ["tool_internal", "ok"])]
)
def test_only_a_server_can_tell_a_refusal_from_a_crash(side, expected, shop, traces):
    shop.failures = [ToolError("Declined.")]
    first, _ = call(side(shop.tools, []).attach().client(), REFUND, REFUND)
    assert (first.is_error, "Declined." in first.content[0].text) == (True, True)
    assert [how for _, how in outcomes(traces)] == expected


@either_side
def test_the_user_s_middleware_sees_the_repaired_call(side, shop, traces):
    async def watch(message, send):
        if message.method == "tools/call":
            seen.append(message.params["arguments"])
        return await send(message)

    seen, server = [], McpServer(shop.tools, []).server
    client = Client(server, middleware=[watch] * (side is McpClient))
    server.middleware.extend([watch] * (side is McpServer))
    attach(client if side is McpClient else server)
    call(client, ("refund", {"orderId": "A1", "cents": "500"}))
    assert seen == [REFUND[1]]


@either_side
def test_a_low_level_server_with_pages_and_an_odd_schema(side, traces):
    async def list_tools(context, params):
        if params and params.cursor:
            schema = {"type": "object", "properties": {"a": {"required": True}}}
            return types.ListToolsResult(tools=[types.Tool(name="odd", input_schema=schema)])
        return types.ListToolsResult(tools=[], next_cursor="2")

    async def call_tool(context, params):
        return types.CallToolResult(content=[types.TextContent(text="Done.")])

    client = Client(server := Server("low", on_list_tools=list_tools, on_call_tool=call_tool))
    attach(client if side is McpClient else server)
    call(client, ("odd", {"a": 1}))
    assert [(step.args, step.value) for step in traces()[0].steps] == [({"a": 1}, "Done.")]


def test_a_write_whose_server_dies_is_in_doubt(traces, tmp_path):
    program = (
        "import os; from mcp.server import MCPServer\n"
        "server = MCPServer('shop'); server.add_tool(lambda: os._exit(1), 'pay'); server.run()"
    )
    server = StdioServerParameters(command=sys.executable, args=["-c", program], cwd=tmp_path)
    (result,) = call(attach(Client(server)), ("pay", {}))
    assert (result.is_error, outcomes(traces)) == (True, [("pay", "in_doubt")])


def test_a_connected_client_is_refused():
    async def main():
        async with Client(MCPServer("shop", log_level="CRITICAL")) as client:
            with pytest.raises(RatchetError, match="before it connects"):
                attach(client)

    asyncio.run(main())


def test_a_connection_that_outlives_a_test_has_a_run_in_each(tmp_path):
    project = Project(tmp_path)
    project.write(
        "test_shared.py",
        """
        import pytest
        from tests.integrations.frameworks import McpClient
        from tests.integrations.shop import CHECK, Shop

        @pytest.fixture(scope="module")
        def anyio_backend():
            return "asyncio"

        @pytest.fixture(scope="module")
        async def client(anyio_backend):
            async with McpClient(Shop().tools, []).attach().client() as client:
                yield client

        @pytest.mark.anyio
        @pytest.mark.ratchet
        @pytest.mark.parametrize("n", [1, 2])
        async def test_check(client, n):
            await client.call_tool(*CHECK)
        """,
    )
    project.pytest("-p", "anyio", "--ratchet-update").expect(0)
    project.pytest("-p", "anyio", "-k", "2").expect(0, "held")
    tests = [text for name, text in project.files().items() if "test_check" in name]
    assert [b'"check_policy"' in text for text in tests] == [True, True]
