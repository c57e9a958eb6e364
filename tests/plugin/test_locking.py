import json

import pytest

from tests.plugin.shop import FILE, locked, printed_command

VALUES = """
    import pytest
    @pytest.mark.ratchet
    def test_values(ratchet):
        ratchet.lock("colour", "red")
        ratchet.lock("size", 3)
"""
NOT_PASSING = {
    "assert": "def test_x():\n    assert False",
    "skip": "def test_x():\n    pytest.skip('no')",
    "skip marker": "@pytest.mark.skip\ndef test_x():\n    pass",
    "xfail": "@pytest.mark.xfail\ndef test_x():\n    assert False",
    "xpass": "@pytest.mark.xfail\ndef test_x():\n    pass",
    "strict xpass": "@pytest.mark.xfail(strict=True)\ndef test_x():\n    pass",
    "subtest": "def test_x(subtests):\n    with subtests.test():\n        assert False",
    "set-up": "@pytest.fixture\ndef f():\n    1 / 0\ndef test_x(f):\n    pass",
    "teardown": "@pytest.fixture\ndef f():\n    yield\n    1 / 0\ndef test_x(f):\n    pass",
    "unittest": "class TestX(TestCase):\n    def test_x(self):\n        self.fail()",
    "unittest skip": "class TestX(TestCase):\n    def test_x(self):\n        self.skipTest('no')",
    "unittest subtest": (
        "class TestX(TestCase):\n    def test_x(self):\n"
        "        with self.subTest():\n            self.fail()"
    ),
    "unittest teardown": (
        "class TestX(TestCase):\n    def test_x(self):\n        pass\n"
        "    def tearDown(self):\n        1 / 0"
    ),
}
PRELUDE = """
    import pytest
    from unittest import TestCase
    @pytest.fixture(autouse=True)
    def value(ratchet):
        ratchet.lock("n", 1)
"""


def waivers(project):
    return [json.loads(data) for name, data in project.files().items() if "/waivers/" in name]


def test_a_new_test_fails_and_writes_nothing_until_the_printed_update(project):
    project.write(FILE, "import pytest\n@pytest.mark.ratchet\ndef test_plain():\n    assert 1")
    failed = project.pytest().expect(1)
    assert failed.counts == {"failed": 1}
    assert project.files() == {}
    project.type(printed_command(failed)).expect(0, "1 baseline written")
    assert project.pytest().expect(0).counts == {"passed": 1}


@pytest.mark.parametrize("case", NOT_PASSING)
def test_a_test_that_does_not_pass_is_never_locked_and_is_reported_as_without_the_marker(
    project, case
):
    project.write(FILE, "import pytest\nfrom unittest import TestCase\n", NOT_PASSING[case])
    plain = project.pytest()
    project.write(FILE, PRELUDE, "pytestmark = pytest.mark.ratchet\n", NOT_PASSING[case])
    unlocked = [[]] if "teardown" not in case else []
    for flags in (*unlocked, ["--ratchet-update"], ["--ratchet-accept", "why"]):
        marked = project.pytest(*flags)
        assert project.files() == {}
        assert (marked.code, marked.counts) == (plain.code, plain.counts), marked.text


def test_a_unittest_failure_is_its_own_and_not_a_verdict(project):
    project.write(FILE, PRELUDE, "pytestmark = pytest.mark.ratchet\n", NOT_PASSING["unittest"])
    assert "--ratchet-update" not in project.pytest().expect(1, "ratchet: 1 failed")


@pytest.mark.parametrize("flag", ["--setup-only", "--setup-plan", "--collect-only"])
def test_a_run_without_bodies_locks_nothing(project, flag):
    project.write(FILE, VALUES)
    project.pytest("--ratchet-update", flag).expect(0)
    assert project.files() == {}


def test_update_rewrites_no_unchanged_file(project):
    locked(project)
    files = list(project.path.glob("__ratchet__/**/*.json"))
    before = [(file.stat().st_ino, file.stat().st_mtime_ns) for file in files]
    project.pytest("--ratchet-update").expect(0, "0 baselines written")
    project.pytest("--ratchet-accept", "nothing to accept").expect(0, "0 baselines written")
    assert [(file.stat().st_ino, file.stat().st_mtime_ns) for file in files] == before
    assert not waivers(project)


def test_accept_writes_a_waiver_and_shows_what_it_gave_up(project):
    locked(project, VALUES)
    project.edit(FILE, '"red"', '"blue"')
    project.pytest("--ratchet-accept", "new brand").expect(0, "new brand", "gave up: colour")
    (waiver,) = waivers(project)
    assert (waiver["reason"], list(waiver["locks"])) == ("new brand", ["value:colour"])
    project.pytest().expect(0)


def test_accept_can_be_limited_to_one_lock(project):
    before = locked(project, VALUES)
    project.edit(FILE, '"red"', '"blue"')
    project.edit(FILE, "3", "4")
    project.pytest("--ratchet-accept", "why", "--ratchet-lock", "weight").expect(1)
    assert project.files() == before
    project.pytest("--ratchet-accept", "why", "--ratchet-lock", "colour").expect(1, "3 -> 4")
    assert [list(waiver["locks"]) for waiver in waivers(project)] == [["value:colour"]]
    assert "blue" not in project.pytest().expect(1, "3 -> 4")


def test_accept_takes_in_may_skip_where_the_test_is_skipped(project):
    locked(project, VALUES)
    project.edit(FILE, "mark.ratchet", 'mark.skip\n@pytest.mark.ratchet(may_skip="no GPU")')
    project.pytest("--ratchet-update").expect(0, "Protected, but skipped")
    assert not waivers(project)
    project.pytest("--ratchet-accept", "CI has no GPU").expect(0)
    assert [list(waiver["locks"]) for waiver in waivers(project)] == [["settings"]]


@pytest.mark.parametrize(
    ("args", "text"),
    [
        (["--ratchet-accept", ""], "needs a reason"),
        (["--ratchet-accept", " \t"], "needs a reason"),
        (["-o", "addopts=--ratchet-accept=always"], "only on the command line"),
        (["--ratchet-lock", "colour"], "limits --ratchet-accept"),
        (["--ratchet-report", "report.txt"], ".md, .json or .html"),
    ],
)
def test_a_misused_option_is_a_usage_error(project, args, text):
    before = locked(project, VALUES)
    project.edit(FILE, '"red"', '"blue"')
    assert "Traceback" not in project.pytest(*args).expect(4, text)
    assert project.files() == before


@pytest.mark.parametrize(
    ("damage", "text"),
    [
        (lambda data: data[:40], "is not JSON"),
        (lambda data: b"<<<<<<< HEAD\n" + data, "merge conflict"),
        (lambda data: data.replace(b'"format": 1', b'"format": 99'), "Upgrade"),
        (lambda data: data.replace(b'"red"', b'"blue"'), "edited by hand"),
    ],
)
def test_a_damaged_baseline_fails_by_name_and_is_not_replaced(project, damage, text):
    ((name, data),) = locked(project, VALUES).items()
    (project.path / name).write_bytes(damage(data))
    for flags in ([], ["--ratchet-update"], ["--ratchet-accept", "why"]):
        assert project.pytest(*flags).expect(1, name, text).counts == {"failed": 1}
        assert project.files() == {name: damage(data)}


def test_a_baseline_that_cannot_be_written_fails_the_run(project):
    project.write(FILE, VALUES)
    project.write(
        "conftest.py",
        """
        import errno, pathlib, pytest
        @pytest.fixture(scope="session", autouse=True)
        def full_disk(request):
            def refuse(*args):
                raise OSError(errno.ENOSPC, "No space left on device")
            patch = pytest.MonkeyPatch()
            patch.setattr(pathlib.Path, "replace", refuse)
            request.config.add_cleanup(patch.undo)
        """,
    )
    project.pytest("--ratchet-update").expect(1, "No space left on device", "ratchet: 1 failed")
    assert project.files() == {}


def test_ctrl_c_keeps_what_was_locked_and_leaves_no_capture_behind(project):
    from pytest_ratchet.trace import capture

    stop = "@pytest.mark.ratchet\ndef test_stop():\n    raise KeyboardInterrupt\n"
    project.write(FILE, VALUES, stop)
    project.pytest("--ratchet-update").expect(2)
    assert list(project.files()) == ["__ratchet__/test_shop.test_values.json"]
    assert capture.current is None


def test_a_finding_alone_counts_as_a_failure_for_pytest_and_in_junit(project):
    tests = "def test_kept(): ...\ndef test_gone(): ..."
    project.write("test_two.py", "import pytest\npytestmark = pytest.mark.ratchet\n", tests)
    project.pytest("--ratchet-update").expect(0)
    project.edit("test_two.py", "def test_gone(): ...", "")
    done = project.pytest("--junitxml=junit.xml").expect(1, "test_two.py::test_gone")
    assert done.counts == {"failed": 1, "passed": 1}
    junit = (project.path / "junit.xml").read_text()
    assert 'failures="1"' in junit
    assert "test_two.py::test_gone" in junit
