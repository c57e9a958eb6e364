"""The tools and scripts that the framework tests share."""

import uuid

CHECK = ("check_policy", {"order_id": "A1"})
REFUND = ("refund", {"order_id": "A1", "cents": 500})
STORY = [[CHECK], [REFUND], "Refunded."]
MODES = ["sync", "async", "stream"]


class Shop:
    def __init__(self):
        self.paid, self.checked, self.failures = [], [], []

        def check_policy(order_id: str) -> bool:
            self.checked.append(order_id)
            return True

        def refund(order_id: str, cents: int, reason: str = "none given") -> dict:
            self.paid.append((order_id, cents))
            if self.failures:
                raise self.failures.pop(0)
            return {"receipt": uuid.uuid4().hex, "cents": cents}

        self.tools = [check_policy, refund]


def outcomes(traces):
    steps = [step for trace in traces() for step in trace.steps]
    return [(step.tool, step.error.category if step.error else "ok") for step in steps]
