"""A session that was asked for the gate succeeds only if the gate has passed.

Configuration and conftest.py files have many ways to end a session with status 0 before there is a
verdict, such as ``--markers`` in ``addopts`` or ``pytest.exit(returncode=0)``.
"""

import sys
from collections.abc import Generator

import pytest

PASSED = pytest.StashKey[bool]()


def base_of(config: pytest.Config) -> str | None:
    """The ref after ``--ratchet-base``, as it was before any conftest.py could change it."""
    base: str | None = getattr(config.known_args_namespace, "ratchet_base", None)
    return base


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, int, int]:
    """Turn an undeserved success into a failure."""
    code = yield
    gated = base_of(config) is not None and not hasattr(config, "workerinput")
    if code or not gated or config.stash.get(PASSED, False):
        return code
    print("ratchet: the gate did not pass, as the run ended without its verdict.", file=sys.stderr)
    return pytest.ExitCode.TESTS_FAILED
