import pytest

from tests.plugin.shop import FILE, TOOLS, locked, printed_command

LOGGED = """
    def log(text):
        with open("log", "a") as file:
            print(text, file=file)

    @pytest.fixture(scope="module")
    def wide():
        log("wide up")
        yield
        log("wide down")

    @pytest.fixture
    def narrow(wide, tmp_path):
        log("narrow up")
        yield list(tmp_path.iterdir())
        log("narrow down")

    @pytest.mark.ratchet()
    class TestLogged:
        def test_it(self, narrow, tmp_path, subtests, record_property):
            assert narrow == [] and not hasattr(self, "seen")
            self.seen = (tmp_path / "file").touch()
            log("body")
            print("some output")
            record_property("key", "value")
            with subtests.test("part"), harness.run() as run:
                run.call("refund", {"order_id": str(tmp_path), "amount": 1})
"""
ONCE = ["wide up", "narrow up", "body", "narrow down", "wide down"]


def log_of(project):
    lines = (project.path / "log").read_text().splitlines()
    (project.path / "log").unlink()
    return lines


def test_update_runs_a_new_test_twice_with_fresh_fixtures_and_reports_it_once(project):
    project.write(FILE, TOOLS, LOGGED)
    done = project.pytest("--ratchet-update", "-v", "-rP", "--junitxml=junit.xml").expect(0)
    assert log_of(project) == [*ONCE[:4], *ONCE[1:]]
    assert done.counts == {"passed": 1, "subtests passed": 1}
    assert done.text.count("some output") == 1
    assert (project.path / "junit.xml").read_text().count('name="key"') == 1
    for flags in ([], ["--ratchet-update"]):
        project.pytest(*flags).expect(0, "1 held")
        assert log_of(project) == ONCE


def test_a_test_that_matches_effects_runs_once(project):
    locked(project, TOOLS, LOGGED.replace("ratchet()", 'ratchet(match="effects")'))
    assert log_of(project) == ONCE


def test_steps_that_differ_lock_nothing_and_point_to_effects(project):
    source = """
        items = iter(["kettle", "lamp"])
        @pytest.mark.ratchet
        def test_wanders():
            with harness.run() as run:
                run.call("stock", {"item": next(items)})
    """
    project.write(FILE, TOOLS, source)
    failed = project.pytest("--ratchet-update").expect(1, 'match="effects"', "kettle")
    assert failed.counts == {"failed": 1}
    assert project.files() == {}


@pytest.mark.parametrize("check", ["", "with subtests.test():\n                "])
def test_a_test_that_cannot_run_twice_is_told_how_to_lock_from_one_run(project, check):
    source = f"""
        import pytest
        sent = []
        @pytest.mark.ratchet
        def test_keeps_state(ratchet, subtests):
            sent.append("mail")
            ratchet.lock("first", sent[0])
            {check}assert len(sent) == 1
    """
    project.write(FILE, source)
    failed = project.pytest("--ratchet-update").expect(1, "second run", "assert 2 == 1")
    assert failed.counts == {"failed": 1}
    assert project.files() == {}
    project.type(printed_command(failed)).expect(0)
    project.pytest().expect(0, "1 held")


@pytest.mark.parametrize(
    "fault", ["assert not next(first)\n    yield", "yield\n    1 / next(first)"]
)
def test_a_fixture_that_fails_between_the_runs_locks_nothing_and_spares_other_tests(project, fault):
    project.write(
        FILE,
        "import pytest\nfirst = iter([0, 1])\n",
        f"@pytest.fixture\ndef flaky(tmp_path):\n    {fault}\n",
        "@pytest.mark.ratchet\ndef test_a(flaky, ratchet):\n    ratchet.lock('n', 1)\n",
    )
    project.write("test_z.py", "def test_z(tmp_path, caplog):\n    pass")
    counts = project.pytest("--ratchet-update").expect(1, "def flaky").counts
    assert counts in ({"failed": 1, "passed": 1}, {"passed": 2, "error": 1})
    assert project.files() == {}


def test_accept_finds_the_volatile_results_of_a_new_step(project):
    locked(project)
    call = 'run.call("refund", {"order_id": "D4", "amount": 1})\n        '
    project.edit(FILE, "run.finish", f"{call}run.finish")
    project.pytest("--ratchet-accept", "one more refund").expect(0)
    project.pytest().expect(0, "1 held")


def test_random_numbers_differ_between_the_runs_under_pytest_randomly(project):
    source = """
        import random
        @tool
        def ticket() -> str:
            return f"T-{random.getrandbits(64)}"
        @pytest.mark.ratchet
        def test_ticket():
            with Harness([ticket]).run() as run:
                run.call("ticket", {})
    """
    project.write(FILE, TOOLS, source)
    project.pytest("-p", "randomly", "--randomly-seed=1", "--ratchet-update").expect(0)
    project.pytest("-p", "randomly", "--randomly-seed=5").expect(0)
