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

from pytest_ratchet.atomic import write_bytes
from pytest_ratchet.baseline.gate.git import Repository
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.text import printable

EXAMPLE = "ratchet init"

_DISTRIBUTION = "pytest-agent-ratchet"
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements.txt", *(f"requirements-{group}.txt" for group in _TEST_GROUPS))
_WITH_URL = re.compile(rf"^[^#\n]*{_DISTRIBUTION}(\[.*?\])? *@".encode(), re.MULTILINE)
_EVERYTHING = "--all-extras --all-groups"
# A lock file, what goes before `pytest`, the commands that install it, and the manager's pip.
_MANAGERS = (
    (
        "uv.lock",
        "uv run --no-sync ",
        ("pip install uv", f"uv sync --locked {_EVERYTHING}"),
        "uv pip",
    ),
    (
        "poetry.lock",
        "poetry run ",
        ("pipx install poetry", f"poetry install {_EVERYTHING}"),
        "poetry run pip",
    ),
)
# The name alone is never installed: it is not ours on PyPI, where anyone could take it.
_FROM_SOURCE = f'"{_DISTRIBUTION} @ ${{RATCHET_SOURCE:?fill it in above}}"'
_ENV = """
        env:
          RATCHET_SOURCE: {} # such as git+https://HOST/OWNER/REPOSITORY@COMMIT"""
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
      - name: Install{env}
        run: |
          {install}
      - name: Gate
        env:
          BASE: ${{{{ github.event.merge_group.base_ref || github.base_ref }}}}
        run: {runner}pytest --ratchet-base "origin/${{BASE#refs/heads/}}"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add = parser.add_argument
    add("--source", metavar="URL", help=f"where CI gets {_DISTRIBUTION}: a git URL, or a wheel's")
    add("--force", action="store_true", help="replace a workflow of the same name")


def run(args: argparse.Namespace) -> int:
    """Write the workflow for the project in the working directory."""
    project = Path.cwd().resolve()
    top = Path(Repository.around(project.as_posix()).top)
    folder = project.relative_to(top).as_posix()
    source = _without_credentials(args.source or _installed_from())
    for text in folder, source:
        if "${{" in text:
            raise RatchetError(f"GitHub would read {text!r} as an expression.")
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"ratchet {folder}").strip("-")
    runner, install = _installation(project)
    needs_source = any(_FROM_SOURCE in command for command in install)
    workflow = _WORKFLOW.format(
        env=_ENV.format(json.dumps(source, ensure_ascii=False)) if needs_source else "",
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
    if needs_source and not source:
        print(
            f"One thing is left to fill in, as {_DISTRIBUTION} is not on PyPI: set RATCHET_SOURCE "
            "in that step to a URL that CI can install it from, or run "
            "`ratchet init --force --source git+https://HOST/OWNER/REPOSITORY@COMMIT`."
        )
    print("To have a second reader for waivers and for the workflow, add to .github/CODEOWNERS:\n")
    print("**/__ratchet__/waivers/ @your-org/your-team")
    print("/.github/ @your-org/your-team")
    return 0


def _installation(project: Path) -> tuple[str, list[str]]:
    """What goes before ``pytest``, and the commands that install the project."""
    for name, runner, commands, pip in _MANAGERS:
        if (lock := project / name).exists():
            locked = f'name = "{_DISTRIBUTION}"'.encode() in lock.read_bytes()
            return runner, [*commands, *([] if locked else [f"{pip} install {_FROM_SOURCE}"])]
    pip = "python -m pip install"
    paths = [project / name for name in (*_REQUIREMENTS, "pyproject.toml")]
    declared = b"\n".join(path.read_bytes() for path in paths if path.exists())
    # It comes first, so that a requirement which gives only its name is met already.
    ours = [] if _WITH_URL.search(declared) else [_FROM_SOURCE]
    wanted = ["--upgrade pip", *ours, *map(shlex.join, _requirements(project))]
    return "python -m ", [f"{pip} {each}" for each in wanted]


def _requirements(project: Path) -> Iterator[list[str]]:
    for name in _REQUIREMENTS:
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


def _installed_from() -> str:
    """The URL of this very release, if it came from one that CI can reach too."""
    origin = json.loads(distribution(_DISTRIBUTION).read_text("direct_url.json") or "{}")
    url: str = origin.get("url", "")
    if not url.startswith("https://"):
        return ""
    return f"git+{url}@{origin['vcs_info']['commit_id']}" if "vcs_info" in origin else url


def _without_credentials(url: str) -> str:
    return re.sub(r"(?<=http://)[^/]*@|(?<=https://)[^/]*@", "", url)
