"""MCP clients and servers under the harness."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeAlias, TypeVar, Unpack

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness, RunStopped, current_call
from pytest_ratchet.integrations.attached import extra, relies_on
from pytest_ratchet.integrations.attached.attachment import Attachment, Settings
from pytest_ratchet.integrations.attached.calls import FrameworkCall
from pytest_ratchet.integrations.attached.offers import Offer, offers_of
from pytest_ratchet.integrations.attached.seam import Changed
from pytest_ratchet.integrations.attached.visit import Asked, Visit, read
from pytest_ratchet.trace import capture

with extra("mcp"):
    from mcp import Client, MCPError
    from mcp.server import MCPServer, Server
    from mcp.types import PaginatedRequestParams

    from pytest_ratchet.integrations.attached.mcp_call import McpSeam, error_result, watch

P = TypeVar("P", bound=Client | MCPServer[Any] | Server[Any])
Send: TypeAlias = Callable[[Any], Awaitable[Any]]


def attach(peer: P, harness: Harness | None = None, **settings: Unpack[Settings]) -> P:
    """Put the tool calls of a client or a server under a harness, and return it.

    Outside any open run, a client's connection is one run, and so is each call to a server.
    Attaching it again replaces the harness and the settings.
    """
    if not isinstance(peer, Client | MCPServer | Server):
        raise RatchetError(f"attach() takes an MCP Client or server, not {type(peer).__name__}.")
    attachment = Attachment(harness, **settings)
    others: list[Any] = [each for each in peer.middleware or () if not isinstance(each, _Layer)]
    # Ahead of the user's middleware, so that it judges the very call that is going to run.
    if isinstance(peer, Client):
        relies_on(peer, "_session", "_exit_stack")
        if peer._session:
            raise RatchetError(
                "Attach a client before it connects: async with attach(Client(...))."
            )
        peer.middleware = [_ClientLayer(attachment, peer), *others]
    else:
        own = sum(1 for _ in takewhile(lambda m: type(m).__module__.startswith("mcp."), others))
        peer.middleware[:] = [*others[:own], _ServerLayer(attachment), *others[own:]]
        if isinstance(peer, MCPServer):
            watch(peer)
    return peer


class _Layer(ABC):
    """The middleware of either side. It learns the tools from the listings that pass through."""

    def __init__(self, attachment: Attachment) -> None:
        self.attachment = attachment
        self._listed: dict[str, Mapping[str, Any]] = {}
        self._by_name: dict[str, Offer] = {}
        self._offers: tuple[Offer, ...] = ()

    async def __call__(self, ctx: Any, call_next: Send) -> Any:
        __tracebackhide__ = True
        message, send = ctx, call_next
        if message.method == "tools/list":
            return self._learn(await send(message))
        name = message.method == "tools/call" and (message.params or {}).get("name")
        caller = current_call()
        if not isinstance(name, str) or (isinstance(caller, FrameworkCall) and caller.name == name):
            return await send(message)  # not a call, or one that is already a step
        if name not in self._listed:
            await self._list_all(message, send)
        return await self.serve(message, send)

    @abstractmethod
    async def serve(self, message: Any, send: Send) -> Any:
        """Find the run for a ``tools/call``, and make the call in it."""

    @abstractmethod
    async def list_page(self, message: Any, send: Send, cursor: str | None) -> Any:
        """Learn one page of the tools, and return the next page's cursor."""

    async def call(self, visit: Visit, asked: Asked, message: Any, send: Send) -> Any:
        __tracebackhide__ = True
        self.attachment.warn_of_names()
        if asked.name not in self._listed:
            visit.refuse(asked, words := f"Unknown tool: {asked.name}")
            return error_result(str(asked.problem or words))
        if asked.repairs:
            visit.expect([asked])

        def invoke(changed: Changed) -> Any:
            if changed is None and not asked.repairs:
                return send(message)
            arguments = asked.arguments if changed is None else changed
            params = {**message.params, "name": asked.name, "arguments": arguments}
            return send(replace(message, params=params))

        seam = McpSeam(visit, self._by_name[asked.name], asked.arguments, None)
        seam.output_schema = self._listed[asked.name].get("outputSchema")
        return await seam.arun(invoke)

    async def _list_all(self, message: Any, send: Send) -> None:
        seen: set[str | None] = set()
        cursor = None
        while cursor not in seen:
            seen.add(cursor)
            cursor = await self.list_page(message, send, cursor)

    def _learn(self, listing: Any) -> Any:
        page = listing if isinstance(listing, dict) else listing.model_dump(by_alias=True)
        self._listed |= {tool["name"]: tool for tool in page.get("tools", ())}
        self._offers = offers_of(
            [
                (
                    name,
                    tool.get("inputSchema", {}),
                    (tool.get("annotations") or {}).get("readOnlyHint"),
                )
                for name, tool in self._listed.items()
            ]
        )
        self._by_name = dict(zip(self._listed, self._offers, strict=True))
        return page


class _ClientLayer(_Layer):
    def __init__(self, attachment: Attachment, client: Client) -> None:
        super().__init__(attachment)
        self._client = client
        self._own: Visit | None = None

    async def list_page(self, message: Any, send: Send, cursor: str | None) -> Any:
        page = await message.context.list_tools(params=PaginatedRequestParams(cursor=cursor))
        return page.next_cursor

    async def serve(self, message: Any, send: Send) -> Any:
        __tracebackhide__ = True
        if self.attachment.run_to_join():
            visit = Visit(self.attachment)
        else:
            visit = self._own if self._own and self._own.run.is_open else self._open()
        with visit.current():
            tools, asked = visit.offer(self._offers), _asked(message)
            asked = asked if asked.name in tools.tools else read(tools, asked)
            return await self.call(visit, asked, message, send)

    def _open(self) -> Visit:
        visit = Visit(self.attachment)

        def close(kind: object, error: BaseException | None, traceback: Any) -> None:
            with suppress(RunStopped):  # the caller has had it
                if visit.run.is_open and error is None:
                    visit.finish()
            visit.__exit__(kind, error, traceback)

        self._own = visit.__enter__()
        assert self._client._exit_stack
        self._client._exit_stack.push(close)
        if test := capture.current:  # a fixture's connection can outlive the test
            test.cleanup.push(close)
        return visit


class _ServerLayer(_Layer):
    async def list_page(self, message: Any, send: Send, cursor: str | None) -> Any:
        params = {"_meta": message.params.get("_meta"), "cursor": cursor}
        params = {name: value for name, value in params.items() if value is not None}
        listing = await send(replace(message, method="tools/list", params=params))
        return self._learn(listing).get("nextCursor")

    async def serve(self, message: Any, send: Send) -> Any:
        __tracebackhide__ = True
        try:
            async with Visit(self.attachment) as visit:
                with visit.current():
                    visit.offer(self._offers)
                    # No name is repaired or suggested: it might be of a tool that is hidden.
                    asked = _asked(message)
                    try:
                        result = await self.call(visit, asked, message, send)
                    except (RunStopped, MCPError):
                        raise
                    except Exception:
                        result = error_result(f"Error executing tool {asked.name}")
                    if not visit.joined:
                        visit.finish()
                    return result
        except RunStopped as stop:
            return error_result(str(stop))


def _asked(message: Any) -> Asked:
    return Asked(message.params["name"], message.params.get("arguments") or {}, None, owed=False)
