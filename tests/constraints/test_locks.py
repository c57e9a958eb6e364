import pytest

from tests.project import Project

LIMIT = '{"kind": "limit", "tool": "pay", "calls": 2}\n'


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("constraints.jsonl", LIMIT)
    project.write(
        "test_pay.py",
        """
        import pytest
        from pytest_ratchet import Harness

        def pay(amount: int) -> str:
            return "paid"

        harness = Harness([pay], constraints="constraints.jsonl")

        @pytest.mark.ratchet
        @pytest.mark.parametrize("amount", [1, 2])
        def test_pay(amount):
            with harness.run() as run:
                run.finish(run.call("pay", {"amount": amount}).value)
        """,
    )
    project.pytest("--ratchet-update").expect(0)
    return project


@pytest.mark.parametrize(
    "weaker", ["", LIMIT.replace("2", "3"), LIMIT.replace("}", ', "task": "t"}')]
)
def test_losing_or_loosening_a_hard_constraint_needs_a_waiver(project, weaker):
    project.write("constraints.jsonl", weaker)
    project.pytest().expect(1, "pay")
    project.pytest("--ratchet-update").expect(1)
    project.pytest("--ratchet-accept", "Finance agreed").expect(0)
    project.pytest().expect(0)


def test_tightening_a_limit_passes(project):
    project.write("constraints.jsonl", LIMIT.replace("2", "1"))
    project.pytest().expect(0)
