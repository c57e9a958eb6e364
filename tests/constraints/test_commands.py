import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_ratchet.cli import main
from pytest_ratchet.constraints import Learning, Limit
from pytest_ratchet.constraints.file import read_file
from tests.constraints.helpers import Shop, was_blocked


@pytest.fixture
def ratchet(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def ratchet(line, code=0):
        assert main(line.split()) == code
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else out + err

    return ratchet


@pytest.fixture
def shop():
    return Shop(store=None, version="1").train()


def test_a_learned_constraint_is_listed_explained_and_replayed(ratchet, shop):
    (rule,) = shop.hard
    assert re.search(
        rf"{rule.id} +hard +learned +3 +refund needs check", ratchet("constraints list")
    )
    assert "tool sequence" in ratchet(f"constraints explain {rule.id[:4]}")
    (row,) = ratchet(f"constraints replay {rule.id} --json")
    assert (row["replay"]["used"], row["replay"]["harm"]) == (20, 0)
    assert "there is no constraint" in ratchet("constraints explain zz", 2)


def test_replay_fails_on_a_new_rule_that_would_harm_good_runs(ratchet, shop):
    Path("new.jsonl").write_text('{"kind": "limit", "tool": "refund", "calls": 0}')
    assert "100.0%" in ratchet("constraints replay --file new.jsonl", 1)


def test_export_and_import_carry_a_constraint_to_another_store(ratchet, shop):
    ratchet("constraints export c.jsonl")
    assert "0 declared and 1 learned" in ratchet("constraints import c.jsonl --store other.db")
    assert was_blocked(Shop(store="other.db").serve("refund"))


def test_pin_and_drop_edit_the_file_in_a_checkout_with_no_store(ratchet, shop, monkeypatch):
    ratchet("constraints export c.jsonl")
    (rule,) = shop.hard
    monkeypatch.setenv("RATCHET_STORE", "none.db")
    ratchet(f"constraints pin {rule.id} --file c.jsonl")
    assert read_file("c.jsonl") == [rule.but(evidence=None)]
    ratchet(f"constraints drop {rule.id} --file c.jsonl")
    assert read_file("c.jsonl") == []
    assert "there is no store" in ratchet("constraints list", 2)
    assert not Path("none.db").exists()


def test_drop_in_the_store_lifts_the_block(ratchet, shop):
    ratchet(f"constraints drop {shop.hard[0].id}")
    assert not was_blocked(Shop(store=None).serve("refund"))
    assert "dropped" in ratchet("constraints list --all")


def test_a_bad_file_is_reported_by_line_and_imports_nothing(ratchet, shop):
    Path("c.jsonl").write_text('{"kind": "limit", "tool": "a", "calls": 1}\n{"kind": "limit"}')
    assert "line 2" in ratchet("constraints import c.jsonl", 2)
    assert "line 2" in ratchet("constraints export c.jsonl", 2)
    assert "limit" not in {row["kind"] for row in ratchet("constraints list --json")}


def test_a_young_store_has_too_little_data_and_still_its_measures(ratchet, shop):
    Shop(store=None, version="2").serve("refund", "rates", "check", "refund")
    report = ratchet("health --json")
    assert {report["status"], *(check["status"] for check in report["checklist"])} == {
        "too little data"
    }
    first, second = report["by_version"]
    assert (first["version"], first["first_pass_rate"]) == ("1", round(20 / 23, 4))
    assert second == {
        "version": "2",
        "runs": 1,
        "hit_rate": 0.25,
        "first_pass_rate": 1,
        "steps_to_recover": 3,
    }
    assert sum(row["runs"] for row in report["over_time"]) == 24
    ratchet("health --html page.html")
    assert "refund needs check first" in Path("page.html").read_text()


def test_each_miss_comes_with_a_remedy(ratchet, shop, monkeypatch):
    monkeypatch.setattr("timeit.repeat", lambda work, **_: [work() or 0.01])
    for _ in range(80):
        shop.serve("rates")
    assert ratchet("health").startswith("healthy")
    Shop(store=None, learning=Learning(exploration=0.5)).serve("refund")
    shop.harness.constraints.keep(*(Limit(f"tool_{n}", 1) for n in range(600)))
    misses = [c for c in ratchet("health --json", 1)["checklist"] if c["status"] == "miss"]
    assert {"active constraints", "hard share", "exploration"} <= {c["name"] for c in misses}
    assert all(check["remedy"] for check in misses)


def test_the_example_improves_across_processes_only_with_learning():
    script = Path(__file__).parents[2] / "example_project" / "learning" / "compare.py"
    out = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, check=True
    ).stdout
    rows = [
        [float(cell) for cell in re.findall(r"[\d.]+", line)]
        for line in re.findall(r"(?m)^\d .*", out)
    ]
    *_, first_pass, recovery, _ = rows[0]
    _, off_pass, off_recovery, _, last_pass, last_recovery, _ = rows[-1]
    assert "simulated" in out
    assert last_pass > max(first_pass, off_pass) + 20
    assert last_recovery < min(recovery, off_recovery)
