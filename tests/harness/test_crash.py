import asyncio
import uuid
from decimal import Decimal

import pytest

from pytest_ratchet import Harness, RatchetError, tool
from pytest_ratchet.harness import Happened, NotHappened, current_call
from pytest_ratchet.harness.crash import CrashTestFailed, crash_test
from pytest_ratchet.trace import capture


@tool(effect="read")
def price(order: str) -> Decimal:
    return Decimal("10.50")


@tool
def refund(order: str) -> dict:
    return {"receipt": str(uuid.uuid4()), "order": order}


@tool
def mail(text: str) -> str:
    return "sent"


@pytest.fixture
def harness(tmp_path):
    yield Harness([price, refund, mail], store=tmp_path / "real.db")
    assert not (tmp_path / "real.db").exists()


def support(run):
    amount = run.call("price", {"order": "A1"}).value
    receipt = run.call("refund", {"order": "A1"}).value
    run.call("mail", {"text": receipt["receipt"]})
    run.finish({"amount": amount * 2, **receipt})


def test_a_sound_agent_passes_at_every_point_whatever_its_fresh_ids(harness):
    points = crash_test(support, harness, input="Refund A1")
    assert points[:2] == ["before the opened record", "after the opened record"]
    assert {"after the intent record of refund", "before the step record of mail"} < set(points)
    assert capture.current is None


def test_an_agent_may_open_its_own_run_if_a_restart_keeps_the_id(harness):
    def agent(run_id=None):
        with harness.run(run_id) as run:
            support(run)

    crash_test(lambda: agent("ticket-7"))
    with pytest.raises(CrashTestFailed, match=r"(?s)repeated a write: refund.*opened a new run"):
        crash_test(agent)


def test_an_agent_that_carries_on_without_keeping_its_place_repeats_a_write(harness):
    with pytest.raises(CrashTestFailed, match=r"record of refund .* repeated a write: refund"):
        crash_test(support, harness, replay=False)


def test_an_agent_that_makes_up_its_arguments_fails(harness):
    def agent(run):
        run.call("mail", {"text": str(uuid.uuid4())})

    with pytest.raises(CrashTestFailed, match=r"raised RunStopped: .* different write"):
        crash_test(agent, harness)


def test_state_kept_outside_the_run_changes_the_outcome(harness):
    seen = []

    def agent(run):
        seen.append(run.call("price", {"order": "A1"}).value)
        run.finish(sum(seen))

    with pytest.raises(CrashTestFailed, match=r'(?s)no crash: \["10.5"\].*resumed: +\["21"\]'):
        crash_test(agent, harness, reset=seen.clear)


@pytest.mark.parametrize("honest", [True, False])
def test_a_reconcile_function_is_put_to_the_test(harness, honest):
    paid = []

    def look(order):
        return Happened("paid") if honest and order in paid else NotHappened()

    @tool(reconcile=look)
    def pay(order: str) -> str:
        paid.append(order)
        return "paid"

    def agent(run):
        return run.call("pay", {"order": "A1"}).value, len(paid)

    harness.add(pay)
    if honest:
        crash_test(agent, harness, reset=paid.clear)
    else:
        with pytest.raises(CrashTestFailed, match="before the step record of pay"):
            crash_test(agent, harness, reset=paid.clear)


def test_an_idempotent_write_may_run_again_under_its_key(harness):
    keys = set()

    @tool(idempotent=True)
    def put(n: int) -> None:
        keys.add(current_call().idempotency_key)

    harness.add(put)
    crash_test(lambda run: (run.call("put", {"n": 1}).ok, len(keys)), harness, reset=keys.clear)


def test_async_agents_and_parallel_turns(harness):
    async def agent(run):
        steps = await run.acall_many([("mail", {"text": text}) for text in "abc"])
        run.finish([step.value for step in steps])

    async def in_an_async_test():
        return crash_test(agent, harness)

    assert len(asyncio.run(in_an_async_test())) > 12


def test_memory_is_written_once_in_a_run_and_twice_outside_one(harness):
    def count():
        entry = harness.memory.read("visits")
        visits = (entry.content if entry else 0) + 1
        after = harness.memory.head("visits")
        return harness.memory.write(
            "visits", visits, after=after, cause="input", intent="x"
        ).content

    assert "after the memory record" in crash_test(lambda run: [count(), count()], harness)
    with pytest.raises(CrashTestFailed, match="repeated a write: memory visits"):
        crash_test(count)


def test_a_marked_test_captures_the_clean_run_alone(harness, monkeypatch):
    monkeypatch.setattr(capture, "current", test := capture.Capture())
    crash_test(support, harness)
    assert [len(trace().steps) for trace in test.runs] == [3]
    assert capture.current is test


def test_misuse_is_explained(harness):
    with pytest.raises(RatchetError, match="opened no run"):
        crash_test(lambda: None)
    with pytest.raises(RatchetError, match=r"crash_test\(agent, harness"):
        crash_test(support)
    done = []

    def once(run):
        done.append(done or run.call("mail", {"text": "hi"}))

    with pytest.raises(RatchetError, match="reset="):
        crash_test(once, harness)


def test_a_write_tool_that_is_called_directly_repeats(harness):
    @tool
    def notify() -> str:
        return mail("from inside a step")

    harness.add(notify)
    crash_test(lambda run: (price("A1"), run.call("notify", {}).ok), harness)
    with pytest.raises(CrashTestFailed, match=r"(?s)repeated a write: mail.*run\.call"):
        crash_test(lambda run: mail("hi"), harness)


def test_the_harness_fixture_serves_an_agent_that_takes_a_run_or_a_harness(ratchet, harness):
    def own_run(harness):
        with harness.run("ticket-7") as run:
            support(run)

    points = ratchet.crash_test(support)
    assert "after the intent record of refund" in points
    assert ratchet.crash_test(own_run) == ratchet.crash_test(lambda: own_run(harness)) == points


def test_reset_can_give_each_trial_its_memory(harness):
    def seed():
        harness.memory.write("tier", "gold", after="genesis")

    assert crash_test(lambda run: harness.memory.read("tier").content, harness, reset=seed)
