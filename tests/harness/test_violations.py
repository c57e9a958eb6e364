import asyncio
import types
import unittest

import pytest

from pytest_ratchet import RunStopped, ToolError
from pytest_ratchet.store import read_run
from tests.harness.driving import harness_of, scripted

ERRORS = [
    AssertionError("wrong"),
    ValueError("wrong"),
    ToolError("wrong", category="permission_denied"),
]


def run_with(error):
    return harness_of(scripted(error, effect="read")).run("r")


def pay(run):
    return run.call("pay", {"amount": 1})


def catch_all(run):
    try:
        pay(run)
    except Exception as error:
        return str(error)


swallowing_framework = types.FunctionType(
    catch_all.__code__, {"__name__": "mcp.server", "pay": pay}
)


def wrapping_framework(run):
    try:
        pay(run)
    except Exception as error:
        raise OSError("the tool failed") from error


@pytest.mark.parametrize("error", ERRORS)
def test_a_swallowed_exception_stays_on_the_trace_and_in_the_journal(error):
    with run_with(error) as run:
        swallowing_framework(run)
    (violation,) = run.trace.violations
    assert "wrong" in violation
    assert read_run(run.harness.store, "r").trace.violations == (violation,)


def test_a_failed_assertion_that_gather_returns_is_swallowed():
    async def main():
        async with run_with(AssertionError()) as run:
            await asyncio.gather(run.acall("pay", {"amount": 1}), return_exceptions=True)
        return run.trace

    assert asyncio.run(main()).violations == ("AssertionError",)


@pytest.mark.parametrize("error", ERRORS)
def test_the_users_own_code_may_catch_all_but_a_failed_assertion(error):
    with run_with(error) as run:
        catch_all(run)
    assert bool(run.trace.violations) == isinstance(error, AssertionError)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("expecting", [pytest.raises, unittest.TestCase().assertRaises])
def test_an_exception_that_the_test_expects_is_no_violation(error, expecting):
    kinds = AssertionError, ValueError, RunStopped, OSError
    with run_with(error) as inner, expecting(kinds):
        pay(inner)
    with expecting(kinds), run_with(error) as outer:
        wrapping_framework(outer)
    assert inner.trace.violations == outer.trace.violations == ()


def test_an_exception_that_an_agent_catches_by_name_is_handled():
    def agent(run):
        try:
            pay(run)
        except RunStopped:
            run.finish("I may not do that.")

    with run_with(ERRORS[2]) as run:
        agent(run)
    assert run.trace.violations == ()


def test_the_other_exceptions_of_a_turn_are_expected_with_the_first():
    harness = harness_of(scripted(scopes=["pay"]))
    with harness.run() as run, pytest.raises(RunStopped):
        run.call_many([("pay", {"amount": n}) for n in range(3)])
    assert run.trace.violations == ()
