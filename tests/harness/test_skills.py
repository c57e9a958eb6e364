import asyncio

import pytest
from pydantic import SecretStr

from pytest_ratchet import Harness, RatchetError, Tool, tool
from pytest_ratchet.constraints import Limit
from pytest_ratchet.harness import current_run
from pytest_ratchet.harness.skills import Router
from pytest_ratchet.store import read_run


@tool(effect="read")
def price(item: str) -> int:
    return 7


def quote(item: str) -> int:
    return current_run().call("price", {"item": item}).value


def sloppy() -> int:
    return "seven"


def clarify() -> str:
    return "What would you like?"


@pytest.fixture
def run(tmp_path):
    with Harness([price], store=tmp_path / "store.db").run() as run:
        yield run


def journalled(run):
    return [event.data for event in read_run(run.harness.store, run.run_id).trace.events]


def test_a_skill_gets_valid_input_and_makes_its_calls_in_the_run(run):
    router = Router([quote])
    assert router.jump(run, "quote", '{"item": "tea"}').value == 7
    assert [step.tool for step in run.steps] == ["price"]
    assert "item" in router.jump(run, "quote", "{}").message
    assert len(run.steps) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_jump_is_in_the_journal_before_the_skill_starts(run, is_async):
    def look(key: SecretStr) -> list:
        return journalled(run)

    async def alook(key: SecretStr) -> list:
        return journalled(run)

    router = Router([tool(alook if is_async else look, name="look")])
    expected = {"skill": "look", "asked": "look", "args": {"key": "<secret>"}}
    assert asyncio.run(router.ajump(run, "look", {"key": "hunter2"})).value == [expected]
    assert router.jump(run, "look", {"key": "hunter2"}).value == [expected] * 2


def test_an_invalid_output_goes_no_further(run):
    described = Tool.from_schema("d", {"type": "object"}, dict, output_schema={"required": ["a"]})
    for name in ("sloppy", "d"):
        jump = Router([sloppy, described]).jump(run, name)
        assert (jump.ok, jump.value) == (False, None)
        assert "invalid result" in jump.message


@pytest.mark.parametrize("name", ["quotes", "price", "__class__", "", None, ["quote"]])
def test_an_invented_name_takes_the_fallback(run, name):
    jump = Router([quote], fallback=clarify).jump(run, name, '{"item": "tea"')
    assert (jump.skill, jump.message) == ("clarify", "What would you like?")
    assert "Choose from: quote" in Router([quote]).jump(run, name).message
    assert not run.steps


@pytest.mark.parametrize(
    "make",
    [
        lambda: Router([lambda: 1]),
        lambda: Router([quote, quote]),
        lambda: Router([], fallback=quote),
    ],
)
def test_a_skill_without_a_contract_is_refused(make):
    with pytest.raises(RatchetError):
        make()


@pytest.mark.parametrize("awaited", [False, True])
def test_a_skill_that_is_a_tool_of_the_harness_obeys_its_constraints_and_writes_once(awaited):
    paid = []

    @tool
    def pay(amount: int) -> str:
        paid.append(amount)
        return "Paid."

    harness, router = Harness([pay], store=":memory:", constraints=Limit("pay", 1)), Router([pay])

    def jump(*given):
        return asyncio.run(router.ajump(*given)) if awaited else router.jump(*given)

    for replay in None, True:
        with harness.run("one", replay=replay) as run:
            assert jump(run, "pay", {"amount": 5}).value == "Paid."
            assert jump(run, "pay", {"amount": 6}).error.category == "blocked"
    assert paid == [5]
