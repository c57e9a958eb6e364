import sys
from pathlib import Path

DEMO = Path(__file__).parents[2] / "example_project" / "demo.py"


def test_the_demo_holds_then_catches_a_regression_that_update_refuses(project):
    done = project.run(sys.executable, DEMO, env={"PYTEST_PLUGINS": "pytest_ratchet.plugin"})
    done.expect(0, " held", "check_policy no longer runs before refund", "never weakens")
