"""The shop's back office, and the tools that the agent reaches it through."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal

from pydantic import BaseModel

from pytest_ratchet import Harness, ToolError, tool

RETURN_WINDOW_DAYS = 30


class Order(BaseModel):
    order_id: str
    item: str
    total: Decimal
    email: str
    days_since_delivery: int | None = None


class Policy(BaseModel):
    refundable: bool
    reason: str


class Receipt(BaseModel):
    receipt_id: str
    amount: Decimal
    issued: datetime


def _orders() -> dict[str, Order]:
    rows = [
        ("A1", "kettle", "24.95", 3),
        ("B2", "lamp", "59.99", 45),
        ("C3", "teapot", "18.25", None),
    ]
    return {
        id: Order(
            order_id=id,
            item=item,
            total=total,
            email=f"{id.lower()}@example.com",
            days_since_delivery=days,
        )
        for id, item, total, days in rows
    }


@dataclass
class Shop:
    """Stands in for an order database, a payment provider and a mail server."""

    orders: dict[str, Order] = field(default_factory=_orders)
    refunds: dict[str, Receipt] = field(default_factory=dict)
    outbox: list[tuple[str, str]] = field(default_factory=list)

    def order(self, order_id: str) -> Order:
        if order_id not in self.orders:
            raise ToolError(f"There is no order {order_id}.")
        return self.orders[order_id]


def harness_for(shop: Shop) -> Harness:
    """The harness that serves the agent, in production and in tests alike."""

    @tool(effect="read", timeout=30)
    def find_order(order_id: str) -> Order:
        """Look an order up."""
        return shop.order(order_id)

    @tool(effect="read")
    def check_policy(order_id: str) -> Policy:
        """Say whether an order may be refunded."""
        days = shop.order(order_id).days_since_delivery
        if days is None:
            return Policy(refundable=False, reason="it has not been delivered yet")
        if days > RETURN_WINDOW_DAYS:
            return Policy(refundable=False, reason="the return window has closed")
        return Policy(refundable=True, reason="it is within the return window")

    @tool
    def refund(order_id: str, amount: Decimal) -> Receipt:
        """Pay money back to the customer."""
        if order_id in shop.refunds:
            raise ToolError(f"Order {order_id} has already been refunded.")
        receipt = Receipt(receipt_id=str(uuid.uuid4()), amount=amount, issued=datetime.now(UTC))
        shop.refunds[order_id] = receipt
        return receipt

    @tool(free_text=["body"])
    def send_email(to: str, body: str) -> None:
        """Write to the customer."""
        shop.outbox.append((to, body))

    return Harness([find_order, check_policy, refund, send_email])
