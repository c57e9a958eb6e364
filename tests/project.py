"""A small project in a folder, and real pytest runs in it."""

import contextlib
import importlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from pytest_ratchet.cli import main as ratchet_main

# What the run around this one, or the machine that it is on, must not pass down.
_INHERITED = ("PYTEST_", "GITHUB_", "GITLAB_", "RATCHET_", "FORCE_COLOR")
_ENVIRONMENT = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PY_COLORS": "0",
    "COLUMNS": "200",
}


@dataclass
class Outcome:
    """How a command ended. ``"text" in outcome`` searches all that it printed."""

    code: int
    text: str

    def __contains__(self, text):
        return text in self.text

    def __repr__(self):
        return f"<exit code {self.code}>"

    @property
    def counts(self):
        """pytest's last line, as in ``{"passed": 2, "failed": 1}``, less its warnings."""
        last = re.findall(r"^.* in \d+\.\d+s.*$", self.text, re.MULTILINE)[-1]
        found = re.findall(r"(\d+) (subtests \w+|\w+)", last)
        names = {"errors": "error"}
        return {names.get(n, n): int(count) for count, n in found if not n.startswith("warning")}

    def expect(self, code, *texts):
        """Check the exit code, and that each text was printed."""
        __tracebackhide__ = True
        assert self.code == code, f"exit code {self.code}, not {code}:\n{self.text}"
        for text in texts:
            assert text in self.text, f"{text!r} was not printed:\n{self.text}"
        return self


class Project:
    """A folder with an empty pytest.ini. Only this plugin is loaded, and those named with -p."""

    def __init__(self, path):
        self.path = Path(path)
        if not (self.path / "pytest.ini").exists():
            self.write("pytest.ini", "[pytest]\n")

    def write(self, name, *texts):
        """Write the texts, each dedented, to one file. Returns its path."""
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(map(textwrap.dedent, texts)), encoding="utf-8")
        return file

    def edit(self, name, old, new):
        """Replace text that must be in the file."""
        file = self.path / name
        text = file.read_text(encoding="utf-8")
        assert old in text, f"{old!r} is not in {name}"
        file.write_text(text.replace(old, new), encoding="utf-8")

    def files(self):
        """The bytes of every file under a ``__ratchet__`` folder, by its relative path."""
        found = sorted(self.path.glob("**/__ratchet__/**/*"))
        return {f.relative_to(self.path).as_posix(): f.read_bytes() for f in found if f.is_file()}

    def pytest(self, *args, cwd=".", env=None, subprocess=False):
        """Run pytest, in this process unless *subprocess*."""
        args = ["-p", "ratchet", *map(str, args)]
        if subprocess:
            return self.run(sys.executable, "-m", "pytest", *args, cwd=cwd, env=env)
        # That plugin collects garbage five times over, which is slow in a large process.
        args = ["-p", "no:unraisableexception", "--capture=sys", *args]
        return self._in_process(pytest.main, args, cwd, env)

    def ratchet(self, *args, cwd=".", env=None, stdin=""):
        """Run the ``ratchet`` command in this process."""
        with mock.patch("sys.stdin", io.StringIO(stdin)):
            return self._in_process(ratchet_main, list(map(str, args)), cwd, env)

    def type(self, command, *, cwd="."):
        """Run a ``pytest`` or ``ratchet`` command line, split as a shell would split it."""
        program, *args = shlex.split(command)
        return {"pytest": self.pytest, "ratchet": self.ratchet}[program](*args, cwd=cwd)

    def run(self, *command, cwd=".", env=None):
        """Run any program."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.path / cwd,
            env=_environment(env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=300,
        )
        self._forget_bytecode()
        return Outcome(done.returncode, done.stdout)

    def _in_process(self, main, args, cwd, env):
        out, before = io.StringIO(), set(sys.modules)
        importlib.invalidate_caches()
        try:
            with (
                contextlib.chdir(self.path / cwd),
                contextlib.redirect_stdout(out),
                contextlib.redirect_stderr(out),
                mock.patch.dict(os.environ, _environment(env), clear=True),
                mock.patch("sys.path", list(sys.path)),
            ):
                code = main(args)
        except SystemExit as stop:
            code = stop.code
        finally:
            # Libraries stay imported, which is what makes these runs quick.
            for name in set(sys.modules) - before:
                if str(self.path) in repr(getattr(sys.modules[name], "__spec__", None)):
                    del sys.modules[name]
            self._forget_bytecode()
        return Outcome(int(code), out.getvalue())

    def _forget_bytecode(self):
        # An edit within the same second, to the same size, would go unnoticed.
        for folder in list(self.path.glob("**/__pycache__")):
            shutil.rmtree(folder)


def _environment(extra):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED)}
    return {**kept, **_ENVIRONMENT, **(extra or {})}
