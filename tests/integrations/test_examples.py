"""The example project's existing agents, with their frameworks and without."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

from tests.project import Project

EXAMPLES = Path(__file__).parents[2] / "example_project"
NO_EXTRAS = """
    import sys

    sys.modules.update(dict.fromkeys(["pydantic_ai", "agents", "langchain_core", "mcp"]))
"""


@pytest.fixture
def project(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    return Project(tmp_path)


def test_the_baselines_hold_and_catch_a_larger_refund(project):
    assert project.pytest("tests/existing").expect(0).counts == {"passed": 4}
    project.edit("existing/orders.py", '"cents": 2495', '"cents": 9999')
    assert (
        project.pytest("tests/existing", "--tb=line").expect(1, "2495 -> 9999").counts["failed"]
        == 4
    )


def test_they_skip_without_the_extras(project):
    project.write("conftest.py", NO_EXTRAS)
    outcome = project.pytest("tests/existing", "-rs", subprocess=True)
    assert outcome.expect(0, 'pip install "pytest-agent-ratchet[mcp]"').counts == {"skipped": 4}


@pytest.mark.parametrize("framework", ["pydantic_ai", "openai_agents", "langchain", "mcp"])
def test_each_runs_as_a_program(framework, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    try:
        runpy.run_module(f"existing.with_{framework}", run_name="__main__")
    finally:  # the other tests import their own copies
        del sys.modules["existing"], sys.modules["existing.orders"]
    printed = capsys.readouterr().out
    assert "read check_policy" in printed
    assert "write refund" in printed
