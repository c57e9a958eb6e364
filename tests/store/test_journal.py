import dataclasses
import sqlite3
from decimal import Decimal

import pytest

from pytest_ratchet.store import Journal, RunBusy, StoreError, read_run
from pytest_ratchet.store.verify import verify
from pytest_ratchet.trace import Category, Event, Note, Step, StepError, Usage
from pytest_ratchet.trace.canonical import canonical
from tests.store.fixtures import durable, opened, record_run, sql

FULL = Step(
    "pay",
    {"cents": 2**70, "odd": "\ud800", "whole": 2.0},
    {"amount": Decimal("10.50")},
    error=StepError(Category.TIMEOUT, "slow", "f1", True, ("cents",), True),
    effect="read",
    turn=4,
    attempts=3,
    call_id="c1",
    raw="{",
    repairs=("quotes",),
    fallback_for="pay_fast",
    free_text=("odd",),
    version="2",
    stage="checkout",
    started=1.5,
    duration=0.25,
    secrets=("s3cret",),
)


def test_every_field_of_a_step_comes_back(store):
    blank = Step("")
    unset = {name for name in Step.__slots__ if getattr(FULL, name) == getattr(blank, name)}
    assert unset == {"hash", "replayed"}, "a new field of Step needs a place in the journal"
    step = dataclasses.replace(FULL)
    opened(store, "r").step(step)
    (found,) = read_run(store, "r").trace.steps
    assert found == step
    assert len(step.hash) == 64
    assert repr(found.value) == repr(step.value)
    assert canonical(found.result) == step.result


def test_a_run_reads_back_as_a_trace(store):
    journal = opened(store, "r", input=("hi", 1), task="t", scopes=["b", "a"])
    journal.step(Step("look", effect="read"))
    journal.note("more")
    journal.spend(10, 0.5)
    journal.spend(5, 0.25)
    journal.event(Event("E", {"k": 1}, 2.0))
    journal.violation("bad")
    journal.finish(Decimal("1.0"), passed=False)
    trace = read_run(store, "r").trace
    assert (trace.input, trace.task, trace.scopes) == (("hi", 1), "t", ("a", "b"))
    assert (trace.notes, trace.usage) == ((Note(1, "more"),), Usage(15, 0.75))
    assert (trace.events, trace.violations) == ((Event("E", {"k": 1}, 2.0),), ("bad",))
    assert (str(trace.output), trace.passed, trace.finished) == ("1.0", False, True)


def test_a_write_is_in_doubt_until_a_step_or_a_finding_settles_it(store):
    journal = opened(store, "r")
    done, failed, cut, found, refuted = (journal.intent("w", {"n": n}) for n in range(5))
    journal.step(Step("w", {"n": 0}), intent=done)
    error = StepError(Category.IN_DOUBT, "slow", may_have_happened=True)
    journal.step(Step("w", {"n": 1}, error=error), intent=failed, in_doubt=True)
    journal.resolve(found, happened=True, value="receipt")
    journal.resolve(refuted, happened=False)
    history = read_run(store, "r")
    assert list(history.doubts) == [failed, cut]
    steps = {step.args["n"]: (step.ok, step.wrote) for step in history.trace.steps}
    assert steps == {0: (True, True), 1: (False, True), 2: (False, True), 3: (True, True)}


def test_of_two_workers_that_saw_a_free_run_one_gets_it(store):
    first, second = Journal(store, "r"), Journal(store, "r")
    first.load()
    second.load()
    first.open()
    with pytest.raises(RunBusy):
        second.open()
    with pytest.raises(RunBusy, match="open in this process"):
        Journal(store, "r").load()
    first.close(ended=False)
    assert Journal(store, "r").load().status == "interrupted"


def test_a_run_that_nothing_refers_to_any_more_is_free(store):
    opened(store, "r")
    assert Journal(store, "r").load().status == "open"


@durable
@pytest.mark.parametrize("arrived", [False, True])
def test_a_run_goes_on_after_a_commit_was_interrupted(store, monkeypatch, arrived):
    journal, write = opened(store, "r"), store.backend.write

    def interrupted(*args):
        if arrived:
            write(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.backend, "write", interrupted)
        journal.note("unsure")
    journal.note("sure")
    assert [n.text for n in read_run(store, "r").trace.notes] == ["unsure"] * arrived + ["sure"]
    assert verify(store).problems == []


@durable
def test_a_large_value_is_stored_once(store, address):
    text = "0123456789" * 10_000
    record_run(store, "a", [text] * 10)
    record_run(store, "b", [text] * 10, input=text)
    ((records,),) = sql(address, "SELECT sum(length(body)) FROM ratchet_records")
    ((keyed,),) = sql(address, "SELECT sum(length(value)) FROM ratchet_keyed")
    assert records + keyed < 1.5 * len(text)
    assert [step.value for step in read_run(store, "b").trace.steps] == [text] * 10


@durable
def test_a_run_records_its_environment_without_secrets(store, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")
    configuration = {"password": "swordfish", "url": "https://x/?k=hunter2hunter2", "retries": 3}
    opened(store, "r", configuration=configuration)
    environment = read_run(store, "r").entries("opened")[0]["environment"]
    assert environment["packages"]["pytest"] == pytest.__version__
    assert environment["configuration"] == {
        "password": "<secret>",
        "url": "https://x/?k=<secret>",
        "retries": 3,
    }


@durable
def test_a_changed_run_is_not_resumed(store, address):
    record_run(store, "r")
    sql(address, "DELETE FROM ratchet_records WHERE chain = 'run/r' AND seq = 2")
    with pytest.raises(StoreError, match=r"record 3 of run/r .* is damaged"):
        Journal(store, "r").load()


@durable
def test_a_write_is_refused_once_the_store_has_lost_synced_records(store, address):
    journal = opened(store, "r")
    journal.intent("w", {})
    sql(address, "DELETE FROM ratchet_records WHERE chain = 'run/r' AND seq = 2")
    with pytest.raises(StoreError, match="has lost records"):
        journal.intent("w", {})


def test_a_write_syncs_once_and_a_read_never(tmp_path, monkeypatch):
    from pytest_ratchet.store import open_store

    statements, connect = [], sqlite3.connect

    def traced(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(
            lambda sql: statements.append((sql, connection.in_transaction))
        )
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    journal = opened(open_store(tmp_path / "store.db"))
    journal.step(Step("read", effect="read"))
    journal.step(Step("write"), intent=journal.intent("write", {}))
    journal.close(ended=True)
    commits, mode = [], None
    for statement, in_transaction in statements:
        mode = statement.split()[-1] if statement.startswith("PRAGMA synchronous") else mode
        is_commit = statement == "COMMIT" if in_transaction else statement.startswith("INSERT")
        commits += [mode] if mode and is_commit else []
    assert commits == ["NORMAL", "NORMAL", "FULL", "NORMAL", "FULL"]
