"""The agent, and a scripted stand-in for its model, which speaks Anthropic's message format."""

import json
from typing import Any

from pytest_ratchet import Harness

# The arguments that the scripted model sends for each question, as untidy as a real model's.
SCRIPT = {
    "北京明天多少度？": {"location": "北京市", "day": "2024年01月15日", "unit": "摄氏度"},
    "How cold is Oslo, in Fahrenheit?": {"city": "Oslo", "day": "2024/01/15", "unit": "Fahrenheit"},
    "How cold is Oslo on 03/04?": {"city": "Oslo", "day": "03/04/24"},
}


def weather_agent(harness: Harness, question: str) -> str:
    """Answer one question about the weather."""
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    with harness.run(input=question) as run:
        while results := run.respond(reply := scripted_model(messages)):
            messages += [reply, *results]
        run.finish(reply["content"])
    return reply["content"]


def scripted_model(messages: list[dict[str, Any]]) -> dict[str, Any]:
    """The assistant's next message: a call of the forecast tool, and then the answer."""
    if len(messages) == 1:
        arguments = SCRIPT[messages[0]["content"]]
        call = {"type": "tool_use", "id": "toolu_1", "name": "forecast", "input": arguments}
        return {"role": "assistant", "content": [call]}
    (result,) = messages[-1]["content"]
    if result.get("is_error"):
        return {"role": "assistant", "content": f"I could not look that up. {result['content']}"}
    forecast = json.loads(result["content"])
    answer = "{city}: {degrees:g} degrees {unit}".format(**forecast)
    return {"role": "assistant", "content": answer + (" (cached)" if forecast["stale"] else "")}
