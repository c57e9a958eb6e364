"""Programs that some tests need, and that a machine may lack."""

import os
import shutil

import pytest


def needed(found, name):
    """Return what was *found*. Without it the test skips, or in CI fails."""
    if not found:
        give_up = pytest.fail if os.environ.get("RATCHET_REQUIRE_SERVICES") else pytest.skip
        give_up(f"{name} is not installed")
    return found


def program(name):
    """The path of a program that the test needs."""
    return needed(shutil.which(name), name)
