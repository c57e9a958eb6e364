import asyncio
import threading

import pytest

from pytest_ratchet import RatchetError, ToolError, tool
from pytest_ratchet.harness import Policy, hook
from pytest_ratchet.harness.hooks.chain import PHASES
from pytest_ratchet.trace import capture
from tests.harness.driving import each_way, harness_of, interrupted, scripted

ONE = {"amount": 1}


def on(phase, func, name="h", **options):
    return hook(phase, name=name, **options)(func)


def step_with(*hooks, pay=None, arguments=ONE):
    with harness_of(pay or scripted(), hooks=hooks).run() as run:
        return run.call("pay", arguments)


@each_way
def test_the_eight_phases_and_what_each_is_given(call):
    seen = []

    async def watch(call):
        seen.append((call.phase, call.data))

    pay = scripted(ToolError("busy", category="rate_limit"), "paid", ToolError("no"))
    with harness_of(pay, hooks=[on(p, watch, name=p) for p in PHASES]).run() as run:
        call(run, "pay", '{"amount": "1"}')
        assert seen == [
            ("before_parse", '{"amount": "1"}'),
            ("after_parse", {"amount": "1"}),
            ("before_validate", {"amount": "1"}),
            ("after_validate", ONE),
            ("before_execute", ONE),
            ("on_retry", "busy"),
            ("after_execute", "paid"),
        ]
        call(run, "pay", ONE)
    assert seen[-1] == ("on_error", "no")


def test_the_chain_runs_and_prints_by_priority_then_order_of_adding():
    order = []
    hooks = [
        on("before_execute", lambda c, name=name: order.append(name), name, priority=priority)
        for name, priority in [("b", 0), ("a", 0), ("first", 5)]
    ]
    last = on("on_error", print, "log", modifies=True, on_failure="log", side_effects="stdout")
    step_with(*hooks)
    assert order == ["first", "b", "a"]
    assert str(harness_of(hooks=[last, *hooks[1:]]).hooks).splitlines() == [
        "before_execute",
        "  1. first (priority 5; read-only; on failure: raise)",
        "  2. a (priority 0; read-only; on failure: raise)",
        "on_error",
        "  1. log (priority 0; modifies; on failure: log; side effects: stdout)",
    ]


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: [on("on_error", print), on("before_parse", print)], "already has a hook named h"),
        (lambda: [on("before_everything", print)], "phase must be"),
        (lambda: [on("on_error", print, on_failure="ignore")], "on_failure"),
        (lambda: [on("on_retry", print, modifies=True)], "nothing to modify"),
        (lambda: [hook("on_error")(lambda call: None)], "a name"),
        (lambda: [print], "not a hook"),
    ],
)
def test_a_mistaken_hook_is_refused(make, named):
    with pytest.raises(RatchetError, match=named):
        harness_of(hooks=make())


@pytest.mark.parametrize("change", [lambda c: c.data.update(amount=9), lambda c: {"amount": 9}])
def test_a_read_only_hook_cannot_change_anything(change):
    pay = scripted()
    with pytest.raises(RatchetError, match="read-only"):
        step_with(on("before_execute", change), pay=pay)
    step = step_with(on("before_execute", change, on_failure="skip"), pay=pay)
    assert (step.args, step.repairs, pay.calls) == (ONE, (), [1])


def test_a_read_only_hook_cannot_reach_the_result_or_the_arguments():
    spoil = on("after_execute", lambda c: (c.data.clear(), c.args.clear()), on_failure="skip")
    step = step_with(spoil, pay=scripted([1]))
    assert (step.value, step.args) == ([1], ONE)


@pytest.mark.parametrize("phase", PHASES[1:5])
def test_changed_arguments_are_recorded_and_validated_again(phase):
    pay = scripted()
    step = step_with(on(phase, lambda c: c.data.update(amount=2), modifies=True), pay=pay)
    assert (step.args, step.repairs) == ({"amount": 2}, ("hook h changed amount",))
    step = step_with(on(phase, lambda c: {"amount": "lots"}, modifies=True), pay=pay)
    assert (step.error.category, pay.calls) == ("invalid_params", [2])


def test_changed_arguments_meet_the_guards_again():
    raise_it = on("before_execute", lambda c: {"amount": 99}, modifies=True)
    with harness_of(scripted(), hooks=[raise_it]).run() as run:
        run.guards.append(lambda tool, args: "Too much." if args["amount"] > 10 else None)
        assert run.call("pay", ONE).message == "Too much."


def test_a_fallbacks_arguments_are_changed_once():
    spare = scripted(name="spare")
    cents = on("after_validate", lambda c: {"amount": c.data["amount"] * 100}, modifies=True)
    step_with(cents, pay=scripted(ToolError(), fallback=spare))
    assert spare.calls == [100]


def test_text_results_and_messages_can_be_changed():
    mend = on("before_parse", lambda c: c.data.replace("one", "1"), "mend", modifies=True)
    shout = on("after_execute", lambda c: c.data.upper(), "shout", modifies=True)
    step = step_with(mend, shout, arguments='{"amount": one}')
    assert (step.message, step.repairs) == (
        "DONE",
        ("hook mend changed the text", "hook shout changed the result"),
    )
    soften = on("on_error", lambda c: f"Sorry: {c.error.category}", modifies=True)
    assert step_with(soften, pay=scripted(ToolError())).message == "Sorry: tool_internal"


def test_a_changed_result_is_validated_again():
    @tool
    def pay(amount: int) -> int:
        return amount

    step = step_with(on("after_execute", lambda c: "text", modifies=True), pay=pay)
    assert (step.error.category, step.wrote, step.value) == ("tool_internal", True, None)


@pytest.mark.parametrize("on_failure", ["raise", "log", "skip"])
def test_a_hook_refuses_a_call_with_tool_error(on_failure):
    def approve(call):
        raise ToolError("Ask a manager.")

    spare = scripted(name="spare")
    step = step_with(
        on("before_execute", approve, on_failure=on_failure), pay=scripted(fallback=spare)
    )
    assert (step.error.category, step.message, spare.calls) == ("blocked", "Ask a manager.", [])


@pytest.mark.parametrize(("on_failure", "events"), [("log", ["RATCHET_HOOK_FAILED"]), ("skip", [])])
def test_a_failure_that_is_logged_or_skipped_changes_nothing(on_failure, events):
    def broken(call):
        call.data["amount"] = 9
        raise KeyError

    hooks = [on("before_execute", broken, modifies=True, on_failure=on_failure)]
    with harness_of(scripted(), hooks=hooks).run() as run:
        assert run.call("pay", ONE).args == ONE
    assert [event.name for event in run.events] == events


@pytest.mark.parametrize("phase", PHASES)
def test_a_failure_that_raises_is_recorded_and_repeats_no_write(phase):
    def broken(call):
        raise TimeoutError

    pay = scripted(*([ToolError(category="rate_limit")] * 9 if phase.startswith("on_") else []))
    hooks = [on(phase, broken)]
    with harness_of(
        pay, hooks=hooks, policies={"unknown": Policy(), "rate_limit": Policy(retries=1, backoff=0)}
    ).run() as run:
        with pytest.raises(TimeoutError, match=f"in the {phase} hook h"):
            run.call("pay", ONE)
        assert (len(run.steps), run.steps[0].wrote) == (1, phase == "after_execute")
        if phase == "after_execute":
            assert (run.call("pay", ONE).ok, pay.calls) == (False, [1])


def test_a_hook_with_side_effects_stays_off_the_loop_and_out_of_replays():
    threads = []
    hooks = [
        on(p, lambda c: threads.append(threading.current_thread()), p, side_effects=["log"])
        for p in PHASES
    ]
    harness = harness_of(scripted(), hooks=hooks)
    for _ in range(2):
        with interrupted(harness) as run:
            asyncio.run(run.acall("pay", ONE))
    assert len(threads) == 6 and threading.current_thread() not in threads


def test_a_run_keeps_the_chain_that_it_began_with():
    harness = harness_of(scripted())
    with harness.run() as run:
        harness.hooks.add(on("before_execute", lambda c: 1 / 0))
        assert run.call("pay", ONE).ok
    with pytest.raises(ZeroDivisionError), harness.run() as run:
        run.call("pay", ONE)


def test_a_marked_test_is_told_the_chain_and_the_policies_in_force(monkeypatch):
    monkeypatch.setattr(capture, "current", test := capture.Capture())
    with harness_of(
        scripted(), hooks=[on("on_error", print)], policies={"timeout": Policy()}
    ).run():
        pass
    shared = {kind: description for kind, _, description in test.shared}
    assert [each["name"] for each in shared["hooks"]["on_error"]] == ["h"]
    assert shared["tool"]["policies"]["timeout"]["retries"] == 0
