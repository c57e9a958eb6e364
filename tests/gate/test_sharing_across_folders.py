"""Tests in several folders lock what they share once."""

import pytest

from tests.gate.repo import Repo
from tests.gate.test_shared_locks import PAYS, TOOLS

BILLING, SUPPORT = "tests/billing/test_pay.py", "tests/support/test_pay.py"
BASELINE = "tests/billing/__ratchet__/test_pay.test_pay.json"
HASTY = TOOLS.replace("timeout=30", "timeout=10")
IDLE = PAYS.replace('run.call("pay", {"amount": 1})', "pass")
OWN = PAYS.replace("from tools", "from own")


@pytest.fixture
def bare(tmp_path):
    """Two folders with a test of one name, not locked and not in a repository."""
    bare = Repo(tmp_path)
    bare.write("pytest.ini", "[pytest]\npythonpath = .\naddopts = --import-mode=importlib\n")
    bare.write("tools.py", TOOLS)
    bare.write(BILLING, PAYS)
    bare.write(SUPPORT, PAYS)
    return bare


@pytest.fixture
def repo(bare):
    bare.update()
    bare.start().commit()
    bare.branch()
    return bare


def keepers(repo):
    return {name.partition("__ratchet__")[0] for name in repo.files() if "/shared/" in name}


def test_one_timeout_is_one_finding_one_file_and_one_waiver(repo):
    repo.gate().expect(0)
    repo.write("tools.py", HASTY)
    assert repo.pytest().expect(1, "timeout 30 -> 10").counts == {"passed": 2, "failed": 1}
    repo.gate().expect(1, "tests/shared/tool:pay")
    repo.accept()
    assert len(repo.git("diff", "--name-only", "--", "tests").stdout.split()) == 1
    assert len(repo.waivers()) == 1
    repo.gate().expect(0, "Limit raised")
    repo.commit()
    repo.ratchet("log", "tests").expect(0, "Limit raised")


@pytest.mark.parametrize("cwd", ["tests/billing", "tests/support"])
def test_an_accept_in_one_folder_serves_both(repo, cwd):
    repo.write("tools.py", HASTY)
    repo.pytest(cwd=cwd).expect(1, "timeout 30 -> 10")
    repo.pytest("--ratchet-accept", "Faster", cwd=cwd).expect(0)
    repo.gate().expect(0, "Faster")
    assert len(repo.waivers()) == 1


def test_the_files_do_not_depend_on_how_the_tests_are_run(repo):
    locked = repo.files()
    assert keepers(repo) == {"tests/"}
    for runs in (
        [("tests/support", []), ("tests/billing", [])],
        [(".", ["--rootdir", "tests/billing", BILLING]), (".", [SUPPORT])],
        [(".", ["-p", "xdist", "-n", "2"])],
    ):
        for folder in "tests", "tests/billing", "tests/support":
            repo.remove(f"{folder}/__ratchet__")
        for cwd, args in runs:
            repo.pytest("--ratchet-update", *args, cwd=cwd, subprocess="-n" in args).expect(0)
        assert repo.files() == locked


@pytest.mark.parametrize(
    ("folder", "keeper"),
    [("", ""), ("evals/a/b/", "evals/"), ("src/shop/tests/a/", "src/shop/tests/")],
)
def test_the_folder_that_keeps_them(bare, folder, keeper):
    bare.remove("tests")
    bare.write(f"{folder}test_pay.py", PAYS)
    bare.update()
    assert keepers(bare) == {keeper}
    assert any(b"shared_in" in each for each in bare.files().values()) == (folder != keeper)


def test_a_nested_project_keeps_its_own(bare):
    bare.write("tests/support/pyproject.toml", "")
    bare.update()
    assert keepers(bare) == {"tests/", "tests/support/"}


@pytest.mark.parametrize("test", [PAYS, IDLE], ids=["called", "uncalled"])
def test_a_later_ini_file_loses_no_lock(bare, test):
    bare.write(BILLING, test)
    bare.update()
    locked = bare.files()
    bare.write("tests/billing/pytest.ini", "[pytest]\npythonpath = ../..\n")
    bare.update("tests/billing")
    assert bare.files() == locked
    bare.write("tools.py", HASTY)
    bare.pytest("tests/billing").expect(1, "../shared/tool:pay")


def test_what_only_another_folder_has_is_not_given_up(repo):
    repo.write("own.py", TOOLS.replace("spare", "extra"))
    repo.write("tests/own/test_own.py", OWN)
    repo.update()
    locked = repo.files()
    repo.pytest("--ratchet-accept", "No", cwd="tests/billing").expect(0)
    repo.accept("tests/billing")
    repo.accept("-o", "testpaths=tests/billing")
    assert repo.files() == locked


def test_a_tool_that_no_folder_has_is_one_orphan(repo):
    repo.edit("tools.py", "[pay, spare]", "[pay]")
    repo.pytest().expect(1, "tests/shared/tool:spare", "1 finding")
    repo.gate().expect(1, "tests/shared/tool:spare")
    repo.mend()
    assert len(repo.waivers()) == 1


def test_two_tools_of_one_name_do_not_collide(repo):
    repo.write("own.py", HASTY)
    repo.write("tests/own/test_own.py", OWN)
    repo.update()
    repo.gate().expect(0)
    repo.edit("own.py", "timeout=10", "timeout=2")
    assert "30 ->" not in repo.pytest().expect(1, "timeout 10 -> 2")


def test_review_accepts_one_folders_weaker_contract(repo):
    repo.write("own.py", HASTY)
    repo.write(BILLING, OWN)
    repo.pytest().expect(1)
    repo.ratchet("review", stdin="a\nFaster\n").expect(0, "[1/1]", BILLING)
    repo.gate().expect(0, "Faster")
    assert keepers(repo) == {"tests/"}


def test_a_test_cannot_be_pointed_at_a_weaker_copy(repo):
    repo.write("own.py", HASTY)
    repo.write(BILLING, OWN)
    repo.edit(BASELINE, '"shared_in": ".."', '"shared_in": ""')
    repo.update()
    repo.gate().expect(1, "tests/billing/shared/tool:pay", "timeout 30 -> 10")


@pytest.mark.parametrize("way", ['"../support"', '"/"', "1"])
def test_the_way_leads_only_upwards(repo, way):
    repo.edit(BASELINE, '".."', way)
    repo.pytest().expect(1, "is not a baseline (shared_in")


@pytest.mark.parametrize("with_files", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ("tests/billing", "tests/money", {"tests/"}),
        ("tests/billing", "tests/support/billing", {"tests/"}),
        ("tests/billing", "billing", {"tests/", "billing/"}),
        ("tests", "checks", {"checks/"}),
    ],
)
def test_a_moved_folder_needs_no_waiver_and_launders_nothing(repo, old, new, kept, with_files):
    if with_files:
        repo.git("mv", old, new)
    else:
        for test in list((repo.path / old).rglob("*.py")):
            repo.write(f"{new}/{test.relative_to(repo.path / old)}", PAYS)
            test.unlink()
    repo.ratchet("move", old, new).expect(0)
    repo.gate().expect(0)
    assert keepers(repo) == kept
    assert not repo.waivers()
    repo.write("tools.py", HASTY)
    for keeper in kept:
        repo.remove(f"{keeper}__ratchet__/shared")
    repo.update()
    repo.gate().expect(1, f"{max(kept - {'tests/'} or kept)}shared/tool:pay", "timeout 30 -> 10")


def test_a_waiver_from_before_a_move_still_covers(repo):
    repo.write("tools.py", HASTY)
    repo.accept()
    repo.git("mv", "tests", "checks")
    repo.ratchet("move", "tests", "checks").expect(0)
    repo.gate().expect(0, "Limit raised")


def test_old_waivers_move_with_the_folder_that_keeps_them(repo):
    repo.write("tools.py", HASTY)
    repo.accept()
    repo.land()
    repo.ratchet("move", "tests", "checks").expect(0)
    for test in BILLING, SUPPORT:
        repo.write(test.replace("tests", "checks"), PAYS)
    repo.remove("tests")
    repo.gate().expect(0)


def test_contracts_are_retired_with_the_last_folder(repo):
    for test, kept in (BILLING, {"tests/"}), (SUPPORT, set()):
        repo.ratchet("retire", test, "--reason", "Closed").expect(0)
        repo.remove(test)
        repo.write("tests/test_plain.py", "def test_plain(): pass")
        assert keepers(repo) == kept
        repo.gate().expect(0)


def test_retiring_a_folder_with_tools_of_its_own_is_one_command(repo):
    repo.write("own.py", HASTY.replace("spare", "extra"))
    repo.write("tests/own/test_own.py", OWN)
    repo.update()
    repo.land()
    repo.ratchet("retire", "tests/own", "--reason", "Closed").expect(0)
    repo.remove("tests/own/test_own.py")
    repo.gate().expect(0)
