import os
import signal
import time

import pytest

from pytest_ratchet.store import Journal, RunBusy, leases, read_run
from tests.store.fixtures import durable, exit_code, fork, forks, opened


@pytest.fixture
def far_away(store, monkeypatch):
    """A run that is open on another machine."""
    elsewhere = leases._process() | {"host": "far", "machine": "far", "process": "far"}
    with monkeypatch.context() as patch:
        patch.setattr(leases, "_process", lambda: elsewhere)
        return opened(store, "r")


def wait(monkeypatch, seconds):
    now = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: now)


@durable
@forks
def test_a_live_worker_keeps_its_run_and_a_killed_one_loses_it_at_once(store, monkeypatch):
    reader, writer = os.pipe()

    def work():
        _journal = opened(store, "r")
        os.write(writer, b".")
        time.sleep(600)

    pid = fork(work)
    os.close(writer)
    try:
        assert os.read(reader, 1)
        with monkeypatch.context() as patch, pytest.raises(RunBusy, match=f"process {pid} on"):
            wait(patch, 2 * leases.EXPIRY)
            Journal(store, "r").load()
    finally:
        os.kill(pid, signal.SIGKILL)
        os.close(reader)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)  # dead, and not yet reaped
    opened(store, "r").close(ended=True)
    assert exit_code(pid) == -signal.SIGKILL


@durable
@forks
def test_a_forked_child_cannot_take_its_parents_run(store):
    journal = opened(store, "r")

    def work():
        with pytest.raises(RunBusy):
            Journal(store, "r").load()

    assert exit_code(fork(work)) == 0
    journal.close(ended=True)


@durable
def test_a_silent_worker_elsewhere_is_taken_over_and_then_fenced(store, far_away, monkeypatch):
    with pytest.raises(RunBusy, match="on far, whose lease lapses in"):
        Journal(store, "r").load()
    wait(monkeypatch, leases.EXPIRY + 1)
    successor = opened(store, "r")
    with pytest.raises(RunBusy, match="taken over"):
        far_away.intent("pay", {})
    with pytest.raises(RunBusy, match="taken over"):
        far_away.close(ended=True)
    successor.note("mine")
    assert read_run(store, "r").doubts == {}


@durable
def test_heartbeats_keep_the_lease_through_a_long_call(store, far_away, monkeypatch):
    wait(monkeypatch, 3600)
    leases._beat()
    with pytest.raises(RunBusy):
        Journal(store, "r").load()
    far_away.close(ended=True)
    assert store.get(leases.SPACE, far_away.chain) is None


@durable
@forks
def test_heartbeats_start_by_themselves_also_in_a_forked_worker(store, monkeypatch):
    opened(store).close(ended=True)

    def work():
        leases.HEARTBEAT = 0.01
        signal.alarm(60)
        journal = opened(store, "r")
        while not store.get(leases.SPACE, journal.chain):
            time.sleep(0.01)

    assert exit_code(fork(work)) == 0
