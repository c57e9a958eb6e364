"""A scripted stand-in for a language model. No real model is called.

It takes and gives OpenAI chat messages, so a real client fits in its place.
"""

import json
import re
from typing import Any

Message = dict[str, Any]


def scripted_model(messages: list[Message]) -> Message:
    """The assistant's next message: a tool call, or the answer."""
    request = messages[0]["content"]
    if not (named := re.search(r"\b[A-Z]\d+\b", request)):
        return _say("Which order is this about?")
    order_id, known = named[0], _results(messages)

    if "find_order" not in known:
        return _call("find_order", order_id=order_id)
    if not isinstance(order := known["find_order"], dict):
        return _say(f"I cannot find order {order_id}.")
    if "refund" not in request.lower():
        state = "is on its way" if order["days_since_delivery"] is None else "was delivered"
        return _say(f"Your {order['item']} {state}.")

    if "check_policy" not in known:
        return _call("check_policy", order_id=order_id)
    if not known["check_policy"]["refundable"]:
        return _say(f"I cannot refund order {order_id}: {known['check_policy']['reason']}.")

    if "refund" not in known:
        return _call("refund", order_id=order_id, amount=order["total"])
    if not isinstance(receipt := known["refund"], dict):
        return _say(f"The refund did not go through. {receipt}")
    if "send_email" not in known:
        body = f"We have refunded {receipt['amount']}. Your receipt is {receipt['receipt_id']}."
        return _call("send_email", to=order["email"], body=body)
    return _say(f"I have refunded {receipt['amount']} for order {order_id}.")


def _results(messages: list[Message]) -> dict[str, Any]:
    """What each tool answered: an object, or the text of its error."""
    answers = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
    return {
        call_id.removeprefix("call_"): json.loads(text) if text.startswith("{") else text
        for call_id, text in answers.items()
    }


def _call(tool: str, **arguments: str) -> Message:
    function = {"name": tool, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{tool}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _say(text: str) -> Message:
    return {"role": "assistant", "content": text}
