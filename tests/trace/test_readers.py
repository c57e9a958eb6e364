import json

import pytest

from pytest_ratchet import RatchetError, Step, Trace, read_traces
from pytest_ratchet.trace.readers import hookimpl, plugins

REAL = {
    "anthropic_mixed_strict_tool_run": ["country_source", "capital_lookup"],
    "anthropic_native_tool_search_streaming": ["tool_search_tool_bm25", "get_exchange_rate"],
    "anthropic_tool_output": ["get_user_country", "final_result"],
    "anthropic_tool_with_thinking": ["get_user_country"],
    "multiple_parallel_tool_calls": ["retrieve_entity_info"] * 4,
    "compatible_api_with_tool_calls_without_id": ["get_current_time"],
    "multiple_agent_tool_calls": ["get_capital"] * 2,
    "openai_instructions_with_tool_calls_keep_instructions": ["get_temperature"],
    "openai_tool_output": ["get_user_country", "final_result"],
    "run_stream_sync_streams_real_model": ["get_capital"],
    "tool_use_failed_error": ["get_something_by_name"] * 2,
    "openai_conversation_id_tool_call_continuation": ["get_conversation_code"],
    "openai_responses_model_simple_response_with_tool_call": ["get_capital"],
    "openai_responses_stream": ["get_capital"],
    "openai_responses_thinking_with_tool_calls": ["update_plan"],
    "tool_output": ["get_user_country", "final_result"],
    "otlp_openinference_smolagents": ["web_search", "final_answer"],
    "otlp_tempo_genai": ["helm_list_releases"],
}


def conversation(order):
    call = {"id": "1", "function": {"name": "refund", "arguments": json.dumps({"order": order})}}
    return [
        {"role": "user", "content": f"Refund {order}"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
    ]


def lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "log").write_bytes(text.encode(encoding))
        return read_traces(tmp_path / "log")

    return read


def test_every_real_file_gives_its_steps(shared_data):
    traces = {path.stem: read_traces(path) for path in shared_data.glob("traces/*/*.json")}
    assert {name: [s.tool for s in trace.steps] for name, (trace,) in traces.items()} == REAL
    assert all(trace.usage.tokens and trace.input for (trace,) in traces.values())
    for streamed in ("openai_responses_stream", "run_stream_sync_streams_real_model"):
        assert traces[streamed][0].output.startswith("The capital of")
    assert traces["otlp_tempo_genai"][0].usage.tokens == 2269 + 2508


def test_labelled_runs_keep_their_labels(shared_data):
    path = shared_data / "tau-bench" / "gpt-4o-airline.json"
    traces = read_traces(path, failed=lambda text: text.startswith("Error"))
    steps = [step for trace in traces for step in trace.steps]
    assert (len(traces), sum(t.passed for t in traces)) == (200, 84)
    assert (len(steps), sum(not step.ok for step in steps)) == (1164, 73)


A, B = conversation("A"), conversation("B")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (json.dumps([A, B]), "utf-8"),
        (json.dumps([{"messages": A}, {"messages": B}], indent=2), "utf-8-sig"),
        (f"\n[{json.dumps(A)}\n,{json.dumps(B)}]", "utf-16"),
        (lines(A, {"history": B}).replace("\n", "\r\n\r\n"), "utf-8-sig"),
    ],
)
def test_layouts_and_encodings_give_the_same_traces(read, text, encoding):
    assert read(text, encoding) == [Trace.from_messages(A), Trace.from_messages(B)]


def test_a_message_on_each_line_is_one_conversation(read):
    assert read(lines(*A)) == [Trace.from_messages(A)]


def test_interleaved_requests_are_sorted_into_their_conversations(read):
    def exchange(sent, reply):
        response = {"choices": [{"message": reply}], "usage": {"total_tokens": 5}}
        return {"request": {"messages": sent}, "response": response}

    done = {"role": "assistant", "content": "Done."}
    log = exchange(A[:1], A[1]), exchange(B[:1], B[1]), exchange(A, done), exchange(B, done)
    found = [([s.args for s in t.steps], t.output, t.usage.tokens) for t in read(lines(*log * 2))]
    assert found == [([{"order": order}], "Done.", 10) for order in "ABAB"]


def tool_span(id, name, start, end, parent=None, **attributes):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **attributes}
    return {
        "traceId": "t",
        "spanId": id,
        "parentSpanId": parent,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(end),
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
    }


def test_spans_are_ordered_by_time_and_a_call_seen_twice_counts_once(read):
    spans = [
        tool_span("4", "refund", 30, 40, **{"gen_ai.tool.args": '{"n": 1}', "error.type": "Full"}),
        tool_span("3", "policy", 12, 14, parent="2"),
        tool_span("2", "policy", 11, 21),
        tool_span("1", "order", 10, 20, **{"gen_ai.tool.call.result": "found"}),
    ]
    (trace,) = read(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    assert [(s.tool, s.turn, s.args, s.ok) for s in trace.steps] == [
        ("order", 1, {}, True),
        ("policy", 1, {}, True),
        ("refund", 2, {"n": 1}, False),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no trace"),
        ("[]", "not a trace"),
        ('{"name": "package"}', "not a trace"),
        ('{"messages": []}', "not a trace"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": "GET"}]}]}]}', "holds no trace"),
        ('{"resourceSpans": [7]}', "misshapen"),
        ("a,b\n1,2", "line 1 is not JSON"),
        (lines(A) + lines(B)[:40], "line 2 is not JSON"),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_trace_is_refused_by_name(read, text, cause):
    with pytest.raises(RatchetError, match=rf"log.*{cause}"):
        read(text)


def test_a_plugin_adds_a_format(read):
    class Names:
        @hookimpl
        def ratchet_read_traces(self, path):
            return [Trace([Step(name) for name in path.read_text().split()])]

    plugins().register(Names(), "names")
    try:
        assert [step.tool for step in read("look pay")[0].steps] == ["look", "pay"]
    finally:
        plugins().unregister(name="names")
