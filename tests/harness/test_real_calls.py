"""Public data sets of real calls, and arbitrary text, through a whole harness."""

import json

from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet import Harness, Tool, tool


def rows(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def echo(name, schema):
    return Tool.from_schema(name, schema, lambda **arguments: json.dumps(arguments))


def call(it, name, raw):
    with Harness([it], store=":memory:", learning=False).run() as run:
        return run.call(name, raw)


def test_messy_calls_are_repaired_or_refused(shared_data):
    single = [row for row in rows(shared_data / "messy-calls.jsonl") if "prior" not in row]
    assert len(single) == 18
    for row in single:
        step = call(echo(row["tool"], row["params"]), row["called_as"], row["raw"])
        if "args" in row["expect"]:
            assert step.args == json.loads(step.value) == row["expect"]["args"], row["kind"]
        else:
            assert step.error.category in ("parse_error", "invalid_params"), row["kind"]
            assert step.value is None


def test_every_bfcl_call_reaches_its_tool_unchanged(shared_data):
    cases = rows(shared_data / "bfcl/cases.jsonl")
    assert len(cases) == 1354
    for case in cases:
        raw = json.dumps(case["args"])
        step = call(echo(case["tool"], case["params"]), case["tool"], raw)
        assert (step.value, step.args, step.repairs) == (raw, case["args"], ()), case["id"]


def test_every_tau_bench_call_reaches_its_tool_unchanged(shared_data):
    folder = shared_data / "tau-bench"
    definitions = [
        it["function"] for it in json.loads((folder / "airline-tools.json").read_bytes())
    ]
    harness = Harness([echo(it["name"], it["parameters"]) for it in definitions], store=":memory:")
    count = 0
    for record in json.loads((folder / "gpt-4o-airline.json").read_bytes()):
        with harness.run() as run:
            for message in record["traj"]:
                asked = [
                    json.loads(c["function"]["arguments"]) for c in message.get("tool_calls") or ()
                ]
                if message["role"] == "assistant":
                    answers = [answer["content"] for answer in run.respond(message)]
                    assert answers == list(map(json.dumps, asked))
                    count += len(asked)
    assert count == 1164


@tool
def book(room: int, guests: list[str] | None = None, rate: float = 0.0) -> str:
    return "booked"


PIECES = st.sampled_from(
    [
        *"{}[](),:'\"\\ \n-`",
        '"room"',
        '"guests"',
        '"rate"',
        '"arguments"',
        "1",
        "1e400",
        "NaN",
        "None",
        "\ud800",
        "//",
        "1.00000000000000000001",
    ]
)
TEXTS = (
    st.text()
    | st.lists(PIECES).map("".join)
    | st.lists(PIECES).map(lambda it: f'{{"room": {"".join(it)}}}')
)


@given(st.lists(st.tuples(st.just("book") | TEXTS, TEXTS), max_size=8))
def test_no_text_makes_a_call_raise(calls):
    with Harness([book], store=":memory:").run() as run:
        for name, raw in calls:
            step = run.call(name, raw)
            assert step.ok or step.error.category in ("parse_error", "invalid_params", "blocked")
            assert step.message.encode()
