import asyncio
import json
import os
import signal
import threading
from collections.abc import Callable

import pytest

from pytest_ratchet.harness.admission import admit
from pytest_ratchet.harness.tools import DryRun, Tool, tool


@pytest.fixture
def pay(tmp_path):
    """A write whose body leaves a mark that also shows from another process."""

    @tool(examples=[{"cents": 5}])
    def pay(cents: int) -> str:
        (tmp_path / "paid").touch()
        return "paid"

    yield pay
    assert not (tmp_path / "paid").exists()


def reason(tool):
    return admit([tool]).get(tool.name)


def test_a_tool_that_declares_nothing_starts_no_thread_or_process(pay, monkeypatch):
    monkeypatch.delattr(os, "fork")
    monkeypatch.delattr(threading, "Thread")
    assert reason(pay) is None


def takes_a_function(then: Callable[[], None]): ...
def takes_a_stranger(it: "Stranger"): ...  # noqa: F821


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        (
            Tool.from_schema("t", {"properties": {"a": {"type": "strin"}}}, dict),
            "properties.a.type",
        ),
        (Tool.from_schema("t", {"properties": {"a": {"$ref": "#/nowhere"}}}, dict), "nowhere"),
        (Tool.from_schema("t", {"type": "array"}, dict), "must describe an object"),
        (Tool.from_schema("t", {"properties": {"a": {}}}, lambda b: b), "a, which its function"),
        (Tool.from_schema("t", {}, dict, output_schema={"type": 5}), "schema is not valid"),
        (tool(takes_a_function), "Callable"),
        (tool(takes_a_stranger), "Stranger"),
    ],
)
def test_a_broken_contract_is_named(broken, words):
    assert words in reason(broken)
    assert broken.contract["parameters"] == {}


def test_a_reference_to_a_file_is_never_followed(tmp_path):
    (other := tmp_path / "other.json").write_text(json.dumps({"type": "object"}))
    assert "cannot fetch" in reason(Tool.from_schema("t", {"$ref": other.as_uri()}, dict))


def test_examples_must_be_valid_without_repair(pay):
    assert "examples[1], cents must be an integer" in reason(
        pay.replace(examples=[{"cents": 1}, {"cents": "1"}])
    )


def test_free_text_must_name_a_parameter(pay):
    assert "free_text names 'cent'" in reason(pay.replace(free_text=["cent"]))
    assert reason(pay.replace(free_text=["cents", "cents.note"])) is None
    assert reason(Tool.from_schema("open", {"type": "object"}, dict, free_text=["note"])) is None


def test_a_probe_must_answer(pay):
    def refused():
        raise ConnectionRefusedError("postgresql://app:hunter2hunter2@db")

    async def down():
        return False

    async def from_a_loop():
        return reason(pay.replace(probe=down))

    assert reason(pay.replace(probe=lambda: None)) is None
    assert "ConnectionRefusedError: postgresql://app:<secret>@db" in reason(
        pay.replace(probe=refused)
    )
    assert asyncio.run(from_a_loop()) == "its probe failed: it returned False"
    never = threading.Event()
    assert "no answer in 0.01 s" in reason(pay.replace(probe=never.wait, timeout=0.01))
    never.set()


def test_probes_wait_together(pay):
    together = threading.Barrier(3)
    assert admit([pay.replace(name=name, probe=together.wait) for name in "abc"]) == {}


def test_a_dry_run_gets_each_example_in_another_process(pay, tmp_path):
    async def rehearse(cents):
        (tmp_path / str(cents)).write_text(str(os.getpid()))
        return "would pay"

    assert reason(pay.replace(dry_run=rehearse, examples=[{"cents": 1}, {"cents": 2}])) is None
    assert (tmp_path / "1").read_text() == (tmp_path / "2").read_text() != str(os.getpid())


@pytest.mark.parametrize(
    ("dry_run", "words"),
    [
        (lambda cents: 5, "invalid result"),
        (lambda cents: 1 / 0, "ZeroDivisionError"),
        (lambda cents: os._exit(0), "ended with status 0"),
        (lambda cents: os.kill(os.getpid(), signal.SIGKILL), "ended with status -9"),
        (DryRun(lambda cents: signal.pause(), seconds=0.05), "longer than 0.05 s"),
        (DryRun(lambda cents: bytes(300 * 2**20) and "", megabytes=100), "more than 100 MB"),
    ],
)
def test_a_dry_run_that_fails_in_any_way_costs_only_its_tool(pay, dry_run, words):
    assert words in reason(pay.replace(dry_run=dry_run))


def test_a_dry_run_needs_arguments(pay):
    assert "examples=" in reason(pay.replace(dry_run=lambda cents: "", examples=()))


def test_a_writes_real_body_is_never_a_check(pay):
    for check in (
        {"dry_run": pay.func},
        {"dry_run": pay},
        {"dry_run": lambda cents: pay(cents)},
        {"probe": lambda: pay(1)},
    ):
        assert "real body is never run" in reason(pay.replace(**check))
