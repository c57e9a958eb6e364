import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from pytest_ratchet.store import Journal, RunBusy, leases, open_store, read_run
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import Step
from tests.store.fixtures import opened


def recorded(journal, value):
    journal.step(step := Step("look", {"n": 1}, value, effect="read"))
    return step


@pytest.mark.parametrize("order", [list, reversed])
def test_hashes_are_those_of_the_chain_whenever_they_are_first_read(order):
    journal = opened(store := open_store(":memory:"), "r")
    steps = []
    for n in range(30):
        steps.append(recorded(journal, "x" * 5_000 if n % 7 == 3 else n))
        if n % 11 == 5:
            store.head(journal.chain)
    journal.close(ended=True)
    hashes = {step.hash for step in order(steps)}
    assert len(hashes) == 30
    assert [s.hash for s in read_run(store, "r").trace.steps] == [s.hash for s in steps]
    assert not verify(store).problems


def test_a_later_change_to_a_step_does_not_reach_its_record():
    journal = opened(store := open_store(":memory:"), "r")
    step = recorded(journal, ["a"])
    step.args["n"], step.result[0] = 2, "b"
    (kept,) = read_run(store, "r").trace.steps
    assert (kept.args, kept.result, kept.hash) == ({"n": 1}, ["a"], step.hash)


@pytest.mark.parametrize(
    "copied", [copy.deepcopy, replace, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_of_a_step_has_its_hash(copied):
    journal = opened(store := open_store(":memory:"), "r")
    assert copied(recorded(journal, 1)).hash == store.head(journal.chain).hash


def test_a_writer_that_was_taken_over_is_refused():
    old = opened(store := open_store(":memory:"), "r")
    recorded(old, 1)
    with pytest.raises(RunBusy):
        Journal(store, "r").open()
    leases.release_all(store)
    new = opened(store, "r")
    with pytest.raises(RunBusy):
        recorded(old, 2)
    recorded(new, 3)
    assert [step.value for step in read_run(store, "r").trace.steps] == [1, 3]


def test_readers_lose_nothing_of_what_threads_write_meanwhile():
    journal = opened(store := open_store(":memory:"), "r")

    def work(n):
        step = recorded(journal, n)
        if n % 5 == 0:
            store.head(journal.chain)
        return step.hash

    with ThreadPoolExecutor(8) as pool:
        hashes = list(pool.map(work, range(2_000)))
    assert {s.value: s.hash for s in read_run(store, "r").trace.steps} == dict(enumerate(hashes))
