import json

import pytest

from tests.gate.repo import MARKED, TEST, Repo

BOTH = ("../tests.json", "../other.json")


def shard(repo, *args, name=None, **options):
    return repo.pytest(*args, f"--ratchet-report=../{name or args[0]}.json", **options)


def verdict(repo, *args, **options):
    return repo.ratchet("gate", "--base", "main", *args, **options)


@pytest.fixture
def sharded(repo):
    repo.amount(20)
    repo.accept()
    repo.commit()
    shard(repo, "tests").expect(0)
    shard(repo, "other").expect(0)
    return repo


def test_shards_give_one_verdict_in_any_checkout(sharded, tmp_path):
    sharded.git("worktree", "add", "--detach", tmp_path / "judge")
    judge = Repo(tmp_path / "judge")
    verdict(judge, *BOTH, "--report", "all.md").expect(0, "Limit raised", "4 held", "passed")
    assert "Limit raised" in (judge.path / "all.md").read_text()
    assert json.loads(verdict(judge, *BOTH, "--json").expect(0).text)["failed"] is False


def test_a_missing_shard_fails(sharded):
    verdict(sharded, "../other.json").expect(1, f"{TEST}: was not collected", "missing?")
    verdict(sharded, "../other.json", "../other.json").expect(1, TEST)
    verdict(sharded, "../other.json", "../lost.json").expect(2, "lost.json")


def test_a_shard_from_another_commit_fails(sharded):
    sharded.commit()
    shard(sharded, "other")
    assert "other.json" not in verdict(sharded, *BOTH).expect(1, "tests.json", "another commit")


def test_a_shard_that_wrote_its_own_baselines_fails(sharded):
    sharded.amount(30)
    sharded.commit()
    shard(sharded, "other")
    shard(sharded, "tests", "--ratchet-accept", "In CI").expect(0)
    sharded.git("stash", "--include-untracked")
    verdict(sharded, *BOTH).expect(1, "ran against other baselines")


def test_a_failure_in_any_shard_fails(sharded):
    sharded.edit("other/test_other.py", "assert True", "assert False")
    shard(sharded, "other", name="again").expect(1)
    verdict(sharded, *BOTH, "../again.json").expect(1, "test_other.py::test_unmarked")


def test_an_interrupted_shard_fails(sharded):
    sharded.edit("other/test_other.py", "assert True", "pytest.exit('Enough', returncode=0)")
    shard(sharded, "other")
    verdict(sharded, *BOTH).expect(1, "other.json: was interrupted")


def test_no_report_is_green_while_an_unmarked_test_fails(repo):
    repo.edit("other/test_other.py", "assert True", "assert False")
    repo.gate().expect(1, "1 failed, 4 held; the gate against main failed")
    repo.pytest("--ratchet-report=r.md").expect(1)
    assert "1 test failed" in (repo.path / "r.md").read_text(encoding="utf-8")


def test_shards_cannot_hide_a_weakened_baseline(repo):
    repo.remake()
    repo.commit()
    shard(repo, "tests").expect(0)
    shard(repo, "other").expect(0)
    verdict(repo, *BOTH).expect(1, "10 -> 10000")


def test_a_test_skipped_on_one_machine_and_passed_on_another(repo):
    skip = "@pytest.mark.skipif('\"OFFLINE\" in os.environ')"
    repo.edit("tests/test_refund.py", MARKED, f"{skip}\n{MARKED}")
    shard(repo, ".", name="tests", env={"OFFLINE": "1"})
    verdict(repo, "../tests.json").expect(1, "was skipped")
    shard(repo, "-k", "test_refund", "--ratchet-base=main", name="other")
    verdict(repo, *BOTH).expect(0, "4 held")


def test_a_report_made_outside_git_is_written_but_is_no_shard(repo, tmp_path):
    shard(repo, "tests", env={"PATH": str(tmp_path)}).expect(0)
    verdict(repo, "../tests.json").expect(2, "cannot serve as a shard", "git cannot be run")


def test_github_actions_gets_the_summary_and_annotations(sharded, tmp_path):
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    verdict(sharded, "../other.json", env=env).expect(1, "::error file=tests/__ratchet__/")
    assert "Limit raised" in (tmp_path / "summary").read_text()
