import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from pytest_ratchet import tool
from pytest_ratchet.constraints import Limit
from pytest_ratchet.harness import current_run
from pytest_ratchet.trace import capture
from tests.harness.driving import each_backend, harness_of, scripted


@tool(effect="read")
async def instant(n: int) -> int:
    return n


def turns(run):
    return [step.turn for step in run.steps]


def meeting(size):
    barrier = threading.Barrier(size, timeout=30)

    @tool
    def meet(n: int) -> int:
        barrier.wait()
        return n

    return meet


def test_call_many_runs_side_by_side_and_answers_in_order():
    with harness_of(meeting(5), instant).run() as run:
        run.call("instant", {"n": 0})
        steps = run.call_many([("meet", {"n": n}) for n in range(5)])
        assert run.call_many([]) == []
        run.call("instant", {"n": 0})
    assert [step.value for step in steps] == [0, 1, 2, 3, 4]
    assert (run.steps[1:6], turns(run)) == (steps, [0, 1, 1, 1, 1, 1, 2])


@each_backend
def test_acall_many_is_not_held_back_by_a_pool_of_threads(backend):
    with harness_of(meeting(45)).run() as run:
        steps = anyio.run(run.acall_many, [("meet", {"n": n}) for n in range(45)], backend=backend)
    assert ([step.value for step in steps], set(turns(run))) == (list(range(45)), {0})


def test_threads_that_overlap_share_a_turn():
    with harness_of(meeting(3)).run() as run, ThreadPoolExecutor(3) as pool:
        for _ in range(2):
            list(pool.map(lambda n: run.call("meet", {"n": n}), range(3)))
    assert turns(run) == [0, 0, 0, 1, 1, 1]


def test_gathered_calls_share_a_turn_even_if_none_waits(monkeypatch):
    async def wrapped(run, n):
        await run.acall("instant", {"n": n})

    async def main(start):
        async with harness_of(instant).run() as run:
            await asyncio.gather(start(run, 1), start(run, 2))
            await start(run, 3)
        return turns(run)

    assert asyncio.run(main(lambda run, n: run.acall("instant", {"n": n}))) == [0, 0, 1]
    monkeypatch.setattr(capture, "current", capture.Capture())
    assert asyncio.run(main(wrapped)) == [0, 0, 1]


def test_declared_calls_share_a_turn_however_they_are_run():
    with harness_of(instant).run() as run:
        run.expect(["a", "b", ""])
        for n, call_id in enumerate(["b", None, "a", "a"]):
            run.call("instant", {"n": n}, call_id)
    assert turns(run) == [0, 0, 0, 1]


def test_calls_inside_a_tool_have_an_order_unless_it_runs_in_parallel():
    @tool(effect="read")
    def outer(n: int) -> None:
        current_run().call("instant", {"n": n})
        current_run().call_many([("instant", {"n": n + 1}), ("instant", {"n": n + 2})])

    with harness_of(outer, instant).run() as run:
        run.call("outer", {"n": 0})
        run.call_many([("outer", {"n": 10}), ("outer", {"n": 20})])
    assert turns(run)[:4] == [1, 2, 2, 0] and len(set(turns(run)[4:])) == 1


def test_a_turns_calls_are_checked_in_order():
    pay = scripted()
    with harness_of(pay, constraints=[Limit("pay", 2)]).run() as run:
        steps = run.call_many([("pay", {"amount": n}) for n in range(6)])
    assert [step.ok for step in steps] == [True, True] + [False] * 4


@pytest.mark.parametrize(
    "many", [lambda r, c: r.call_many(c), lambda r, c: asyncio.run(r.acall_many(c))]
)
def test_an_exception_in_a_turn_cuts_off_no_other_call(many):
    failed = threading.Event()

    @tool(effect="read")
    def broken() -> None:
        failed.set()
        raise ValueError

    slow = tool(name="slow")(lambda: failed.wait(30))
    with pytest.raises(ValueError), harness_of(broken, slow).run() as run:
        many(run, [("broken", {}), ("slow", {})])
    assert [step.ok for step in run.steps] == [False, True]
