"""What every run says about baselines whose tests did not run."""

import json

import pytest

from tests.gate.repo import MARKED, TEST, Repo


def delete_test(repo):
    repo.edit("tests/test_refund.py", "def test_refund(", "def unused(")


@pytest.mark.parametrize("args", [[], ["."], ["tests", "other"], ["--ratchet-update"]])
def test_a_full_run_fails_on_a_baseline_whose_test_is_gone(repo, args):
    before = repo.files()
    delete_test(repo)
    repo.pytest(*args).expect(1, f"ratchet retire {TEST} --reason why")
    assert repo.files() == before


def test_a_filter_in_addopts_is_part_of_a_full_run(repo):
    repo.addopts("-k 'not unmarked' --ignore=docs")
    delete_test(repo)
    repo.pytest("-k", "test").expect(0)
    repo.pytest().expect(1, TEST)
    repo.mend()


def test_also_when_no_marker_is_left(tmp_path):
    repo = Repo(tmp_path).furnish()
    repo.remove("tests/test_refund.py")
    repo.write("other/test_other.py", "def test_greeting(): pass")
    repo.pytest().expect(1, TEST, "no longer marked")
    repo.pytest("-p", "xdist", "-n1", subprocess=True).expect(1, TEST, "no longer marked")


@pytest.mark.parametrize(
    "args",
    [
        ["other"],
        ["tests"],
        ["tests/test_refund.py"],
        ["tests/test_refund.py::test_city"],
        ["-k", "city"],
        ["-m", "ratchet"],
        ["--lf"],
        ["--ignore=other"],
        ["--deselect=other"],
        ["--collect-only"],
    ],
)
def test_a_partial_run_neither_prunes_nor_complains(repo, args):
    before = repo.files()
    delete_test(repo)
    assert "is gone" not in repo.update(*args)
    assert repo.files() == before


def test_a_rename_is_recognised(repo):
    repo.edit("tests/test_refund.py", "def test_refund(", "def test_repay(")
    repo.follow(repo.pytest().expect(1), "ratchet move").expect(0)
    repo.pytest().expect(0)


def test_a_file_that_cannot_be_imported_has_no_orphans(repo):
    repo.write("tests/test_refund.py", "1 / 0")
    assert "is gone" not in repo.pytest("--continue-on-collection-errors").expect(1)


def test_skipped_tests_are_named(repo):
    repo.edit("tests/test_refund.py", MARKED, f"@pytest.mark.skip\n{MARKED}")
    repo.write("other/test_other.py", "import pytest\npytest.importorskip('not_installed')")
    repo.pytest().expect(0, "Protected, but skipped", TEST, "test_other.py::test_greeting")


def test_locks_not_verified_for_thirty_days_are_named(repo):
    def wait(days):
        file = repo.path / ".pytest_cache/v/ratchet/verified-1"
        file.write_text(json.dumps({k: v - days for k, v in json.loads(file.read_text()).items()}))

    repo.pytest()
    wait(29)
    assert "days" not in repo.pytest("-k", "city").expect(0)
    wait(1)
    assert "test_city" not in repo.pytest("-k", "city").expect(0, f"{TEST}: 30 days")
    assert "days" not in repo.pytest().expect(0)
    assert not repo.git("status", "--porcelain").stdout


def test_no_cache_is_needed(repo):
    repo.gate("-p", "no:cacheprovider").expect(0)
