"""One agent loop on the real SDKs: each of three APIs, sync or async, streamed or not."""

import asyncio

import anthropic
import openai


def agent(run, prompt, api="chat", *, stream=False, in_async=False):
    """Call tools until the model answers with text, and finish the run with that."""
    history = [{"role": "user", "content": prompt}]
    tools = run.harness.schemas({"chat": "openai", "responses": "openai-responses"}.get(api, api))
    while True:
        options = {"model": "scripted", "tools": tools}
        options |= {"input" if api == "responses" else "messages": history}
        options |= {"max_tokens": 100} if api == "anthropic" else {}
        reply = asyncio.run(_aask(api, stream, options)) if in_async else _ask(api, stream, options)
        said, text = _said(api, reply)
        if text:
            run.finish(text)
            return text
        history += [said, *run.respond(reply)[-1:]]


def _ask(api, stream, options):
    with anthropic.Anthropic() if api == "anthropic" else openai.OpenAI() as client:
        if not stream:
            return _endpoint(client, api).create(**options)
        with _endpoint(client, api).stream(**options) as events:
            return getattr(events, _FINAL[api])()


async def _aask(api, stream, options):
    async with anthropic.AsyncAnthropic() if api == "anthropic" else openai.AsyncOpenAI() as client:
        if not stream:
            return await _endpoint(client, api).create(**options)
        async with _endpoint(client, api).stream(**options) as events:
            return await getattr(events, _FINAL[api])()


_FINAL = {
    "chat": "get_final_completion",
    "responses": "get_final_response",
    "anthropic": "get_final_message",
}


def _endpoint(client, api):
    if api == "chat":
        return client.chat.completions
    return client.responses if api == "responses" else client.messages


def _said(api, reply):
    if api == "chat":
        message = reply.choices[0].message
        return message.to_dict(exclude_none=True), message.content
    if api == "responses":
        return reply.output[0].to_dict(exclude_none=True), reply.output_text
    block = reply.content[0]
    said = {"role": "assistant", "content": [block.to_dict(exclude_none=True)]}
    return said, getattr(block, "text", "")
