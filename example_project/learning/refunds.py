"""A refund desk, and a SIMULATED agent that makes seeded mistakes. No model is called.

The agent never changes and remembers nothing between runs. It can only read the text that a step
hands back: the back end's errors explain nothing, and a block says what to do instead.
"""

import random

from pytest_ratchet import Harness, ToolError, tool

SKIPS_THE_CHECK, GUESSES_THE_CARD, REPEATS_ITSELF = 0.3, 0.3, 0.4
PATIENCE = 12
_checked = set()


def _card(order_id: str) -> str:
    return f"card_{random.Random(order_id).randrange(10**5, 10**6)}"


@tool(effect="read")
def check_policy(order_id: str) -> bool:
    """Whether the order may be refunded."""
    _checked.add(order_id)
    return True


@tool(effect="read")
def get_card(order_id: str) -> str:
    """The id of the card that paid for the order."""
    return _card(order_id)


@tool
def refund(order_id: str, card_id: str) -> str:
    """Pay an order back."""
    if order_id not in _checked or card_id != _card(order_id):
        raise ToolError("Declined (code 17).")
    return "Refunded."


def serve(harness: Harness, seed: int) -> None:
    """One customer's request, from start to finish."""
    dice, order = random.Random(seed), {"order_id": f"A{seed}"}
    with harness.run(task="refund", input=f"Please refund order A{seed}.") as run:
        if dice.random() > SKIPS_THE_CHECK:
            run.call("check_policy", order)
        guesses = dice.random() < GUESSES_THE_CARD
        card = f"card_{dice.randrange(10**4)}" if guesses else run.call("get_card", order).value
        for _ in range(PATIENCE):
            step = run.call("refund", {**order, "card_id": card})
            if step.ok:
                break
            if "check_policy" in step.message:
                remedy = "check_policy"
            elif "card_id" in step.message:
                remedy = "get_card"
            elif "unchanged" not in step.message and dice.random() < REPEATS_ITSELF:
                continue
            else:
                remedy = dice.choice(["check_policy", "get_card"])
            answer = run.call(remedy, order)
            card = answer.value if remedy == "get_card" else card
        run.finish(step.message, passed=step.ok)
