"""What every back end does alike."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_ratchet import RatchetError
from pytest_ratchet.store import Journal, audit, read_run, recent_runs
from pytest_ratchet.store.appends import after, insert
from pytest_ratchet.store.chain import AUDIT, RUN, genesis
from pytest_ratchet.store.errors import Conflict
from pytest_ratchet.store.fingerprints import came_back, listed, mark_fixed
from pytest_ratchet.store.follow import Follower, forget
from pytest_ratchet.store.retention import prune_runs
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import Category, Step, StepError
from tests.store.fixtures import durable, exit_code, fork, forks, opened, record_run


def add_one(store):
    store.update("s", ["n"], lambda old: {"n": (old["n"] or 0) + 1})


def test_keyed_values_are_set_scanned_by_prefix_and_deleted(store):
    values = {"b/2": [2**70], "b/1": {"x": "\ud800"}, "b0": 0, "a": False, "b/北\0": ""}
    store.put("s", values)
    store.put("other", {"b/3": 3})
    assert dict(store.scan("s")) == values
    assert [key for key, _ in store.scan("s", "b/")] == ["b/1", "b/2", "b/北\0"]
    store.put("s", {"b/1": None, "never": None})
    assert store.get("s", "b/1") is None
    assert store.get("s", "a") is False


def test_a_scan_goes_past_a_page(store):
    store.put("s", {f"{n:04}": n for n in range(1001)})
    assert [value for _, value in store.scan("s")] == list(range(1001))


def test_updates_from_many_threads_all_count_and_a_failing_one_harms_no_other(store):
    def work(n):
        if n % 4:
            return add_one(store)
        with pytest.raises(ZeroDivisionError):
            store.update("s", ["n"], lambda old: {"n": 1 / 0})
        return None

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(200)))
    assert store.get("s", "n") == 150


@durable
@forks
def test_forked_workers_share_a_store_that_the_parent_has_used_and_closes(store):
    record_run(store, "parent")

    def work():
        for _ in range(10):
            add_one(store)
            record_run(store, None)

    children = [fork(work) for _ in range(3)]
    add_one(store)
    store.close()
    assert [exit_code(pid) for pid in children] == [0, 0, 0]
    assert store.get("s", "n") == 31
    assert len(list(recent_runs(store))) == 31
    assert verify(store).problems == []


def test_work_whose_second_record_conflicts_leaves_nothing(store):
    store.backend.write(lambda tables: insert(tables, after(genesis("b"), {"n": 1})), False)

    def both(tables):
        insert(tables, after(genesis("a"), {"n": 2}))
        tables.put("s", b"k", b"1")
        insert(tables, after(genesis("b"), {"n": 3}))

    with pytest.raises(Conflict):
        store.backend.write(both, False)
    assert (store.head("a").seq, store.get("s", "k")) == (0, None)
    assert list(store.chains()) == ["b"]


def test_records_are_read_in_both_directions_past_a_page(store):
    record_run(store, "r", range(600))
    assert [r.seq for r in store.records(RUN + "r", after=2)] == list(range(3, 604))
    assert [r.seq for r in store.records(RUN + "r", backwards=True)] == list(range(603, 0, -1))


@pytest.mark.parametrize("run_id", ["", "a\0b", "\ud800", "x" * 501, 7])
def test_an_id_that_a_database_could_not_index_is_refused(store, run_id):
    with pytest.raises(RatchetError, match="a run id must be text"):
        Journal(store, run_id)


def test_ids_are_only_text_to_the_database(store):
    ids = ["'; DROP TABLE ratchet_records; --", "%s ?", "A", "a", "😀" * 500, "../x\n"]
    for run_id in ids:
        record_run(store, run_id)
    assert list(store.chains(RUN)) == [RUN + run_id for run_id in sorted(ids)]


def test_runs_are_listed_once_each_and_the_latest_first(store):
    opened(store, "a", task="t").close(ended=False)
    record_run(store, "b")
    record_run(store, "a", ["x"])
    opened(store, "c")
    assert [(r["run_id"], r["status"], r["steps"], r["task"]) for r in recent_runs(store)] == [
        ("c", "open", 0, None),
        ("a", "ended", 1, "t"),
        ("b", "ended", 3, None),
    ]


def test_many_threads_keep_every_chain_whole(store):
    shared = opened(store, "shared")

    def work(n):
        shared.audit("use", {"n": n})
        audit(store, "refusal", {"n": n})
        record_run(store, None)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(32)))
    assert store.head(AUDIT).seq == 64
    assert len(read_run(store, "shared").entries("audit")) == 32
    assert verify(store).problems == []


def test_a_fault_that_was_marked_fixed_is_reported_back_once(store):
    journal = opened(store, "r")
    for fingerprint in ("abc", "abd", "abc"):
        journal.step(Step("t", error=StepError(Category.UNKNOWN, "no", fingerprint)))
    assert {f["fingerprint"]: f["count"] for f in listed(store)} == {"abc": 2, "abd": 1}
    assert not came_back(store, "abc")
    with pytest.raises(RatchetError, match="2 error fingerprints"):
        mark_fixed(store, "ab")
    mark_fixed(store, "abc")
    assert [came_back(store, f) for f in ("abd", "abc", "abc", "new")] == [
        False,
        True,
        False,
        False,
    ]


def test_a_run_is_not_pruned_before_a_follower_has_read_it(store):
    record_run(store, "read")
    (follower := Follower(store, "f")).poll()
    follower.commit()
    record_run(store, "unread")
    assert list(prune_runs(store, 0)) == ["read"]
    forget(store, "f")
    assert list(prune_runs(store, 0)) == ["unread"]


@pytest.mark.parametrize("limit", [1, 3, 1000])
def test_a_follower_gets_every_record_once_and_in_order_across_restarts(store, limit):
    seen = []

    def drain():
        while records := (follower := Follower(store, "f")).poll(limit):
            seen.extend(records)
            follower.commit()

    slow = opened(store, "slow")
    record_run(store, "a")
    drain()
    slow.note("after the follower passed its opening")
    drain()
    slow.close(ended=False)
    record_run(store, "slow")
    record_run(store, "a")
    Follower(store, "f").poll(limit)  # and dies before it commits
    drain()
    for chain in store.chains(RUN):
        assert [r for r in seen if r.chain == chain] == list(store.records(chain))
