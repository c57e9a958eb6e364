"""The same scenarios through every real framework. The models are scripted."""

import asyncio
import gc
import importlib
import sys
import threading
import time
import warnings
import weakref
from datetime import datetime

import pytest
from pydantic import SecretStr

from pytest_ratchet import Harness, RatchetError, RunStopped, ToolError, compare, tool
from pytest_ratchet.constraints import ConstraintViolated, FollowedBy, Grounded, Requires
from pytest_ratchet.harness import current_call, current_run, hook
from pytest_ratchet.trace import capture
from tests.integrations.frameworks import ALL, TOKENS, WITH_MODELS, McpClient, McpServer
from tests.integrations.shop import CHECK, MODES, REFUND, STORY, outcomes
from tests.project import Project


@pytest.fixture(params=ALL, ids=lambda framework: framework.__name__)
def framework(request):
    return request.param


with_models = pytest.mark.parametrize("framework", WITH_MODELS)
# What a tool raises stays on its own side of a connection.
beside_the_tools = pytest.mark.parametrize("framework", [*WITH_MODELS, McpServer])


@with_models
@pytest.mark.parametrize("mode", MODES)
def test_a_run_has_its_input_steps_tokens_and_output(framework, mode, shop, traces):
    agent = framework(shop.tools, STORY).attach(reads=["check_policy"], task="refund")
    assert agent.run("Refund A1", mode) == "Refunded."
    (trace,) = traces()
    assert (trace.input, trace.output, trace.task) == ("Refund A1", "Refunded.", "refund")
    assert [(s.tool, s.args, s.effect) for s in trace.steps] == [
        (*CHECK, "read"),
        (*REFUND, "write"),
    ]
    assert trace.steps[0].value is True
    assert trace.steps[1].value["cents"] == 500
    assert trace.steps[0].turn != trace.steps[1].turn
    # pydantic-ai's scripted stream makes up its own usage.
    assert trace.usage.tokens == 3 * TOKENS or (mode == "stream" and trace.usage.tokens > 0)
    assert (trace.finished, trace.violations, current_run()) == (True, (), None)


def test_the_model_is_told_what_it_was_told_without_the_harness(framework, traces):
    def describe(when: datetime, note: str | None = None, size: int = 2) -> dict:
        return {"when": when.isoformat(), "é": [note, size, 1.0]}

    def words(text: str) -> str:
        return text

    script = [[("describe", {"when": "2030-01-02T09:00:00"}), ("words", {"text": "1.50"})], "Done."]
    plain, attached = (framework([describe, words], script) for _ in range(2))
    plain.run()
    attached.attach().run()
    assert attached.told == plain.told
    assert outcomes(traces) == [("describe", "ok"), ("words", "ok")]


@pytest.mark.parametrize("mode", MODES)
def test_untidy_arguments_are_repaired(framework, mode, shop, traces):
    script = [[("refund", {"orderId": "A1", "cents": "500"})], "Done."]
    framework(shop.tools, script).attach().run(mode=mode)
    (step,) = traces()[0].steps
    assert (step.args, shop.paid) == (REFUND[1], [("A1", 500)])
    assert step.repairs


def test_invalid_arguments_go_back_to_the_model(framework, shop, traces):
    script = [[("refund", {"order_id": "A1", "cents": "plenty"})], [REFUND], "Done."]
    agent = framework(shop.tools, script).attach()
    agent.run()
    assert outcomes(traces) == [("refund", "invalid_params"), ("refund", "ok")]
    assert "cents" in agent.told[0]
    assert shop.paid == [("A1", 500)]


@with_models
@pytest.mark.parametrize("mode", MODES)
def test_malformed_json_is_repaired_or_else_recorded(framework, mode, shop, traces):
    turn = [("refund", "{'order_id': 'A1', 'cents': 500,}"), ("refund", '{"order_id": "B2", "ce')]
    framework(shop.tools, [turn, "Done."]).attach().run(mode=mode)
    assert sorted(outcomes(traces)) == [("refund", "ok"), ("refund", "parse_error")]
    assert shop.paid == [("A1", 500)]


def test_an_unknown_tool_is_a_step(framework, shop, traces):
    agent = framework(shop.tools, [[("delete_all", {})], [CHECK], "Done."]).attach()
    assert agent.run() == "Done."
    assert outcomes(traces) == [("delete_all", "invalid_params"), ("check_policy", "ok")]
    assert "delete_all" in agent.told[0]


@pytest.mark.parametrize("mode", MODES)
def test_parallel_calls_overlap_and_make_one_turn(framework, mode, traces):
    both = threading.Barrier(2, timeout=30)

    def look(order_id: str) -> str:
        both.wait()
        time.sleep(0.02 * (order_id == slow))
        return order_id

    script = [[("look", {"order_id": "A"}), ("look", {"order_id": "B"})], "Done."]
    harness = Harness()
    agent = framework([look], script).attach(harness, reads="look")
    for slow in "AB":  # noqa: B007 (the tool reads it)
        with harness.run():
            agent.run(mode=mode)
    first, second = traces()
    assert [len({step.turn for step in trace.steps}) for trace in (first, second)] == [1, 1]
    assert sorted(step.value for step in first.steps) == ["A", "B"]
    assert compare(first, second).status == "held"


def test_a_constraint_blocks_a_write(framework, shop, traces):
    harness = Harness(constraints=[Requires("refund", "check_policy", same="order_id")])
    agent = framework(shop.tools, [[REFUND], *STORY]).attach(harness)
    with harness.run():
        agent.run()
    assert outcomes(traces) == [("refund", "blocked"), ("check_policy", "ok"), ("refund", "ok")]
    assert "check_policy" in agent.told[0]
    assert len(shop.paid) == 1


@with_models
def test_a_joined_run_hears_each_user_message(framework, shop, traces):
    harness = Harness(constraints=[Grounded("refund", "order_id")])
    agent = framework(shop.tools, [[REFUND], "Done."]).attach()
    with harness.run(input="Hello") as run:
        agent.run("Hello")
        agent.run("Refund A1")
    assert [note.text for note in run.trace.notes] == ["Refund A1"]
    assert outcomes(traces) == [("refund", "blocked"), ("refund", "ok")]
    assert (len(traces()), run.trace.output, run.trace.usage.tokens) == (1, "Done.", 4 * TOKENS)


@pytest.mark.parametrize("mode", MODES)
def test_a_tool_needs_its_scope(framework, mode, shop, traces):
    options = {"refund": {"scopes": ["pay"]}}
    agent = framework(shop.tools, [[REFUND], [CHECK], "Done."]).attach(options=options)
    if framework is McpServer:  # the run of that one call has stopped, and its client is told
        agent.run(mode=mode)
        assert "stopped" in agent.told[0]
    else:
        with pytest.RaisesGroup(RunStopped, allow_unwrapped=True, flatten_subgroups=True):
            agent.run(mode=mode)
        assert not shop.checked
    assert (outcomes(traces)[0], shop.paid) == (("refund", "permission_denied"), [])
    assert traces()[0].violations == ()
    agent.attach(options=options, scopes=["pay"]).run(mode=mode)
    assert shop.paid == [("A1", 500)]


def test_the_harness_s_own_tool_lends_its_options(framework, shop, traces):
    harness = Harness([tool(shop.tools[0], effect="read", version="7")])
    framework(shop.tools, STORY).attach(harness).run()
    assert (traces()[0].steps[0].effect, traces()[0].steps[0].version) == ("read", "7")


def test_a_write_in_doubt_is_not_sent_again(framework, shop, traces):
    shop.failures = [TimeoutError()]
    agent = framework(shop.tools, [[REFUND], [REFUND], "Done."]).attach(harness := Harness())
    with harness.run():
        agent.run()
    assert outcomes(traces) == [("refund", "in_doubt")] * 2
    assert len(shop.paid) == 1
    assert "Do not send it again" in agent.told[0]


@beside_the_tools
def test_an_idempotent_write_is_retried(framework, shop, traces):
    shop.failures = [TimeoutError()]
    framework(shop.tools, [[REFUND], "Done."]).attach(
        options={"refund": {"idempotent": True}}
    ).run()
    (step,) = traces()[0].steps
    assert (step.ok, step.attempts) == (True, 2)


@beside_the_tools
def test_a_tool_error_reaches_the_model_or_the_fallback(framework, shop, traces):
    def by_cheque(order_id: str, cents: int) -> dict:
        return {"cheque": cents}

    shop.failures = [ToolError("The card has expired.")] * 2
    agent = framework(shop.tools, [[REFUND], "Done."])
    agent.attach().run()
    assert "The card has expired." in agent.told[0]
    agent.attach(options={"refund": {"fallback": by_cheque}}).run()
    assert "cheque" in agent.told[0]
    assert outcomes(traces) == [*[("refund", "tool_internal")] * 2, ("by_cheque", "ok")]


def test_a_slow_tool_is_cut_off(framework, traces):
    async def search(words: str) -> str:
        await asyncio.sleep(60)

    options = {"search": {"timeout": 0.01, "retries": 0}}
    agent = framework([search], [[("search", {"words": "a"})], "Done."])
    assert agent.attach(reads=["search"], options=options).run(mode="async") == "Done."
    assert outcomes(traces) == [("search", "timeout")]


def test_hooks_change_arguments_and_results(framework, shop, traces):
    @hook("before_execute", modifies=True)
    def cap(call):
        return call.data | {"cents": 100}

    @hook("after_execute", modifies=True)
    def shorten(call):
        return {"paid": call.data["cents"]}

    agent = framework(shop.tools, [[REFUND], "Done."]).attach(Harness(hooks=[cap, shorten]))
    agent.run()
    assert shop.paid == [("A1", 100)]
    assert "paid" in agent.told[0]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_resumed_run_repeats_no_write(framework, mode, shop, tmp_path):
    capture.current.real_store = True
    told = []
    for reason in ({}, {"reason": "none given"}):  # a new process, whose model spells it otherwise
        harness = Harness(store=tmp_path / "store.db")
        script = [[CHECK], [("refund", REFUND[1] | reason)], "Done."]
        agent = framework(shop.tools, script).attach(harness, reads=["check_policy"])
        with pytest.raises(KeyboardInterrupt), harness.run("order-A1") as run:
            agent.run(mode=mode)
            raise KeyboardInterrupt
        told.append(["".join(text.split()) for text in agent.told])
        harness.close()
    assert [step.replayed for step in run.trace.steps] == [True, True]
    assert (len(shop.paid), len(shop.checked)) == (1, 1)
    assert told[0] == told[1]


@with_models
def test_concurrent_runs_of_one_agent_stay_apart(framework, shop, traces):
    agent = framework(shop.tools, STORY).attach()

    async def many():
        await asyncio.gather(*(agent.run_async(f"Ask {n}") for n in range(4)))

    asyncio.run(many())
    assert sorted(trace.input for trace in traces()) == [f"Ask {n}" for n in range(4)]
    assert {(len(trace.steps), trace.usage.tokens) for trace in traces()} == {(2, 3 * TOKENS)}


@with_models
@pytest.mark.parametrize("inner", WITH_MODELS)
def test_a_sub_agent_is_part_of_its_caller_s_run(framework, inner, shop, traces):
    billing = inner(shop.tools, [[REFUND], "Paid."]).attach()

    async def ask_billing(question: str) -> str:
        return await billing.run_async(question)

    script = [[("ask_billing", {"question": "Pay A1"})], "Done."]
    framework([ask_billing], script).attach().run(mode="async")
    (trace,) = traces()
    assert outcomes(traces) == [("refund", "ok"), ("ask_billing", "ok")]
    assert (trace.output, trace.notes, trace.usage.tokens) == ("Done.", (), 4 * TOKENS)


@with_models
def test_a_failed_run_is_closed_unfinished(framework, shop, traces):
    agent = framework(shop.tools, [[REFUND]]).attach(harness := Harness())
    for mode in MODES:
        with pytest.raises(IndexError):  # the script has run out
            agent.run(mode=mode)
    for trace in traces():
        assert (trace.finished, len(trace.steps)) == (False, 1)
        with harness.run(trace.run_id) as run:  # its lease is free, and it has not ended
            assert run.replaying


def test_a_name_that_matches_no_tool_does_not_pass(framework, shop):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            framework(shop.tools, STORY).attach(reads=["check_polcy"]).run()
            words = [str(each.message) for each in caught]
        except RatchetError as error:
            words = [str(error)]
    assert any("check_polcy" in text and "Is it check_policy?" in text for text in words)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"options": {"refund": {"timeot": 1}}}, "timeot is not an option"),
        ({"options": {"refund": {"timeout": "1"}}}, "timeout must be"),
        ({"options": {"refund": "read"}}, "are a dict"),
        ({"options": {"refund": {"fallback": "check_policy"}}}, "is neither"),
        ({"reads": ["refund"], "options": {"refund": {"effect": "write"}}}, "make it a write"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, words, shop):
    with pytest.raises(RatchetError, match=words):
        McpServer(shop.tools, STORY).attach(**settings)


@pytest.mark.parametrize(
    ("module", "needs"),
    [
        ("pydantic_ai",) * 2,
        ("openai_agents", "agents"),
        ("langchain", "langgraph.pregel"),
        ("mcp",) * 2,
    ],
)
def test_a_wrong_agent_or_a_missing_extra_gets_a_message(module, needs, monkeypatch):
    name = f"pytest_ratchet.integrations.{module}"
    with pytest.raises(RatchetError, match="not str"):
        importlib.import_module(name).attach("agent")
    monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, needs, None)
    with pytest.raises(ImportError) as raised:
        importlib.import_module(name)
    assert f'pip install "pytest-agent-ratchet[{module.replace("_", "-")}]"' in str(raised.value)


TEST = """
    import uuid
    import pytest
    from tests.integrations import frameworks

    def check_policy(order_id: str) -> bool:
        return True

    def refund(order_id: str) -> dict:
        assert order_id == "A1", "the wrong order"
        return {"receipt": uuid.uuid4().hex}

    SCRIPT = [[("check_policy", {"order_id": "A1"})], [("refund", {"order_id": "A1"})], "Done."]

    @pytest.mark.ratchet
    def test_refund():
        agent = frameworks.FRAMEWORK([check_policy, refund], SCRIPT).attach(reads=["check_policy"])
        assert agent.run() == "Done."
"""


def locked_project(path, framework):
    project = Project(path)
    project.write("test_agent.py", TEST.replace("FRAMEWORK", framework.__name__))
    project.pytest("--ratchet-update").expect(0)
    return project


def test_a_dropped_policy_check_fails_the_marked_test(framework, tmp_path):
    project = locked_project(tmp_path, framework)
    project.pytest().expect(0)
    project.edit("test_agent.py", '[("check_policy", {"order_id": "A1"})], ', "")
    project.pytest().expect(1, "check_policy")


def test_a_swallowed_exception_cannot_hide_a_violation(framework, tmp_path):
    project = locked_project(tmp_path, framework)
    project.edit("test_agent.py", '== "A1", "the', '== "B2", "the')
    before = project.files()
    # Only its server's exception is hidden from a client, which sees that the write has failed.
    words = "in_doubt" if framework is McpClient else "the wrong order"
    project.pytest("--ratchet-update", "--tb=line").expect(1, words)
    assert project.files() == before


@beside_the_tools
@pytest.mark.parametrize("mode", MODES)
def test_an_exception_either_leaves_the_run_or_is_on_its_trace(framework, mode, shop, traces):
    shop.failures = [AssertionError("paid twice")]
    try:
        framework(shop.tools, [[REFUND], "Done."]).attach().run(mode=mode)
    except AssertionError as error:
        assert str(error).startswith("paid twice")
    else:
        assert traces()[0].violations == ("AssertionError: paid twice",)


@with_models
@pytest.mark.parametrize("mode", MODES)
def test_a_constraint_on_the_end_of_a_run_is_raised(framework, mode, shop):
    harness = Harness(constraints=[FollowedBy("check_policy", "refund")])
    with pytest.raises(ConstraintViolated, match="refund"):
        framework(shop.tools, [[CHECK], "Done."]).attach(harness).run(mode=mode)


@with_models
def test_a_write_that_was_killed_is_not_repeated_on_resume(framework, shop, tmp_path):
    class Killed(BaseException):
        pass

    capture.current.real_store, shop.failures = True, [Killed()]
    agent = framework(shop.tools, STORY).attach(harness := Harness(store=tmp_path / "store.db"))
    killed = pytest.RaisesGroup(Killed, allow_unwrapped=True, flatten_subgroups=True)
    with killed, harness.run("order-A1"):
        agent.run(mode="async")
    with harness.run("order-A1") as run:
        agent.run(mode="async")
    harness.close()
    assert (len(shop.paid), run.steps[-1].error.category) == (1, "in_doubt")


def test_a_secret_argument_is_marked_on_its_step(framework, traces):
    def log_in(word: SecretStr) -> int:
        return len(word.get_secret_value())

    framework([log_in], [[("log_in", {"word": "swordfish"})], "Done."]).attach().run()
    (step,) = traces()[0].steps
    assert (step.value, step.secrets) == (9, ("swordfish",))


@with_models
def test_an_unknown_tool_that_is_nearly_a_known_one_is_one_step(framework, shop, traces):
    framework(shop.tools, [[("functions.refund", REFUND[1])], "Done."]).attach().run()
    (step,) = traces()[0].steps
    assert step.ok == bool(shop.paid)


def test_a_tool_that_fails_admission_is_not_run(framework, shop, traces):
    agent = framework(shop.tools, [[REFUND], "Done."])
    agent.attach(options={"refund": {"probe": lambda: False}}).run()
    assert (outcomes(traces), shop.paid) == ([("refund", "blocked")], [])
    assert "its probe failed" in agent.told[0]


@pytest.mark.parametrize("framework", ALL)
@pytest.mark.parametrize("text", ["1.50", "1e999", "NaN", '"quoted"', "12"])
def test_text_that_looks_like_data_is_replayed_as_it_was(framework, text, traces):
    def price() -> str:
        return text

    agent = framework([price], [[("price", {})], "Done."]).attach(harness := Harness())
    for replay in (None, True):
        with harness.run("one", replay=replay) as run:
            agent.run()
        assert agent.told == [text]
    assert run.steps[0].replayed


@beside_the_tools
def test_a_finished_call_is_freed_without_the_cycle_collector(framework):
    calls = []

    async def price() -> int:
        calls.append(weakref.ref(current_call()))
        return 12

    agent = framework([price], [[("price", {})], "Done."]).attach()
    gc.disable()
    try:
        agent.run(mode="async")
        assert [call() for call in calls] == [None]
    finally:
        gc.enable()
