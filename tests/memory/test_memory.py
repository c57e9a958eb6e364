import asyncio
import hashlib
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from pytest_ratchet import AnchorMismatch, Harness, RatchetError, tool
from pytest_ratchet.store.retention import prune_runs
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import capture
from tests.store.fixtures import durable, exit_code, fork, forks, on_sqlite

WHY = {"cause": "input", "intent": "keep it"}


class Died(BaseException):
    pass


@tool(effect="read")
def weather(city: str) -> dict:
    return {"city": city, "degrees": Decimal("3.0")}


@pytest.fixture
def events():
    return []


@pytest.fixture
def harness(address, events):
    with closing(Harness([weather], store=address, sinks=[events.append])) as harness:
        yield harness


@pytest.fixture
def memory(harness):
    return harness.memory


def add_one(memory, key="n"):
    entry = memory.read(key)
    return memory.write(key, entry.content + 1 if entry else 1, after=memory.head(key), **WHY)


def test_entries_form_a_chain_from_genesis(memory):
    assert (memory.head("k"), memory.read("k"), memory.recall("k")) == ("genesis", None, [])
    first = memory.write("k", "a", after="genesis")
    second = memory.write("k", {"at": (Decimal("1.50"),)}, after=first.anchor)
    content = hashlib.sha256(b'"a"').hexdigest()
    assert first.anchor == hashlib.sha256(f"genesis{content}{first.time:.6f}".encode()).hexdigest()
    assert (memory.head("k"), second.previous) == (second.anchor, first.anchor)
    assert repr(memory.read("k").content) == "{'at': (Decimal('1.50'),)}"
    assert (memory.history("k"), memory.keys()) == ([first, second], ["k"])


def test_a_stale_reused_or_foreign_anchor_is_refused_with_an_event(harness, memory, events):
    first, head = add_one(memory), add_one(memory)
    other = add_one(memory, "other")
    with harness.run() as run:
        for anchor in ("genesis", first.anchor, other.anchor):
            with pytest.raises(AnchorMismatch) as caught:
                memory.write("n", 9, after=anchor, **WHY)
        assert run.call("weather", {"city": "Oslo"}).ok
    assert pickle.loads(pickle.dumps(caught.value)).current == head.anchor == memory.head("n")
    assert [event.name for event in events] == ["RATCHET_MEMORY_ANCHOR_MISMATCH"] * 3
    assert (len(run.trace.events), run.trace.memory) == (3, ())
    assert verify(harness.store).problems == []


def test_of_racing_threads_exactly_one_wins(memory):
    barrier = threading.Barrier(12)

    def race(n):
        barrier.wait()
        with suppress(AnchorMismatch):
            return memory.write("k", n, after="genesis")

    with ThreadPoolExecutor(12) as pool:
        assert list(filter(None, pool.map(race, range(12)))) == memory.history("k") != []


@durable
@forks
def test_racing_processes_lose_no_update(memory):
    def work():
        while (entry := memory.read("n")).content < 30:
            with suppress(AnchorMismatch):
                memory.write("n", entry.content + 1, after=entry.anchor)

    add_one(memory)
    assert [exit_code(pid) for pid in [fork(work) for _ in range(3)]] == [0, 0, 0]
    assert [entry.content for entry in memory.history("n")] == list(range(1, 31))


def test_in_a_run_an_entry_needs_its_intent_and_a_real_cause(harness, memory):
    with harness.run() as run:
        run.call("weather", {"city": "Oslo"})
        not_a_step = harness.store.record(run.journal.chain, 1).hash
        for options, message in [
            ({"cause": "input"}, "needs intent="),
            ({"intent": "x"}, "needs intent="),
            ({"intent": "x", "cause": "because"}, "holds nothing by that name"),
            ({"intent": "x", "cause": "0" * 64}, "holds nothing by that name"),
            ({"intent": "x", "cause": not_a_step}, "holds nothing by that name"),
            ({"intent": "x", "cause": 7}, "are text"),
        ]:
            with pytest.raises(RatchetError, match=message):
                memory.write("k", 1, after="genesis", **options)
    assert memory.keys() == []


def test_recall_goes_back_to_the_input_across_runs_and_after_pruning(harness, memory):
    with harness.run(input="Cold in Oslo?") as run:
        step = run.call("weather", {"city": "Oslo"})
        fact = memory.write("fact", "cold", after="genesis", cause=step.hash, intent="note")
    late = memory.write("late", "x", after="genesis", cause=step.hash)
    with harness.run(input="Pack for me"):
        plan = memory.write("plan", "coat", after="genesis", cause=fact.anchor, intent="pack")
    assert len(list(prune_runs(harness.store, 0))) == 2
    assert memory.recall("plan") == [
        ("entry", plan.anchor, plan),
        ("entry", fact.anchor, fact),
        ("step", step.hash, step),
        ("input", "input", "Cold in Oslo?"),
    ]
    assert memory.recall(late.anchor)[1:] == memory.recall("plan")[2:]


def test_a_resumed_run_reads_what_it_read_and_does_not_write_twice(harness, memory):
    add_one(memory)
    with suppress(Died), harness.run("r"):
        written = [add_one(memory), add_one(memory)]
        raise Died
    with harness.run("r") as run:
        assert [add_one(memory), add_one(memory)] == written
        add_one(memory)
    assert [entry.content for entry in memory.history("n")] == [1, 2, 3, 4]
    assert [write.content for write in run.trace.memory] == [2, 3, 4]


def test_a_threads_write_belongs_to_the_run_of_its_cause_and_is_not_repeated(harness, memory):
    @tool(effect="read")
    def look() -> str:
        return "window seat"

    def remember(step):
        return memory.write("k", step.value, after=memory.head("k"), cause=step.hash, intent="keep")

    harness.add(look)
    with ThreadPoolExecutor() as pool:
        with suppress(Died), harness.run("r") as run:
            first = pool.submit(remember, run.call("look", {})).result()
            raise Died
        with harness.run("r") as run:
            assert pool.submit(remember, run.call("look", {})).result() == first
    assert len(memory.history("k")) == len(run.trace.memory) == 1


def test_a_chat_resumed_in_a_later_turn_replays_only_that_turns_writes(harness, memory):
    with harness.run("chat", input="one"):
        add_one(memory)
    with suppress(Died), harness.run("chat", input="two", replay=False):
        second = add_one(memory)
        raise Died
    with harness.run("chat", input="two") as run:
        assert add_one(memory) == second
    assert [write.content for write in run.trace.memory] == [1, 2]


def test_a_resumed_run_that_writes_something_else_is_shown_both(harness, memory):
    with suppress(Died), harness.run("r"):
        memory.write("k", "old", after="genesis", **WHY)
        raise Died
    with pytest.raises(RatchetError, match=r'recorded: "old"\s+asked: +"new"'), harness.run("r"):
        memory.write("k", "new", after=memory.head("k"), **WHY)
    with harness.run("r", replay=False):
        memory.write("k", "new", after=memory.head("k"), **WHY)
    assert len(memory.history("k")) == 2


def test_what_a_tool_wrote_is_not_written_again_whether_or_not_it_finished(harness, memory):
    deaths = [False, True, False]

    @tool(effect="read")
    def remember() -> int:
        content = add_one(memory).content
        if deaths.pop(0):
            raise Died
        return content

    def agent():
        with harness.run("r") as run:
            return [run.call("remember", {}).value for _ in range(2)], add_one(memory).content

    harness.add(remember)
    with suppress(Died):
        agent()
    assert agent() == ([1, 2], 3)


def test_an_idle_branch_is_archived_stays_readable_and_verifies(harness, memory, monkeypatch):
    entries = [add_one(memory) for _ in range(3)]
    start = time.time()
    for days, archived in [(6.9, False), (7.1, True)]:
        monkeypatch.setattr(time, "time", lambda days=days: start + days * 86400)
        add_one(memory, "busy")
        assert (memory.archived("n"), memory.archived("busy")) == (archived, False)
    assert memory.history("n") == entries
    assert memory.recall(entries[0].anchor)[0].value == entries[0]
    assert add_one(memory).content == 4
    assert not memory.archived("n")
    assert memory.archive(days=-1) == ["busy", "n"]
    assert verify(harness.store).problems == []


@on_sqlite
def test_awrite_belongs_to_its_run(harness, memory):
    async def agent():
        async with harness.run() as run:
            return run.run_id, await memory.awrite("k", 1, after="genesis", **WHY)

    run_id, entry = asyncio.run(agent())
    assert entry.run_id == run_id


@on_sqlite
def test_a_marked_test_captures_writes_outside_runs_too(memory, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(capture, "current", test := capture.Capture())
        entry = add_one(memory)
    assert test.memory == [("n", 1, "keep it", "input", entry.anchor)]
    assert memory.keys() == []


def test_keys_that_share_an_anchor_under_a_frozen_clock_stay_apart(harness, memory, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    first = memory.write("a", "same", after="genesis")
    second = memory.write("b", "same", after="genesis", cause=first.anchor)
    assert first.anchor == second.anchor
    assert [cause.value.key for cause in memory.recall("b")] == ["b", "a"]
    assert verify(harness.store).problems == []
