import logging
import sys
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from pytest_ratchet import RatchetError, ToolError
from pytest_ratchet.harness import hookimpl
from pytest_ratchet.store import read_run
from tests.harness.driving import each_way, harness_of, scripted


class Watcher:
    def __init__(self):
        self.seen = []

    @hookimpl
    def ratchet_run_opened(self):
        self.seen.append("opened")

    @hookimpl
    def ratchet_step_started(self, call):
        self.seen.append(f"start {call.name}")

    @hookimpl
    def ratchet_step_finished(self, step):
        self.seen.append((step.tool, step.attempts))

    @hookimpl
    def ratchet_run_closed(self, error):
        self.seen.append(error)


def test_an_event_reaches_the_log_the_sinks_the_journal_and_the_trace_without_secrets(caplog):
    heard = []
    harness = harness_of(sinks=[heard.append])
    with harness.run("r") as run:
        harness.emit("LOGIN", user="ann\x1b[2J", password="hunter-two")
    (event,) = run.trace.events
    assert event.data == {"user": "ann\x1b[2J", "password": "<secret>"}
    assert heard == [event] == list(read_run(harness.store, "r").trace.events)
    assert (caplog.records[0].event, caplog.records[0].run_id) == (event, "r")
    assert "hunter" not in caplog.text and "\x1b" not in caplog.records[0].getMessage()


@each_way
def test_a_sink_hears_of_runs_and_of_each_step_once(call):
    watcher = Watcher()
    pay = scripted(ConnectionRefusedError(), ToolError(), fallback=scripted(name="spare"))
    with harness_of(pay, sinks=[watcher]).run() as run:
        call(run, "pay", {"amount": 1})
    assert watcher.seen == ["opened", "start pay", ("pay", 2), "start spare", ("spare", 1), None]


def test_a_broken_sink_disturbs_neither_the_run_nor_the_other_sinks(caplog):
    heard = []
    with harness_of(sinks=[heard.append, lambda e: 1 / 0, lambda e: heard.append(e)]).run() as run:
        run.emit("HELLO")
    assert len(heard) == 2
    assert [r.levelno for r in caplog.records if "ZeroDivision" in r.message] == [logging.ERROR]


def test_what_is_no_sink_is_refused():
    class Misspelt:
        @hookimpl
        def ratchet_event(self, evnt): ...

    async def awaited(event): ...

    for sink in (object(), Misspelt(), awaited):
        with pytest.raises(RatchetError, match="sink"):
            harness_of(sinks=[sink])


def test_a_failed_admission_is_on_the_trace_of_each_run_that_lacks_the_tool():
    answers = [True, False]
    pay = scripted(probe=answers.pop)
    harness = harness_of(pay)

    def events():
        with harness.run() as run:
            return [event.name for event in run.trace.events]

    assert events() == events() == ["RATCHET_HOOK_REGISTRATION_FAILED"]
    harness.add(pay)
    assert events() == []


def test_an_event_hides_the_secrets_of_earlier_steps():
    login = scripted({"api_key": "first-secret"}, SecretStr("second-secret"), effect="read")
    with harness_of(login).run() as run:
        for amount, word in enumerate(["first", "second"]):
            run.call("pay", {"amount": amount})
            run.emit("SAID", text=f"it was {word}-secret")
    assert [event.data for event in run.events] == [{"text": "it was <secret>"}] * 2


def test_sinks_load_from_entry_points(tmp_path, monkeypatch):
    (info := tmp_path / "loud-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: loud\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[pytest_ratchet.sinks]\nloud = loud_sink:sink\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "loud_sink", SimpleNamespace(sink=(watcher := Watcher())))
    harness = harness_of()
    harness.sinks.load_plugins()
    with harness.run():
        assert watcher.seen == ["opened"]
