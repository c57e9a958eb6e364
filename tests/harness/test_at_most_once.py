import asyncio
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from pytest_ratchet import RunStopped, Tool, ToolError, tool
from pytest_ratchet.harness import Happened, NotHappened, Policy, current_call, current_run, hook
from pytest_ratchet.store import Journal, StoreError, read_run
from tests.harness.driving import Killed, each_backend, each_way, harness_of, scripted

ONE = {"amount": 1}


def categories(steps):
    return [step.error and step.error.category for step in steps]


@each_way
def test_a_write_that_may_have_happened_is_not_retried_passed_on_or_sent_again(call):
    spare = scripted(name="spare")
    pay = scripted(
        TimeoutError(), fallback=spare, policies={"in_doubt": Policy(retries=5, fallback=True)}
    )
    with harness_of(pay).run() as run:
        for spelling in (ONE, '{"amount": 1.0}', "{'amount': '1'}", {"note": "", "amount": 1}):
            assert call(run, "pay", spelling).error.category == "in_doubt"
            run.note("Try again!")
        assert call(run, "pay", {"amount": 2}).ok
    assert (pay.calls, spare.calls) == ([1, 2], [])
    assert [step.wrote for step in run.steps] == [True, False, False, False, True]
    assert [event.name for event in run.events] == ["RATCHET_WRITE_IN_DOUBT"]


def test_other_wording_is_still_the_same_write():
    pay = scripted(TimeoutError(), free_text=["note"])
    with harness_of(pay).run() as run:
        run.call("pay", {"amount": 1, "note": "Sorry"})
        assert not run.call("pay", {"amount": 1, "note": "We apologise"}).ok
    assert pay.calls == [1]


@pytest.mark.parametrize("error", [ValueError(), KeyboardInterrupt(), SystemExit(), StoreError()])
def test_a_write_that_raises_is_in_doubt(error):
    pay = scripted(error)
    with harness_of(pay).run() as run:
        with pytest.raises(type(error)):
            run.call("pay", ONE)
        run.call("pay", ONE)
    assert (categories(run.steps), pay.calls) == (["in_doubt"] * 2, [1])


def test_a_failure_that_proves_no_effect_allows_another_attempt():
    pay = scripted(ConnectionRefusedError(), ToolError("closed"))
    with harness_of(pay).run() as run:
        assert run.call("pay", ONE).attempts == 2
        assert run.call("pay", ONE).ok


def test_a_write_with_an_invalid_result_has_happened():
    spare = scripted(name="spare")
    pay = scripted(
        "text",
        output_schema={"type": "integer"},
        fallback=spare,
        reconcile=lambda **_: NotHappened(),
    )
    harness = harness_of(pay)
    with harness.run("r") as run:
        first, second = run.call("pay", ONE), run.call("pay", ONE)
    assert (first.error.category, first.wrote, second.ok) == ("tool_internal", True, False)
    with harness.run("r", replay=False) as run:
        assert "has already happened" in run.call("pay", ONE).message
    assert (pay.calls, spare.calls, read_run(harness.store, "r").doubts) == ([1], [], {})


def test_a_write_whose_fallback_may_have_happened_is_not_run_either():
    spare = scripted(TimeoutError(), name="spare")
    pay = scripted(ToolError(), fallback=spare)
    with harness_of(pay).run() as run:
        assert categories([run.call("pay", ONE), run.call("pay", ONE)]) == ["in_doubt"] * 2
    assert (pay.calls, spare.calls) == ([1], [1])


def test_an_idempotent_write_keeps_its_key_until_it_succeeds():
    keys = []

    @tool(idempotent=True, retries=1)
    def put(amount: int) -> None:
        keys.append(current_call().idempotency_key)
        if len(keys) < 4:
            raise TimeoutError if len(keys) != 2 else ConnectionRefusedError

    with harness_of(put).run() as run:
        assert [run.call("put", ONE).wrote for _ in range(3)] == [True] * 3
    assert len({*keys[:4]}) == 1 and keys[4] != keys[0] and uuid.UUID(keys[0])


def test_a_write_sent_again_under_its_id_gets_its_step_within_one_user_turn():
    pay = scripted()
    with harness_of(pay).run() as run:
        first = run.call("pay", ONE, "c1")
        run.call("pay", {"amount": 2}, "c1")
        again = run.call("pay", '{"amount": 1.0}', "c1")
        assert (again.hash, again.replayed, len(run.steps)) == (first.hash, True, 2)
        run.call("pay", ONE, "")
        run.call("pay", ONE, "")
        run.note("Once more.")
        run.call("pay", ONE, "c1")
    assert pay.calls == [1, 2, 1, 1, 1]


def test_a_read_under_an_old_id_is_fresh():
    with harness_of(scripted(1, 2, effect="read")).run() as run:
        assert [run.call("pay", ONE, "c1").value for _ in range(2)] == [1, 2]


def test_a_fallback_is_not_repeated_under_one_id():
    spare = scripted(name="spare")
    pay = scripted(requires=["check"], fallback=spare)
    with harness_of(pay, scripted(name="check", effect="read")).run() as run:
        run.call("pay", ONE, "c1")
        run.call("check", ONE)
        assert run.call("pay", ONE, "c1").replayed
    assert (pay.calls, spare.calls) == ([], [1])


@pytest.mark.parametrize(
    ("outcome", "ids", "effects"),
    [(TimeoutError(), "ab", 1), ("done", "aa", 1), ("done", "ab", 2), (ToolError(), "ab", 2)],
)
@pytest.mark.parametrize(
    "many", [lambda r, c: r.call_many(c), lambda r, c: asyncio.run(r.acall_many(c))]
)
def test_equal_writes_in_one_turn_wait_for_each_other(many, outcome, ids, effects):
    pay = scripted(outcome)
    with harness_of(pay).run() as run:
        many(run, [("pay", ONE, call_id) for call_id in ids])
    assert len(pay.calls) == effects


@pytest.mark.parametrize(
    "many", [lambda r, c: r.call_many(c), lambda r, c: asyncio.run(r.acall_many(c))]
)
def test_a_wide_turn_makes_each_write_once_and_keeps_its_order(many):
    pay, amounts = scripted(), [n % 40 for n in range(120)]
    with harness_of(pay).run() as run:
        steps = many(run, [("pay", {"amount": n}, f"c{n}") for n in amounts])
    assert [step.args["amount"] for step in steps] == amounts
    assert sorted(pay.calls) == [step.args["amount"] for step in run.steps] == list(range(40))


def test_racing_threads_make_one_write_for_each_id(tmp_path):
    pay = scripted()
    with harness_of(pay, store=tmp_path / "s.db").run() as run, ThreadPoolExecutor(8) as pool:
        steps = list(
            pool.map(lambda n: run.call("pay", {"amount": n // 8}, f"c{n // 8}"), range(160))
        )
    assert sorted(pay.calls) == list(range(20))
    assert len({step.hash for step in steps}) == len(run.steps) == 20


def test_a_write_that_calls_itself_is_refused_and_does_not_hang():
    @tool(timeout=30)
    def again() -> str:
        return current_run().call("again", {}).error.category

    with harness_of(again).run() as run:
        assert run.call("again", {}).value == "in_doubt"


@each_way
def test_a_write_whose_thread_still_runs_cannot_be_declared_undone(call):
    started, release, threads = threading.Event(), threading.Event(), []

    @tool(timeout=0.3, reconcile=lambda: NotHappened())
    def slow() -> None:
        threads.append(threading.current_thread())
        started.set()
        release.wait(60)

    with harness_of(slow).run() as run:
        first = call(run, "slow", {})
        if started.wait(1):  # a loaded machine can run out of time before the body starts
            assert categories([first, call(run, "slow", {})]) == ["in_doubt"] * 2
            assert len(threads) == 1
    release.set()


@each_backend
def test_a_cancelled_write_is_in_doubt_and_a_cancelled_read_is_nothing(backend, tmp_path):
    effects = []

    async def hang(kind: str) -> None:
        effects.append(kind)
        scope.cancel()
        await anyio.sleep(60)

    async def main():
        nonlocal scope
        tools = (
            Tool.from_function(hang, name="read", effect="read"),
            Tool.from_function(hang, name="write"),
        )
        async with harness_of(*tools, store=tmp_path / "s.db").run() as run:
            for name in ("read", "write", "write"):
                with anyio.CancelScope() as scope:
                    await run.acall(name, {"kind": name})
        return run.trace

    scope = None
    trace = anyio.run(main, backend=backend)
    assert (categories(trace.steps), effects) == (["in_doubt"] * 2, ["read", "write"])


@pytest.mark.parametrize("moment", ["intent", "step"])
def test_a_write_cancelled_during_a_commit_happens_once(moment, tmp_path, monkeypatch):
    pay, real = scripted(), getattr(Journal, moment)

    async def main():
        loop = asyncio.get_running_loop()

        def cancelling(*args, **options):
            monkeypatch.setattr(Journal, moment, real)
            cancelled = threading.Event()
            loop.call_soon_threadsafe(lambda: (task.cancel(), cancelled.set()))
            cancelled.wait(30)
            return real(*args, **options)

        monkeypatch.setattr(Journal, moment, cancelling)
        async with harness_of(pay, store=tmp_path / "s.db").run() as run:
            task = asyncio.create_task(run.acall("pay", ONE))
            with pytest.raises(asyncio.CancelledError):
                await task
            return await run.acall("pay", ONE)

    assert (asyncio.run(main()).value, pay.calls) == ("done", [1])


def test_a_write_whose_turn_raised_is_answered_from_the_record():
    pay = scripted()
    with harness_of(pay, scripted(ValueError(), name="look", effect="read")).run() as run:
        with pytest.raises(ValueError):
            run.call_many([("look", ONE), ("pay", ONE)])
        assert run.call("pay", ONE).replayed
    assert pay.calls == [1]


@pytest.mark.parametrize(("broken", "calls"), [("intent", []), ("step", [1])])
def test_a_store_that_cannot_be_written(broken, calls, monkeypatch):
    def full(*args, **options):
        raise StoreError("the disk is full")

    pay = scripted()
    with harness_of(pay).run() as run:
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(Journal, broken, full)
            run.call("pay", ONE)
        assert pay.calls == calls
        assert run.call("pay", ONE).ok == (broken == "intent")
    assert pay.calls == [1]


@pytest.mark.parametrize("phase", ["after_parse", "after_validate", "before_execute"])
def test_a_hook_that_stamps_each_call_does_not_make_it_another_write(phase):
    stamp = hook(phase, name="stamp", modifies=True)(lambda c: c.data | {"note": str(uuid.uuid4())})
    pay = scripted("done", TimeoutError())
    harness = harness_of(pay, hooks=[stamp])
    for replay in (None, True):
        with harness.run("r", replay=replay) as run:
            steps = [run.call("pay", {"amount": n}, f"c{n}") for n in (1, 1, 2, 2)]
        assert categories(steps) == [None, None, "in_doubt", "in_doubt"]
    assert pay.calls == [1, 2]


@pytest.mark.parametrize("effect", ["read", "write"])
@pytest.mark.parametrize("error", [ToolError(), ConnectionRefusedError()])
def test_a_tool_that_wrote_through_another_is_not_run_again(effect, error):
    @tool(effect=effect)
    def outer() -> None:
        current_run().call("pay", ONE)
        raise error

    pay = scripted()
    harness = harness_of(outer, pay)
    for replay in (None, False):
        with harness.run("r", replay=replay) as run:
            assert categories([run.call("outer", {}), run.call("outer", {})]) == ["in_doubt"] * 2
    assert pay.calls == [1]


def test_a_broken_classifier_leaves_the_write_in_doubt():
    pay = scripted(ConnectionRefusedError())
    with harness_of(pay, classifiers=[lambda error: 1 / 0]).run() as run:
        with pytest.raises(ZeroDivisionError):
            run.call("pay", ONE)
        assert not run.call("pay", ONE).ok


@each_way
def test_reconcile_settles_a_write_that_happened(call):
    async def reconcile(amount):
        return Happened(f"paid {amount}")

    pay = scripted(TimeoutError(), reconcile=reconcile)
    with harness_of(pay).run() as run:
        assert call(run, "pay", ONE).value == "paid 1.0"
    assert (pay.calls, len(run.steps)) == ([1], 1)


def test_a_write_that_did_not_happen_runs_when_it_is_sent_again():
    pay = scripted(TimeoutError(), reconcile=lambda amount: NotHappened())
    with harness_of(pay).run() as run:
        assert "Send it again" in run.call("pay", ONE).message
        assert run.call("pay", ONE).ok


@pytest.mark.parametrize(
    "reconcile", [lambda amount: None, lambda amount: False, lambda amount: 1 / 0]
)
def test_a_reconcile_function_that_does_not_say_settles_nothing(reconcile):
    pay = scripted(Killed(), reconcile=reconcile)
    with harness_of(pay).run() as run:
        with pytest.raises(Killed):
            run.call("pay", ONE)
        assert run.call("pay", ONE).error.category == "in_doubt"


def test_the_reported_duplicates_have_their_expected_effects(shared_data):
    rows = map(json.loads, (shared_data / "messy-calls.jsonl").read_text().splitlines())
    rows = [row for row in rows if "expect_effects" in row]
    assert len(rows) == 3
    for row in rows:
        effects, outcomes = [], [prior["outcome"] for prior in row["prior"]]

        def body(effects=effects, outcomes=outcomes, **args):
            effects.append(args)
            if outcomes and outcomes.pop(0) == "effect_done_then_timeout":
                raise TimeoutError

        with harness_of(Tool.from_schema(row["tool"], row["params"], body)).run() as run:
            for sent in [*row["prior"], row]:
                step = run.call(row["called_as"], sent["raw"], sent["call_id"])
        assert len(effects) == row["expect_effects"], row["kind"]
        assert (step.ok and not step.replayed) == ("args" in row["expect"])


def test_a_model_that_only_resends_meets_the_step_limit():
    with pytest.raises(RunStopped), harness_of(scripted()).run() as run:
        run.step_limit = 3
        for _ in range(4):
            run.call("pay", ONE, "c1")


@each_backend
def test_a_cancelled_turn_raises_and_leaves_each_write_in_doubt(backend):
    started = []

    @tool
    async def hang(n: int) -> None:
        started.append(n)
        if len(started) == 2:
            scope.cancel()
        await anyio.sleep(60)

    async def main():
        nonlocal scope
        with anyio.CancelScope() as scope:
            await run.acall_many([("hang", {"n": 1}), ("hang", {"n": 2})])
        return scope.cancelled_caught

    scope = None
    with harness_of(hang).run() as run:
        assert anyio.run(main, backend=backend)
    assert categories(run.steps) == ["in_doubt"] * 2
