"""Plain functions for tools, and the script that stands in for a model in every framework."""

import uuid
from collections.abc import Callable

from pytest_ratchet import Harness

REQUEST = "Please refund order A1"
CALLS = [("check_policy", {"order_id": "A1"}), ("refund", {"order_id": "A1", "cents": 2495})]
ANSWER = "I have refunded order A1."


def check_policy(order_id: str) -> bool:
    """Say whether an order may be refunded."""
    return order_id == "A1"


def refund(order_id: str, cents: int) -> dict[str, str | int]:
    """Pay money back to the customer."""
    return {"receipt_id": str(uuid.uuid4()), "cents": cents}


def show(ask: Callable[[str], str]) -> None:
    """Print an agent's answer, and the steps that it took. It joins the run that is opened here."""
    with Harness(store=":memory:").run(input=REQUEST) as run:
        print(ask(REQUEST))
    for step in run.trace.steps:
        print(f"  {step.effect} {step.tool} {step.args} -> {step.message}")
