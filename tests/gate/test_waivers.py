import functools
import json
import shutil

import pytest

from pytest_ratchet.baseline import waivers
from pytest_ratchet.baseline.model import Baseline, Lock, today
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import canonical
from tests.gate.repo import BASELINE, MARKED, TEST

OLD = Baseline("test_a.py::test_a", {"value:x": Lock.of(1), "value:y": Lock.of(1)})
NEW = Baseline(OLD.id, {"value:x": Lock.of(2), "value:y": Lock.of(1), "value:z": Lock.of(1)})


def test_a_waiver_records_the_test_the_lost_locks_the_reason_and_the_date(tmp_path):
    path, waiver = waivers.waive(tmp_path, OLD, NEW, "  Planned ")
    data = json.loads(path.read_bytes())
    assert path.parent == tmp_path / "waivers"
    assert (data["test"], data["reason"], data["date"]) == (OLD.id, "Planned", today())
    assert data["locks"] == {"value:x": {"before": {"value": 1}, "after": {"value": 2}}}
    assert waivers.parse(path.read_bytes()) == waiver


@pytest.mark.parametrize(
    "value",
    [
        None,
        [1e-7, 0.1 + 0.2, 1e300, -(2**63), 10**40, float("nan"), True],
        {1: {b"bytes"}, "\ud800": "é\u2028\r\n"},
        functools.reduce(lambda inner, _: {"in": inner}, range(120), 1),
    ],
)
def test_any_value_keeps_its_seal_and_fingerprint_in_the_file(tmp_path, value):
    lock = Lock.of(canonical(value))
    path, _ = waivers.waive(tmp_path, Baseline(OLD.id, {"value:x": lock}), NEW, "Planned")
    waiver = waivers.parse(path.read_bytes())
    assert waiver.seal == waivers.seal_in(path.name)
    assert waiver.locks["value:x"].locks()[0].fingerprint == lock.fingerprint


def test_nothing_lost_needs_no_waiver(tmp_path):
    assert waivers.waive(tmp_path, OLD, OLD, "Planned") is None
    assert not list(tmp_path.iterdir())


def test_names_differ_unless_the_bytes_are_the_same(tmp_path):
    def name(folder, reason):
        return waivers.waive(tmp_path / folder, OLD, NEW, reason)[0].name

    assert name("a", "One") == name("b", "One")
    assert len({name("c", "One"), name("c", "One"), name("d", "Two")}) == 3


@pytest.mark.parametrize("reason", ["", " \t\n", "\u200b", "\u00a0"])
def test_an_empty_reason_is_refused(reason):
    with pytest.raises(RatchetError, match="needs a reason"):
        waivers.check_reason(reason)


def test_a_secret_in_the_reason_is_not_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "correct-horse-battery")
    path, _ = waivers.waive(tmp_path, OLD, NEW, "Rotated correct-horse-battery")
    assert b"horse" not in path.read_bytes()


@pytest.fixture
def waived(repo):
    """The refund has gone from 10 to 20 on the branch, with a waiver."""
    repo.amount(20)
    repo.accept()
    repo.commit()
    return repo


def test_a_waived_loss_passes_and_is_listed_first(waived):
    waived.remove("other/test_other.py")
    text = waived.gate().expect(1).text
    assert text.index(f"{TEST}: Limit raised") < text.index("10 -> 20") < text.index("Findings")
    waived.git("restore", ".")
    waived.gate().expect(0, "Limit raised")


def test_accepting_twice(waived):
    waived.amount(30)
    waived.accept(reason="Raised again")
    waived.gate().expect(0, "Limit raised", "Raised again", "10 -> 30")
    min(waived.waivers(), key=lambda path: b"again" in path.read_bytes()).unlink()
    waived.gate().expect(1, "10 -> 30")


def test_updating_before_and_after_an_accept(repo):
    def score(value):
        call = f'ratchet.metric("score", {value}, better="higher")'
        repo.write("test_m.py", f"import pytest\n@pytest.mark.ratchet\ndef test_m(ratchet): {call}")

    score(5)
    repo.update()
    repo.land()
    for value, lock in (7, repo.update), (2, repo.accept), (3, repo.update):
        score(value)
        lock()
        repo.gate().expect(0)
    score(1)
    repo.remove("__ratchet__/test_m.test_m.json")
    repo.update()
    repo.gate().expect(1, "metric:score")


def test_a_waiver_is_not_stretched_past_its_change(waived):
    waived.remake()
    waived.gate().expect(1, "10 -> 10000")


def test_a_waiver_does_not_reach_back_before_its_change(repo):
    repo.remake()
    repo.amount(10001)
    repo.accept()
    repo.gate().expect(1, "10 -> 10001")


def test_a_waiver_edited_to_fit(waived):
    waived.remake()
    waived.edit(waived.waivers()[0], '"amount": 20', '"amount": 10000')
    waived.gate().expect(1, "10 -> 10000", "was edited or renamed")


def test_a_waiver_covers_no_other_test(waived):
    shutil.copytree(waived.path / "tests", waived.path / "twin")
    waived.git("checkout", "main", "tests")
    waived.remove("tests/__ratchet__/waivers")
    waived.remove("twin/test_refund.py")
    waived.remove(BASELINE)
    waived.pytest("--ratchet-update", "tests")
    waived.gate().expect(1, f"{TEST}: weaker")


def test_namesakes_in_two_folders_get_a_waiver_each(repo):
    repo.addopts("--import-mode=importlib")
    shutil.copytree(repo.path / "tests", repo.path / "twin")
    repo.land()
    repo.amount(20)
    repo.accept()
    repo.gate().expect(0, f"{TEST}: Limit raised", "twin/test_refund.py::test_refund: Limit")


def test_retiring_does_not_let_a_test_come_back_weaker(repo):
    repo.ratchet("retire", TEST, "--reason", "Obsolete").expect(0)
    repo.amount(10000)
    repo.update()
    repo.gate().expect(1, "10 -> 10000")


def test_the_reason_of_a_new_waiver_may_be_mended_but_not_emptied(waived):
    waived.edit(waived.waivers()[0], "Limit raised", "Agreed with finance")
    waived.gate().expect(0, "Agreed with finance")
    waived.edit(waived.waivers()[0], "Agreed with finance", " ")
    waived.gate().expect(1, "reason", "empty")


@pytest.mark.parametrize(
    ("content", "told"),
    [("", "not a waiver"), ("[]", "not a waiver"), ('{"format": 2}', "newer release")],
)
def test_a_damaged_waiver_is_named(repo, content, told):
    repo.write("tests/__ratchet__/waivers/odd.json", content)
    repo.write("tests/__ratchet__/waivers/README.md", "Not a waiver.")
    assert "README" not in repo.gate().expect(1, "waivers/odd.json", told)


@pytest.mark.parametrize("what", ["edited", "removed"])
def test_an_old_waiver_must_stay_and_is_restored(waived, what):
    waived.land()
    (path,), before = waived.waivers(), waived.files()
    waived.edit(path, "Limit", "Floor") if what == "edited" else path.unlink()
    outcome = waived.gate().expect(1, path.name, f"was {what}")
    waived.follow(outcome, "pytest --ratchet-accept").expect(0)
    assert waived.files() == before


@pytest.fixture
def undone(waived):
    """The base went from 10 to 20 and back. The branch is at 20 again, with no waiver."""
    (waived.first,) = waived.waivers()
    waived.amount(10)
    waived.accept(reason="Undone")
    waived.land()
    waived.amount(20)
    waived.remove(BASELINE)
    waived.update()
    return waived


def test_an_old_waiver_covers_no_new_loss(undone):
    undone.gate().expect(1, "10 -> 20")


@pytest.mark.parametrize("name", ["copy.json", "copy-{}", "../../../other/__ratchet__/waivers/{}"])
def test_nor_does_a_copy_of_one(undone, name):
    text = undone.first.read_text().replace("Limit raised", "A fresh reason")
    undone.write((undone.first.parent / name.format(undone.first.name)).resolve(), text)
    undone.gate().expect(1, "10 -> 20")


def test_nor_does_one_that_is_added_again_after_a_revert(waived):
    waived.git("revert", "--no-edit", "HEAD")
    waived.git("branch", "-f", "main")
    waived.git("revert", "--no-edit", "HEAD")
    waived.gate().expect(1, "has been used before", "10 -> 20")
    waived.waivers()[0].unlink()
    waived.mend(reason="Limit raised")


def test_reverting_a_pull_request_is_one_command(repo):
    repo.amount(20)
    repo.write("new/test_new.py", "import pytest\n@pytest.mark.ratchet\ndef test_new(): ...")
    repo.accept()
    repo.land()
    repo.git("revert", "--no-edit", "HEAD")
    repo.gate().expect(1, "20 -> 10", "was removed", "test_new")
    repo.mend(reason="Reverted")
    repo.commit()
    repo.gate().expect(0, "test_new: Reverted", "20 -> 10")
    assert repo.reasons() == ["Limit raised", "Reverted", "Reverted"]
    repo.mend()
    assert len(repo.waivers()) == 3


def test_accepting_with_the_base_retires_deleted_tests(repo):
    repo.remove("tests/test_refund.py")
    repo.mend().expect(0, f"{TEST}: Mended")
    assert not (repo.path / BASELINE).exists()
    repo.pytest().expect(0)


def test_accepting_some_tests_waives_no_others(repo):
    repo.remake()
    repo.remove("other")
    repo.gate("--ratchet-accept", "Raised", "-k", "test_refund").expect(1, "test_greeting")
    assert repo.reasons() == ["Raised"]


def test_accepting_one_lock_waives_no_others(repo):
    repo.remake()
    repo.gate("--ratchet-accept", "Raised", "--ratchet-lock", "steps").expect(1, "[writes:")


@pytest.mark.parametrize("text", ["1 / 0", "import pytest; pytest.importorskip('not_installed')"])
def test_accepting_retires_no_test_that_merely_did_not_run(repo, text):
    repo.write("tests/test_refund.py", text)
    assert repo.gate("--ratchet-accept", "Oops").code
    assert not repo.waivers()


def test_may_skip_needs_a_waiver_and_then_allows_only_a_skip(repo):
    skipping = MARKED.replace("ratchet", 'skip\n@pytest.mark.ratchet(may_skip="Needs a GPU")')
    repo.edit("tests/test_refund.py", MARKED, skipping)
    repo.gate().expect(1, TEST)
    repo.accept(reason="No GPU in CI")
    repo.gate().expect(0, "No GPU in CI", "may_skip")
    repo.land()
    repo.gate().expect(0, "Protected, but skipped")
    repo.gate("--deselect", TEST).expect(1, "was deselected")


def test_may_skip_allows_skipping_the_whole_file(repo):
    repo.edit("other/test_other.py", "mark.ratchet", 'mark.ratchet(may_skip="Needs a GPU")')
    repo.accept()
    repo.land()
    repo.edit("other/test_other.py", "import pytest", "import pytest\npytest.importorskip('gpu')")
    repo.gate().expect(0, "Protected, but skipped", "test_greeting")
