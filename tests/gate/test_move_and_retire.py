import pytest

from tests.gate.repo import BASELINE, MARKED, TEST

RENAMED = "tests/test_refund.py::test_repay"


def rename(repo, old="test_refund", new="test_repay"):
    repo.edit("tests/test_refund.py", f"def {old}(", f"def {new}(")


def rename_file(repo):
    repo.git("mv", "tests/test_refund.py", "other/test_repay.py")


def rename_folder(repo):
    repo.git("mv", "tests", "checks")


def rename_folder_without_baselines(repo):
    (repo.path / "checks").mkdir()
    repo.git("mv", "tests/test_refund.py", "checks")


@pytest.mark.parametrize("updated", [False, True])
@pytest.mark.parametrize(
    ("change", "command"),
    [
        (rename, f"{TEST} {RENAMED}"),
        (rename_file, "tests/test_refund.py other/test_repay.py"),
        (rename_folder, "tests checks"),
        (rename_folder_without_baselines, "tests/test_refund.py checks/test_refund.py"),
    ],
)
def test_a_failure_suggests_the_move_that_mends_it(repo, change, command, updated):
    change(repo)
    if updated:
        repo.pytest("--ratchet-update")
    repo.commit()
    repo.follow(repo.gate().expect(1, f"ratchet move {command}\n"), "ratchet move").expect(0)
    repo.gate().expect(0, "Moved", TEST)
    assert not repo.waivers()
    assert len(repo.files()) == 4
    repo.land()
    assert "Moved" not in repo.gate().expect(0)


def test_other_behaviour_suggests_no_move(repo):
    rename(repo)
    repo.amount(20)
    assert "ratchet move" not in repo.gate().expect(1, "ratchet retire")


def test_moving_after_the_old_baseline_was_deleted(repo):
    rename(repo)
    repo.remove(BASELINE)
    repo.commit()
    repo.ratchet("move", TEST, RENAMED).expect(0)
    repo.gate().expect(0)


def test_moving_a_function_takes_its_cases_and_not_its_namesakes(repo):
    rename(repo, "test_city", "test_town")
    repo.ratchet("move", "test_refund.py::test_c", "test_refund.py::test_t", cwd="tests").expect(2)
    repo.ratchet("move", "test_refund.py::test_city", "test_refund.py::test_town", cwd="tests")
    repo.gate().expect(0, "test_town[Oslo]")


def test_moving_a_folder_takes_its_waivers_and_recordings(repo):
    repo.amount(20)
    repo.accept()
    repo.write("tests/__ratchet__/cassettes/test_refund.test_refund.yaml", "recorded")
    repo.land()
    repo.amount(30)
    repo.accept(reason="Raised again")
    repo.write("a/b/test_refund.py", (repo.path / "tests/test_refund.py").read_text())
    repo.remove("tests/test_refund.py")
    repo.ratchet("move", "tests/", "a/b").expect(0)
    assert not (repo.path / "tests").exists()
    assert "a/b/__ratchet__/cassettes/test_refund.test_refund.yaml" in repo.files()
    repo.gate().expect(0, "Raised again")


def test_moving_a_folder_into_its_own_subfolder(repo):
    repo.git("mv", "other", "tests/unit")
    repo.ratchet("move", "other", "tests/unit").expect(0)
    repo.git("mv", "tests/test_refund.py", "tests/unit")
    repo.ratchet("move", "tests", "tests/unit").expect(0)
    repo.gate().expect(0)


def test_a_recording_is_renamed_and_retired_with_its_test(repo):
    repo.write("tests/__ratchet__/cassettes/test_refund.test_refund.yaml", "recorded")
    repo.ratchet("move", TEST, RENAMED).expect(0)
    recordings = [name for name in repo.files() if "cassettes" in name]
    assert recordings == ["tests/__ratchet__/cassettes/test_refund.test_repay.yaml"]
    repo.ratchet("retire", RENAMED, "--reason", "Withdrawn").expect(0)
    assert recordings[0] not in repo.files()


def test_moving_twice_and_back_with_accepts_between(repo):
    for amount, (old, new) in enumerate([("refund", "a"), ("a", "b"), ("b", "refund")], 20):
        rename(repo, f"test_{old}", f"test_{new}")
        repo.ratchet("move", *(f"tests/test_refund.py::test_{n}" for n in (old, new))).expect(0)
        repo.amount(amount)
        repo.accept()
        repo.gate().expect(0, f"10 -> {amount}")


def test_a_move_does_not_launder_a_regression(repo):
    rename(repo)
    repo.ratchet("move", TEST, RENAMED).expect(0)
    repo.amount(10000)
    repo.gate().expect(1, "10 -> 10000")
    repo.remove("tests/__ratchet__/test_refund.test_repay.json")
    repo.update()
    before = repo.files()
    repo.ratchet("move", TEST, RENAMED)
    repo.gate().expect(1, "10 -> 10000")
    assert before.keys() == repo.files().keys()


def test_a_move_onto_a_test_that_differs_is_refused(repo):
    before = repo.files()
    outcome = repo.ratchet("move", TEST, "other/test_other.py::test_greeting")
    outcome.expect(2, "has a baseline of its own", "ratchet retire")
    assert repo.files() == before


def test_two_tests_cannot_be_moved_onto_one(repo):
    plain = "@pytest.mark.ratchet\ndef test_{}(): ...\n"
    repo.write("test_p.py", "import pytest\n", plain.format("a"), plain.format("b"))
    repo.update()
    repo.land()
    repo.write("test_p.py", "import pytest\n", plain.format("b"))
    repo.ratchet("move", "test_p.py::test_a", "test_p.py::test_b")
    repo.gate().expect(1, "test_p.py::test_b: its baseline was deleted")


def test_a_move_to_nowhere_leaves_the_test_protected(repo):
    repo.ratchet("move", TEST, "tests/test_none.py::test_x").expect(0, "does not exist yet")
    repo.amount(10000)
    repo.pytest("--ratchet-update")
    repo.gate().expect(1, "test_none.py::test_x")


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (TEST, TEST, "the same"),
        ("tests/test_none.py::test_x", TEST, "has no baseline"),
        ("tests", TEST, "a folder to a folder"),
        (TEST, "tests/test_new.py", "a test to a test"),
        ("", TEST, "name a test"),
    ],
)
def test_a_mistaken_move_changes_nothing(repo, old, new, told):
    repo.ratchet("move", old, new).expect(2, told)
    assert not repo.git("status", "--porcelain").stdout


@pytest.mark.parametrize("deleted", ["tests/test_refund.py", "tests"])
@pytest.mark.parametrize("what", ["tests/test_refund.py", "tests"])
def test_retiring_what_was_deleted(repo, what, deleted):
    repo.remove(deleted)
    repo.commit()
    repo.ratchet("retire", what, "--reason", "Withdrawn").expect(0, TEST)
    repo.gate().expect(0, f"{TEST}: Withdrawn", "test_city[Oslo]: Withdrawn")


def test_a_failure_gives_the_command_that_retires_an_odd_id(repo):
    repo.edit("tests/test_refund.py", '"Oslo"', '"Oslo", "../a b/\'c\'::[d]@shared/e"')
    repo.update()
    repo.land()
    repo.git("checkout", "HEAD~", "tests/test_refund.py")
    repo.follow(repo.pytest().expect(1), "ratchet retire").expect(0)
    repo.gate().expect(0)
    assert len(repo.waivers()) == 1


def test_retiring_a_test_spares_the_cases_that_took_its_place(repo):
    repo.edit("tests/test_refund.py", MARKED, f"@pytest.mark.parametrize('n', [1, 2])\n{MARKED}")
    repo.edit("tests/test_refund.py", "test_refund(ratchet", "test_refund(n, ratchet")
    repo.pytest("--ratchet-update")
    repo.ratchet("retire", TEST, "--reason", "Has cases now").expect(0)
    repo.gate().expect(0)


def test_retiring_after_a_move(repo):
    repo.ratchet("move", TEST, RENAMED).expect(0)
    repo.ratchet("retire", RENAMED, "--reason", "Withdrawn").expect(0)
    repo.edit("tests/test_refund.py", "def test_refund(", "def unused(")
    repo.gate().expect(0, f"{TEST}: Withdrawn")


@pytest.mark.parametrize(("id", "reason"), [(TEST, " "), ("tests/test_none.py", "Gone")])
def test_a_mistaken_retirement_changes_nothing(repo, id, reason):
    repo.ratchet("retire", id, "--reason", reason).expect(2)
    assert not repo.git("status", "--porcelain").stdout


def test_the_update_that_locks_a_renamed_test_still_suggests_the_move(repo):
    repo.edit("tests/test_refund.py", "def test_refund", "def test_repay")
    repo.pytest("--ratchet-update").expect(1, f"ratchet move {TEST} {RENAMED}")


def test_one_move_is_suggested_for_a_folder_and_its_subfolders(repo):
    repo.git("mv", "other", "tests/other")
    repo.ratchet("move", "other", "tests/other").expect(0)
    repo.land()
    repo.git("mv", "tests", "spec")
    assert repo.gate().expect(1).text.count("ratchet move tests spec\n") == 4
