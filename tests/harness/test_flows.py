import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet import Harness, RatchetError, RunStopped, ToolError, tool
from pytest_ratchet.constraints import Budget, Limit, NoTransition
from pytest_ratchet.harness.crash import crash_test
from pytest_ratchet.harness.flows import Edge, Flow, Stage
from pytest_ratchet.harness.skills import Router


@tool(effect="read")
def check(n: int = 0) -> bool:
    return True


@tool
def refund(works: bool = True) -> str:
    if not works:
        raise ToolError("Declined.")
    return "paid"


@tool
def voucher() -> str:
    return "sent"


def harness(**options):
    return Harness([check, refund, voucher], store=":memory:", **options)


def flow(edge=None, **options):
    edge = edge or Edge("pay", requires=[check])
    return Flow(
        [
            Stage("triage", tools=[check], edges=[edge]),
            Stage("pay", tools=["refund"], edges=["triage", "done"]),
            Stage("goodwill", tools=["voucher"], edges=["done"]),
            Stage("done"),
        ],
        **options,
    )


EITHER = Edge("pay", otherwise="goodwill")


def test_each_stage_allows_its_own_tools_and_each_edge_has_its_guards():
    with harness().run() as run:
        journey = flow().start(run)
        assert "belongs to the stage pay" in run.call("refund").message
        assert "needs a successful check" in journey.go("pay").message
        assert "no way from triage to done" in journey.go("done").message
        run.call("check")
        assert journey.go("pay").ok
        assert run.call("refund").stage == "pay"
        assert "cannot be entered twice" in journey.go("triage").message
        assert journey.go().stage == "done"
        assert journey.done
        assert not journey.go().ok


@pytest.mark.parametrize(
    ("guard", "rules"),
    [
        ({"budget": Budget(tokens=10)}, []),
        ({"when": lambda run: run.state.get("vip")}, []),
        ({}, [NoTransition("triage", "pay")]),
    ],
)
def test_a_refused_edge_gives_way_to_its_alternative(guard, rules):
    with harness(constraints=rules).run() as run:
        journey = flow(Edge("pay", otherwise="goodwill", **guard)).start(run)
        run.spend(tokens=10)
        assert journey.go("pay")[:2] == (True, "goodwill")


@given(st.lists(st.sampled_from(["check", "nonsense", "a", "b", "nowhere"]), min_size=1))
def test_every_run_ends_whatever_the_agent_does(moves):
    stages = [Stage(name, tools=["check"], edges=["a", "b"], reentrant=True) for name in "ab"]
    made = 0
    with pytest.raises(RunStopped, match="limit of 12"), harness().run() as run:
        journey = Flow(stages, step_limit=12).start(run)
        for made in range(100):
            move = moves[made % len(moves)]
            run.call(move, {"n": made}) if move in ("check", "nonsense") else journey.go(move)
    assert made == 12


def test_recovery_restores_the_state_and_adds_a_constraint_each_time_until_it_escalates():
    asked = []
    with pytest.raises(RunStopped, match="needs a person"), harness().run() as run:
        journey = flow(EITHER, escalate=asked.append).start(run)
        run.state["plan"] = "good"
        journey.go("pay")
        run.state["plan"] = "bad"
        run.call("refund", {"works": False})
        assert "not sent again" in journey.recover().message
        assert run.state["plan"] == "good"
        assert run.call("refund", {"works": False}).error.category == "blocked"
        assert journey.recover().stage == "goodwill"
        assert not asked
        journey.recover()
    assert [each.stage for each in asked] == ["goodwill"]


def test_a_constraint_that_already_holds_is_not_new_but_a_person_can_supply_one():
    rule, answers = Limit("check", 5), [Limit("check", 0)]
    with harness(constraints=[rule]).run() as run:
        flow(escalate=lambda _: answers.pop()).start(run).recover(rule)
        assert not answers
        assert not run.call("check").ok


def test_the_next_turn_of_a_chat_is_in_the_same_stage_under_the_same_constraints():
    shop = harness()
    with shop.run("chat") as run:
        journey = flow(EITHER).start(run)
        journey.go("pay")
        journey.recover(Limit("refund", 0))
    with shop.run("chat", replay=False) as run:
        journey = flow(EITHER).start(run)
        assert journey.stage == "pay"
        assert "at most 0" in run.call("refund").message
        assert not journey.go("triage").ok


def test_a_replay_takes_the_recorded_way_and_asks_nobody_twice():
    shop, asked = harness(), []

    def agent(is_open):
        def person(escalation):
            asked.append(escalation)
            return Limit("voucher", 0)

        with shop.run("r", replay=True) as run:
            journey = flow(Edge("pay", when=lambda _: is_open), escalate=person).start(run)
            journey.go("pay")
            journey.recover()
            return run.call("refund")

    assert agent(is_open=True).ok
    assert agent(is_open=False).replayed
    assert len(asked) == 1


def test_a_transition_that_always_has_to_be_given_up_is_learned():
    shop = harness()

    def agent():
        with shop.run() as run:
            journey = flow(EITHER).start(run)
            tried = journey.go("pay").stage
            if tried == "pay":
                journey.recover()
            run.finish(journey.go("done").stage)
        shop.constraints.wait()
        return tried

    assert [agent() for _ in range(25)] == ["pay"] * 20 + ["goodwill"] * 5


@pytest.mark.parametrize(
    "make",
    [
        lambda: Flow([]),
        lambda: Flow([Stage("a"), Stage("a")]),
        lambda: Flow([Stage("a", edges=[Edge("a", otherwise="b")])]),
        lambda: Flow([Stage("a")], step_limit=0),
        lambda: Stage("a", edges=["b", "b"]),
        lambda: Stage("a", edges=[Stage("b")]),
    ],
)
def test_a_malformed_flow_is_refused(make):
    with pytest.raises(RatchetError):
        make()


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_an_async_guard_does_not_open_its_edge():
    async def never(run):
        return False

    with harness().run() as run:
        journey = flow(Edge("pay", when=never)).start(run)
        with pytest.raises(RatchetError, match="cannot be async"):
            journey.go("pay")
    assert journey.stage == "triage"


def test_jumps_count_towards_the_step_limit():
    def greet() -> str:
        return "Hello."

    router, jumps = Router([greet]), []
    with pytest.raises(RunStopped, match="limit of 5"), harness().run() as run:
        flow(step_limit=5).start(run)
        for name in ["greet", "invented"] * 5:
            jumps.append(router.jump(run, name))
    assert len(jumps) == 5


def test_recovery_takes_only_constraints():
    with pytest.raises(RatchetError, match="takes constraints"), harness().run() as run:
        flow().start(run).recover([Limit("check", 1)])


def test_a_flow_survives_a_crash_at_every_commit():
    shop = harness(constraints=[Limit("voucher", 1)])

    def agent():
        with shop.run("r") as run:
            journey = flow(EITHER).start(run)
            journey.go("pay")
            run.call("refund", {"works": False})
            journey.recover()
            journey.recover()
            run.finish([run.call("voucher").value, journey.go().stage])
        assert run.trace.output == ["sent", "done"]

    crash_test(agent)
