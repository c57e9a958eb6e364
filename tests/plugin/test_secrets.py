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


PARAMETERS = """
    import os

    import pytest

    @pytest.mark.ratchet
    @pytest.mark.parametrize("who", [os.environ["SHOP_API_KEY"], "a long and harmless name"])
    def test_variable(who): ...

    @pytest.fixture(params=[b"read-from-a-vault-file", "short"])
    def password(request): ...

    @pytest.mark.ratchet
    def test_name(password): ...

    @pytest.mark.parametrize("password", ["not-a-marked-test-at-all"])
    def test_unmarked(password): ...
"""


def test_a_secret_parameter_stays_out_of_the_id_and_so_out_of_the_baseline(project):
    project.write("test_ids.py", PARAMETERS)
    done = project.pytest("--ratchet-update", "-v", env={"SHOP_API_KEY": "hunter22-of-the-woods"})
    done.expect(0, "test_variable[who]", "[a long and harmless name]", "test_name[password]")
    done.expect(0, "test_name[short]", "test_unmarked[not-a-marked-test-at-all]")
    assert not re.search("hunter22|vault", done.text + str(project.files()))
    project.pytest(env={"SHOP_API_KEY": "the-key-of-another-machine"}).expect(0, "4 held")


def test_a_services_default_password_changes_no_baseline_where_it_is_set(project):
    source = """
        import pytest

        @pytest.mark.ratchet
        @pytest.mark.parametrize("engine", ["postgres"])
        def test_engine(ratchet, engine):
            ratchet.lock("answer", f"Reset your password in {engine}.")
    """
    project.write("test_engine.py", source)
    project.pytest("--ratchet-update").expect(0)
    project.pytest(env={"POSTGRES_PASSWORD": "postgres", "DB_PASS": "password"}).expect(0, "1 held")
