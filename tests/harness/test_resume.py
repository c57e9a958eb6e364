import asyncio
import dataclasses
import multiprocessing
import os
import signal
import threading
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_ratchet import Harness, RatchetError, RunStopped, Tool, ToolError, tool
from pytest_ratchet.harness import Happened, NotHappened, current_call, current_run
from pytest_ratchet.store import Journal, RunBusy, read_run
from tests.harness.driving import Killed, each_way, harness_of, interrupted, scripted

ONE, TWO, THREE = ({"amount": n} for n in (1, 2, 3))


@dataclasses.dataclass
class Receipt:
    amount: Decimal


def resolve(harness, **outcome):
    journal = Journal(harness.store, "r")
    (intent,) = journal.load().doubts
    journal.resolve(intent, **outcome)
    journal.close(ended=False)


@each_way
def test_the_nth_equal_call_gets_the_nth_result_with_its_type(call, tmp_path):
    look = scripted("a", ToolError("no"), "c", "d", name="look", effect="read")
    pay = scripted(Receipt(Decimal("1.50")))
    harness = harness_of(look, pay, store=tmp_path / "s.db")
    with interrupted(harness) as run:
        before = [run.call(name, ONE) for name in ("look", "look", "pay", "look")]
    with harness.run("r") as run:
        after = [
            call(run, name, '{"amount": 1.0}') for name in ("look", "look", "pay", "look", "look")
        ]
    assert after[:4] == [dataclasses.replace(step, replayed=True) for step in before]
    assert (after[2].value, after[4].value, after[4].replayed) == (
        Receipt(Decimal("1.50")),
        "d",
        False,
    )
    assert (pay.calls, run.steps) == ([1], after)


def test_a_run_that_ended_needs_replay_said():
    pay = scripted()
    harness = harness_of(pay)
    with harness.run("r", input="hi") as run:
        run.call("pay", ONE)
        run.spend(tokens=2)
    with pytest.raises(RatchetError, match="replay=False"), harness.run("r"):
        pass
    with harness.run("r", replay=True) as run:
        assert run.call("pay", ONE).replayed
    with harness.run("r", input="again", replay=False) as run:
        assert not run.call("pay", ONE).replayed
    assert (len(run.steps), run.notes, run.input, run.usage.tokens) == (2, [(1, "again")], "hi", 2)


def test_carrying_on_in_the_same_user_turn_remembers_call_ids():
    pay = scripted()
    harness = harness_of(pay)
    with interrupted(harness, input="pay") as run:
        run.call("pay", ONE, "c1")
    with harness.run("r", input="pay", replay=False) as run:
        assert run.call("pay", ONE, "c1").replayed
    with harness.run("r", input="pay", replay=False) as run:
        assert not run.call("pay", ONE, "c1").replayed


def test_a_chat_resumes_from_the_message_that_it_was_opened_with():
    look, pay = scripted("old", "new", name="look", effect="read"), scripted()
    harness = harness_of(look, pay)
    with harness.run("r", input="first") as run:
        run.call("look", ONE)
        run.call("pay", ONE)
    with interrupted(harness, input="second", replay=False) as run:
        run.call("look", ONE)
        run.call("pay", TWO)
    with harness.run("r", input="second") as run:
        assert run.call("look", ONE).value == "new"
        run.call("pay", TWO)
        run.call("pay", THREE)
    assert (pay.calls, len(run.steps)) == ([1, 2, 3], 5)


def test_a_different_write_stops_the_run_with_both_shown():
    pay = scripted()
    harness = harness_of(pay, scripted(name="look", effect="read"))
    with interrupted(harness) as run:
        run.call("pay", ONE)
    with harness.run("r") as run:
        assert run.call("look", TWO).ok
        with pytest.raises(RunStopped, match=r'journal: pay {"amount": 1}\n.*pay {"amount": 2}'):
            run.call("pay", TWO)
    assert [event.name for event in run.events] == ["RATCHET_RUN_DIVERGED"]
    with harness.run("r") as run:
        assert run.call("pay", ONE).replayed and run.call("pay", TWO).ok
    assert pay.calls == [1, 2]


def test_a_finished_parallel_turn_is_no_licence_to_differ():
    harness = harness_of(scripted())
    with interrupted(harness) as run:
        run.call_many([("pay", ONE), ("pay", TWO)])
    with pytest.raises(RunStopped), harness.run("r") as run:
        run.call_many([("pay", THREE), ("pay", ONE)])


def test_order_plays_no_part_in_the_turn_that_was_cut_off():
    pay = scripted()
    harness = harness_of(pay)
    with interrupted(harness) as run:
        run.expect(["a", "b", "c"])
        run.call("pay", ONE, "a")
    with harness.run("r") as run:
        assert [run.call("pay", args).replayed for args in (THREE, TWO, ONE)] == [
            False,
            False,
            True,
        ]


def test_tasks_that_start_together_need_not_arrive_in_order():
    pay = scripted()
    harness = harness_of(pay)
    with interrupted(harness) as run:
        run.call("pay", ONE)

    async def main():
        async with harness.run("r") as run:
            await asyncio.gather(run.acall("pay", TWO), run.acall("pay", ONE))

    asyncio.run(main())
    assert pay.calls == [1, 2]


@pytest.mark.parametrize(
    "parameters", [lambda amount, currency="EUR": 1 / 0, lambda cents: 1 / 0, None]
)
def test_finished_steps_stay_finished_when_the_tool_changes(parameters, tmp_path):
    with interrupted(harness_of(scripted(version="1"), store=tmp_path / "s.db")) as run:
        run.call("pay", ONE)
    tools = [Tool.from_function(parameters, name="pay", version="2")] if parameters else []
    with harness_of(*tools, store=tmp_path / "s.db").run("r") as run:
        step = run.call("pay", ONE)
    assert (step.value, step.version, step.replayed) == ("done", "1", True)


def test_a_fallbacks_answer_is_replayed():
    spare = scripted(name="spare")
    pay = scripted(ToolError(), fallback=spare)
    harness = harness_of(pay)
    with interrupted(harness) as run:
        run.call("pay", ONE)
    with harness.run("r") as run:
        assert run.call("pay", ONE).tool == "spare"
    assert (pay.calls, spare.calls, len(run.steps)) == ([1], [1], 2)


def test_the_read_that_crashed_a_run_is_made_again():
    harness = harness_of(scripted(ValueError(), effect="read"))
    with pytest.raises(ValueError), harness.run("r") as run:
        run.call("pay", ONE)
    for replayed in (False, True):
        with interrupted(harness) as run:
            step = run.call("pay", ONE)
            assert (step.ok, step.replayed) == (True, replayed)


def test_calls_inside_a_tool_are_replayed_with_it():
    @tool(effect="read")
    def outer() -> None:
        current_run().call("pay", ONE)
        current_run().call("pay", TWO)
        if len(pay.calls) == 2 and not current_run().replaying:
            raise Killed

    pay = scripted()
    harness = harness_of(outer, pay)
    with interrupted(harness) as run:
        run.call("outer", {})
    with harness.run("r") as run:
        assert run.call("outer", {}).error.category == "in_doubt"
        assert run.call("pay", THREE).ok
    assert ([step.tool for step in run.steps], pay.calls) == (
        ["pay", "pay", "outer", "pay"],
        [1, 2, 3],
    )


def killed_in_a_write(address, **options):
    """A harness on a store whose run "r" was killed inside a write, in another process."""
    keys = multiprocessing.get_context("fork").SimpleQueue()
    parent, calls = os.getpid(), []

    @tool(**options)
    def pay(amount: int) -> Receipt:
        calls.append(current_call().idempotency_key)
        if os.getpid() != parent:
            keys.put(calls[0])
            os.kill(os.getpid(), signal.SIGKILL)
        return Receipt(Decimal(amount))

    def work():
        with harness.run("r") as run:
            run.call("pay", ONE)

    harness = Harness([pay], store=address)
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == -signal.SIGKILL
    calls.append(keys.get())
    return harness, calls


forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@forks
@pytest.mark.parametrize("replay", [None, False])
def test_a_write_that_was_cut_off_is_in_doubt_and_so_is_each_new_attempt(replay, tmp_path):
    harness, calls = killed_in_a_write(tmp_path / "s.db")
    for _ in range(2):
        with interrupted(harness, replay=replay) as run:
            assert [run.call("pay", ONE).error.category for _ in range(2)] == ["in_doubt"] * 2
        assert [step.wrote for step in run.steps].count(True) == 1
    assert (len(calls), len(read_run(harness.store, "r").doubts)) == (1, 1)


@forks
@pytest.mark.parametrize("replay", [None, False])
@pytest.mark.parametrize(
    ("options", "outcome", "runs"),
    [
        ({"idempotent": True}, None, 2),
        ({"reconcile": lambda amount: Happened(Receipt(Decimal(1)))}, None, 1),
        ({"reconcile": lambda amount: NotHappened()}, None, 2),
        ({}, {"happened": True, "value": {"amount": "1"}}, 1),
        ({}, {"happened": False}, 2),
    ],
)
def test_each_way_to_settle_a_doubt(options, outcome, runs, replay, tmp_path):
    harness, calls = killed_in_a_write(tmp_path / "s.db", **options)
    if outcome:
        resolve(harness, **outcome)
    for each in (replay, True):
        with harness.run("r", replay=each) as run:
            assert run.call("pay", ONE).value == Receipt(Decimal(1))
    assert (len(calls), read_run(harness.store, "r").doubts) == (runs, {})
    assert len(set(calls)) == (1 if options.get("idempotent") else runs)


def test_a_resolved_write_answers_an_agent_that_had_sent_it_twice():
    pay = scripted(TimeoutError())
    harness = harness_of(pay)
    for happened in (True, None, None):
        with interrupted(harness) as run:
            steps = [run.call("pay", ONE), run.call("pay", ONE)]
        if happened:
            resolve(harness, happened=True, value="found")
    assert (steps[0].value, pay.calls) == ("found", [1])


def test_two_workers_cannot_drive_one_run(tmp_path):
    harness = harness_of(scripted(), store=tmp_path / "s.db")
    with harness.run("r") as run:
        with pytest.raises(RunBusy), harness.run("r", replay=False):
            pass
        assert run.call("pay", ONE).ok


def test_the_same_code_resumes_a_run_that_narrowed_its_ticket():
    harness = harness_of(scripted(scopes=["pay"]))
    for _ in range(3):
        with interrupted(harness, scopes=["pay", "look"]) as run:
            assert run.call("pay", ONE).ok
            run.narrow(["look"])
    with pytest.raises(RunStopped), harness.run("r", scopes=["pay", "look"], replay=False) as run:
        run.call("pay", TWO)


def test_a_replay_journals_no_note_or_event_twice():
    harness = harness_of()
    for _ in range(2):
        with interrupted(harness) as run:
            run.note("hello")
            run.emit("SEEN", n=1)
    stored = read_run(harness.store, "r").trace
    assert [len(each) for t in (stored, run.trace) for each in (t.notes, t.events)] == [1] * 4


@forks
def test_async_tools_under_call_work_in_a_forked_worker():
    async def ping() -> str:
        return "pong"

    def work():
        with harness.run() as run:
            assert run.call("ping", {}).ok

    harness = harness_of(ping)
    work()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


_FATES = st.sampled_from(
    ["ok", "ok", "refused", "lost", "lost before", "bug", "killed", "killed before"]
)


@settings(max_examples=150)
@given(
    turns=st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=2), min_size=1, max_size=4),
    fates=st.lists(_FATES, max_size=8),
    reconciles=st.booleans(),
    resolves=st.booleans(),
    falls_back=st.booleans(),
)
def test_no_mix_of_faults_and_resumes_repeats_a_write(
    turns, fates, reconciles, resolves, falls_back
):
    """The agent wants each amount paid once, and sends a write again until it is told so."""
    paid, fates, lock = Counter(), list(fates), threading.Lock()
    errors = {"refused": ToolError, "lost": TimeoutError, "bug": ValueError, "killed": Killed}

    def pay(amount: int) -> None:
        with lock:
            fate = fates.pop() if fates else "ok"
            paid[amount] += fate in ("ok", "lost", "bug", "killed")
        if fate != "ok":
            raise errors[fate.split()[0]]

    def reconcile(amount):
        return Happened() if paid[amount] else NotHappened()

    options = {"reconcile": reconcile if reconciles else None}
    spare = Tool.from_function(pay, name="spare", **options) if falls_back else None
    harness = Harness(
        [Tool.from_function(pay, fallback=spare, **options)], store=":memory:", learning=False
    )

    def agent(run):
        done = set()
        for turn in turns:
            for _ in range(2):
                steps = run.call_many([("pay", {"amount": n}) for n in sorted({*turn} - done)])
                done |= {step.args["amount"] for step in steps if step.ok}

    for _ in range(len(fates) + 2):
        try:
            with harness.run("r", replay=True) as run:
                agent(run)
        except (Killed, ValueError, RunStopped):
            pass
        assert max(paid.values(), default=0) <= 1
        journal = Journal(harness.store, "r")
        doubts = journal.load().doubts
        for seq, intent in doubts.items() if resolves else ():
            journal.resolve(seq, happened=bool(paid[intent.args["amount"]]))
        journal.close(ended=False)


@pytest.mark.parametrize("replay", [True, False])
def test_the_record_holds_for_a_tool_that_comes_after_the_run_reopens(replay, tmp_path):
    answers = [Happened("found"), None]
    pay = scripted("done", "done", TimeoutError(), reconcile=lambda **_: answers.pop())
    with harness_of(pay, store=tmp_path / "s.db").run("r") as run:
        for amount in (1, 2, 3):
            run.call("pay", {"amount": amount, "note": ""}, "c")
    with harness_of(store=tmp_path / "s.db").run("r", replay=replay) as run:
        run.harness.add(pay)
        values = [run.call("pay", args, "c").value for args in (ONE, TWO, THREE)]
    assert (values, pay.calls) == (["done", "done", "found"], [1, 2, 3])
