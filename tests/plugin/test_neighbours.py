"""The plugin among other plugins, test styles and ways to call pytest."""

import json

import pytest

from tests.plugin.shop import FILE, TEST, TOOLS, locked, printed_command

CALL = """
    async def call(amount):
        async with harness.run() as run:
            await run.acall("refund", {"order_id": "A1", "amount": amount})
"""
ASYNC = {
    "pytest_asyncio.plugin": """
        import pytest_asyncio
        @pytest_asyncio.fixture
        async def ready():
            await call(1)
            yield
        @pytest.mark.ratchet
        class TestAsync:
            @pytest.mark.asyncio
            async def test_async(self, ready):
                await call(10)
    """,
    "anyio": """
        @pytest.fixture(scope="module")
        async def keeps_the_runner(anyio_backend):
            yield
        @pytest.mark.ratchet
        @pytest.mark.anyio
        @pytest.mark.parametrize("n", [1, 2])
        async def test_async(keeps_the_runner, n):
            await call(10)
    """,
    "unittest": """
        import unittest
        @pytest.mark.ratchet
        class TestAsync(unittest.IsolatedAsyncioTestCase):
            async def asyncSetUp(self):
                await call(1)
            async def test_async(self):
                await call(10)
    """,
}
IDS = ["a/b", "../..", "a::b", "x[0]", "one\ntwo", "北京", "Case", "case", "n" * 300, "it's $HOME"]


@pytest.mark.parametrize("plugin", ASYNC)
def test_async_tests_lock_hold_and_regress(project, plugin):
    project.write(FILE, TOOLS, CALL, ASYNC[plugin])
    project.write("pytest.ini", "[pytest]\nasyncio_default_fixture_loop_scope = function")
    flags = ["-p", plugin] if plugin != "unittest" else []
    count = project.pytest(*flags, "--ratchet-update").expect(0).counts["passed"]
    project.pytest(*flags).expect(0, f"{count} held")
    project.edit(FILE, "call(10)", "call(20)")
    assert project.pytest(*flags).expect(1, "amount 10 -> 20").counts["failed"] == count


def test_odd_ids_get_files_of_their_own_and_commands_that_select_them(project):
    source = f"""
        import os, pytest
        @pytest.mark.ratchet
        @pytest.mark.parametrize("name", {IDS!r}, ids=str)
        def test_odd(ratchet, name):
            ratchet.lock("name", [name, os.path.exists("flag")])
    """
    files = locked(project, source)
    assert len({name.lower() for name in files}) == len(IDS)
    assert all(name.count("/") == 1 and len(name) < 150 for name in files)
    project.pytest().expect(0, f"{len(IDS)} held")
    project.write("flag", "")
    for _ in IDS:
        accepted = project.type(printed_command(project.pytest("-x").expect(1))).expect(0)
        assert accepted.counts == {"passed": 1}
    project.pytest().expect(0)


def test_the_working_directory_and_the_root_folder_play_no_part(project):
    before = locked(project, TOOLS, TEST, name="a/b/test_shop.py")
    assert all(name.startswith(("a/b/__ratchet__/", "a/__ratchet__/shared/")) for name in before)
    project.write("elsewhere/keep.txt", "")
    project.pytest("--ratchet-update", cwd="a/b").expect(0, "1 held")
    project.pytest("--ratchet-update", "../a", "--rootdir=.", cwd="elsewhere").expect(0, "1 held")
    project.edit("a/b/test_shop.py", "def test_refund():", "def test_refund():\n    os.chdir('/')")
    project.edit("a/b/test_shop.py", "import uuid", "import os, uuid")
    project.pytest("--ratchet-update").expect(0, "1 held")
    assert project.files() == before


def test_a_crlf_checkout_holds_and_is_left_alone(project):
    for name, data in locked(project).items():
        (project.path / name).write_bytes(data.replace(b"\n", b"\r\n"))
    before = project.files()
    project.pytest("--ratchet-update").expect(0, "1 held")
    assert project.files() == before


def test_last_failed_runs_a_regression_again_and_prunes_nothing(project):
    before = locked(project, TOOLS, TEST, "@pytest.mark.ratchet\ndef test_other():\n    pass")
    project.edit(FILE, '"amount": 10', '"amount": 11')
    project.pytest().expect(1)
    assert "passed" not in project.pytest("--lf", "--ratchet-update").expect(1, "10 -> 11").counts
    project.edit(FILE, '"amount": 11', '"amount": 10')
    project.pytest("--lf", "--ratchet-update").expect(0, "ratchet: 1 held")
    assert project.files() == before


def test_random_order_changes_no_file(project):
    many = TEST.replace(
        "def test_refund():", '@pytest.mark.parametrize("n", range(3))\ndef test_r(n):'
    )
    before = locked(project, TOOLS, many)
    project.pytest("-p", "randomly", "--ratchet-update").expect(0, "3 held")
    assert project.files() == before


def test_it_works_without_the_cache_the_terminal_or_temporary_folders(project):
    locked(project)
    without = ["-p", "no:cacheprovider", "-p", "no:terminal", "-p", "no:tmpdir"]
    project.pytest(*without).expect(0)
    project.edit(FILE, "timeout=30", "timeout=3")
    project.pytest(*without).expect(1)


def test_reports_are_written_from_the_working_directory_and_on_github(project):
    locked(project)
    project.edit(FILE, '"amount": 10', '"amount": 11')
    project.write("sub/keep.txt", "")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.path / "summary.md")}
    reports = ["--ratchet-report", "out/r.json", "--ratchet-report=r.md"]
    project.pytest("..", *reports, cwd="sub", env=env).expect(1, "\n::error file=test_shop.py,")
    (result,) = json.loads((project.path / "sub/out/r.json").read_text())["results"]
    assert (result["id"], result["status"]) == ("test_shop.py::test_refund", "regressed")
    assert result["runs"][0]["old"] != result["runs"][0]["new"]
    for name in ("sub/r.md", "summary.md"):
        assert "amount 10" in (project.path / name).read_text()


@pytest.mark.parametrize(("cwd", "path"), [("app", []), (".", ["app"])])
def test_a_report_that_already_exists_does_not_move_the_root_folder(project, cwd, path):
    project.write("app/pytest.ini", "[pytest]\nratchet_match = effects")
    project.write("app/test_x.py", "import pytest\n@pytest.mark.ratchet\ndef test_x():\n    pass")
    project.pytest("--ratchet-update", *path, cwd=cwd).expect(0)
    for _ in range(2):
        done = project.pytest(*path, "--ratchet-report", project.path / "r.md", cwd=cwd)
        done.expect(0, f"rootdir: {project.path / 'app'}\n", "ratchet: 1 held")


def test_hooks_see_each_execution_each_result_and_the_report(project):
    conftest = """
        from pytest_ratchet.report.model import Finding
        seen = []
        def pytest_ratchet_start(item, settings, capture):
            seen.append(settings.match)
            capture.cleanup.callback(seen.append, "over")
        def pytest_ratchet_result(result):
            if not result.shared:
                seen.append(result.verdict)
        def pytest_ratchet_report(report):
            report.findings.append(Finding("policy", " ".join(seen)))
    """
    project.write("conftest.py", conftest)
    project.write(FILE, TOOLS, TEST)
    project.pytest("--ratchet-update").expect(1, "policy: exact over exact over new")
