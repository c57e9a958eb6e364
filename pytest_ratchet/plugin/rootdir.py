"""Keeping an option's value from choosing pytest's root folder.

pytest looks for its configuration before it knows a plugin's options. In ``--ratchet-report FILE``
it takes FILE for a test path as soon as that exists, so the same command would read another ini
file, or none, the second time.
"""

import itertools
import os
from pathlib import Path

import pytest

_WITH_VALUE = {f"--ratchet-{name}" for name in ("accept", "base", "lock", "report", "tag")}
_CONFIGS = ("*pytest.toml", "*pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


def corrected_args(config: pytest.Config) -> list[str] | None:
    """The command line with each value joined to its option, if one may have misled pytest."""
    args = list(map(str, config.invocation_params.args))
    values = [value for name, value in itertools.pairwise(args) if name in _WITH_VALUE]
    if not any(map(os.path.exists, values)) or not _misled(config):
        return None
    words = iter(args)
    return [f"{word}={next(words)}" if word in _WITH_VALUE else word for word in words]


def _misled(config: pytest.Config) -> bool:
    cwd, root = config.invocation_params.dir, config.rootpath
    paths = [os.path.abspath(arg.partition("::")[0]) for arg in config.option.file_or_dir]
    home = Path(os.path.commonpath(paths or [cwd]))
    if not home.is_relative_to(root) or not (config.inipath or root.is_relative_to(cwd)):
        return True
    passed_over = itertools.takewhile(lambda folder: folder != root, (home, *home.parents))
    return any(any(folder.glob(name)) for folder in passed_over for name in _CONFIGS)
