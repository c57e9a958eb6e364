"""An attached agent of each framework, on the real SDK, against a scripted model on loopback."""

import pytest

import tests.integrations.frameworks  # noqa: F401  (imported once, outside the runs under test)

SUPPORT = """
    import asyncio, uuid, pytest

    PROMPT = "Check the policy first. Refund order A1."

    def check_policy(order_id: str) -> bool:
        "Whether it may be refunded."
        return True

    def refund(order_id: str) -> dict:
        "Pay it back."
        return {"receipt": str(uuid.uuid4())}

    TOOLS = [check_policy, refund]
"""
AGENTS = {
    "pydantic_ai": """
    from pydantic_ai import Agent
    from pytest_ratchet.integrations.pydantic_ai import attach

    agent = attach(Agent("openai-chat:scripted", tools=TOOLS), reads=["check_policy"])

    def ask():
        return agent.run_sync(PROMPT).output
    """,
    "openai_agents": """
    from agents import Agent, RunConfig, Runner, function_tool
    from pytest_ratchet.integrations.openai_agents import attach

    agent = Agent("Support", model="scripted", tools=list(map(function_tool, TOOLS)))
    attach(agent, reads=["check_policy"])

    def ask():
        config = RunConfig(tracing_disabled=True)
        return asyncio.run(Runner.run(agent, PROMPT, run_config=config)).final_output
    """,
    "langchain": """
    from langchain.agents import create_agent
    from pytest_ratchet.integrations.langchain import attach

    agent = attach(create_agent("openai:scripted", TOOLS), reads=["check_policy"])

    def ask():
        return agent.invoke({"messages": PROMPT})["messages"][-1].text
    """,
}
TEST = """
    @pytest.mark.ratchet(cassette=True)
    def test_refund():
        assert "receipt" in ask()
"""


@pytest.mark.parametrize("framework", AGENTS)
def test_an_attached_agent_is_recorded_replayed_and_caught(shop, framework):
    shop.write("test_shop.py", SUPPORT, AGENTS[framework], TEST)
    shop.lock()
    assert len(shop.model.requests) == 3
    shop.replay().expect(0)
    shop.change("Pay it back.", "Pay it all back.")
    shop.replay().expect(1, "is stale", "+ Pay it all back.")
    shop.change("Check the policy first.", "Be quick.")
    shop.record("--ratchet-update").expect(1, "check_policy no longer runs before refund")
