"""LangChain agents and LangGraph graphs under the harness."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import aclosing
from contextvars import copy_context
from types import SimpleNamespace
from typing import Any, TypeVar, Unpack, cast
from uuid import UUID

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import Harness, current_call
from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.integrations.attached import extra
from pytest_ratchet.integrations.attached.attachment import Attachment, Settings
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.seam import witness
from pytest_ratchet.integrations.attached.values import last_user_message
from pytest_ratchet.integrations.attached.visit import Asked, Visit, read

with extra("langchain"):
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, BaseMessage
    from langchain_core.messages.tool import tool_call
    from langchain_core.outputs import LLMResult
    from langchain_core.runnables.config import merge_configs, var_child_runnable_config
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.prebuilt import ToolNode
    from langgraph.pregel import Pregel
    from langgraph.types import Command

    from pytest_ratchet.integrations.attached.tool_node import state_field, wrap

G = TypeVar("G", bound=Pregel[Any, Any, Any, Any])
_END = object()


def attach(graph: G, harness: Harness | None = None, **settings: Unpack[Settings]) -> G:
    """Put an agent's tools under a harness and its runs into the baseline, and return the agent.

    It is what ``create_agent`` returns, or any compiled graph whose tools run in a ``ToolNode``.
    Its subgraphs are part of its runs. Attaching it again replaces the harness and the settings.
    """
    if not isinstance(graph, Pregel):
        raise RatchetError(f"attach() takes a compiled graph, not {type(graph).__name__}.")
    attachment, nodes = Attachment(harness, **settings), list(_tool_nodes(graph))
    if not nodes:
        raise RatchetError(
            "This graph has no ToolNode, so none of its tool calls would reach the harness. "
            "Run its tools in one, or lock its messages with ratchet.observe()."
        )
    by_name: dict[str, set[Offer]] = defaultdict(set)
    for node in nodes:
        for offer in wrap(node):
            by_name[offer.name].add(offer)
    # Middleware can bring tools of its own.
    fixed = not any(node._wrap_tool_call or node._awrap_tool_call for node in nodes)
    attachment.check_names(by_name, complete=fixed)
    # A response does not say which node it is for, so a name with two schemas gets no repair.
    offers = tuple(offer for found in by_name.values() if len(found) == 1 for offer in found)
    graph.__class__ = _attached(getattr(graph, "_unattached", type(graph)), attachment, offers)
    return graph


def _tool_nodes(graph: Any) -> Iterator[ToolNode]:
    for node in getattr(graph, "nodes", {}).values():
        runnable = node.bound
        while inner := getattr(runnable, "runnable", None) or getattr(runnable, "bound", None):
            runnable = inner  # with_fallbacks(), with_retry() or with_config()
        if isinstance(runnable, ToolNode):
            yield runnable
        for subgraph in node.subgraphs:
            yield from _tool_nodes(subgraph)


def _attached(base: Any, attachment: Attachment, offers: tuple[Offer, ...]) -> Any:
    """A class, since ``with_config`` copies a graph's class and not what was set on the graph."""

    def stream(graph: Any, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        visit = _Visit(attachment, offers, input)
        chunks = base.stream(graph, input, visit.listening(config), **options)
        with visit:
            with visit.current():
                context = copy_context()
            try:
                while (chunk := context.run(next, chunks, _END)) is not _END:
                    yield chunk
            finally:
                context.run(chunks.close)
            context.run(visit.end)

    async def ainvoke(graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
        # Nobody reads its stream, so the visit need not be left and entered for each chunk.
        async with _Visit(attachment, offers, input) as visit:
            config = visit.listening(config)
            with visit.current():
                state = await base.ainvoke(graph, input, config, _in_visit=True, **options)
                visit.end()
        return state

    def astream(graph: Any, *args: Any, _in_visit: bool = False, **options: Any) -> Any:
        return (base.astream if _in_visit else visited)(graph, *args, **options)

    async def visited(graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
        visit = _Visit(attachment, offers, input)
        chunks = base.astream(graph, input, visit.listening(config), **options)
        async with visit, aclosing(chunks):
            while True:
                with visit.current():
                    if (chunk := await anext(chunks, _END)) is _END:
                        visit.end()
                        return
                yield chunk

    # Every way to run a graph goes through one of these.
    methods = {"stream": stream, "astream": astream, "ainvoke": ainvoke}
    return type(base.__name__, (base,), {**methods, "_unattached": base})


class _Visit(Visit, BaseCallbackHandler):
    """It hears every model that the run calls, and the graph's last state, with no node added."""

    run_inline = raise_error = True
    ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self, attachment: Attachment, offers: tuple[Offer, ...], input: Any) -> None:
        said = None if isinstance(input, Command) else state_field(input, "messages") or input
        super().__init__(attachment, last_user_message([said] if _is_message(said) else said))
        self._offers, self._offered = offers, Snapshot()
        self._graph_run: UUID | None = None
        self._state: Any = None

    def listening(self, config: Any) -> Any:
        """A graph that has callbacks from its caller does not ask the hook below for more."""
        if var_child_runnable_config.get() or (config and config.get("callbacks")):
            return merge_configs(config, {"callbacks": [self]})
        return config

    def end(self) -> None:
        messages = state_field(self._state, "messages")
        if (output := state_field(self._state, "structured_response")) is None:
            last = messages[-1] if isinstance(messages, list) and messages else None
            self.paused |= bool(getattr(last, "tool_calls", None))
            output = str(last.text) if isinstance(last, BaseMessage) else self._state
        self.finish(output)

    def on_chain_start(self, *chain: Any, run_id: UUID, **details: Any) -> None:
        if self._graph_run is None:
            self._graph_run = run_id
            self._offered = self.offer(self._offers)

    def on_chat_model_start(self, *request: Any, **details: Any) -> None:
        """Without this, LangChain turns the whole conversation into text for each request."""

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if run_id == self._graph_run:
            self._state = outputs

    def on_llm_end(self, response: LLMResult, **details: Any) -> None:
        if self.find() is self:  # else an attached graph inside this one hears it
            for choices in filter(None, response.generations):
                if isinstance(message := getattr(choices[0], "message", None), AIMessage):
                    self._hear_message(message)

    def _hear_message(self, message: AIMessage) -> None:
        for block in message.content_blocks if isinstance(message.content, list) else ():
            if block["type"] == "server_tool_call":
                asked = Asked(block["name"], block["args"], block["id"])
                witness(self, Offer(asked.name), asked)
        tools = self._offered
        # Another name may be that of a structured output. The tool node records it if it is not.
        sent: list[Any] = [call for call in message.tool_calls if call["name"] in tools.tools]
        sent += message.invalid_tool_calls
        if current_call() is not self.caller:  # a tool's own model, whose calls are its own
            sent = []
        heard = [read(tools, Asked(c["name"] or "", c["args"] or {}, c["id"])) for c in sent]
        self.hear(heard, message.usage_metadata["total_tokens"] if message.usage_metadata else 0)
        for call, asked in zip(sent, heard, strict=True):
            if call not in message.invalid_tool_calls:
                call["args"] = asked.arguments if asked.repairs else call["args"]
            elif asked.repairs:
                message.invalid_tool_calls.remove(call)
                message.tool_calls.append(
                    tool_call(name=asked.name, args=asked.arguments, id=asked.call_id)
                )
            else:
                self.refuse(asked, "The arguments could not be read.")


# Models ask this hook for themselves. Were it inherited, every node and edge would call back.
register_configure_hook(cast(Any, SimpleNamespace(get=_Visit.find)), inheritable=False)


def _is_message(value: Any) -> bool:
    is_pair = isinstance(value, tuple) and len(value) == 2 and value[0] in ("user", "human")
    return (
        is_pair
        or isinstance(value, BaseMessage)
        or (isinstance(value, Mapping) and "role" in value)
    )
