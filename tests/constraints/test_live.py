import asyncio
import json
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest

from pytest_ratchet import Harness, Tool, ToolError, tool
from pytest_ratchet.constraints import (
    Breaker,
    Budget,
    ConstraintViolated,
    ConstraintWarning,
    FollowedBy,
    InvalidConstraint,
    Learning,
    Limit,
    NotAfter,
    OutputFormat,
    Requires,
    learner,
)
from pytest_ratchet.constraints.evidence import Evidence
from pytest_ratchet.trace import capture
from tests.constraints.helpers import Shop, was_blocked


@pytest.fixture
def marked(monkeypatch):
    def enter(**options):
        monkeypatch.setattr(capture, "current", capture.Capture(**options))
        return capture.current

    return enter


def test_a_block_tells_the_model_the_rule_the_reason_and_what_to_do():
    shop = Shop(Requires("refund", "check", reason="It is the law"))
    assert shop.serve("refund").message == (
        "Blocked: refund needs check first. It is the law. "
        "Call check, wait for its result, and then call refund again."
    )
    assert shop.serve("refund", "check", "refund").ok


def test_the_tool_loop_row_holds(shared_data):
    rows = map(json.loads, (shared_data / "messy-calls.jsonl").read_text().splitlines())
    (row,) = (row for row in rows if row["kind"] == "tool_loop")
    harness = Harness([Tool.from_schema(row["tool"], row["params"], lambda shelf: "empty")])
    with harness.run() as run:
        steps = [run.call(row["tool"], c["raw"], c["call_id"]) for c in [*row["prior"], row]]
    assert [was_blocked(step) for step in steps] == [False] * 5 + [True]


def test_calls_of_one_parallel_turn_cannot_both_slip_under_a_limit():
    shop = Shop(Limit("refund", 2))
    shop.lenient = True
    with shop.harness.run() as run:
        steps = run.call_many([("refund", {"amount": n}) for n in range(6)])
    assert [step.ok for step in steps] == [True] * 2 + [False] * 4
    assert shop.harness.constraints.blocks(run.trace) == [2, 3, 4, 5]


def test_nor_can_threads_or_tasks(tmp_path):
    shop = Shop(Limit("refund", total=30, of="amount"), store=tmp_path / "store.db")
    shop.lenient = True
    with shop.harness.run() as run, ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: run.call("refund", {"amount": n}), range(11, 43)))
    assert 0 < sum(shop.refunds) <= 30
    shop.refunds.clear()

    async def agent():
        async with shop.harness.run() as run:
            await asyncio.gather(*(run.acall("refund", {"amount": n}) for n in range(11, 20)))

    asyncio.run(agent())
    assert 0 < sum(shop.refunds) <= 30


def test_a_call_waits_for_a_running_one_that_may_not_follow_it():
    started, finish = threading.Event(), threading.Event()

    def ship() -> bool:
        started.set()
        return finish.wait()

    def cancel() -> None: ...

    harness = Harness([ship, cancel], store=":memory:", constraints=[NotAfter("ship", "cancel")])
    with harness.run() as run, ThreadPoolExecutor() as pool:
        shipping = pool.submit(run.call, "ship")
        started.wait()
        early = run.call("cancel")
        finish.set()
        assert shipping.result().ok
        assert was_blocked(early)
        assert run.call("cancel").ok


@pytest.mark.parametrize("replay", [True, False])
def test_limits_hold_when_a_run_is_reopened(tmp_path, replay):
    def open_run(**options):
        shop = Shop(Limit("refund", 1), Budget(tokens=100), store=tmp_path / "store.db")
        shop.lenient = True
        return shop.harness.run("chat", **options)

    with open_run() as run:
        run.call("refund", {"amount": 1})
    with open_run(replay=replay) as run:
        assert not replay or run.call("refund", {"amount": 1}).replayed
        assert was_blocked(run.call("refund", {"amount": 2}))
        run.spend(tokens=100)
    with open_run(replay=False) as run:
        assert "budget" in run.call("check").message


@pytest.mark.parametrize("rule", [Limit("pay", 1), NotAfter("pay", "pay")])
def test_an_idempotent_write_that_was_cut_off_can_be_finished_under_a_limit(rule):
    faults = [KeyboardInterrupt()]

    @tool(idempotent=True)
    def pay(n: int) -> int:
        if faults:
            raise faults.pop()
        return n

    harness = Harness([pay], store=":memory:", constraints=[rule])
    with pytest.raises(KeyboardInterrupt), harness.run("r") as run:
        run.call("pay", {"n": 1})
    with harness.run("r") as run:
        assert run.call("pay", {"n": 1}).ok
        assert was_blocked(run.call("pay", {"n": 2}))


def test_a_run_cannot_finish_with_an_obligation_open_or_a_malformed_output():
    schema = {"type": "object", "required": ["total"]}
    shop = Shop(FollowedBy("check", "refund"), OutputFormat(schema))
    with shop.harness.run() as run:
        run.call("check")
        with pytest.raises(ConstraintViolated, match="Call refund before you finish"):
            run.finish({"total": 5})
        run.call("refund")
        with pytest.raises(ConstraintViolated, match='"total" is a required'):
            run.finish({})
        run.finish('{"total": 5}')
    assert run.trace.violations == ()
    with shop.harness.run() as run:
        run.call("check")
    assert run.trace.violations == ("check must be followed by refund",)


def test_an_open_breaker_hands_over_to_the_fallback_in_every_run_until_it_closes(monkeypatch):
    calls = []

    @tool(effect="read", retries=0, fallback=tool(lambda: "cached", name="cache", effect="read"))
    def rates() -> str:
        calls.append(1)
        if len(calls) <= 2:
            raise TimeoutError
        return "live"

    harness = Harness([rates], store=":memory:", constraints=[Breaker("rates", 2)], learning=False)

    def ask():
        with harness.run() as run:
            return run.call("rates").value

    assert [ask() for _ in range(5)] == ["cached"] * 5
    assert len(calls) == 2
    later = time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    assert [ask(), ask()] == ["live", "live"]


def test_a_learned_breaker_sheds_load_in_an_outage_and_is_no_ban_after_it():
    shop = Shop(learning=Learning(exploration=0))
    for _ in range(20):
        shop.serve("rates")
    shop.down = True
    assert sum(was_blocked(shop.serve("rates")) for _ in range(25)) == 15
    shop.down = False
    assert [shop.serve("rates").ok for _ in range(10)][3:] == [True] * 7


def test_learning_is_on_by_default_and_reaches_the_next_process(tmp_path):
    assert not Shop(learning=False).train().hard
    Shop(store=tmp_path / "store.db").train()
    assert was_blocked(Shop(store=tmp_path / "store.db").serve("refund"))


def test_a_soft_constraint_warns_and_lets_the_step_through():
    shop = Shop()
    shop.serve("check", "refund")
    shop.serve("refund")
    shop.lenient = True
    with shop.harness.run() as run:
        assert run.call("refund").ok
    assert [event.data["outcome"] for event in run.trace.events] == ["warned"]


def test_exploration_softens_on_success_and_strengthens_on_failure():
    shop = Shop(effect="read", learning=Learning(exploration=1)).train()
    assert shop.serve("refund").message == "Declined."
    assert [each.evidence.strength for each in shop.hard] == [4]
    shop.lenient = True
    assert shop.serve("refund").ok
    assert not shop.hard


def test_exploration_keeps_to_its_quota_and_its_seed():
    def explored(seed):
        shop = Shop(effect="read", learning=Learning(seed=seed)).train()
        with shop.harness.run() as run:
            return [n for n in range(400) if not was_blocked(run.call("refund", {"amount": n}))]

    assert explored(1) == explored(1) != explored(2)
    assert 20 <= len(explored(1)) <= 60


@pytest.mark.parametrize(
    ("writes", "blocked"), [(False, True), (["other"], True), (["refund"], False)]
)
def test_exploration_runs_a_write_only_if_the_user_says_so(writes, blocked):
    shop = Shop(learning=Learning(exploration=1, explore_writes=writes)).train()
    assert was_blocked(shop.serve("refund")) == blocked


def test_exploration_never_passes_a_declared_constraint():
    shop = Shop(effect="read", learning=Learning(exploration=1)).train()
    shop.harness.constraints.add(Limit("refund", 0, priority=-1))
    assert was_blocked(shop.serve("refund"))


def test_a_fault_in_learning_never_breaks_a_run(caplog):
    def broken(_):
        raise ValueError("private words")

    learned = Limit("refund", 0, features=["x"], evidence=Evidence("hard"))
    shop = Shop(learned, learning=Learning(features=broken))
    with caplog.at_level(logging.WARNING):
        assert shop.serve("refund", input="Hi").message == "Declined."
    assert "ValueError" in caplog.text
    assert "private words" not in caplog.text


def test_slow_learning_stalls_no_run(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(learner, "learn", lambda *_: release.wait() and [])
    shop = Shop()
    try:
        for _ in range(3):
            with shop.harness.run() as run:
                assert not run.call("refund").ok
    finally:
        release.set()


def test_in_a_marked_test_declared_constraints_hold_and_are_locked(marked):
    shop = Shop(Limit("refund", 3), Limit("refund", 0), store="built-at-import.db")
    for _ in range(2):
        test = marked()
        assert was_blocked(shop.serve("check", "refund"))
        limits = [data["limits"] for kind, _, data in test.shared if kind == "constraints"]
        assert sorted(limits, key=str) == [{"calls": 0}, {"times": 5}]


@pytest.mark.parametrize("real_store", [False, True])
def test_a_marked_test_neither_learns_nor_sees_what_production_learned(
    marked, tmp_path, real_store
):
    shop = Shop(store=tmp_path / "store.db").train()
    marked(real_store=real_store)
    assert shop.train().serve("refund").message == "Declined."


def test_in_a_marked_test_a_committed_constraint_is_not_explored_and_does_not_lapse(marked):
    old = Requires("refund", "check", evidence=Evidence("hard", on_write=True, confirmed=1))
    shop = Shop(old, effect="read", learning=Learning(exploration=1))
    marked()
    assert was_blocked(shop.serve("refund"))


@pytest.mark.parametrize(
    ("rule", "meant"),
    [(Requires("REFND", "check"), "refund"), (Limit("refund", total=5, of="sum"), "amount")],
)
def test_a_misspelt_name_is_pointed_out(rule, meant):
    with pytest.warns(ConstraintWarning, match=f"Is it {meant}"):
        Shop(rule).serve("check")


def test_a_fallback_counts_towards_the_limit_of_its_tool():
    def by_hand(n: int) -> str:
        return "paid"

    @tool(fallback=by_hand)
    def pay(n: int) -> str:
        raise ToolError

    with Harness([pay], store=":memory:", constraints=Limit(pay, 1)).run() as run:
        assert [run.call("pay", {"n": n}).ok for n in range(2)] == [True, False]


@pytest.mark.parametrize("first", ["removed", "rates"])
@pytest.mark.parametrize(("evidence", "passes"), [(Evidence("hard"), True), (None, False)])
def test_only_a_learned_need_is_waived_when_its_tool_is_down_or_gone(first, evidence, passes):
    shop = Shop(Requires("refund", first, evidence=evidence))
    shop.lenient = shop.down = True
    assert was_blocked(shop.serve("refund"))
    assert shop.serve(first, "refund").ok == passes


def test_a_pydantic_model_stands_for_its_schema():
    class Answer(pydantic.BaseModel):
        total: int

    with Shop(OutputFormat(Answer)).harness.run() as run:
        with pytest.raises(ConstraintViolated, match=r"output\.total"):
            run.finish({"total": "many"})
        run.finish(Answer(total=3))


def test_a_bad_field_is_named_when_it_was_given_by_position():
    with pytest.raises(InvalidConstraint, match="limit: calls: "):
        Limit("refund", -1)
