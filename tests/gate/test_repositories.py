"""The gate in each kind of checkout."""

import pytest

from tests.gate.repo import BASELINE, TEST, Repo


def test_a_branch_that_is_behind_its_base_passes(repo):
    repo.git("checkout", "-q", "main")
    repo.amount(20)
    repo.write("test_new.py", "import pytest\n@pytest.mark.ratchet\ndef test_new(): ...")
    repo.accept()
    repo.commit()
    repo.git("checkout", "-q", "topic")
    repo.commit()
    assert "Waived" not in repo.gate().expect(0)


def test_the_pull_request_that_adopts_the_plugin_passes(tmp_path):
    repo = Repo(tmp_path).start()
    repo.commit()
    repo.branch()
    repo.furnish().gate().expect(0)


def test_a_shallow_clone_fails_with_the_command_that_mends_it(repo, tmp_path):
    repo.commit()
    repo.git("clone", "--depth=1", "--no-single-branch", repo.path.as_uri(), tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    clone.pytest("--ratchet-base=origin/main").expect(4, "git fetch --unshallow", "fetch-depth: 0")
    clone.git("fetch", "--unshallow")
    clone.pytest("--ratchet-base=origin/main").expect(0)


def test_an_unfetched_branch_fails_with_the_command_that_mends_it(repo, tmp_path):
    repo.git("clone", "--single-branch", repo.path, tmp_path / "clone")
    clone, fetch = Repo(tmp_path / "clone"), "fetch origin main:refs/remotes/origin/main"
    clone.pytest("--ratchet-base=origin/main").expect(4, f"git {fetch}")
    clone.git(*fetch.split())
    clone.pytest("--ratchet-base=origin/main").expect(0)


@pytest.mark.parametrize("ref", ["", " ", "--all", "^main", "main..topic", "main:agent.py", "a\nb"])
def test_what_is_no_commit_is_refused(repo, ref):
    assert "Traceback" not in repo.pytest(f"--ratchet-base={ref}").expect(4, repr(ref))


def test_a_tag_cannot_stand_in_for_the_base_branch(repo):
    repo.remake()
    repo.commit()
    repo.git("tag", "main")
    repo.gate().expect(4, "more than one ref")
    repo.pytest("--ratchet-base=refs/heads/main").expect(1, "10 -> 10000")


def test_unrelated_history_fails(repo):
    repo.git("checkout", "-q", "--orphan", "apart")
    repo.commit()
    repo.gate().expect(4, "shares no history")


def test_without_git_or_a_repository_it_fails(repo, tmp_path):
    repo.gate(env={"PATH": str(tmp_path)}).expect(4, "git cannot be run", "install git")
    repo.remove(".git")
    repo.gate(env={"GIT_CEILING_DIRECTORIES": str(tmp_path)}).expect(4, "git init")


def passes_and_then_catches_a_regression(repo, **options):
    repo.gate(**options).expect(0)
    repo.remake()
    repo.gate(**options).expect(1, "10 -> 10000")
    repo.mend()
    repo.gate(**options).expect(0, "Mended")


@pytest.mark.parametrize("folder", ["services/shop", "dienste/größe 1*/商店"])
def test_a_monorepo_is_judged_one_project_at_a_time(tmp_path, folder):
    top = Repo(tmp_path).start()
    shop, neighbour = Repo(tmp_path / folder).furnish(), Repo(tmp_path / f"{folder}2").furnish()
    top.commit()
    top.branch()
    neighbour.remove("tests")
    passes_and_then_catches_a_regression(shop)
    neighbour.gate().expect(1, TEST)
    shop.ratchet("log", TEST).expect(0, "locked")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\ntestpaths = tests oth*"),
        ("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = ['tests', 'other']"),
        ("pyproject.toml", "[tool.pytest]\ntestpaths = ['tests', 'other']"),
        ("pytest.toml", "[pytest]\ntestpaths = ['tests', 'other']"),
        ("setup.cfg", "[tool:pytest]\ntestpaths =\n  tests\n  other"),
    ],
)
def test_a_nested_project_that_testpaths_leave_out_is_not_expected_to_run(repo, name, text):
    repo.remove("pytest.ini")
    repo.write(name, text)
    repo.land()
    Repo(repo.path / "example").furnish()
    repo.gate("-o", "pythonpath=.").expect(0)
    repo.land()
    repo.gate("-o", "pythonpath=.").expect(0)


@pytest.mark.parametrize("regress", [False, True])
def test_a_project_that_moves_as_a_whole_is_not_taken_for_a_new_one(repo, regress):
    (repo.path / "app").mkdir()
    repo.git("mv", "tests", "other", "agent.py", "pytest.ini", "app")
    app = Repo(repo.path / "app")
    if regress:
        app.remake()
    app.gate().expect(1, TEST, "ratchet move ../tests tests")
    for name in "tests", "other":
        app.ratchet("move", f"../{name}", name).expect(0)
    app.gate().expect(*((1, "10 -> 10000") if regress else (0,)))


def test_a_new_project_answers_for_a_neighbours_losses_but_not_for_its_tests(repo):
    new = Repo(repo.path / "new").furnish()
    repo.remove(BASELINE)
    new.gate().expect(1, "its baseline was deleted")
    repo.ratchet("retire", TEST, "--reason", "Closed").expect(0)
    new.gate().expect(0)


def test_a_branch_cannot_make_protected_tests_another_projects(repo):
    repo.edit("pytest.ini", "[pytest]", "[pytest]\ntestpaths = tests")
    repo.write("other/pytest.ini", "[pytest]")
    repo.write("other/test_more.py", "import pytest\n@pytest.mark.ratchet\ndef test_more(): pass")
    repo.update("other")
    repo.gate().expect(1, "test_greeting: was not collected")


def test_a_test_that_is_moved_inside_another_project_stays_that_projects(repo):
    repo.edit("pytest.ini", "[pytest]", "[pytest]\ntestpaths = tests other")
    example = Repo(repo.path / "example").furnish()
    repo.land()
    example.edit("tests/test_refund.py", "def test_refund", "def test_repay")
    example.ratchet("move", TEST, TEST.replace("::test_refund", "::test_repay")).expect(0)
    repo.gate().expect(0)
    example.gate().expect(0)


def test_a_project_with_a_configuration_file_of_any_name(repo):
    repo.write("other/own.ini", "[pytest]")
    repo.gate("-c", "own.ini", cwd="other").expect(0, "1 held")


def test_a_sparse_checkout_has_deleted_nothing(repo):
    repo.git("sparse-checkout", "set", "new")
    Repo(repo.path / "new").furnish().gate().expect(0)


def test_from_another_folder(repo):
    repo.remake()
    outcome = repo.gate("..", cwd="other").expect(1, TEST, "pytest .. --ratchet-accept")
    assert "test_greeting" not in outcome


def test_through_a_symbolic_link_to_the_checkout(repo, tmp_path):
    (tmp_path / "link").symlink_to(repo.path)
    repo.gate(tmp_path / "link", subprocess=True).expect(0)


def test_an_ini_file_above_the_repository(repo, tmp_path):
    repo.remove("pytest.ini")
    (tmp_path / "pytest.ini").write_text("[pytest]\npythonpath = repo")
    passes_and_then_catches_a_regression(repo)


def test_a_worktree(repo, tmp_path):
    repo.git("worktree", "add", "-b", "aside", tmp_path / "aside")
    passes_and_then_catches_a_regression(Repo(tmp_path / "aside"))


def test_a_detached_merge_commit(repo):
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.edit("other/test_other.py", "hello", "hi")
    repo.accept()
    repo.commit()
    repo.git("checkout", "-q", "--detach")
    repo.git("merge", "--no-ff", "topic")
    passes_and_then_catches_a_regression(repo)


def test_a_crlf_checkout(repo, tmp_path):
    repo.edit("other/test_other.py", "hello", "hi")
    repo.accept()
    repo.land()
    repo.git("clone", "-c", "core.autocrlf=true", "-b", "main", repo.path, tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    assert b"\r\n" in clone.waivers()[0].read_bytes()
    passes_and_then_catches_a_regression(clone)


def test_crlf_in_the_commits_themselves(repo):
    repo.amount(20)
    repo.accept()
    for name, content in repo.files().items():
        (repo.path / name).write_bytes(b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    repo.gate().expect(0, "Limit raised")
    repo.land()
    repo.gate().expect(0)


def test_sha256_object_ids(tmp_path):
    repo = Repo(tmp_path).start("--object-format=sha256").furnish()
    repo.commit()
    passes_and_then_catches_a_regression(repo)


def test_each_merge_base_of_a_criss_cross_counts(repo):
    repo.write("test_new.py", "import pytest\n@pytest.mark.ratchet\ndef test_new(): ...")
    repo.update()
    repo.commit()
    repo.git("checkout", "-q", "main")
    repo.commit("Later")
    repo.git("merge", "--no-ff", "topic")
    repo.git("checkout", "-q", "topic")
    repo.git("merge", "--no-ff", "main~")
    repo.gate().expect(0)
    repo.remove("test_new.py")
    repo.remove("__ratchet__")
    repo.gate().expect(1, "test_new")


def test_a_damaged_baseline_on_the_base_can_be_repaired_but_not_weakened(repo):
    repo.write(BASELINE, "<<<<<<< ours\n")
    repo.land()
    repo.gate("--ignore=tests").expect(1, "merge conflict")
    repo.remove(BASELINE)
    repo.update()
    passes_and_then_catches_a_regression(repo)


def test_a_newer_format_on_the_base_is_not_passed_over(repo):
    repo.edit(BASELINE, '"format": 1', '"format": 99')
    repo.land()
    repo.remove(BASELINE)
    repo.update()
    assert repo.gate().code
    assert "Upgrade" in repo.gate()


def test_git_runs_as_often_for_many_changes_as_for_one(repo, tmp_path):
    def processes(cases):
        marks = f"@pytest.mark.ratchet\n@pytest.mark.parametrize('n', range({cases}))"
        test = f"import pytest\n{marks}\ndef test_n(ratchet, n): ratchet.lock('n', n)"
        repo.write("test_n.py", test)
        repo.accept()
        repo.land()
        repo.edit("test_n.py", "'n', n)", "'n', -1)")
        repo.accept()
        log = tmp_path / f"{cases}.log"
        repo.gate(env={"GIT_TRACE": str(log)}).expect(0)
        return log.read_text().count("built-in: git")

    assert 0 < processes(1) == processes(20)
