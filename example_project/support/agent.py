"""The agent's loop: ask the model, run the tools it calls, and repeat until it answers."""

from pytest_ratchet import Harness
from support.model import Message, scripted_model


def support_agent(harness: Harness, request: str) -> str:
    """Answer one request from a customer."""
    messages: list[Message] = [{"role": "user", "content": request}]
    with harness.run(input=request) as run:
        while (reply := scripted_model(messages)).get("tool_calls"):
            messages += [reply, *run.respond(reply)]
        run.finish(reply["content"])
    return reply["content"]
