"""Against the mock cluster. No real broker is used."""

import json
import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pytest_ratchet import Harness, ToolError, tool
from pytest_ratchet.cli import main
from pytest_ratchet.integrations.kafka import Publisher, PublishError
from pytest_ratchet.store.retention import archive_runs, prune_runs
from tests.integrations.kafka_cluster import Cluster
from tests.store.fixtures import address, durable, on_sqlite, postgres  # noqa: F401


@pytest.fixture(scope="module")
def cluster():
    with closing(Cluster()) as cluster:
        yield cluster


@pytest.fixture
def topic():
    return uuid.uuid4().hex


@tool(effect="read")
def look(order: str) -> str:
    if order.startswith("bad"):
        raise ToolError(f"no order {order}")
    return order


@pytest.fixture
def harness(address):  # noqa: F811
    with closing(Harness([look], store=address, learning=False)) as harness:
        yield harness


def work(harness, *run_ids, steps=3):
    """Each run's step hashes."""
    hashes = {}
    for run_id in run_ids:
        with harness.run(run_id) as run:
            hashes[run_id] = [run.call("look", {"order": str(n)}).hash for n in range(steps)]
    return hashes


def first_seen(messages):
    runs = {}
    for message in messages:
        runs.setdefault(message["run"], {})[message["hash"]] = None
    return {run: list(hashes) for run, hashes in runs.items()}


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_each_record_goes_out_once_in_order_also_from_an_open_run(cluster, topic, harness):
    publisher, hashes = Publisher(cluster.servers, topic, store=harness.store), work(harness, *"ab")
    with harness.run("open") as run:
        hashes["open"] = [run.call("look", {"order": "1"}).hash]
        assert publisher.publish() == 7
        hashes["open"].append(run.call("look", {"order": "2"}).hash)
    assert Publisher(cluster.servers, topic, store=harness.store).publish() == 1
    assert publisher.publish() == 0
    assert len(messages := cluster.messages(topic)) == 8 and first_seen(messages) == hashes


@on_sqlite
def test_a_message_has_a_version_and_no_argument_or_secret(cluster, topic, harness, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hush-from-env")
    with harness.run("r hush-from-env", input="hush") as run:
        step = run.call("look", {"order": "bad hush"})
        run.emit("SEEN", tool="look", order="hush")
        run.call("hush-from-env" + "\ud800" * 500_000, {})
    assert Publisher(cluster.servers, topic, store=harness.store).publish() == 3
    first, event, _ = messages = cluster.messages(topic)
    assert "hush" not in json.dumps(messages)
    assert first == {
        "format": 1,
        "kind": "step",
        "run": "r <secret>",
        "seq": 2,
        "hash": step.hash,
        "time": step.started + step.duration,
        "tool": "look",
        "effect": "read",
        "attempts": 1,
        "error": "tool_internal",
    }
    assert (event["kind"], event["name"], event["tool"]) == ("event", "SEEN", "look")


@durable
def test_runs_go_on_through_an_outage_and_nothing_is_lost(cluster, topic, harness):
    failed = threading.Event()
    handler = logging.Handler()
    handler.emit = lambda _: failed.set()
    logging.getLogger("pytest_ratchet").addHandler(handler)
    try:
        with Publisher(cluster.servers, topic, store=harness.store, timeout=2):
            hashes = work(harness, "before")
            until(lambda: first_seen(cluster.messages(topic)) == hashes)
            with cluster.outage():
                failed.clear()
                hashes |= work(harness, "during")
                assert failed.wait(120)
                hashes |= work(harness, "still")
            until(lambda: first_seen(cluster.messages(topic)) == hashes)
    finally:
        logging.getLogger("pytest_ratchet").removeHandler(handler)


@on_sqlite
def test_stopping_sends_what_is_left_and_does_not_wait_out_an_outage(cluster, topic, harness):
    publisher = Publisher(cluster.servers, topic, store=harness.store, timeout=1e6)
    with cluster.outage():
        hashes = work(harness, "a")
        publisher.start().stop(timeout=0.2)
    publisher.start()
    hashes |= work(harness, "b")
    publisher.stop(timeout=120)
    assert first_seen(cluster.messages(topic)) == hashes


@durable
def test_archiving_and_pruning_wait_for_the_cursor(cluster, topic, harness):
    store, hashes = harness.store, work(harness, "sent")
    Publisher(cluster.servers, topic, store=store).publish()
    hashes |= work(harness, "unsent")
    with cluster.outage(), pytest.raises(PublishError, match="stay in the journal"):
        Publisher(cluster.servers, topic, store=store, timeout=0.1).publish()
    assert list(prune_runs(store, 0)) == ["sent"]
    assert list(archive_runs(store, 0)) == ["unsent"]
    assert Publisher(cluster.servers, topic, store=store).publish() == 3
    assert first_seen(cluster.messages(topic)) == hashes
    assert list(prune_runs(store, 0)) == ["unsent"]


@durable
def test_two_publishers_at_once_lose_nothing(cluster, topic, harness):
    publishers = [Publisher(cluster.servers, topic, store=harness.store) for _ in range(2)]
    with ThreadPoolExecutor() as pool, publishers[0], publishers[1]:
        parts = list(pool.map(lambda run_id: work(harness, run_id, steps=300), "abcd"))
        hashes = {run_id: found for part in parts for run_id, found in part.items()}
        until(lambda: first_seen(cluster.messages(topic)) == hashes)


@durable
def test_a_killed_publisher_loses_nothing(cluster, topic, harness, address):  # noqa: F811
    command = ["publish", cluster.servers, "--topic", topic, "--store", address]
    hashes = work(harness, "a")
    with subprocess.Popen([sys.executable, "-m", "pytest_ratchet", *command, "--follow"]) as child:
        try:
            until(lambda: first_seen(cluster.messages(topic)) == hashes)
            with cluster.outage():
                hashes |= work(harness, "b")
                time.sleep(0.7)  # most likely with a batch in flight
                child.kill()
        finally:
            child.kill()
    assert child.returncode == -signal.SIGKILL
    assert main(command) == 0
    assert first_seen(cluster.messages(topic)) == hashes


@on_sqlite
def test_the_command_names_a_refusal_and_can_forget_its_cursor(harness, address, capsys):  # noqa: F811
    work(harness, "a")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        command = ["publish", f"127.0.0.1:{deaf.getsockname()[1]}", "--store", address]
        assert main([*command, "--timeout", "0.3"]) == 2
        assert "stay in the journal" in capsys.readouterr().err
        assert list(prune_runs(harness.store, 0)) == []
        assert main([*command, "--forget", "--name", "typo"]) == 2
        assert "ratchet@127.0.0.1" in capsys.readouterr().err
        assert main([*command, "--forget"]) == 0
    assert list(prune_runs(harness.store, 0)) == ["a"]


@on_sqlite
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("\ufeff# ours\r\n\r\nclient.id = a%b\r\n  linger.ms=1\r\n", None),
        ("sasl.password hush-hush", "KEY=VALUE"),
        ("acks=0\nsasl.password=hush-hush", "acks"),
        ("no.such=1", "no.such"),
    ],
)
def test_the_command_reads_settings(cluster, topic, harness, tmp_path, capsys, text, problem):
    work(harness, "a")
    (config := tmp_path / "kafka.properties").write_bytes(text.encode())
    options = ["--topic", topic, "--store", harness.store.name, "--config", str(config), "--json"]
    code, (out, err) = main(["publish", cluster.servers, *options]), capsys.readouterr()
    if problem:
        assert code == 2 and problem in err and "hush" not in err
    else:
        assert (code, json.loads(out)["published"]) == (0, 3)
