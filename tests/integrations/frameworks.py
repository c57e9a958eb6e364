"""The same scripted agent in each real framework. No real model is called.

A script is a list of responses: a list of ``(tool, arguments)``, or the final text. Arguments are a
dict, or the model's raw text. Each response costs ten tokens.
"""

import asyncio
import importlib
import inspect
import json

import agents
import mcp
import pydantic_ai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import default_tool_parser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mcp.server import MCPServer
from pydantic_ai import messages as parts
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage

agents.set_tracing_disabled(True)
TOKENS = 10


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Framework:
    """``told`` is what the model had been told by tools when it last answered."""

    module = ""

    def __init__(self, functions, script, **options):
        self.script, self.told = script, []
        self.agent = self.build(functions, **options)

    def response(self, index):
        """The final text, or each call's tool, arguments and id."""
        response = self.script[index]
        if isinstance(response, str):
            return response
        return [(name, args, f"call_{index}_{n}") for n, (name, args) in enumerate(response)]

    def attach(self, *harness, **settings):
        module = importlib.import_module(f"pytest_ratchet.integrations.{self.module}")
        assert module.attach(self.agent, *harness, **settings) is self.agent
        return self

    def run(self, prompt="Refund A1", mode="sync"):
        result = getattr(self, f"run_{mode}")(prompt)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    def run_sync(self, prompt):
        return asyncio.run(self.run_async(prompt))


class PydanticAI(Framework):
    module = "pydantic_ai"

    def build(self, functions, **options):
        model = FunctionModel(self.answer, stream_function=self.stream)
        return pydantic_ai.Agent(model, tools=functions, **options)

    def next(self, messages):
        kinds = parts.ToolReturnPart, parts.RetryPromptPart
        self.told = [str(p.content) for m in messages for p in m.parts if isinstance(p, kinds)]
        return self.response(sum(m.kind == "response" for m in messages))

    async def answer(self, messages, info):
        response = self.next(messages)
        if isinstance(response, str):
            made = [parts.TextPart(response)]
        else:
            made = [parts.ToolCallPart(name, as_json(args), id) for name, args, id in response]
        return parts.ModelResponse(made, usage=RequestUsage(input_tokens=TOKENS))

    async def stream(self, messages, info):
        response = self.next(messages)
        if isinstance(response, str):
            yield response
            return
        for index, (name, args, id) in enumerate(response):
            yield {index: DeltaToolCall(name, as_json(args)[:3], tool_call_id=id)}
            yield {index: DeltaToolCall(json_args=as_json(args)[3:])}

    def run_sync(self, prompt):
        return self.agent.run_sync(prompt).output

    async def run_async(self, prompt):
        return (await self.agent.run(prompt)).output

    async def run_stream(self, prompt):
        async with self.agent.run_stream(prompt) as stream:
            return await stream.get_output()


class Endless(ScriptedModel):
    def __init__(self, respond):
        super().__init__()
        self.step = ModelStep.respond(respond)

    def get_response(self, *args, **options):
        return ScriptedModel([self.step]).get_response(*args, **options)

    def stream_response(self, *args, **options):
        return ScriptedModel([self.step]).stream_response(*args, **options)


class OpenAIAgents(Framework):
    module = "openai_agents"

    def build(self, functions, name="Support", **options):
        tools = [
            f if isinstance(f, agents.FunctionTool) else agents.function_tool(f) for f in functions
        ]
        return agents.Agent(name, model=Endless(self.answer), tools=tools, **options)

    def answer(self, call):
        outputs = [item for item in call.input if item.get("type") == "function_call_output"]
        self.told = [str(item["output"]) for item in outputs]
        response = self.response(len({item["call_id"].split("_")[1] for item in outputs}))
        if isinstance(response, str):
            output = [assistant_message(response)]
        else:
            output = [function_call(name, as_json(args), call_id=id) for name, args, id in response]
        return ModelStep(output, agents.Usage(requests=1, input_tokens=TOKENS, total_tokens=TOKENS))

    def config(self):
        return agents.RunConfig(tool_not_found_behavior="return_error_to_model")

    def run_sync(self, prompt):
        return agents.Runner.run_sync(self.agent, prompt, run_config=self.config()).final_output

    async def run_async(self, prompt):
        return (await agents.Runner.run(self.agent, prompt, run_config=self.config())).final_output

    async def run_stream(self, prompt):
        result = agents.Runner.run_streamed(self.agent, prompt, run_config=self.config())
        async for _ in result.stream_events():
            pass
        return result.final_output


class Chat(BaseChatModel):
    framework: Framework

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        self.framework.told = [m.text for m in messages if isinstance(m, ToolMessage)]
        response = self.framework.response(sum(m.type == "ai" for m in messages))
        usage = {"input_tokens": TOKENS, "output_tokens": 0, "total_tokens": TOKENS}
        if isinstance(response, str):
            message = AIMessage(response, usage_metadata=usage)
        else:
            raw = [
                {"id": i, "function": {"name": n, "arguments": as_json(a)}} for n, a, i in response
            ]
            valid, invalid = default_tool_parser(raw)
            message = AIMessage(
                "", tool_calls=valid, invalid_tool_calls=invalid, usage_metadata=usage
            )
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, *args, **options):
        return self._generate(messages)


class LangChain(Framework):
    module = "langchain"

    def tools(self, functions):
        return [
            langchain_tool(f, description="A tool.") if inspect.isfunction(f) else f
            for f in functions
        ]

    def build(self, functions, **options):
        return create_agent(Chat(framework=self), self.tools(functions), **options)

    def run_sync(self, prompt):
        return self.agent.invoke({"messages": [("user", prompt)]})["messages"][-1].text

    async def run_async(self, prompt):
        state = await self.agent.ainvoke({"messages": [{"role": "user", "content": prompt}]})
        return state["messages"][-1].text

    def run_stream(self, prompt):
        *_, (message, _) = self.agent.stream({"messages": prompt}, stream_mode="messages")
        return message.text


class LangGraph(LangChain):
    """A graph of the user's own, whose tool node turns every exception into a message."""

    def build(self, functions, **options):
        model, graph = Chat(framework=self), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_node("tools", ToolNode(self.tools(functions), handle_tool_errors=True))
        graph.add_edge(START, "model").add_edge("tools", "model")
        return graph.add_conditional_edges("model", tools_condition).compile(**options)


class McpServer(Framework):
    """The script is played by a plain loop over a real client and server, in memory."""

    module = "mcp"

    def build(self, functions, **options):
        self.server = MCPServer("shop", log_level="CRITICAL", **options)
        for function in functions:
            self.server.add_tool(function)
        return self.server

    def client(self):
        return mcp.Client(self.server)

    async def run_async(self, prompt):
        async with self.client() as client:
            await client.list_tools()
            told = []
            for response in self.script[:-1]:
                self.results = await asyncio.gather(*(client.call_tool(*c) for c in response))
                told += (" ".join(getattr(b, "text", "") for b in r.content) for r in self.results)
                self.told = told
        return self.script[-1]

    run_stream = run_async


class McpClient(McpServer):
    attached = None

    def attach(self, *harness, **settings):
        self.attached = (
            importlib.import_module("pytest_ratchet.integrations.mcp"),
            harness,
            settings,
        )
        return self

    def client(self):
        if self.attached is None:
            return super().client()
        module, harness, settings = self.attached
        return module.attach(super().client(), *harness, **settings)


WITH_MODELS = [PydanticAI, OpenAIAgents, LangChain, LangGraph]
ALL = [*WITH_MODELS, McpClient, McpServer]
