import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_ratchet import Harness, RunStopped, tool
from pytest_ratchet.harness import TicketError, current_run, narrowed


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    return tool(lambda: paid.append(1), name="pay", scopes=["money"])


@pytest.fixture
def harness(pay, tmp_path):
    return Harness([pay], store=tmp_path / "store.db")


def within_a_tool(harness, body, scopes):
    harness.add(tool(body, name="outer", effect="read"))
    with harness.run(scopes=scopes) as run:
        return run.call("outer", {})


def test_a_run_without_the_scope_is_stopped(harness, paid):
    with (
        pytest.raises(RunStopped, match="pay needs money") as caught,
        harness.run(scopes=["mail"]) as run,
    ):
        run.call("pay", {})
    assert caught.value.step.error.category == "permission_denied"
    assert paid == []


def test_a_scoped_tool_is_refused_outside_the_harness(harness, pay, paid):
    with pytest.raises(TicketError, match="no ticket"):
        pay()
    with harness.run(scopes=["money"]), pytest.raises(TicketError, match="no ticket"):
        pay()
    assert paid == []


def test_a_ticket_is_frozen_when_granted_and_only_narrows(harness, paid):
    scopes = ["money", "mail"]
    with pytest.raises(RunStopped), harness.run(scopes=scopes) as run:
        scopes.append("admin")
        assert run.call("pay", {}).ok
        run.narrow(["mail"])
        for wider in ("money", "admin"):
            with pytest.raises(TicketError, match=f"cannot widen.*{wider}"):
                run.narrow(["mail", wider])
        run.call("pay", {})
    assert (paid, run.trace.scopes) == ([1], ("mail", "money"))


def test_a_ticket_cannot_widen_across_a_resume(harness):
    with harness.run("r", scopes=["money", "mail"]) as run:
        run.narrow(["mail"])
    with (
        pytest.raises(RunStopped, match="admin"),
        harness.run("r", scopes=["mail", "admin"], replay=False),
    ):
        pass
    with (
        pytest.raises(RunStopped),
        harness.run("r", scopes=["money", "mail"], replay=False) as run,
    ):
        run.call("pay", {})


def through_the_run(pay):
    current_run().call("pay", {})


def in_a_new_run(pay):
    with Harness([pay], store=":memory:").run(scopes=["money"]) as run:
        run.call("pay", {})


def in_a_thread(pay):
    with ThreadPoolExecutor() as pool:
        pool.submit(contextvars.copy_context().run, pay).result()


def in_a_task(pay):
    async def main():
        await asyncio.create_task(asyncio.to_thread(pay))

    asyncio.run(main())


WAYS = [lambda pay: pay(), through_the_run, in_a_new_run, in_a_thread, in_a_task]


@pytest.mark.parametrize("way", WAYS)
def test_a_tool_passes_on_its_ticket(harness, pay, paid, way):
    assert within_a_tool(harness, lambda: way(pay), ["money"]).ok
    assert paid == [1]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scopes", [[], ["money"]])
def test_a_tool_cannot_pass_on_more_than_it_holds(harness, pay, paid, way, scopes):
    def outer():
        with narrowed():
            way(pay)

    with pytest.raises(RunStopped):
        within_a_tool(harness, outer if scopes else lambda: way(pay), scopes)
    assert paid == []


def test_a_bare_thread_has_no_ticket(harness, pay):
    def outer():
        with ThreadPoolExecutor() as pool:
            return str(pool.submit(pay).exception())

    assert "copy_context" in within_a_tool(harness, outer, ["money"]).value


def test_a_ticket_ends_with_its_run(harness, pay, paid):
    kept = []
    within_a_tool(harness, lambda: kept.append(contextvars.copy_context()), ["money"])
    with pytest.raises(TicketError, match="has ended"):
        kept[0].run(pay)
    assert paid == []


def test_a_write_that_is_refused_halfway_may_have_happened(harness, pay):
    shipped = []

    @tool
    def ship():
        shipped.append(1)
        pay()

    harness.add(ship)
    with pytest.raises(RunStopped), harness.run("r") as run:
        run.call("ship", {})
    assert run.trace.steps[0].wrote


def test_every_grant_use_and_refusal_is_in_the_audit_chain(harness, pay):
    with pytest.raises(RunStopped), harness.run("r", scopes=["money", "mail"]) as run:
        run.call("pay", {})
        for refused in (pay, lambda: run.narrow(["admin"])):
            with pytest.raises(TicketError):
                refused()
        run.narrow(["mail"])
        run.call("pay", {})
    entries = [harness.store.data(record) for record in harness.store.records("audit")]
    assert [(it["action"], it["scopes"], it["tool"]) for it in entries] == [
        ("grant", ["mail", "money"], None),
        ("use", ["money"], "pay"),
        ("refuse", ["money"], "pay"),
        ("refuse", ["admin"], None),
        ("narrow", ["mail"], None),
        ("refuse", ["money"], "pay"),
    ]


def test_a_refusal_outside_any_run_is_audited_too(harness, pay):
    with pytest.raises(TicketError):
        pay()
    (entry,) = map(harness.store.data, harness.store.records("audit"))
    assert (entry["run"], entry["action"], entry["tool"]) == (None, "refuse", "pay")


def test_a_read_whose_inner_run_is_stopped_still_has_its_step(harness):
    def delegate():
        with harness.run() as inner:
            inner.call("pay", {})

    harness.add(tool(delegate, effect="read"))
    with pytest.raises(RunStopped), harness.run() as run:
        run.call("delegate", {})
    assert [(step.tool, step.ok) for step in run.steps] == [("delegate", False)]
