import contextvars
from decimal import Decimal

import pytest

from pytest_ratchet import RatchetError, ToolError, tool
from pytest_ratchet.harness import StaleState, current_run
from pytest_ratchet.store import read_run
from tests.harness.driving import harness_of, interrupted, scripted


def test_versions_never_change():
    with harness_of().run() as run:
        cart = ["tea"]
        run.state["cart"] = cart
        first = run.state.version
        cart.append("jam")
        run.state["cart"].append("ham")
        run.state.update(cart=[], total=1)
        assert (dict(first), dict(run.state)) == ({"cart": ["tea"]}, {"cart": [], "total": 1})


def test_checkpoints_can_be_read_and_restored():
    with harness_of().run() as run:
        run.state.update(a=1, b=2)
        run.state.checkpoint("start")
        run.state.update(a=9, c=3)
        del run.state["b"]
        run.state.checkpoint("later")
        run.state.restore("start")
        assert (dict(run.state), dict(run.state.at("later"))) == (
            {"a": 1, "b": 2},
            {"a": 9, "c": 3},
        )
        with pytest.raises(RatchetError, match="start, later"):
            run.state.restore("strat")


def test_restoring_neither_undoes_nor_repeats_a_write():
    pay = scripted()
    with harness_of(pay).run() as run:
        run.state.checkpoint("before")
        run.call("pay", {"amount": 1}, "c1")
        run.state.restore("before")
        assert run.call("pay", {"amount": 1}, "c1").replayed
    assert (pay.calls, len(run.steps)) == ([1], 1)


def test_concurrent_runs_are_isolated():
    harness = harness_of()
    with harness.run() as one, harness.run() as other:
        one.state["n"] = 1
        assert "n" not in other.state


def test_a_conflict_is_retried_from_the_last_good_state():
    seen = []

    @tool(effect="read")
    def add() -> None:
        state = current_run().state
        seen.append(dict(state))
        version = state.version
        state["n"] += 1
        state["scratch"] = True
        if len(seen) == 1:
            state.set("n", 0, after=version)

    with harness_of(add).run() as run:
        run.state["n"] = 1
        assert run.call("add", {}).attempts == 2
        assert (seen, run.state["n"]) == ([{"n": 1}] * 2, 2)
        with pytest.raises(StaleState):
            old = run.state.version
            run.state["n"] = 5
            run.state.set("n", 6, after=old)


def test_a_refusal_leaves_the_variables_as_they_were():
    @tool
    def half() -> None:
        current_run().state["n"] = 1
        raise ToolError

    with harness_of(half).run() as run:
        run.call("half", {})
        assert not run.state


def test_a_resumed_run_has_the_same_variables():
    @tool
    def add() -> None:
        current_run().state["total"] += Decimal("0.5")

    harness = harness_of(add)
    for _ in range(2):
        with interrupted(harness) as run:
            run.state["total"] = run.state.get("total", 0) + Decimal(1)
            run.state.checkpoint("start")
            run.call("add", {})
            assert run.state["total"] == Decimal("1.5")
    assert len(read_run(harness.store, "r").entries("state")) == 3
    with harness.run("r", replay=False) as run:
        assert (run.state["total"], run.state.at("start")["total"]) == (Decimal("1.5"), 1)


@pytest.mark.parametrize(("key", "value"), [(1, 1), ("lock", object())])
def test_what_cannot_be_journalled_is_refused(key, value):
    with harness_of().run() as run:
        with pytest.raises(RatchetError):
            run.state[key] = value
        assert not run.state


def test_a_replay_undoes_a_failed_attempt_too():
    @tool
    def half() -> None:
        current_run().state["n"] = 2
        raise ToolError

    harness = harness_of(half)
    for _ in range(2):
        with interrupted(harness) as run:
            run.state["n"] = 1
            run.call("half", {})
            assert run.state["n"] == 1


def test_undoing_an_attempt_keeps_what_another_call_did_meanwhile():
    @tool
    def half() -> None:
        run.state.update(shared="mine", own="mine")
        contextvars.Context().run(run.state.set, "shared", "theirs")
        raise ToolError

    with harness_of(half).run() as run:
        run.call("half", {})
        assert dict(run.state) == {"shared": "theirs"}
