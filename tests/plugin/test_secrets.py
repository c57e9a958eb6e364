import re

import pytest

from tests.plugin.shop import FILE, locked

SOURCE = """
    import os
    from unittest import mock

    import pytest
    from pydantic import SecretStr

    from pytest_ratchet import Harness, tool

    PASSWORD, PIN, KEY = "hunter22-of-the-woods", "typed-as-a-secret", "patched-for-a-while"

    @tool
    def log_in(password: str, pin: SecretStr, note: str) -> str:
        text = f"{password} {pin.get_secret_value()} {note}"
        print(text)
        pass  # in the tool
        return text

    @pytest.fixture
    def fixture():
        yield
        pass  # in the fixture

    @pytest.mark.ratchet
    def test_log_in(fixture, subtests):
        with mock.patch.dict(os.environ, SHOP_API_KEY=KEY), Harness([log_in]).run() as run:
            step = run.call("log_in", {"password": PASSWORD, "pin": PIN, "note": KEY})
        pass  # in the test
"""
FAULTS = {
    "a tool raises": ("tool", "raise ValueError(text)", "ValueError: <secret> <secret> <secret>"),
    "a regression": ("tool", "text += '!'", 'log_in: result "<secret> <secret> <secret>" ->'),
    "a shortened assert": ("test", "assert not step.ok", "'note': '<secret>..."),
    "a subtest": ("test", "with subtests.test(): raise OSError(PIN)", "OSError: <secret>"),
    "a teardown": ("fixture", "raise OSError(PASSWORD)", "OSError: <secret>"),
}


def leaks(text):
    return re.findall("hunter22|woods|typed-as|a-secret|patched-for|a-while", text)


@pytest.mark.parametrize(("place", "line", "shown"), FAULTS.values(), ids=FAULTS)
def test_a_failure_shows_no_secret(project, place, line, shown):
    assert not leaks(str(locked(project, SOURCE)))
    project.edit(FILE, f"pass  # in the {place}", line)
    failed = project.pytest("-l", "--junitxml=junit.xml", "--ratchet-report=report.json")
    failed.expect(1, shown)
    assert not leaks(failed.text)
    assert not leaks("".join((project.path / f).read_text() for f in ("junit.xml", "report.json")))
