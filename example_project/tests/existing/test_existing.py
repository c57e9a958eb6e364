"""The asserts check the answer. The baselines hold that the policy check comes first."""

import pytest
from existing.orders import REQUEST


@pytest.mark.ratchet(may_skip="each framework is an extra")
@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents", "langchain", "mcp"])
def test_refund(framework):
    pytest.importorskip(f"pytest_ratchet.integrations.{framework}", exc_type=ImportError)
    example = pytest.importorskip(f"existing.with_{framework}")
    assert "refunded" in example.ask(REQUEST)
