"""``ratchet pin``, and real pytest runs of what it writes."""

import ast
import json
import runpy

import pytest

from pytest_ratchet import Harness, RunStopped, Step, read_traces
from pytest_ratchet.trace import Trace
from tests.project import Project

TOOLS = """
    from pathlib import Path
    from pytest_ratchet import Harness, ToolError, tool

    @tool(effect="read")
    def check_policy(order_id: str) -> bool:
        return True

    @tool(effect="read")
    def find(order_id: str) -> str:
        raise ToolError("no such order")

    @tool(scopes=["pay"])
    def refund(order_id: str, note: str = "", password: str = "") -> int:
        with Path(__file__).with_name("refunds.log").open("a") as log:
            log.write(ascii(note))
        return 10

    @tool(scopes=["admin"])
    def wipe() -> None: ...

    tools = [check_policy, find, refund, wipe]
    harness = Harness(tools)
"""
HOSTILE = "\"\"\"'''\\\n\r\x00\u2028\u202e{x}; raise SystemExit #"


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("shop.py", TOOLS)
    return project


def incident(project, run_id="run-1", task="refund", note=""):
    tools = runpy.run_path(str(project.path / "shop.py"))["tools"]
    harness = Harness(tools, store=project.path / ".ratchet/store.db")
    with harness.run(run_id, task=task, input="Use hunter2-hunter2", scopes=["pay"]) as run:
        run.call_many([("check_policy", {"order_id": "A1"}), ("find", {"order_id": "A2"})])
        run.note(f"Go on {note}")
        run.call("refund", "not json")
        for _ in range(2):
            run.call(
                "refund", {"order_id": "A1", "note": note, "password": "hunter2-hunter2"}, "c1"
            )
        with pytest.raises(RunStopped):
            run.call("wipe")
    harness.close()
    (project.path / "refunds.log").unlink()


def test_a_pinned_run_writes_nothing_until_it_has_a_harness_and_then_locks(project):
    incident(project)
    said = "Lock it: pytest test_pinned_run_1.py --ratchet-update"
    project.ratchet("pin", "run").expect(0, "pinned_harness", "in place of <secret>", said)
    source = (project.path / "test_pinned_run_1.py").read_text()
    assert "hunter2" not in source and "run.call_many(" in source

    project.pytest("--ratchet-update").expect(1, "return a harness from pinned_harness")
    assert project.files() == {} and not (project.path / "refunds.log").exists()

    supply = "return __import__('shop').harness  # "
    project.edit("test_pinned_run_1.py", "pytest.fail(", supply)
    project.pytest("--ratchet-update", "--ratchet-once").expect(0)
    assert (project.path / "refunds.log").read_text() == "''"
    assert b'"parallel"' in project.files()["__ratchet__/test_pinned_run_1.test_pinned_refund.json"]
    project.pytest().expect(0)
    project.edit("shop.py", "return 10", "return 10000")
    project.pytest().expect(1, "10 -> 10000")


@pytest.mark.parametrize(
    ("old", "new"),
    [("find, refund", "refund"), ("return True", "raise ToolError('no')"), ('["admin"]', "[]")],
)
def test_it_cannot_be_locked_without_a_tool_a_success_or_a_refusal(project, old, new):
    incident(project)
    project.ratchet("pin", "run-1", "--harness", "shop:harness").expect(0)
    project.edit("shop.py", old, new)
    project.pytest("--ratchet-update").expect(1)
    assert project.files() == {}


def test_recorded_text_stays_data(project):
    run_id = "../" + HOSTILE.replace("\x00", "")
    incident(project, run_id, HOSTILE, HOSTILE)
    assert "\u202e" not in project.ratchet("pin", run_id, "--harness", "shop:harness").expect(0)
    (path,) = project.path.glob("test_*.py")
    assert path.read_text().isascii()
    project.pytest("--ratchet-update", "--ratchet-once").expect(0)
    assert (project.path / "refunds.log").read_text() == ascii(HOSTILE)


def test_a_file_is_replaced_only_with_force(project):
    incident(project)
    mine = project.write("tests/test_pinned_run_1.py", "# mine")
    project.ratchet("pin", "run-1").expect(2, "tests/test_pinned_run_1.py exists", "--force")
    assert mine.read_text() == "# mine"
    project.ratchet("pin", "run-1", "--force").expect(0)
    assert mine.read_text() == project.ratchet("pin", "run-1", "-o", "-").text


def test_mistakes_are_named(project):
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    project.write("chat.json", json.dumps(chat))
    project.ratchet("pin", "chat.json").expect(2, "no tool call")
    project.ratchet("pin", "chat.json", "--run", "7").expect(2, 'no run "7", only ["1"]')
    project.ratchet("pin", "shop.py").expect(2, "expected JSON")
    project.ratchet("pin", "gone.json").expect(2, "cannot read gone.json")
    project.ratchet("pin", "run-1").expect(2, "there is no store")
    project.ratchet("pin", "chat.json", "--harness", "os;x:y").expect(2, "MODULE:NAME")
    assert not list(project.path.glob("test_*"))


def test_spans_without_content_are_refused(project, monkeypatch):
    trace = Trace([Step("refund")], gaps=("arguments and results",))
    monkeypatch.setattr("pytest_ratchet.cli.pin.traces_in", lambda *_: [trace])
    project.ratchet("pin", "spans.json").expect(2, "leaves out arguments and results")


def test_a_trace_file_becomes_a_test_that_locks_and_catches(project):
    messages = [{"role": "user", "content": "Refund A1"}]
    for name, result in [("check_policy", "true"), ("find", "Error: no such order")]:
        call = {"id": name, "function": {"name": name, "arguments": '{"order_id": "A1"}'}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": name, "content": result},
        ]
    project.write("incident.json", json.dumps([*messages, {"role": "assistant", "content": "No."}]))
    project.ratchet(
        "pin", "incident.json", "--harness", "shop:harness", "--failed", "Error"
    ).expect(0)
    assert project.pytest("--ratchet-update").expect(0).counts == {"passed": 1}
    project.pytest().expect(0)
    project.edit("shop.py", "return True", "return False")
    project.pytest().expect(1, "true -> false")


def test_every_public_trace_is_pinned_with_all_its_calls(project, shared_data):
    for path in [
        *shared_data.glob("traces/*/*.json"),
        shared_data / "tau-bench/gpt-4o-airline.json",
    ]:
        traces = [trace for trace in read_traces(path) if trace.steps]
        printed = project.ratchet("pin", path, "-o", "-").expect(0 if traces else 2)
        nodes = list(ast.walk(ast.parse(printed.text if traces else "")))
        calls = [n for n in nodes if isinstance(n, ast.Call) and hasattr(n.func, "attr")]
        made = [n.args for n in calls if n.func.attr == "call"]
        made += [t.elts for n in calls if n.func.attr == "call_many" for t in n.args[0].elts]
        assert sorted(call[0].value for call in made) == sorted(
            step.tool for trace in traces for step in trace.steps
        )
        tests = {n.name for n in nodes if isinstance(n, ast.FunctionDef)} - {"pinned_harness"}
        assert len(tests) == len(traces)
