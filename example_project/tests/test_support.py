"""The asserts check the answer. The baselines in __ratchet__ hold how the agent got there."""

import pytest
from support.agent import support_agent
from support.shop import Shop, harness_for

pytestmark = pytest.mark.ratchet(tags=["support"])


@pytest.fixture
def ask():
    harness = harness_for(Shop())
    return lambda request: support_agent(harness, request)


@pytest.mark.ratchet(tags=["refunds"])
class TestRefunds:
    def test_recent_order(self, ask):
        assert "I have refunded" in ask("Please refund order A1")

    def test_old_order(self, ask):
        assert "return window has closed" in ask("Please refund order B2")

    def test_asking_twice(self, ask):
        ask("Please refund order A1")
        assert "already been refunded" in ask("I said, refund order A1!")


def test_delivery_status(ask):
    assert ask("Where is order C3?") == "Your teapot is on its way."


def test_unknown_order(ask):
    assert "cannot find" in ask("Please refund order Z9")


def test_slow_database(ask, ratchet):
    ratchet.inject("find_order", "timeout", times=2)
    assert ask("Where is order A1?") == "Your kettle was delivered."
