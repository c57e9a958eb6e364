import asyncio
import json

import pytest

from pytest_ratchet import Harness, RatchetError, tool


@tool(effect="read")
def double(n: int = 0) -> int:
    return 2 * n


@pytest.fixture
def run():
    with Harness([double], store=":memory:").run() as run:
        yield run


def chat(*arguments, finish_reason="tool_calls"):
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": "double", "arguments": raw}}
        for n, raw in enumerate(arguments)
    ]
    message = {"role": "assistant", "content": None, "tool_calls": calls}
    return {
        "choices": [{"message": message, "finish_reason": finish_reason}],
        "usage": {"total_tokens": 7},
    }


def anthropic(*inputs, stop_reason="tool_use"):
    uses = [
        {"type": "tool_use", "id": f"t{n}", "name": "double", "input": it}
        for n, it in enumerate(inputs)
    ]
    content = [{"type": "text", "text": "Let me see."}, *uses]
    return {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason}


def test_a_chat_response_gets_a_message_for_each_call_of_its_one_turn(run):
    good, bad = run.respond(chat('{"n": 2}', '{"n": "x"}'))
    assert good == {"role": "tool", "tool_call_id": "c0", "content": "4"}
    assert (bad["tool_call_id"], bad["content"]) == ("c1", run.trace.steps[1].error.message)
    assert len({step.turn for step in run.trace.steps}) == 1
    assert run.trace.usage.tokens == 7


def test_an_anthropic_response_gets_one_message_that_flags_errors(run):
    (message,) = asyncio.run(run.arespond(anthropic({"n": 2}, {"n": "x"})))
    good, bad = message["content"]
    assert (message["role"], bad["is_error"]) == ("user", True)
    assert good == {"type": "tool_result", "tool_use_id": "t0", "content": "4"}


def test_only_function_calls_of_a_responses_output_are_answered(run):
    output = [
        {"type": "reasoning", "id": "r"},
        {"type": "web_search_call", "id": "w", "status": "completed"},
        {
            "type": "function_call",
            "id": "f",
            "call_id": "c",
            "name": "double",
            "arguments": '{"n": 2}',
        },
    ]
    expected = [{"type": "function_call_output", "call_id": "c", "output": "4"}]
    assert run.respond({"output": output}) == run.respond(output) == expected


def test_a_part_of_a_response_will_do(run):
    assert run.respond(chat('{"n": 1}')["choices"][0]["message"])[0]["content"] == "2"
    assert run.respond(chat('{"n": 2}')["choices"][0]["message"]["tool_calls"])[0]["content"] == "4"
    assert run.respond(anthropic({"n": 3})["content"])[0]["content"][0]["content"] == "6"


def test_a_whole_conversation_is_not_run_again(run):
    with pytest.raises(RatchetError, match="last response"):
        run.respond([{"role": "user", "content": "Hi"}, chat('{"n": 1}')["choices"][0]["message"]])


def test_an_answer_without_calls_gets_no_messages(run):
    assert run.respond(chat()) == run.respond(anthropic()) == run.respond([]) == []
    with pytest.raises(RatchetError, match="expected OpenAI chat"):
        run.respond({"error": "overloaded"})


@pytest.mark.parametrize(
    "response",
    [
        anthropic({"n": 1}, {"n": 12}, stop_reason="max_tokens"),
        anthropic({"n": 1}, {}, stop_reason="max_tokens"),
        chat('{"n": 1}', "", finish_reason="length"),
    ],
)
def test_a_call_cut_off_by_the_token_limit_is_refused_although_it_looks_whole(run, response):
    run.respond(response)
    first, last = run.trace.steps
    assert first.ok
    assert "cut off" in last.error.message


def responses_in(folder):
    def search(data):
        if (
            isinstance(data, dict)
            and "usage" in data
            and {"choices", "output", "content"} & data.keys()
        ):
            yield data
        elif isinstance(data, dict | list):
            for item in data.values() if isinstance(data, dict) else data:
                yield from search(item)

    return [
        found
        for path in sorted(folder.glob("*.json"))
        for found in search(json.loads(path.read_bytes()))
    ]


def test_real_responses_get_the_same_answers_as_dicts_and_as_sdk_objects(run, shared_data):
    from anthropic.types import Message
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    kinds = {
        "anthropic": (Message, '"tool_use"', '"tool_result"'),
        "openai_chat": (ChatCompletion, '"function":', '"tool_call_id"'),
        "openai_responses": (Response, '"function_call"', '"function_call_output"'),
    }
    for folder, (sdk_type, call, answer) in kinds.items():
        asked = answered = 0
        for response in responses_in(shared_data / "traces" / folder):
            messages = run.respond(response)
            assert run.respond(sdk_type.construct(**response)) == messages
            said = [response.get(key) for key in ("choices", "output", "content")]
            asked += json.dumps(said).count(call)
            answered += json.dumps(messages).count(answer)
        assert asked == answered > 2
