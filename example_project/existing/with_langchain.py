"""A LangChain agent. Its model is scripted."""

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langsmith import tracing_context

from existing.orders import ANSWER, CALLS, check_policy, refund, show
from pytest_ratchet.integrations.langchain import attach


class Scripted(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options) -> ChatResult:
        calls = [{"name": name, "args": arguments, "id": name} for name, arguments in CALLS]
        script = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage(ANSWER)]
        return ChatResult(generations=[ChatGeneration(message=script[len(messages) // 2])])


agent = create_agent(Scripted(), [check_policy, refund])
attach(agent, reads=["check_policy"])


def ask(request: str) -> str:
    with tracing_context(enabled=False):
        return agent.invoke({"messages": request})["messages"][-1].text


if __name__ == "__main__":
    show(ask)
