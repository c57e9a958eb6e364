"""``ratchet init``: write a GitHub Actions workflow that runs the gate."""

import argparse
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet init"

_DISTRIBUTION = "pytest-agent-ratchet"
_TEST_GROUPS = ("test", "tests", "testing", "dev")
# The base goes through the environment so that it is never read as part of a script.
_WORKFLOW = """\
name: {name}

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  {name}:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: {folder}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the gate reads the baselines at the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "{python}"
      - name: Install
        run: |
          {install}
      - name: Gate
        env:
          BASE: ${{{{ github.event.merge_group.base_ref || github.base_ref }}}}
        run: {runner}pytest --ratchet-base "origin/${{BASE#refs/heads/}}"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("--force", action="store_true", help="replace a workflow of the same name")


def run(args: argparse.Namespace) -> int:
    """Write the workflow for the project in the working directory."""
    project = Path.cwd().resolve()
    top = Path(Repository.around(project.as_posix()).top)
    folder = project.relative_to(top).as_posix()
    if "${{" in folder:
        raise RatchetError(f"GitHub would read {folder!r} as an expression. Rename the folder.")
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"ratchet {folder}").strip("-")
    runner, install = _installation(project)
    workflow = _WORKFLOW.format(
        name=name,
        folder=json.dumps(folder, ensure_ascii=False),
        python="{}.{}".format(*sys.version_info),
        install="\n          ".join(install),
        runner=runner,
    )
    path = top / ".github" / "workflows" / f"{name}.yml"
    shown = printable(str(path))
    if path.exists() and path.read_text(errors="replace") != workflow and not args.force:
        raise RatchetError(f"{shown} exists already. `ratchet init --force` replaces it.")
    write_bytes(path, workflow.encode())
    print(f"Wrote {shown}. Check its Install step, and make `{name}` a required status check.")
    print("To have a second reader for waivers and for the workflow, add to .github/CODEOWNERS:\n")
    print("**/__ratchet__/waivers/ @your-org/your-team")
    print("/.github/ @your-org/your-team")
    return 0


def _installation(project: Path) -> tuple[str, list[str]]:
    """What goes before ``pytest``, and the commands that install the project."""
    if (project / "uv.lock").exists():
        return "uv run --no-sync ", ["pip install uv", "uv sync --locked --all-extras --all-groups"]
    if (project / "poetry.lock").exists():
        return "poetry run ", ["pipx install poetry", "poetry install --all-extras --all-groups"]
    wanted = [["--upgrade", "pip"], *_requirements(project)]
    declared = [*project.glob("requirements*.txt"), *project.glob("pyproject.toml")]
    if not any(_DISTRIBUTION.encode() in file.read_bytes() for file in declared):
        wanted.append([_this_package()])
    return "python -m ", [shlex.join(["python", "-m", "pip", "install", *w]) for w in wanted]


def _requirements(project: Path) -> Iterator[list[str]]:
    for name in ("requirements.txt", *(f"requirements-{group}.txt" for group in _TEST_GROUPS)):
        if (project / name).exists():
            yield ["-r", name]
    file = project / "pyproject.toml"
    try:
        settings = tomllib.loads(file.read_text("utf-8-sig")) if file.exists() else {}
    except ValueError as error:
        raise RatchetError(f"pyproject.toml cannot be read: {error}") from None
    if "project" in settings or (project / "setup.py").exists():
        offered = settings.get("project", {}).get("optional-dependencies", {})
        extras = ",".join(group for group in _TEST_GROUPS if group in offered)
        yield ["-e", f".[{extras}]" if extras else "."]
    for group in _TEST_GROUPS:
        if group in settings.get("dependency-groups", {}):
            yield ["--group", group]


def _this_package() -> str:
    """A requirement for this very release, from the git URL that it came from if there is one."""
    installed = distribution(_DISTRIBUTION)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url = urlsplit(origin.get("url", ""))
    if "vcs_info" not in origin or url.scheme != "https":
        return f"{_DISTRIBUTION}=={installed.version}"
    public = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return f"{_DISTRIBUTION} @ git+{public}@{origin['vcs_info']['commit_id']}"
