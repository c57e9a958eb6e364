"""A streamed model response, put together again."""

import json
from collections import defaultdict
from typing import Any


def assemble(stream: str) -> dict[str, Any]:
    """The response that the server-sent events of OpenAI or Anthropic add up to."""
    data = (line[5:].strip() for line in stream.split("\n") if line.startswith("data:"))
    events = [json.loads(text) for text in data if text != "[DONE]"]
    for event in reversed(events):
        if "response" in event:
            return dict(event["response"])
    return _chat(events) if any("choices" in event for event in events) else _anthropic(events)


def _chat(chunks: list[Any]) -> dict[str, Any]:
    texts, usage = [], None
    calls: defaultdict[int, dict[str, str]] = defaultdict(lambda: defaultdict(str))
    for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices", ())[:1]:
            texts.append(choice["delta"].get("content") or "")
            for part in choice["delta"].get("tool_calls") or ():
                call = calls[part.get("index", 0)]
                call["id"] = part.get("id") or call["id"]
                for name, text in (part.get("function") or {}).items():
                    call[name] += text or ""
    content = "".join(texts)
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [*calls.values()],
        "usage": usage,
    }


def _anthropic(events: list[Any]) -> dict[str, Any]:
    blocks: dict[int, dict[str, Any]] = {}
    usage: dict[str, Any] = {}
    for event in events:
        usage |= event.get("message", event).get("usage", {})
        if event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta":
            block, delta = blocks[event["index"]], event["delta"]
            for field, key in (("text", "text"), ("input", "partial_json")):
                if delta.get(key):
                    block[field] = (block.get(field) or "") + delta[key]
    return {"role": "assistant", "content": [*blocks.values()], "usage": usage}
