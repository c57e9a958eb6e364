"""Commands for the user to type next."""

import os
import shlex

import pytest


def pytest_command(config: pytest.Config, test: str | None, *flags: str) -> str:
    """The shell command that runs pytest on a test, from the user's working directory.

    *test* is a test's id or a path, from pytest's root folder.
    """
    words = ["pytest"]
    if test is not None:
        path, colons, name = test.partition("::")
        words.append(from_cwd(config, path) + colons + name)
    return shlex.join([*words, *flags])


def from_cwd(config: pytest.Config, path: str) -> str:
    """A path from pytest's root folder, as the user would type it."""
    return os.path.relpath(config.rootpath / path, config.invocation_params.dir)
