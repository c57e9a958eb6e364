"""A pydantic-ai agent. Its model is scripted."""

from pydantic_ai import Agent, ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from existing.orders import ANSWER, CALLS, check_policy, refund, show
from pytest_ratchet.integrations.pydantic_ai import attach


def scripted(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    parts = [*(ToolCallPart(*call) for call in CALLS), TextPart(ANSWER)]
    return ModelResponse([parts[len(messages) // 2]])


agent = Agent(FunctionModel(scripted), tools=[check_policy, refund])
attach(agent, reads=["check_policy"])


def ask(request: str) -> str:
    return agent.run_sync(request).output


if __name__ == "__main__":
    show(ask)
