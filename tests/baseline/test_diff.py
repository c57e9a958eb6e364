"""``ratchet diff``."""

import json

import pytest

from pytest_ratchet.cli import main

CHECK, REFUND = ("check_policy", {}, "ok"), ("refund", {"amount": 10}, "ok")


def conversation(*calls, task=None):
    messages = [{"role": "user", "content": "hi"}]
    for name, args, result in calls:
        call = {"id": "c", "function": {"name": name, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "c", "content": result})
    return {"messages": messages, "task": task}


@pytest.fixture
def diff(tmp_path, capsys):
    def run(old, new, *options):
        for name, runs in {"old": old, "new": new}.items():
            (tmp_path / name).write_text("".join(f"{json.dumps(run)}\n" for run in runs))
        code = main(["diff", str(tmp_path / "old"), str(tmp_path / "new"), *options])
        return code, "".join(capsys.readouterr())

    return run


def test_runs_pair_up_by_task_and_regressions_come_first(diff):
    old = [conversation(CHECK, REFUND, task="a"), conversation(CHECK, task="b")]
    new = [conversation(task="c"), old[1], conversation(REFUND, task="a")]
    assert diff(old, new, "--match", "effects", "--reads", "get, check_policy") == (
        1,
        "run a: regressed\n  check_policy no longer runs before refund\n"
        "run c: new\n  only the new file has it\n1 regressed, 1 new, 1 held\n",
    )
    assert diff(old, old) == (0, "2 held\n")
    assert diff(old, old[:1])[0] == 1


def test_failed_calls_are_told_by_their_text(diff):
    old, new = [conversation(("refund", {}, "Error: no"))], [conversation(("refund", {}, "ok"))]
    assert "now succeeds" in diff(old, new, "--match", "effects", "--failed", "Error")[1]
    assert diff(old, new, "--failed", "(")[0] == 2


def test_the_mask_that_it_suggests_works(diff):
    old, new = ([conversation(("get", {}, json.dumps({"trace_id": n})))] for n in (1, 2))
    assert "add --ignore '**.trace_id'" in diff(old, new)[1]
    assert diff(old, new, "--ignore", "**.trace_id")[0] == 0


def test_json_is_for_scripts_and_has_no_secret(diff):
    key = "sk-" + "A1" * 15
    old, new = ([conversation(("pay", {"note": f"{n} {key}"}, "ok"), task=key)] for n in (1, 2))
    code, text = diff(old, new, "--json")
    assert (code, json.loads(text)["verdict"]) == (1, "regressed")
    assert key not in text


def test_a_file_that_is_no_trace_is_an_error(diff):
    code, text = diff([{"a": 1}], [conversation()])
    assert code == 2
    assert "expected" in text
