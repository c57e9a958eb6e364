"""A real git repository with a scripted agent, its tests and their baselines."""

import json
import re
import shutil
import subprocess

from tests.programs import program
from tests.project import Project

AGENT = """
    from pytest_ratchet import Step, Trace

    AMOUNT = 10

    def refund():
        return Trace([Step("check_policy", effect="read"), Step("refund", {"amount": AMOUNT})])
"""
REFUND = """
    import pytest
    import agent

    @pytest.mark.ratchet
    def test_refund(ratchet):
        ratchet.observe(agent.refund())

    @pytest.mark.ratchet
    @pytest.mark.parametrize("city", ["Oslo", "Zürich"])
    def test_city(ratchet, city):
        ratchet.lock("city", city)
"""
OTHER = """
    import pytest

    @pytest.mark.ratchet
    def test_greeting(ratchet):
        ratchet.lock("greeting", "hello")

    def test_unmarked():
        assert True
"""
TEST = "tests/test_refund.py::test_refund"
BASELINE = "tests/__ratchet__/test_refund.test_refund.json"
MARKED = "@pytest.mark.ratchet\ndef test_refund"
_GIT = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
    "GIT_EDITOR": "true",
}


class Repo(Project):
    """A project that is, or is in, a git repository whose base branch is ``main``."""

    def git(self, *args, check=True):
        done = subprocess.run(
            [program("git"), "-c", "maintenance.auto=false", *map(str, args)],
            cwd=self.path,
            env=_GIT,
            capture_output=True,
            encoding="utf-8",
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def start(self, *options):
        self.git("init", "-q", "--template=", "-b", "main", *options)
        self.write(".gitignore", "__pycache__\n")
        return self

    def furnish(self):
        """Write the agent and its tests, and lock them."""
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")
        self.write("agent.py", AGENT)
        self.write("tests/test_refund.py", REFUND)
        self.write("other/test_other.py", OTHER)
        self.update()
        return self

    def commit(self, subject="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)

    def branch(self, name="topic"):
        self.git("checkout", "-q", "-b", name)

    def land(self):
        """Make the working tree the base, and stay on the branch."""
        self.commit()
        self.git("branch", "-f", "main")

    def remove(self, name):
        path = self.path / name
        shutil.rmtree(path) if path.is_dir() else path.unlink()

    def amount(self, amount):
        text = (self.path / "agent.py").read_text()
        self.write("agent.py", re.sub(r"AMOUNT = \d+", f"AMOUNT = {amount}", text))

    def addopts(self, options):
        self.edit("pytest.ini", "[pytest]", f"[pytest]\naddopts = {options}")

    def update(self, *args):
        return self.pytest("--ratchet-update", *args).expect(0)

    def accept(self, *args, reason="Limit raised"):
        return self.pytest("--ratchet-accept", reason, *args).expect(0)

    def mend(self, *args, reason="Mended"):
        return self.accept("--ratchet-base", "main", *args, reason=reason)

    def remake(self):
        """Regress, and get to green as a snapshot tool allows."""
        self.amount(10000)
        self.remove(BASELINE)
        self.update()

    def gate(self, *args, **options):
        return self.pytest("--ratchet-base", "main", *args, **options)

    def follow(self, outcome, command):
        """Type the first printed command that begins with these words."""
        return self.type(re.search(f"{command} .*", outcome.text)[0])

    def waivers(self):
        return sorted(self.path.glob("**/__ratchet__/waivers/*"))

    def reasons(self):
        return sorted(json.loads(path.read_bytes())["reason"] for path in self.waivers())
