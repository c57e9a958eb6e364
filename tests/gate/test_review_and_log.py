import json
import shutil

import pytest

from tests.gate.repo import TEST, Repo


@pytest.fixture
def regressed(repo):
    repo.amount(20)
    repo.edit("other/test_other.py", "hello", "hi")
    repo.pytest().expect(1)
    return repo


def test_review_accepts_one_change_and_leaves_another(regressed):
    outcome = regressed.ratchet("review", stdin="what?\nl\na\nAgreed\n", cwd="tests")
    outcome.expect(0, "[1/2] other/", "[2/2] tests/", "10 -> 20", "1 accepted, 1 left")
    assert regressed.reasons() == ["Agreed"]
    regressed.ratchet("review", stdin="a\nShorter\n").expect(0, "[1/1] other/")
    regressed.ratchet("review").expect(0, "nothing to review")
    regressed.gate().expect(0, "Agreed", "Shorter")
    assert not any(b'"since": ""' in content for content in regressed.files().values())


@pytest.mark.parametrize("typed", ["", "q\n", "\n\n", "a\n \na\n"])
def test_review_accepts_nothing_without_a_reason(regressed, typed):
    before = regressed.files()
    regressed.ratchet("review", stdin=typed).expect(0, "0 accepted, 2 left")
    assert regressed.files() == before


def test_review_does_not_overwrite_a_baseline_that_has_changed(regressed):
    regressed.amount(30)
    regressed.accept("-p", "no:cacheprovider", TEST)
    regressed.ratchet("review", stdin="l\na\nLate\n").expect(0, "has changed since")
    assert regressed.reasons() == ["Limit raised"]


def test_review_in_a_copy_leaves_the_original_alone(regressed, tmp_path):
    copy = Repo(shutil.copytree(regressed.path, tmp_path / "copy"))
    copy.ratchet("review", stdin="a\nShorter\n")
    assert (copy.reasons(), regressed.reasons()) == (["Shorter"], [])


def test_review_takes_in_what_the_gate_found(repo):
    repo.remake()
    repo.remove("other")
    repo.edit("tests/test_refund.py", '"Oslo", ', "")
    repo.gate().expect(1)
    repo.ratchet("review", stdin="a\nAgreed\n" * 3).expect(0, "3 accepted")
    repo.gate().expect(0)


def test_review_needs_a_run(repo):
    repo.ratchet("review", "--cache-dir", "none").expect(2, "Run pytest first")


def test_log_follows_a_lock_from_first_to_last(repo):
    moved = "other/test_repay.py::test_refund"
    repo.amount(20)
    repo.accept()
    repo.commit("Raise the limit")
    repo.remake()
    repo.commit("Slip past")
    repo.git("mv", "tests/test_refund.py", "other/test_repay.py")
    repo.ratchet("move", "tests/test_refund.py", "other/test_repay.py")
    repo.commit("Rename")
    repo.ratchet("retire", moved, "--reason", "Withdrawn")
    repo.commit("Withdraw")
    rows = json.loads(repo.ratchet("log", moved, "--json").expect(0).text)
    kept = [row for row in rows if row["lock"].startswith("writes") or not row["lock"]]
    assert [(row["subject"], row["event"], row["reason"]) for row in kept] == [
        ("Lock the agent", "locked", ""),
        ("Raise the limit", "waived", "Limit raised"),
        ("Slip past", "lost", ""),
        ("Rename", "moved", ""),
        ("Withdraw", "waived", "Withdrawn"),
    ]
    repo.ratchet("log", moved).expect(0, rows[0]["date"], "10 -> 20 (reason: Limit raised)")
    assert "no waiver" not in repo.ratchet("log", TEST).expect(0).text.partition("Rename")[2]


def test_log_shows_a_change_made_in_a_merge(repo):
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.commit("Later")
    repo.git("merge", "--no-ff", "--no-commit", "topic")
    repo.remake()
    repo.commit("Merge \x1b[2J")
    repo.ratchet("log", TEST).expect(0, r"Merge \x1b[2J", "10 -> 10000 (no waiver)")


def test_log_of_an_unknown_test_is_an_error(repo):
    repo.ratchet("log", "tests/test_refund.py::test_none").expect(2, "no commit holds")
