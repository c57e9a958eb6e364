"""An MCP client, and a server in the same process. A script stands in for the model."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from mcp.types import ToolAnnotations

from existing.orders import ANSWER, CALLS, check_policy, refund, show
from pytest_ratchet.integrations.mcp import attach

server = MCPServer("shop", log_level="WARNING")
server.add_tool(check_policy, annotations=ToolAnnotations(read_only_hint=True))
server.add_tool(refund)


async def converse(request: str) -> str:
    async with attach(Client(server)) as client:  # or, on the server's side, attach(server)
        for name, arguments in CALLS:
            await client.call_tool(name, arguments)
    return ANSWER


def ask(request: str) -> str:
    return asyncio.run(converse(request))


if __name__ == "__main__":
    show(ask)
