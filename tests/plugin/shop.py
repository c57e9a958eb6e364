"""A scripted agent, as the source of a small project."""

TOOLS = '''
import datetime as dt
import uuid

import pytest

from pytest_ratchet import Harness, ToolError, tool

@tool(effect="read", timeout=30)
def check_policy(order_id: str) -> dict:
    """Whether the order may be refunded."""
    return {"allowed": True, "days": 30}

@tool(effect="read")
def stock(item: str) -> int:
    return len(item)

@tool
def refund(order_id: str, amount: int) -> dict:
    if amount > 500:
        raise ToolError("too much")
    return {"receipt": str(uuid.uuid4()), "at": dt.datetime.now(dt.UTC), "fee": 1}

@tool
def book(customer: str, date: str, receipt: str) -> str:
    return "booked"

harness = Harness([check_policy, stock, refund, book])
'''

TEST = """
@pytest.mark.ratchet()
def test_refund():
    with harness.run(input="Refund A1 and B2") as run:
        run.call_many([("stock", {"item": "kettle"}), ("stock", {"item": "lamp"})])
        run.call("check_policy", {"order_id": "A1"})
        first = run.call("refund", {"order_id": "A1", "amount": 10})
        run.call("check_policy", {"order_id": "B2"})
        second = run.call("refund", {"order_id": "B2", "amount": 20})
        run.call("refund", {"order_id": "C3", "amount": 900})
        customer = "6f1d1f0e-8a53-4c0b-9d57-1b2f3c4d5e6f"
        receipt = first.value["receipt"]
        run.call("book", {"customer": customer, "date": "2024-05-20", "receipt": receipt})
        run.finish("Both are refunded.")
"""

FILE = "test_shop.py"
XDIST = ("-p", "xdist", "-n", "2")


def locked(project, *texts, name=FILE):
    """Write a test file and lock it. Returns the baselines' bytes."""
    project.write(name, *(texts or (TOOLS, TEST)))
    project.pytest("--ratchet-update").expect(0)
    return project.files()


def printed_command(outcome):
    """The first command that a failure says to type."""
    lines = outcome.text.splitlines()
    return next(line.strip() for line in lines if line.startswith("  pytest "))
