import anthropic.types
import openai.types.chat
import openai.types.responses
import pytest

from pytest_ratchet import RatchetError, Trace

ASK = {"role": "user", "content": "Refund A1"}


def calls(*triples):
    listed = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in triples
    ]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def answer(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


CHAT = [
    {"role": "system", "content": "Be brief."},
    ASK,
    calls(("1", "refund", '{"amount": 10}')),
    answer("1", '{"ok": true}'),
    {"role": "assistant", "content": "Done."},
]
RESPONSES = [
    ASK,
    {"type": "reasoning", "id": "r", "summary": []},
    {"type": "function_call", "call_id": "1", "name": "refund", "arguments": '{"amount": 10}'},
    {"type": "function_call_output", "call_id": "1", "output": '{"ok": true}'},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]
USE = {"type": "tool_use", "id": "1", "name": "refund", "input": {"amount": 10}}
RESULT = {"type": "tool_result", "tool_use_id": "1"}
ANTHROPIC = [
    ASK,
    {"role": "assistant", "content": [{"type": "text", "text": "One moment."}, USE]},
    {
        "role": "user",
        "content": [{**RESULT, "content": [{"type": "text", "text": '{"ok": true}'}]}],
    },
    {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
]


def with_object(messages, index, value):
    return [*messages[:index], value, *messages[index + 1 :]]


@pytest.mark.parametrize(
    "messages",
    [
        CHAT,
        RESPONSES,
        ANTHROPIC,
        with_object(CHAT, 2, openai.types.chat.ChatCompletionMessage(**CHAT[2])),
        with_object(RESPONSES, 2, openai.types.responses.ResponseFunctionToolCall(**RESPONSES[2])),
        with_object(
            ANTHROPIC, 1, {"role": "assistant", "content": [anthropic.types.ToolUseBlock(**USE)]}
        ),
    ],
)
def test_every_format_gives_the_same_trace(messages):
    trace = Trace.from_messages(messages, passed=True)
    (step,) = trace.steps
    assert (step.tool, step.args, step.value) == ("refund", {"amount": 10}, {"ok": True})
    assert (step.ok, step.effect) == (True, "write")
    assert (trace.input, trace.output, trace.notes, trace.passed) == (
        "Refund A1",
        "Done.",
        (),
        True,
    )


def test_parallel_calls_share_a_turn_and_are_answered_in_any_order():
    messages = [ASK, calls(("1", "a", ""), ("2", "b", "{}")), answer("2", "B"), answer("1", "A")]
    steps = Trace.from_messages([*messages, calls(("3", "c", "{}")), answer("3", "C")]).steps
    assert [(s.tool, s.value, s.turn) for s in steps] == [
        ("a", "A", 1),
        ("b", "B", 1),
        ("c", "C", 2),
    ]


@pytest.mark.parametrize("id", ["same", "", None])
def test_reused_and_empty_ids_pair_by_position(id):
    messages = [ASK, calls((id, "a", "{}"), (id, "b", "{}")), answer(id, "A"), answer(id, "B")]
    steps = Trace.from_messages([*messages, calls((id, "c", "{}")), answer(id, "C")]).steps
    assert [(step.tool, step.value) for step in steps] == [("a", "A"), ("b", "B"), ("c", "C")]


def test_an_unanswered_write_is_in_doubt_and_does_not_take_a_later_answer():
    messages = [ASK, calls(("1", "a", "{}")), ASK, calls(("1", "b", "{}")), answer("1", "B")]
    trace = Trace.from_messages(messages)
    assert trace.steps[0].error.category == "in_doubt"
    assert trace.steps[0].wrote
    assert trace.steps[1].value == "B"
    assert trace.notes == ((1, "Refund A1"),)


def test_failures_come_from_the_flag_or_from_the_users_test():
    flagged = with_object(ANTHROPIC, 2, {"role": "user", "content": [{**RESULT, "is_error": True}]})
    assert not Trace.from_messages(flagged).steps[0].ok
    told = with_object(CHAT, 3, answer("1", "Error: no such order"))
    (step,) = Trace.from_messages(told, ["refund"], lambda text: text.startswith("Error")).steps
    assert (step.ok, step.effect, step.message) == (False, "read", "Error: no such order")


def test_arguments_that_are_not_json_are_kept_as_text():
    (step,) = Trace.from_messages([ASK, calls(("1", "a", '{"x": ')), answer("1", "?")]).steps
    assert (step.args, step.raw) == ({}, '{"x": ')


def test_a_hosted_search_is_a_read():
    search = {"type": "web_search_call", "id": "w", "action": {"query": "fares"}}
    (step,) = Trace.from_messages([ASK, search]).steps
    assert (step.tool, step.effect, step.ok) == ("web_search", "read", True)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "empty"),
        ("hello", "not str"),
        ({"messages": CHAT}, "not dict"),
        ([ASK, {"speaker": "bot"}], r"messages\[1\].*no known role"),
        ([ASK, 7], r"messages\[1\].*not int"),
        ([{"role": "assistant", "tool_calls": [{"id": "1"}]}], "has no 'name'"),
        ([ASK, answer("9", "x")], "no earlier message makes"),
    ],
)
def test_anything_else_is_refused_with_the_cause(messages, cause):
    with pytest.raises(RatchetError, match=cause):
        Trace.from_messages(messages)
