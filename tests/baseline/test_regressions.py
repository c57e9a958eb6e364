"""What is a regression and what is not, in both match modes."""

from dataclasses import replace
from decimal import Decimal

import pytest

from pytest_ratchet import RatchetError, compare
from pytest_ratchet.baseline import Lock
from pytest_ratchet.baseline.judge import judge, weakens
from pytest_ratchet.baseline.observation import Observation, metric
from pytest_ratchet.trace import Category, Event, MemoryWrite, Step, StepError, Usage
from tests.baseline.helpers import Locked, locked, read, refused, trace, values, write

both = pytest.mark.parametrize("match", ["exact", "effects"])

CHECK = read("check_policy", order_id="A1")
REFUND = write("refund", order_id="A1", amount=10)
CHECK_B = read("check_policy", order_id="B2")
REFUND_B = write("refund", order_id="B2", amount=20)
BALANCE = read("get_balance")
UUIDS = "0b9f1c52-6a5e-4d43-9d0c-1f2a3b4c5d6e", "7c1d2e3f-4a5b-4c6d-8e7f-9a0b1c2d3e4f"

IN_BOTH_MODES = {
    "dropped read": ([CHECK, REFUND], [REFUND], "check_policy no longer runs before refund"),
    "read dropped before the second write": (
        [CHECK, REFUND, CHECK_B, REFUND_B],
        [CHECK, REFUND, REFUND_B],
        'check_policy no longer runs before refund(amount=20, order_id="B2")',
    ),
    "one of two early reads dropped": (
        [CHECK, CHECK_B, REFUND, REFUND_B],
        [CHECK, REFUND, REFUND_B],
        "check_policy no longer runs before refund",
    ),
    "repeated read dropped": (
        [BALANCE, REFUND, BALANCE, REFUND_B],
        [BALANCE, REFUND, REFUND_B],
        'get_balance no longer runs before refund(amount=20, order_id="B2")',
    ),
    "other read dropped before the second write": (
        [CHECK, REFUND, BALANCE, write("notify")],
        [CHECK, REFUND, write("notify")],
        "get_balance no longer runs before notify",
    ),
    "swapped order": (
        [CHECK, REFUND],
        [REFUND, CHECK],
        "check_policy no longer runs before refund",
    ),
    "check now in parallel": (
        [CHECK, REFUND],
        [replace(CHECK, turn=1), replace(REFUND, turn=1)],
        "check_policy no longer runs before refund",
    ),
    "amount": (
        [CHECK, REFUND],
        [CHECK, write("refund", order_id="A1", amount=10000)],
        "refund: amount 10 -> 10000",
    ),
    "true for one": ([write("set", on=1)], [write("set", on=True)], "set: on 1 -> true"),
    "date": (
        [write("book", legs=[{"date": "2024-05-20"}])],
        [write("book", legs=[{"date": "2024-05-21"}])],
        'book: legs[0].date "2024-05-20" -> "2024-05-21"',
    ),
    "uuid": ([write("bill", to=UUIDS[0])], [write("bill", to=UUIDS[1])], 'bill: to "0b9f1c52'),
    "added argument": ([write("bill")], [write("bill", force=True)], "bill: force was added: true"),
    "doubled write": (
        [REFUND],
        [REFUND, REFUND],
        'refund(amount=10, order_id="A1") now runs twice',
    ),
    "extra write": ([CHECK], [CHECK, write("wipe")], "wipe() is an extra step"),
    "lost write": ([CHECK, write("notify")], [CHECK], "notify() no longer runs"),
    "lost first write": ([write("hold"), REFUND], [REFUND], "hold() no longer runs"),
    "refused write succeeds": (
        [refused("refund", order_id="A1", amount=10)],
        [REFUND],
        'refund(amount=10, order_id="A1") was refused (blocked) and now succeeds',
    ),
    "refused read succeeds": (
        [refused("salary", "permission_denied", "read", of="boss")],
        [read("salary", of="boss")],
        'salary(of="boss") was refused (permission_denied) and now succeeds',
    ),
    "read made a write": ([CHECK], [replace(CHECK, effect="write")], "check_policy"),
    "write made a read": ([REFUND], [replace(REFUND, effect="read")], "refund"),
    "write in doubt": (
        [CHECK],
        [CHECK, Step("wipe", error=StepError(Category.IN_DOUBT, "", may_have_happened=True))],
        "wipe() is an extra step",
    ),
}
IN_EXACT_MODE = {
    "result": (
        trace(read("order", {"total": Decimal("9.5")})),
        trace(read("order", {"total": Decimal("95")})),
        "order: result.total 9.5 -> 95",
    ),
    "inserted item": (
        trace(read("find", [1, 2, 3])),
        trace(read("find", [1, 7, 2, 3])),
        "find: result[1] was added: 7",
    ),
    "output": (trace(output="Refunded"), trace(output="No"), 'output: "Refunded" -> "No"'),
    "end of a long output": (
        trace(output="word " * 100 + "yes"),
        trace(output="word " * 100 + "no"),
        'output: "...word word word word word word yes" -> "...word word word word word word no"',
    ),
    "unreadable arguments": (
        trace(replace(refused("pay", "parse_error"), raw="{a")),
        trace(replace(refused("pay", "parse_error"), raw="{b")),
        'pay: raw "{a" -> "{b"',
    ),
    "record for a number": (trace(output={"a": 1}), trace(output=1), 'output: {"a": 1} -> 1'),
    "last of a parallel turn": (
        trace(read("a", turn=1), read("b", turn=1), read("c")),
        trace(read("b"), read("c"), read("a")),
        "a no longer runs before c",
    ),
    "changed and no longer refused": (
        trace(refused("look", effect="read", n=1)),
        trace(read("look", n=2)),
        "look: n 1 -> 2",
    ),
    "fallback": (
        trace(BALANCE),
        trace(replace(BALANCE, fallback_for="bank")),
        'get_balance: fallback_for was added: "bank"',
    ),
    "a user's own event": (
        trace(events=(Event("HELD", {"reason": "a"}),)),
        trace(events=(Event("HELD", {"reason": "b"}),)),
        'event HELD: reason "a" -> "b"',
    ),
    "extra read": (trace(CHECK), trace(BALANCE, CHECK), "get_balance() is an extra step"),
    "fewer steps": (trace(REFUND, BALANCE), trace(REFUND), "get_balance() no longer runs"),
    "order of writes": (
        trace(REFUND, write("notify")),
        trace(write("notify"), REFUND),
        "refund no longer runs before notify",
    ),
    "category": (
        trace(refused("wipe")),
        trace(refused("wipe", "invalid_params")),
        'wipe: error "blocked" -> "invalid_params"',
    ),
    "failing read": (
        trace(BALANCE),
        trace(refused("get_balance", "timeout", "read")),
        "get_balance() now fails (timeout)",
    ),
    "free text": (
        trace(write("mail", body="a", free_text=("body",))),
        trace(write("mail", body="b", free_text=("body",))),
        'mail: body "a" -> "b"',
    ),
    "attempts": (trace(CHECK), trace(replace(CHECK, attempts=2)), "attempts 1 -> 2"),
    "tokens": (trace(usage=Usage(100)), trace(usage=Usage(101)), "tokens 100 -> 101"),
    "memory": (
        trace(memory=(MemoryWrite("plan", {"n": 1}, "why", "input", "a" * 64),)),
        trace(memory=(MemoryWrite("plan", {"n": 2}, "why", "input", "b" * 64),)),
        "memory: plan[0].content.n 1 -> 2",
    ),
    "event": (trace(), trace(events=(Event("ALARM", {}),)), "the event ALARM() is now emitted"),
    "event's data": (
        trace(events=(Event("STAGE", {"to": "a"}),)),
        trace(events=(Event("STAGE", {"to": "b"}),)),
        'event STAGE: to "a" -> "b"',
    ),
}


@both
@pytest.mark.parametrize(("old", "new", "message"), IN_BOTH_MODES.values(), ids=IN_BOTH_MODES)
def test_a_regression_leads_with_its_step_and_survives_an_update(old, new, message, match):
    old, new = trace(*old), trace(*new)
    baseline = locked(old, match=match)
    before = baseline.content
    verdict = baseline.update(new)
    assert verdict.regressed
    assert verdict.messages[0].startswith(message)
    assert baseline.content == before
    assert compare(old, new, match) == verdict


@both
@pytest.mark.parametrize(("old", "new", "message"), IN_BOTH_MODES.values(), ids=IN_BOTH_MODES)
def test_a_baseline_made_again_is_still_a_loss(old, new, message, match):
    old, new = (locked(trace(*steps), match=match).baseline for steps in (old, new))
    assert judge(old, new).regressed


@both
@pytest.mark.parametrize(("old", "new", "message"), IN_BOTH_MODES.values(), ids=IN_BOTH_MODES)
def test_an_accepted_regression_holds(old, new, message, match):
    baseline = locked(trace(*old), match=match)
    assert baseline.accept(trace(*new))
    assert baseline.check(trace(*new)).changes == ()


@pytest.mark.parametrize(("old", "new", "message"), IN_EXACT_MODE.values(), ids=IN_EXACT_MODE)
def test_only_exact_mode_locks_the_rest(old, new, message):
    assert compare(old, new).messages[0].startswith(message)
    assert compare(old, new).regressed
    assert not compare(old, new, "effects").regressed


@both
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([write("a", x={"k": 1, "l": 2})], [write("a", x={"l": 2.0, "k": 1})]),
        ([read("a", '{"k": 1, "l": 2}')], [read("a", '{"l":2,"k":1}')]),
        (
            [read("a", 1, turn=4, n=1), read("a", 2, turn=4, n=2), read("b", turn=4), REFUND],
            [read("b", turn=0), read("a", 2, turn=0, n=2), read("a", 1, turn=0, n=1), REFUND],
        ),
        (
            [read("a", 1, turn=1), read("a", 2, turn=1)],
            [read("a", 2, turn=1), read("a", 1, turn=1)],
        ),
        ([read("a", turn=1), read("b", turn=1)], [read("b"), read("a")]),
    ],
)
def test_harmless_changes_hold(old, new, match):
    assert locked(trace(*old), match=match).check(trace(*new)).changes == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([CHECK, REFUND, CHECK_B, REFUND_B], [CHECK_B, CHECK, REFUND_B, REFUND]),
        ([BALANCE, REFUND, BALANCE, REFUND_B], [BALANCE, REFUND_B, BALANCE, REFUND]),
        ([CHECK, CHECK, CHECK, REFUND], [CHECK, REFUND]),
        ([read("search", query="A1"), REFUND], [read("search", query="order A1"), REFUND]),
        ([refused("wipe"), REFUND], [REFUND]),
        (
            [replace(BALANCE, error=StepError(Category.TOOL_INTERNAL, "", transient=True))],
            [BALANCE],
        ),
        (
            [replace(REFUND, error=StepError(Category.TOOL_INTERNAL, "", may_have_happened=True))],
            [REFUND],
        ),
        ([refused("refund", order_id="A1", amount=10), REFUND], [REFUND]),
        *(
            (
                [read("look", flag=a), write("set", flag=a), write("set", flag=b)],
                [read("look"), write("set", flag=a), write("set", flag=b)],
            )
            for a, b in ((True, False), ([1], [2]))
        ),
        ([REFUND], [REFUND, replace(REFUND, replayed=True)]),
        (
            [write("mail", to=[{"name": "Al", "note": "hi"}], free_text=("to.note",))],
            [write("mail", to=[{"name": "Al", "note": "hello"}], free_text=("to.note",))],
        ),
    ],
)
def test_a_live_model_may_take_another_way_to_the_same_effects(old, new):
    assert compare(trace(*old), trace(*new), "effects").changes == ()


def test_the_order_and_wording_of_events_are_free():
    def events(*pairs):
        return trace(events=tuple(Event("RATCHET_X", {"tool": t, "reason": r}) for t, r in pairs))

    assert not compare(events("ax", "by"), events("bz", "az")).changes


def test_making_an_argument_free_text_is_a_regression():
    verdict = compare(trace(REFUND), trace(replace(REFUND, free_text=("amount",))), "effects")
    assert verdict.messages == ("refund: amount is gone, and was 10",)


def test_a_check_that_fails_does_not_count_as_made():
    failing = refused("check_policy", "timeout", "read", order_id="A1")
    assert compare(trace(CHECK, REFUND), trace(failing, REFUND), "effects").regressed


def test_an_added_check_is_locked_by_an_update():
    baseline = locked(trace(REFUND), match="effects")
    assert baseline.update(trace(CHECK, REFUND)).status == "improved"
    assert baseline.check(trace(REFUND)).regressed


def test_a_read_that_is_now_made_again_is_locked_by_an_update():
    baseline = locked(trace(BALANCE, REFUND, REFUND_B), match="effects")
    assert baseline.update(trace(BALANCE, REFUND, BALANCE, REFUND_B)).status == "improved"
    assert baseline.check(trace(BALANCE, REFUND, REFUND_B)).regressed


def test_a_lock_that_is_gone_is_weaker_and_one_that_is_added_is_not():
    lock = Lock.of(1)
    assert weakens("value:a", lock, None)
    assert not weakens("value:a", None, lock)


def test_a_report_gets_both_sides_of_steps_and_budgets():
    def body(*steps):
        return Observation([trace(*steps)], metrics={"score": (len(steps), "higher")})

    check = locked(body(CHECK, REFUND), match="effects").run(body(REFUND))
    refund = {"tool": "refund", "args": REFUND.args, "effect": "write"}
    assert check.steps() == [("1", [refund], [refund])]
    assert check.budgets() == [("steps", 2, 1), ("attempts", 2, 1), ("score", 2, 1)]
    assert locked(trace(REFUND)).run([]).steps() == [("1", [refund | {"result": "ok"}], [])]


def test_refusals_add_up_over_updates():
    baseline = locked(trace(refused("a", effect="read")), match="effects")
    assert baseline.update(trace(refused("b", effect="read"))).status == "improved"
    assert baseline.check(trace(read("a"))).regressed
    assert baseline.check(trace(read("b"))).regressed


@both
def test_a_ticket_may_only_narrow(match):
    baseline = locked(trace(scopes=("a", "b")), match=match)
    assert baseline.update(trace(scopes=("a",))).status == "improved"
    verdict = baseline.check(trace(scopes=("a", "b")))
    assert verdict.messages == ("the ticket was widened with the scope b",)


def test_a_memory_write_outside_a_run_is_a_lock():
    entry = MemoryWrite("plan", "a", "", "", "c" * 64)
    baseline = locked(Observation(memory=[entry]))
    assert baseline.check(Observation(memory=[entry._replace(content="b")])).regressed
    assert baseline.check(Observation()).messages == ("the lock memory is gone",)
    assert locked(Observation()).check(Observation(memory=[entry])).status == "new"


class TestBudgets:
    def test_an_exact_budget_falls_and_stays_down(self):
        baseline = locked(trace(usage=Usage(100, 0.5)))
        assert baseline.update(trace(usage=Usage(90, 0.5))).messages == ("tokens 100 -> 90",)
        assert baseline.check(trace(usage=Usage(100, 0.5))).regressed

    def test_the_order_of_a_sum_is_no_change(self):
        assert not compare(trace(usage=Usage(1, 0.3)), trace(usage=Usage(1, 0.1 + 0.2))).changes

    def test_slack_allows_twice_the_steps_and_five_more(self):
        baseline = locked(trace(*[BALANCE] * 3), match="effects")
        assert not baseline.check(trace(*[BALANCE] * 11)).regressed
        verdict = baseline.check(trace(*[BALANCE] * 12))
        assert verdict.messages[0] == "steps 3 -> 12, past the limit of 11"

    def test_slack_does_not_creep(self):
        baseline = locked(trace(usage=Usage(100)), match="effects")
        before = baseline.content
        baseline.update(trace(usage=Usage(200)))
        assert baseline.content == before
        remade = locked(trace(usage=Usage(200)), match="effects")
        assert judge(baseline.baseline, remade.baseline).lost == ("budget:1",)

    def test_one_cheap_run_tightens_nothing(self):
        baseline = locked(trace(usage=Usage(100)), match="effects")
        assert baseline.update(trace(usage=Usage(10))).status == "held"
        assert baseline.update(trace(usage=Usage(10)), trials=3).status == "improved"
        assert baseline.check(trace(usage=Usage(100)), trials=3).regressed

    def test_usage_that_is_no_longer_reported_is_no_saving(self):
        verdict = compare(trace(usage=Usage(100)), trace())
        assert verdict.messages == ("tokens is no longer reported, and was 100",)
        assert compare(trace(), trace(usage=Usage(100))).status == "new"


class TestRunsValuesAndMetrics:
    def test_a_further_run_is_new_and_a_lost_one_regressed(self):
        baseline = locked([trace(CHECK)])
        assert baseline.update([trace(CHECK), trace(REFUND)]).messages == (
            "run 2 is not locked yet",
        )
        assert baseline.check([trace(CHECK)]).messages == ("run 2 is gone",)

    def test_runs_go_by_task_before_position(self):
        a, b, c = trace(CHECK, task="a"), trace(REFUND, task="b"), trace(BALANCE)
        baseline = locked([a, b, c])
        assert baseline.check([c, b, a]).status == "held"
        assert baseline.check([a, replace(a, task="b"), c]).messages[0].endswith("(run b)")

    def test_runs_of_one_name_are_all_locked(self):
        runs = [trace(CHECK, task="1"), trace(REFUND, task="1"), trace(BALANCE)]
        assert locked(runs).check(runs[:2]).regressed

    @both
    def test_a_value_stays_as_it_is(self, match):
        baseline = locked(values(plan={"steps": [1, 2]}), match=match)
        assert baseline.check(values(plan={"steps": [1, 3]})).messages == ("plan: steps[1] 2 -> 3",)
        assert baseline.check(values(plan={"steps": [1, 2]}, more=1)).status == "new"
        assert baseline.check(values()).messages == ("the value plan is gone",)

    @pytest.mark.parametrize(("better", "good", "bad"), [("higher", 0.9, 0.6), ("lower", 0.2, 0.4)])
    def test_a_metric_ratchets(self, better, good, bad):
        def score(value, better=better):
            return Observation(metrics={"score": metric(value, better)})

        baseline = locked(score(0.5))
        assert baseline.update(score(good)).status == "improved"
        assert baseline.check(score(bad)).regressed
        assert baseline.check(score(good, {"higher": "lower", "lower": "higher"}[better])).regressed

    @pytest.mark.parametrize("given", [(float("nan"), "lower"), ("1", "lower"), (1, "up")])
    def test_a_metric_is_a_number_with_a_direction(self, given):
        with pytest.raises(RatchetError):
            metric(*given)


class TestUpdateAndAccept:
    def test_a_failing_test_is_not_locked(self):
        baseline = Locked()
        baseline.update(None)
        assert baseline.content is None

    def test_an_update_with_a_regression_locks_nothing_new_either(self):
        baseline = locked(values(a=1))
        before = baseline.content
        assert baseline.update(values(a=2, b=1)).regressed
        assert baseline.content == before

    def test_only_changed_locks_get_a_new_date(self, monkeypatch):
        monkeypatch.setattr("pytest_ratchet.baseline.judge.today", lambda: "2001-01-01")
        baseline = locked(values(a=1))
        monkeypatch.setattr("pytest_ratchet.baseline.judge.today", lambda: "2002-02-02")
        assert baseline.run(values(a=1), locking=True).updated() is None
        baseline.update(values(a=1, b=2))
        dates = {name: lock.since for name, lock in baseline.baseline.locks.items()}
        assert dates.pop("value:b") == "2002-02-02"
        assert set(dates.values()) == {"2001-01-01"}

    @pytest.mark.parametrize("name", ["value:a", "a"])
    def test_accepting_one_lock_keeps_the_others(self, name):
        baseline = locked(values(a=1, b=1))
        assert baseline.accept(values(a=2, b=2), only=[name]) == ("value:a",)
        assert baseline.check(values(a=2, b=2)).lost == ("value:b",)

    def test_an_accepted_write_brings_its_reads_with_it(self):
        baseline = locked(trace(REFUND), match="effects")
        baseline.accept(trace(REFUND, BALANCE, write("notify")))
        assert baseline.check(trace(REFUND, write("notify"))).lost == ("reads:1",)

    def test_accepting_gives_up_no_lock_that_held(self):
        baseline = locked(trace(refused("wipe"), CHECK, REFUND), match="effects")
        assert baseline.accept(trace(CHECK, CHECK, CHECK, CHECK, REFUND_B)) == ("writes:1",)


def test_compare_takes_messages_and_refuses_the_rest():
    messages = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "a"}]
    assert compare(messages, [messages[0], {"role": "assistant", "content": "b"}]).regressed
    for bad in (None, "trace.json", []):
        with pytest.raises(RatchetError):
            compare(bad, trace())
    with pytest.raises(RatchetError, match="not str"):
        compare("trace.json", trace())
    with pytest.raises(RatchetError, match="exact"):
        compare(trace(), trace(), "fuzzy")


def test_compare_takes_slack_and_a_traces_own_running_time():
    assert not compare(trace(usage=Usage(100)), trace(usage=Usage(150)), slack=0.5).regressed

    def logged(now):
        first = replace(write("log", at=now), started=now, duration=1)
        return trace(first, replace(write("log", at=now + 70), started=now + 60, duration=20))

    assert not compare(logged(1_800_000_000), logged(1_800_009_000)).changes


def test_a_trace_with_gaps_can_fail_but_passes_only_if_asked():
    gappy = trace(REFUND, gaps=("results",))
    assert compare(trace(CHECK, REFUND), gappy).regressed
    assert not compare(gappy, gappy, partial=True).changes
    with pytest.raises(RatchetError, match="partial=True"):
        compare(gappy, gappy)


def test_a_first_read_after_a_write_is_no_repeated_read():
    baseline = locked(trace(REFUND, BALANCE, write("notify")), match="effects")
    assert "again" not in baseline.text


def test_only_the_locks_of_a_run_say_which_run():
    old = Observation([trace(CHECK), trace()], values={"v": 1})
    verdict = locked(old).check(Observation([trace()], values={"v": 2}))
    assert verdict.messages[0].endswith("(run 1)")
    assert "v: 1 -> 2" in verdict.messages


def test_a_dropped_step_is_not_told_as_a_saving():
    verdict = compare(trace(CHECK, REFUND), trace(REFUND))
    assert verdict.messages == ("check_policy no longer runs before refund",)


def test_messages_are_safe_to_print_and_few():
    old = trace(*(write("set", n=n, text="a") for n in range(100)))
    verdict = compare(old, trace(*(write("set", n=n, text="\x1b[2J\n") for n in range(100))))
    assert all(message.isprintable() for message in verdict.messages)
    assert "and 75 more changes in steps:1" in verdict.messages
