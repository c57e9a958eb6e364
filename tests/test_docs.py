"""A page's Python blocks, joined in order, are a program that works in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run:.*\n)?```python\n((?:.*\n)*?)```$", re.MULTILINE)


def program(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return "\n\n".join(code for not_run, code in blocks if not not_run)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if program(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    source = program(page)
    (tmp_path / "test_page.py").write_text(source, encoding="utf-8")
    commands = [["test_page.py"]]
    if re.search(r"^\s*(async )?def test_", source, re.MULTILINE):
        run = ["-m", "pytest", "-p", "pytest_ratchet.plugin", "-p", "syrupy", "-p", "anyio"]
        commands = [[*run, "--ratchet-update", "--snapshot-update"], run]
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    del env["RATCHET_STORE"]
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
