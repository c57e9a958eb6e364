"""The subcommands that work on a store."""

import json
import shlex
from contextlib import closing, suppress
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

from pytest_ratchet import Harness, ToolError, tool
from pytest_ratchet.cli import main
from tests.store.fixtures import durable, on_sqlite, opened, record_run, sql

KEY = "sk-" + "A1b2" * 8


class Died(BaseException):
    pass


class Receipt(BaseModel):
    amount: Decimal


@pytest.fixture
def ratchet(address, capsys, monkeypatch):
    monkeypatch.setenv("RATCHET_STORE", address)

    def run(line, code=0):
        assert main(shlex.split(line)) == code, capsys.readouterr()
        printed = "".join(capsys.readouterr())
        return json.loads(printed) if "--json" in line and code < 2 else printed

    return run


@pytest.fixture
def shop(address):
    """A harness whose run ``r1`` is interrupted with its refund in doubt."""
    refunds, events = [], []

    @tool(effect="read")
    def policy(order: str) -> dict:
        if order == "bad":
            raise ToolError(f"no order\x1b[2J for {KEY} or opensesame")
        return {"password": "opensesame", "note": "<script>alert(1)</script>"}

    @tool
    def refund(pin: SecretStr) -> Receipt:
        refunds.append(1)
        if len(refunds) == 1:
            raise Died
        return Receipt(amount=1)

    def agent():
        with harness.run("r1", input=f"Refund me, {KEY}", task="refund") as run:
            run.call("policy", {"order": "bad"})
            cause = run.call("policy", {"order": "A1"}).hash
            harness.memory.write("k", "opensesame", after="genesis", cause=cause, intent="keep")
            return run.call("refund", {"pin": "98761234"})

    with closing(Harness([policy, refund], store=address, sinks=[events.append])) as harness:
        with suppress(Died):
            agent()
        harness.agent, harness.refunds, harness.heard = agent, refunds, events
        yield harness


@durable
@pytest.mark.parametrize("line", ["runs", "show r", "verify", "resolve r", "errors", "archive"])
def test_no_command_creates_a_store(ratchet, store, line):
    assert "there is no store at" in ratchet(line, 2)
    assert not store.backend.exists()


@on_sqlite
def test_no_command_prints_a_secret_or_an_escape(ratchet, shop):
    for line in ("runs", "show r1", "resolve r1", "errors", "verify"):
        printed = ratchet(line) + json.dumps(ratchet(f"{line} --json"))
        printed += ratchet("show r1 --html") * (line == "show r1")
        for hidden in (KEY, "opensesame", "98761234", "\x1b"):
            assert hidden not in printed, line
    assert "<script>alert" not in ratchet("show r1 --html")


@durable
def test_runs_are_listed_and_filtered(ratchet, shop, store):
    record_run(store, "r2")
    opened(store, "r3").intent("pay", {})
    running = opened(store, "r4")
    listed = [(r["run_id"], r["status"], r["doubts"]) for r in ratchet("runs --json")]
    assert listed == [
        ("r4", "running", 0),
        ("r3", "crashed", 1),
        ("r2", "ended", 0),
        ("r1", "interrupted", 1),
    ]
    for option, ids in [("--in-doubt", "r3 r1"), ("--task refund", "r1"), ("--status ended", "r2")]:
        assert [r["run_id"] for r in ratchet(f"runs {option} --json")] == ids.split()
    assert "--limit 0 lists all" in ratchet("runs --limit 3")
    assert "is open in this process" in ratchet("resolve r4 --happened", 2)
    running.close(ended=True)


@on_sqlite
def test_show_gives_steps_causes_and_the_command_to_type_next(ratchet, shop, store, tmp_path):
    printed = ratchet("show r")
    assert "because of step policy" in printed
    assert "because of input" in printed
    assert ratchet(printed.splitlines()[-1].split("#")[0].removeprefix("  ratchet"))
    assert "refund, happened" in ratchet("show r1")
    shown = ratchet("show r1 --json")
    assert [step["ok"] for step in shown["steps"]] == [False, True, False]
    assert "pydantic" in shown["environment"]["packages"]
    ratchet(f"show r1 --html {tmp_path}/run.html")
    assert "refund" in (tmp_path / "run.html").read_text()
    record_run(store, "r2")
    assert "more than one" in ratchet("show r", 2)
    assert "there is no run" in ratchet("show x", 2)


@durable
def test_a_write_resolved_as_happened_gives_its_result_and_is_not_made_again(ratchet, shop):
    assert "not JSON" in ratchet("resolve r1 --happened --result sent", 2)
    assert "name one of the writes" in ratchet("resolve r1 1 --happened", 2)
    ratchet("""resolve r1 --happened --result '{"amount": "2.50"}'""")
    assert "no write is in doubt" in ratchet("resolve r1 --not-happened", 2)
    assert (shop.agent().value, shop.refunds) == (Receipt(amount="2.50"), [1])
    ratchet("verify")


@on_sqlite
def test_a_write_resolved_as_not_happened_is_made(ratchet, shop):
    ratchet("resolve r1 --not-happened")
    assert (shop.agent().ok, shop.refunds) == (True, [1, 1])


@on_sqlite
def test_an_error_marked_fixed_that_comes_back_emits_an_event(ratchet, shop):
    (fault,) = [fault for fault in ratchet("errors --json") if fault["tool"] == "policy"]
    ratchet(f"errors --fixed {fault['fingerprint'][:6]}")
    assert "0 error fingerprints" in ratchet("errors --fixed zz", 2)
    with shop.run() as run:
        run.call("policy", {"order": "bad"})
    assert shop.heard[-1].name == "RATCHET_ERROR_RETURNED"
    assert [(f["status"], f["count"]) for f in ratchet("errors --limit 1 --json")] == [("back", 2)]


@on_sqlite
def test_verify_names_the_first_broken_record_and_checks_saved_heads(
    ratchet, store, address, tmp_path
):
    opened(store, "open").intent("pay", {})
    saved, heads = json.dumps(ratchet("verify --json"), indent=1), tmp_path / "heads.json"
    sql(address, "DELETE FROM ratchet_records WHERE chain = 'run/open' AND seq = 2")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        heads.write_text(saved, encoding, newline="\r\n")
        assert "record 2 of run/open is missing" in ratchet(f"verify --against {heads}", 1)
    for text in ("", "[]", '{"format": 1, "heads": [1]}', saved[:-9]):
        heads.write_text(text)
        assert "is not what `ratchet verify --json` prints" in ratchet(
            f"verify --against {heads}", 2
        )
    assert "is damaged, or is not a store" in ratchet(f"verify --store {heads}", 1)


@on_sqlite
def test_archive_compresses_and_prunes_only_when_told_how_old(ratchet, shop, store):
    record_run(store, "r2")
    assert ratchet("archive --json")["runs_archived"] == 0
    assert "say how old" in ratchet("archive --prune", 2)
    done = ratchet("archive --older-than 0 --prune --json")
    assert (done["runs_pruned"], done["runs_archived"]) == (1, 1)
    assert "was pruned" in ratchet("show r2", 2)
    assert "in doubt" in ratchet("show r1")
    assert ratchet("verify --json")["ok"]


@on_sqlite
def test_show_gives_each_link_of_a_long_chain_of_causes_once(ratchet, address):
    with closing(Harness(store=address)) as harness, harness.run("r1", input="go"):
        cause = "input"
        for number in range(5):
            after = harness.memory.head("k")
            cause = harness.memory.write("k", number, after=after, cause=cause, intent="x").anchor
    causes = [entry["causes"] for entry in ratchet("show r1 --json")["memory"]]
    assert causes == [['input "go"'], *([f'memory "k" = {n}'] for n in range(4))]
