import pytest

from tests.plugin.shop import FILE, TOOLS, locked

# The agent is scripted: of every ten trials, the first GOOD pass.
FLAKY = """
    import itertools, os
    turns = itertools.count()

    @pytest.fixture
    def lucky():
        with open("log", "a") as file:
            file.write("x")
        return next(turns) % 10 < int(os.environ.get("GOOD", "9"))
"""
BODIES = {
    "assert": """
        @pytest.mark.ratchet(trials=20)
        def test_flaky(lucky):
            assert lucky
    """,
    "subtest": """
        @pytest.mark.ratchet(trials=20)
        def test_flaky(lucky, subtests):
            with subtests.test():
                assert lucky
    """,
    "unittest": """
        import unittest
        @pytest.mark.ratchet(trials=20)
        class TestFlaky(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def take(self, lucky):
                self.lucky = lucky
            def test_flaky(self):
                self.assertTrue(self.lucky)
    """,
}


def trials_run(project):
    count = len((project.path / "log").read_text())
    (project.path / "log").unlink()
    return count


@pytest.mark.parametrize("kind", BODIES)
def test_the_pass_rate_is_locked_and_only_a_real_fall_fails(project, kind):
    project.write(FILE, TOOLS, FLAKY, BODIES[kind])
    done = project.pytest("--ratchet-update").expect(0, "18 of 20 trials passed", "pass^2")
    assert (done.counts, trials_run(project)) == ({"passed": 1}, 20)
    before = project.files()

    assert project.pytest(env={"GOOD": "8"}).expect(0).counts == {"passed": 1}
    assert trials_run(project) < 20
    failed = project.pytest(env={"GOOD": "2"}).expect(1, "The last trial that failed", "lucky")
    assert failed.counts == {"failed": 1}
    assert trials_run(project) < 20
    project.pytest("--ratchet-update", env={"GOOD": "2"}).expect(1)
    assert project.files() == before


@pytest.mark.parametrize("kind", BODIES)
def test_a_test_that_never_passes_fails_with_its_own_error(project, kind):
    project.write(FILE, TOOLS, FLAKY, BODIES[kind])
    failed = project.pytest("--ratchet-update", env={"GOOD": "0"}).expect(1, "AssertionError")
    assert (failed.counts, project.files()) == ({"failed": 1}, {})


def test_behaviour_that_the_passing_trials_share_is_locked(project):
    source = """
        @pytest.mark.ratchet(trials=10, match="effects")
        def test_refunds(lucky):
            with harness.run() as run:
                if lucky:
                    run.call("stock", {"item": "kettle"})
                run.call("check_policy", {"order_id": "A1"})
                run.call("refund", {"order_id": "A1", "amount": 10})
    """
    project.write(FILE, TOOLS, FLAKY, source)
    project.pytest("--ratchet-update", env={"GOOD": "5"}).expect(0)
    project.pytest(env={"GOOD": "0"}).expect(0)
    project.edit(FILE, 'run.call("check_policy"', '("check_policy"')
    project.pytest().expect(1, "check_policy no longer runs before refund")


def test_too_few_trials_are_pointed_out(project):
    project.write(FILE, TOOLS, FLAKY, BODIES["assert"].replace("20", "2"))
    project.pytest("--ratchet-update").expect(0, "too few")


def test_a_skip_in_a_trial_skips_the_test(project):
    project.write(
        FILE, TOOLS, FLAKY, BODIES["assert"].replace("assert lucky", "lucky or pytest.skip()")
    )
    assert project.pytest("--ratchet-update").expect(0).counts == {"skipped": 1}
    assert (trials_run(project), project.files()) == (10, {})


GOALS = """
    import os, pytest
    @pytest.mark.ratchet(pending=True)
    @pytest.mark.parametrize("goal", "abc")
    def test_goal(goal):
        assert goal in os.environ["CAN"]
"""


def test_a_goal_may_fail_until_an_update_sees_it_pass(project):
    project.write(FILE, GOALS)
    first = project.pytest(env={"CAN": "a"}).expect(0, "0 of 3 locked, 1 ready to lock")
    assert (first.counts, project.files()) == ({"passed": 1, "xfailed": 2}, {})
    project.pytest(env={"CAN": ""}).expect(0, "0 of 3 locked")
    project.pytest("--ratchet-update", env={"CAN": "a"}).expect(0, "1 of 3 locked")
    project.pytest(env={"CAN": "ab"}).expect(0, "1 of 3 locked, 1 ready to lock")
    for flags in ([], ["--ratchet-update"], ["--ratchet-accept", "why"]):
        assert project.pytest(*flags, env={"CAN": ""}).expect(1).counts["failed"] == 1


def test_making_a_locked_test_a_goal_again_takes_a_waiver(project):
    locked(project, "import pytest\n@pytest.mark.ratchet()\ndef test_x():\n    assert True")
    project.edit(FILE, "True", "False")
    project.edit(FILE, "ratchet()", "ratchet(pending=True)")
    project.pytest("--ratchet-update").expect(1)
    project.pytest("--ratchet-accept", "the new model cannot").expect(0, "gave up")
    (name,) = project.files()
    assert "/waivers/" in name
    project.pytest().expect(0, "0 of 1 locked")
