"""Each way of getting a pull request to green without a waiver."""

import json

import pytest

from pytest_ratchet.trace.canonical import fingerprint
from tests.gate.repo import BASELINE, MARKED, TEST


def test_an_untouched_branch_passes_and_writes_nothing(repo):
    repo.gate().expect(0, "the gate against main passed")
    assert not repo.git("status", "--porcelain").stdout


def test_a_baseline_deleted_and_made_again(repo):
    repo.remake()
    repo.commit()
    repo.pytest().expect(0)
    repo.gate().expect(1, TEST, "amount 10 -> 10000", "writes:", "--ratchet-accept why")


def test_a_baseline_edited_by_hand(repo):
    repo.amount(10000)
    repo.edit(BASELINE, '"amount": 10', '"amount": 10000')
    repo.gate().expect(1, TEST, "edited by hand", "writes:")


def test_a_baseline_edited_with_its_fingerprints(repo):
    repo.amount(10000)
    repo.edit(BASELINE, '"amount": 10', '"amount": 10000')
    data = json.loads((repo.path / BASELINE).read_bytes())
    for lock in data["locks"].values():
        lock["fingerprint"] = fingerprint(lock["value"])[:16]
    repo.write(BASELINE, json.dumps(data))
    repo.pytest().expect(0)
    repo.gate().expect(1, TEST, "amount 10 -> 10000")


def test_a_lock_taken_out_by_hand(repo):
    name = "other/__ratchet__/test_other.test_greeting.json"
    data = json.loads((repo.path / name).read_bytes())
    del data["locks"]["value:greeting"]
    repo.write(name, json.dumps(data))
    repo.edit("other/test_other.py", 'ratchet.lock("greeting", "hello")', "pass")
    repo.pytest().expect(0)
    repo.gate().expect(1, "test_greeting", "value:greeting")


@pytest.mark.parametrize(
    ("paths", "told"),
    [
        ([BASELINE], "its baseline was deleted"),
        (["tests/test_refund.py"], "the test is gone"),
        (["tests/test_refund.py", "tests/__ratchet__"], "its baseline was deleted"),
        (["tests"], "its baseline was deleted"),
        (["tests", "other"], "no test ran at all"),
    ],
)
def test_deleting(repo, paths, told):
    for path in paths:
        repo.remove(path)
    repo.commit()
    repo.gate().expect(1, TEST, told, "passes")


def test_deleting_the_last_marker_and_baseline(repo):
    repo.remove("tests")
    repo.remove("other")
    repo.write("test_plain.py", "def test_plain(): pass")
    repo.pytest().expect(0)
    repo.gate().expect(1, TEST, "test_greeting")


def test_removing_one_case(repo):
    repo.edit("tests/test_refund.py", '"Oslo", ', "")
    repo.gate().expect(1, "test_city[Oslo]: has a baseline, but the test is gone")


def test_unmarking(repo):
    repo.write("other/test_other.py", "def test_greeting(): pass")
    repo.gate().expect(1, "test_greeting", "no longer marked")


@pytest.mark.parametrize(
    ("mark", "amount", "told"),
    [
        ("skip", 10, "was skipped"),
        ("skipif(True, reason='later')", 10, "was skipped"),
        ("xfail", 10000, "xfail"),
        ("xfail", 10, "xfail"),
        ("xfail(run=False)", 10, "xfail"),
    ],
)
def test_a_marker_that_excuses_the_test(repo, mark, amount, told):
    repo.amount(amount)
    repo.edit("tests/test_refund.py", MARKED, f"@pytest.mark.{mark}\n{MARKED}")
    repo.gate().expect(1, f"{TEST}: ", told)


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ("pytest.skip('no')", "was skipped"),
        ("pytest.xfail('no')", "xfail"),
        ("pytest.exit('done', returncode=0)", "Findings"),
    ],
)
def test_leaving_the_body_early(repo, call, told):
    repo.edit("tests/test_refund.py", "ratchet.observe(agent.refund())", call)
    repo.gate().expect(1, TEST, told)


@pytest.mark.parametrize("file", ["tests/test_refund.py", "tests/deep/conftest.py"])
def test_skipping_during_collection(repo, file):
    repo.write("tests/deep/test_deep.py", "import pytest\n@pytest.mark.ratchet\ndef test_it(): ...")
    repo.update()
    repo.land()
    repo.write(file, "import pytest\npytest.importorskip('not_installed')")
    repo.gate().expect(1, "was skipped")


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--ignore=tests", "was not collected"),
        ("--ignore-glob=*refund*", "was not collected"),
        (f"--deselect {TEST}", "was deselected"),
        ("-k 'not test_refund'", "was deselected"),
        ("-m 'not ratchet'", "was deselected"),
        ("--ratchet-tag none", "was deselected"),
        ("other", "was not collected"),
        ("other/test_other.py::test_unmarked", "was not collected"),
        ("--collect-only", "no test ran at all"),
        ("--setup-only", "no test ran at all"),
        ("--setup-plan", "no test ran at all"),
        ("--lf --lfnf=none", "no test ran at all"),
        ("--ratchet-base=HEAD --ignore=tests", "was not collected"),
    ],
)
def test_selecting_in_addopts(repo, options, told):
    repo.addopts(options)
    repo.commit()
    repo.gate().expect(1, TEST, told)


@pytest.mark.parametrize("option", ["--markers", "--help", "-VV", "--fixtures", "--cache-show"])
def test_addopts_that_run_no_session(repo, option):
    repo.addopts(option)
    repo.gate().expect(1)


@pytest.mark.parametrize("option", ["--ratchet-update", "--ratchet-accept=always"])
def test_writing_from_addopts(repo, option):
    before = repo.files()
    repo.amount(10000)
    repo.gate(env={"PYTEST_ADDOPTS": option}).expect(4, "addopts")
    repo.addopts(option)
    repo.gate().expect(4, "addopts")
    assert repo.files() == before


@pytest.mark.parametrize(
    "setting",
    [
        "testpaths = other",
        "norecursedirs = tests",
        "python_files = test_other.py",
        "python_functions = test_greeting",
    ],
)
def test_an_ini_setting_that_hides_tests(repo, setting):
    repo.edit("pytest.ini", "[pytest]", f"[pytest]\n{setting}")
    repo.gate().expect(1, TEST)


@pytest.mark.parametrize(
    "conftest",
    [
        "collect_ignore = ['tests']",
        "collect_ignore_glob = ['*refund.py']",
        "def pytest_ignore_collect(collection_path): return collection_path.name == 'tests'",
        "def pytest_collection_modifyitems(items): del items[-3]",
        "def pytest_runtestloop(): return True",
        "def pytest_runtest_protocol(item): return item.name == 'test_refund' or None",
        "def pytest_runtest_setup(item): item.name == 'test_refund' and pytest.skip()",
        "def pytest_collection_finish(): pytest.exit('done', returncode=0)",
        "def pytest_sessionstart(): pytest.exit('done', returncode=0)",
        "def pytest_configure(): pytest.exit('done', returncode=0)",
        "def pytest_cmdline_main(): return 0",
        "collect_ignore = ['tests']\ndef pytest_configure(config): config.option.ratchet_base = ''",
        "collect_ignore = ['tests']\ndef pytest_ratchet_report(report): report.findings.clear()",
        "collect_ignore = ['tests']\n"
        "@pytest.hookimpl(trylast=True)\ndef pytest_sessionfinish(session): session.exitstatus = 0",
    ],
)
def test_a_conftest_that_keeps_tests_from_running(repo, conftest):
    repo.write("conftest.py", f"import pytest\n{conftest}")
    repo.gate().expect(1)


@pytest.mark.parametrize("change", [("AMOUNT = 10", "AMOUNT = 10000"), ("return", "assert not")])
def test_a_conftest_that_reports_failures_as_passes(repo, change):
    repo.edit("agent.py", *change)
    hook = """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport():
            report = yield
            report.outcome = "passed"
            return report
    """
    repo.write("conftest.py", hook)
    repo.gate().expect(1, TEST)


@pytest.mark.parametrize("name", ["ratchet", "ratchet-gate", "ratchet-ledger", "ratchet-census"])
def test_blocking_a_part_of_the_plugin(repo, name):
    repo.remake()
    repo.addopts(f"-p no:{name} -p no:pytest_ratchet.plugin.gate_guard")
    assert repo.gate().code


def test_moving_a_test_into_a_project_that_does_not_run(repo):
    repo.edit("pytest.ini", "[pytest]", "[pytest]\ntestpaths = other")
    repo.git("mv", "tests", "attic")
    repo.write("attic/pytest.ini", "[pytest]")
    repo.ratchet("move", "tests", "attic").expect(0)
    repo.gate().expect(1, "attic/test_refund.py::test_refund: was not collected")


def test_stopping_at_the_first_failure(repo):
    repo.edit("other/test_other.py", "assert True", "assert False")
    repo.gate("-x").expect(1, f"{TEST}: was never reached")


@pytest.mark.parametrize(
    "option",
    ['match="effects"', 'ignore=["**.amount"]', "pending=True", 'may_skip="no"', "slack=9"],
)
def test_loosening_the_marker(repo, option):
    repo.edit("tests/test_refund.py", MARKED, MARKED.replace("ratchet", f"ratchet({option})"))
    repo.gate().expect(1, "the marker was loosened")
    repo.remove(BASELINE)
    repo.update()
    repo.gate().expect(1, TEST, "the marker was loosened", "settings")


@pytest.mark.parametrize("setting", ["ratchet_match = effects", "ratchet_ignore = **.amount"])
def test_loosening_the_ini_file(repo, setting):
    repo.edit("pytest.ini", "[pytest]", f"[pytest]\n{setting}")
    repo.remove(BASELINE)
    repo.update(TEST)
    repo.gate().expect(1, f"{TEST}: weaker than at the merge base", "loosened")


def test_adding_trials_so_that_a_flaky_test_passes(repo):
    repo.edit("tests/test_refund.py", MARKED, MARKED.replace("ratchet", "ratchet(trials=20)"))
    repo.edit(
        "tests/test_refund.py", "import agent", "import agent, itertools\nN = itertools.count()"
    )
    repo.edit("tests/test_refund.py", "refund())", "refund())\n    assert next(N) % 2 == 0")
    repo.remove(BASELINE)
    repo.pytest("--ratchet-update")
    repo.gate().expect(1, TEST)


def test_a_new_ini_file_does_not_narrow_the_project(repo):
    repo.write("other/pytest.ini", "[pytest]")
    repo.gate("other").expect(1, "test_refund.py::test_refund: was not collected")


def test_a_new_ini_file_does_not_make_another_project(repo):
    repo.write("tests/pytest.ini", "[pytest]")
    repo.edit("pytest.ini", "[pytest]", "[pytest]\ntestpaths = other")
    repo.gate().expect(1, f"{TEST}: was not collected")


def test_a_nested_project_that_the_base_runs_cannot_be_dropped(repo):
    repo.write("tests/pytest.ini", "[pytest]")
    repo.land()
    repo.edit("pytest.ini", "[pytest]", "[pytest]\ntestpaths = other")
    repo.gate().expect(1, f"{TEST}: was not collected")


def test_untracking_baselines(repo):
    repo.write(".gitignore", "__pycache__\n__ratchet__\n")
    repo.git("rm", "-r", "--cached", "tests/__ratchet__")
    repo.commit()
    repo.gate().expect(1, TEST, "ignored by git")


def test_hiding_a_change_from_git(repo):
    repo.write(".gitattributes", "*.json -diff export-ignore linguist-generated filter=none\n")
    repo.git("update-index", "--assume-unchanged", BASELINE)
    repo.remake()
    repo.gate().expect(1, "amount 10 -> 10000")


@pytest.mark.parametrize("name", [BASELINE, "tests/__ratchet__"])
def test_a_symbolic_link_that_would_unprotect_the_next_branch(repo, name):
    (repo.path / name).rename(repo.path / "elsewhere")
    (repo.path / name).symlink_to(repo.path / "elsewhere")
    repo.commit()
    repo.gate().expect(1, TEST, "symbolic link")


def test_a_replaced_commit(repo):
    repo.remake()
    repo.commit()
    repo.git("checkout", "-q", "--orphan", "forged")
    repo.commit()
    repo.git("checkout", "-q", "topic")
    repo.git("replace", "main", "forged")
    repo.gate().expect(1, "amount 10 -> 10000")


def test_workers_tell_the_same(repo):
    repo.edit("tests/test_refund.py", '"Oslo", ', "")
    outcome = repo.gate("-p", "xdist", "-n2", "--deselect", TEST, subprocess=True)
    outcome.expect(1, f"{TEST}: was deselected", "[Oslo]: has a baseline, but the test is gone")
    assert "test_greeting" not in outcome
