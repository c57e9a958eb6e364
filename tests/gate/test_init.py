import os
import re
import sys
from pathlib import Path

import pytest

from tests.gate.repo import Repo
from tests.programs import program

WORKFLOW = ".github/workflows/ratchet.yml"


@pytest.fixture
def actionlint():
    return program("actionlint")


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("requirements.txt", "httpx", "pip install -r requirements.txt"),
        ("requirements-dev.txt", "pytest-agent-ratchet", "pip install -r requirements-dev.txt"),
        ("pyproject.toml", "[project.optional-dependencies]\ntest = []", "install -e '.[test]'"),
        ("pyproject.toml", "[dependency-groups]\ndev = []", "pip install --group dev"),
        ("uv.lock", "", "uv sync"),
        ("poetry.lock", "", "poetry run pytest"),
    ],
)
def test_the_workflow_installs_the_project_and_is_valid(repo, actionlint, name, text, command):
    repo.write(name, text)
    repo.ratchet("init").expect(0, "**/__ratchet__/waivers/ @")
    assert command in (repo.path / WORKFLOW).read_text()
    repo.run(actionlint).expect(0)


@pytest.mark.parametrize(
    ("name", "text", "asks"),
    [
        ("requirements.txt", "pytest-agent-ratchet", True),
        ("requirements.txt", "# pytest-agent-ratchet @ git+https://example.invalid/r", True),
        ("requirements.txt", "pytest-agent-ratchet[record] @ git+https://example.invalid/r", False),
        ("uv.lock", "", True),
        ("uv.lock", 'name = "pytest-agent-ratchet"', False),
    ],
)
def test_the_plugin_is_never_installed_by_its_name_alone(repo, name, text, asks):
    repo.write(name, text)
    outcome, workflow = repo.ratchet("init").expect(0), (repo.path / WORKFLOW).read_text()
    assert ("set RATCHET_SOURCE" in outcome) == ("${RATCHET_SOURCE:?" in workflow) == asks
    assert not re.search(r"pytest-agent-ratchet(?! @ )", workflow)
    assert workflow.find("RATCHET_SOURCE:?") < workflow.find("-r requirements.txt") or "uv" in name


def test_a_source_goes_into_the_workflow_without_its_credentials(repo, actionlint):
    outcome = repo.ratchet("init", "--source", "git+https://me:hunter2@example.invalid/r@v1")
    assert "fill in" not in outcome.expect(0)
    assert '"git+https://example.invalid/r@v1"' in (repo.path / WORKFLOW).read_text()
    repo.run(actionlint).expect(0)


def test_a_subfolder_gets_a_workflow_of_its_own_at_the_top(repo, actionlint):
    Repo(repo.path / "services/größe: #1").ratchet("init").expect(0)
    (workflow,) = repo.path.glob(".github/workflows/*")
    assert 'working-directory: "services/größe: #1"' in workflow.read_text(encoding="utf-8")
    repo.run(actionlint).expect(0)


def test_this_projects_own_workflows_are_valid(repo, actionlint):
    repo.run(actionlint, *(Path(__file__).parents[2] / ".github/workflows").iterdir()).expect(0)


def test_the_workflows_command_is_the_gate(repo):
    repo.ratchet("init").expect(0)
    command = re.search("run: (.*pytest .*)", (repo.path / WORKFLOW).read_text())[1]
    repo.git("update-ref", "refs/remotes/origin/main", "main")
    repo.remake()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"BASE": "refs/heads/main", "PATH": path, "PYTEST_ADDOPTS": "-p ratchet"}
    repo.run("bash", "-c", command, env=env).expect(1, "10 -> 10000")


def test_an_edited_workflow_is_replaced_only_when_asked(repo):
    repo.ratchet("init").expect(0)
    repo.ratchet("init").expect(0)
    repo.write(WORKFLOW, "mine")
    repo.ratchet("init").expect(2, "--force")
    assert (repo.path / WORKFLOW).read_text() == "mine"
    repo.ratchet("init", "--force").expect(0)
