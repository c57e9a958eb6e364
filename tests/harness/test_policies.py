import threading
import time
from typing import Annotated

import anyio
import pytest
from pydantic import AfterValidator

from pytest_ratchet import Harness, RatchetError, RunStopped, ToolError, tool
from pytest_ratchet.harness import Failure, Policy
from pytest_ratchet.store import fingerprints
from pytest_ratchet.trace import capture
from tests.harness.driving import each_way, harness_of, scripted

ONE = {"amount": 1}


@pytest.fixture
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    return slept


def step_of(*tools, **options):
    with Harness(tools, store=":memory:", **options).run() as run:
        return run.call(tools[0].name, ONE)


def test_timeouts_are_retried_three_times_with_growing_waits(waits):
    step = step_of(scripted(*[TimeoutError()] * 9, effect="read"))
    assert (step.error.category, step.attempts, waits) == ("timeout", 4, [0.5, 1, 2])


def test_waits_are_capped(waits):
    assert step_of(scripted(*[ConnectionResetError()] * 7, effect="read", retries=7)).ok
    assert waits[-3:] == [8, 10, 10]


def test_a_rate_limit_waits_as_long_as_it_is_told_with_jitter(waits):
    errors = [ToolError(category="rate_limit", retry_after=after) for after in (20, 20, None)]
    assert step_of(scripted(*errors)).attempts == 4
    assert 20 <= min(waits[:2]) < max(waits[:2]) <= 20.5 and 1 <= waits[2] <= 2


def test_a_service_that_asks_for_an_hour_gets_no_retry(waits):
    step = step_of(scripted(ToolError(category="rate_limit", retry_after=3600)))
    assert (step.error.category, step.attempts, waits) == ("rate_limit", 1, [])


def test_a_marked_test_injects_faults_and_never_waits(waits, monkeypatch):
    test = capture.Capture(faults={"pay": ["timeout", ConnectionResetError, "rate_limit"]})
    monkeypatch.setattr(capture, "current", test)
    pay = scripted(effect="read")
    assert (step_of(pay).attempts, pay.calls, waits) == (4, [1], [])


@each_way
def test_each_attempt_gets_the_arguments_afresh(call):
    seen = []

    @tool(effect="read")
    def drain(items: list[int]) -> None:
        seen.append(items.pop())
        if len(seen) < 2:
            raise TimeoutError

    with harness_of(drain).run() as run:
        assert call(run, "drain", {"items": [1, 2]}).ok
    assert seen == [2, 2]


@each_way
@pytest.mark.parametrize("name", ["stuck", "stuck_async"])
def test_time_limits_hold_for_sync_and_async_tools(call, name):
    release = threading.Event()
    stuck = tool(name="stuck", effect="read", timeout=0.02, retries=1)(lambda: release.wait(60))

    @tool(effect="read", timeout=0.02, retries=1)
    async def stuck_async() -> None:
        await anyio.sleep(60)

    with harness_of(stuck, stuck_async).run() as run:
        step = call(run, name, {})
    release.set()
    assert (step.error.category, step.attempts) == ("timeout", 2)
    assert "0.02 s" in step.message


@each_way
def test_an_unknown_exception_is_recorded_and_raised(call):
    error = ValueError("bug")
    with harness_of(scripted(error, effect="read")).run() as run:
        with pytest.raises(ValueError) as raised:
            call(run, "pay", ONE)
        assert call(run, "pay", {"amount": 2}).ok
    assert raised.value is error
    assert (run.steps[0].error.category, run.steps[0].attempts) == ("unknown", 1)


def test_a_denied_permission_stops_the_run_for_good():
    pay = scripted(ToolError("not yours", category="permission_denied"))
    with harness_of(pay).run() as run:
        for amount in (1, 2):
            with pytest.raises(RunStopped, match="not yours") as raised:
                run.call("pay", {"amount": amount})
    assert (raised.value.step, pay.calls) == (run.steps[0], [1])
    assert [event.name for event in run.trace.events] == ["RATCHET_PERMISSION_DENIED"]


@each_way
def test_a_fallback_is_its_own_degraded_step(call):
    sms = scripted(ToolError("no signal"), name="sms", fallback=scripted("shown", name="in_app"))
    with harness_of(sms).run() as run:
        step = call(run, "sms", '{"amount": "1"}')
    assert (step.value, step.args, step.fallback_for) == ("shown", ONE, "sms")
    assert [(s.tool, s.ok, s.degraded) for s in run.steps] == [
        ("sms", False, False),
        ("in_app", True, True),
    ]


def test_fallbacks_that_name_each_other_are_each_tried_once():
    one = scripted(*[ToolError("a")] * 5, name="one", fallback="two")
    two = scripted(*[ToolError("b")] * 5, name="two", fallback="one")
    assert (step_of(one, two).message, one.calls, two.calls) == ("b", [1], [1])


def test_a_models_mistake_or_a_guard_gets_no_fallback():
    spare = scripted(name="spare")
    with harness_of(scripted(fallback=spare)).run() as run:
        assert run.call("pay", {}).error.category == "invalid_params"
        run.guards.append(lambda tool, args: "Not today." if tool.name == "pay" else None)
        assert run.call("pay", ONE).message == "Not today."
    assert spare.calls == []


def test_a_tool_that_requires_an_earlier_step_degrades_without_it():
    check, draft = scripted(name="check", effect="read"), scripted(name="draft")
    send = scripted(name="send", requires=["check"], fallback=draft)
    with harness_of(check, send, scripted(requires=["check"])).run() as run:
        assert "needs a successful check" in run.call("pay", ONE).message
        assert run.call_many([("check", ONE), ("send", ONE)])[1].tool == "draft"
        assert run.call("send", ONE).tool == "send"


def test_an_unavailable_tools_fallback_answers():
    api = scripted(name="api", effect="read", probe=lambda: False, fallback=scripted(name="cache"))
    assert (step_of(api).tool, api.calls) == ("cache", [])


@pytest.mark.parametrize("result", ["text", object()])
def test_a_read_with_an_invalid_result_falls_back(result):
    @tool(effect="read", fallback=scripted(name="cache", effect="read"))
    def count(amount: int) -> int:
        return result

    assert step_of(count).tool == "cache"


def test_a_tools_policy_comes_before_its_harnesss():
    policies = {"tool_internal": Policy(retries=1, backoff=0)}
    assert step_of(scripted(ToolError()), policies=policies).attempts == 2
    with pytest.raises(RunStopped):
        own = {"tool_internal": Policy(then="stop")}
        step_of(scripted(ToolError(), policies=own), policies=policies)


def test_a_policy_can_report_the_unknown_but_not_a_failed_assertion():
    policies = {"unknown": Policy()}
    assert (
        step_of(scripted(KeyError("x"), effect="read"), policies=policies).message
        == "KeyError: 'x'"
    )
    with pytest.raises(AssertionError):
        step_of(scripted(AssertionError(), effect="read"), policies=policies)


def test_a_users_classifier_comes_first(waits):
    def classifier(error):
        return {KeyError: "rate_limit", OSError: Failure("timeout", no_effect=True)}.get(
            type(error)
        )

    assert step_of(scripted(OSError()), classifiers=[classifier]).attempts == 2
    assert step_of(scripted(KeyError(), effect="read"), classifiers=[classifier]).attempts == 2
    assert step_of(scripted(KeyError()), classifiers=[classifier]).error.category == "in_doubt"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Policy(then="retry"),
        lambda: Policy(retries=-1),
        lambda: Harness(policies={"timout": Policy()}),
        lambda: Harness(policies={"timeout": 3}),
        lambda: ToolError("x", category="timout"),
        lambda: step_of(scripted(KeyError()), classifiers=[lambda error: True]),
    ],
)
def test_a_mistake_in_a_policy_is_refused(mistake):
    with pytest.raises(RatchetError):
        mistake()


def test_an_error_that_was_marked_fixed_and_returns_is_announced_once():
    harness = harness_of(scripted(*[ToolError(f"order A{n} is locked") for n in range(3)]))

    def events():
        with harness.run() as run:
            step = run.call("pay", ONE)
        return step.error.fingerprint, [event.name for event in run.events]

    fingerprint, first = events()
    fingerprints.mark_fixed(harness.store, fingerprint)
    assert (first, events()[1], events()[1]) == ([], ["RATCHET_ERROR_RETURNED"], [])


def test_a_normaliser_that_a_fallback_shares_works_once():
    cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]

    def spare(amount: cents) -> int:
        return amount

    @tool(fallback=spare)
    def pay(amount: cents) -> int:
        raise ToolError

    assert step_of(pay).value == 100
