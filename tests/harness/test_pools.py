"""In a marked test, turns follow how work was handed to threads, and not how it was scheduled."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from multiprocessing.pool import ThreadPool

import pytest

from pytest_ratchet.trace import capture
from tests.harness.driving import harness_of, scripted


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(capture, "current", capture.Capture())
    with capture.current.cleanup, harness_of(scripted()).run() as run:
        yield run


def pay(run, *amounts):
    for amount in amounts:
        run.call("pay", {"amount": amount})


def turns(run):
    found = {}
    for step in run.steps:
        found.setdefault(step.turn, set()).add(step.args["amount"])
    return list(found.values())


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_a_pools_calls_share_a_turn_even_if_they_never_overlap(run, workers):
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(partial(pay, run), [1, 2, 3]))
        wait([pool.submit(pay, run, n) for n in (4, 5)])
        pool.submit(pay, run, 6)
    pay(run, 7)
    assert turns(run) == [{1, 2, 3}, {4, 5}, {6}, {7}]


def test_each_workers_calls_keep_their_order(run):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pay, run, 1, 2, 3)
        pool.submit(pay, run, 10, 20)
    assert turns(run) == [{1, 10}, {2, 20}, {3}]


def test_threads_that_are_started_together_share_a_turn(run):
    first = threading.Thread(target=pay, args=(run, 1))
    second = threading.Thread(target=lambda: (first.join(), pay(run, 2)))
    first.start()
    second.start()
    second.join()
    assert turns(run) == [{1, 2}]


def test_work_that_is_waited_for_keeps_its_order(run):
    async def main():
        for n in (5, 6):
            await asyncio.to_thread(pay, run, n)
        await asyncio.gather(*(asyncio.to_thread(pay, run, n) for n in (7, 8)))

    for n in (1, 2):
        thread = threading.Thread(target=pay, args=(run, n))
        thread.start()
        thread.join()
    with ThreadPoolExecutor(2) as pool:
        for n in (3, 4):
            pool.submit(pay, run, n).result()
    asyncio.run(main())
    assert turns(run) == [{1}, {2}, {3}, {4}, {5}, {6}, {7, 8}]


def test_work_that_signals_its_end_keeps_its_order(run):
    done = threading.Semaphore(0)
    with ThreadPoolExecutor(2) as pool:
        for n in (1, 2):
            pool.submit(lambda n: (pay(run, n), done.release()), n)
            done.acquire()
    assert turns(run) == [{1}, {2}]


def test_a_declared_turn_wins(run):
    run.expect([None, None])
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pay, run, 1, 2, 3)
    assert turns(run) == [{1, 2}, {3}]


def test_the_calls_of_another_kind_of_pool_are_given_time_to_overlap(run, monkeypatch):
    together = threading.Barrier(3, timeout=30)
    with ThreadPool(3) as pool, monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda seconds: together.wait())
        pool.map(partial(pay, run), [1, 2, 3], chunksize=1)
    pay(run, 4)
    assert turns(run) == [{1, 2, 3}, {4}]
