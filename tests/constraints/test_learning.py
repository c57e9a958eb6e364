import json
import random
import time
from dataclasses import replace

import pytest

from benchmarks.bench_constraints import cross_validate, tau_bench
from pytest_ratchet import RatchetError
from pytest_ratchet.constraints import (
    ConstraintWarning,
    FollowedBy,
    Format,
    Grounded,
    Learning,
    Limit,
    NotAfter,
    Requires,
)
from pytest_ratchet.constraints.evidence import Evidence
from pytest_ratchet.constraints.file import to_data
from pytest_ratchet.constraints.hits import Hit, Outcome, tally
from pytest_ratchet.trace import Category, StepError
from tests.constraints.helpers import (
    careful,
    constraints,
    failed,
    hasty,
    ok,
    read,
    trace,
    with_status,
)

RULE = Requires("refund", "check")
DAY = 86_400


def learned(*traces, **options):
    found = constraints(**options)
    found.learn(traces)
    return found


def stops(found, **where):
    return found.blocks(hasty(1, **where)[0]) == [0]


def status(found, rule=RULE):
    return next(each.status for each in found if each.id == rule.id)


@pytest.fixture
def days_pass(monkeypatch):
    start = time.time()
    return lambda days: monkeypatch.setattr(time, "time", lambda: start + days * DAY)


def test_a_constraint_starts_soft_and_hardens_at_three_hits():
    found = learned(*careful(), *hasty(2))
    assert status(found) == "soft"
    assert not stops(found)
    found.learn(hasty(1))
    assert stops(found)
    assert found.blocks(careful(1)[0]) == []


def test_too_little_evidence_keeps_it_soft_until_more_comes():
    found = learned(*careful(5), *hasty(9), *careful(30, finished=False))
    assert status(found) == "soft"
    found.learn(careful(15))
    assert status(found) == "hard"


@pytest.mark.parametrize(("harmed", "expected"), [(9, "hard"), (10, "soft")])
def test_replay_must_harm_under_one_percent(harmed, expected):
    bold = [trace(ok("refund", amount=5))] * harmed
    assert status(learned(*hasty(), *bold, *careful(1000 - harmed))) == expected


def test_replay_looks_at_the_last_thousand_successful_runs():
    bold = [trace(ok("refund", amount=5))] * 50
    assert status(learned(*bold, *hasty(), *careful(1000))) == "hard"


def test_runs_that_never_use_the_tool_do_not_water_harm_down():
    others = [trace(read("weather"))] * 900
    assert status(learned(*others, trace(ok("refund", amount=5)), *careful(), *hasty())) == "soft"


def test_new_evidence_of_harm_softens_a_hard_constraint():
    found = learned(*careful(), *hasty())
    found.learn([trace(ok("refund", amount=5))])
    assert not stops(found)


def test_one_run_counts_once():
    refused = failed("refund", amount=5), failed("refund", amount=6), failed("refund", amount=7)
    found = learned(*careful())
    for _ in range(3):
        found.learn([trace(*refused, run_id="same")])
    assert status(found) == "soft"


@pytest.mark.parametrize(
    "error",
    [
        StepError(Category.TIMEOUT, "slow"),
        StepError(Category.RATE_LIMIT, "429"),
        StepError(Category.TOOL_INTERNAL, "oops", transient=True),
        StepError(Category.TOOL_INTERNAL, "Error: connection refused"),
        StepError(Category.IN_DOUBT, "cut off", may_have_happened=True),
    ],
)
def test_an_outage_bans_nothing(error):
    down = [failed("refund", error, amount=5)] * 4
    found = learned(*careful(), *[trace(*down, passed=False)] * 20)
    assert {each.kind for each in found if each.learned} <= {"breaker"}
    assert found.blocks(trace(*down, ok("refund", amount=5))) == []


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (
            "not_after",
            [ok("cancel", order="A1"), ok("ship", order="B2")],
            [ok("cancel", order="A1"), failed("ship", order="A1")],
        ),
        ("not_after", [read("get"), ok("logout")], [ok("logout"), failed("get", effect="read")]),
        (
            "requires",
            [read("get", order="A1"), ok("ship", order="A1")],
            [read("get", order="B2"), failed("ship", order="A1")],
        ),
        (
            "limit",
            [read("find", q="a"), read("find", q="b")],
            [read("find", q="a"), read("find", q="b"), failed("find", q="c")],
        ),
        ("format", [ok("book", day="2024-05-20")], [failed("book", day="05/20/2024")]),
        (
            "grounded",
            [read("me", "card_1"), ok("pay", card="card_1")],
            [read("me", "card_1"), failed("pay", card="card_2")],
        ),
        ("no_repeat", [ok("pay", amount=1)], [failed("pay", amount=2), failed("pay", amount=2)]),
    ],
)
def test_each_class_of_failure_teaches_its_kind(kind, good, bad):
    found = learned(*[trace(*good)] * 30, *[trace(*bad, passed=False)] * 3)
    assert {each.kind for each in with_status(found, "hard")} == {kind}
    assert found.blocks(trace(*bad)) == [len(bad) - 1]
    assert found.blocks(trace(*good)) == []


def test_an_argument_that_is_worked_out_is_never_required_to_be_grounded():
    good = trace(read("price", 40), ok("pay", amount=40, day="2024-05-20"), input="On 2024-05-20")
    bad = trace(read("price", 40), failed("pay", amount=80, day="2024-05-21"), passed=False)
    assert not with_status(learned(*[good] * 30, *[bad] * 5), "hard")


NAMES = [first + second for first in "abcdef" for second in "uvwxy"]


@pytest.mark.parametrize(
    ("argument", "values", "invented", "blocked"),
    [
        ("path", [f"src/{name}.py" for name in NAMES], "src/main.py", [1]),
        ("code", [name.upper() * 3 for name in NAMES], "QQQQQQ", [1]),
        ("issue_number", range(500, 530), 1, [1]),
        ("size", ["small", "medium", "large"] * 10, "huge", []),
        ("amount", [f"{n}.50" for n in range(30)], "99.50", []),
    ],
)
def test_a_name_of_any_form_must_be_grounded_but_no_option_or_amount(
    argument, values, invented, blocked
):
    good = [trace(read("list", value), ok("use", **{argument: value})) for value in values]
    bad = trace(read("list", values[0]), failed("use", **{argument: invented}), passed=False)
    assert learned(*good, *[bad] * 3).blocks(bad) == blocked


def test_calls_without_an_argument_are_no_evidence_about_it():
    plain, once = trace(ok("pay")), trace(ok("pay", coupon="C1"), input="C1")
    bad = trace(failed("pay", coupon="C2"), passed=False)
    found = learned(once, *[plain] * 30, once, *[bad] * 3)
    assert status(found, Grounded("pay", "coupon")) == "soft"


def test_an_id_that_the_model_completes_with_its_prefix_is_not_blocked():
    good = trace(ok("get", order="#W12345"), input="#W12345")
    found = learned(*[good] * 30, *[trace(failed("get", order="#W00000"), passed=False)] * 3)
    assert found.blocks(replace(good, input="It is 12345")) == []
    assert found.blocks(replace(good, input="It is #X12345")) == [0]


def test_a_rule_that_misses_most_cases_of_its_error_is_a_coincidence():
    short = failed("book", "Error: paid 5 too little", user="u1")
    after_gift = trace(ok("gift", user="u1"), short, passed=False)
    others = [trace(ok("book", user="u1"))] * 30 + [trace(short, passed=False)] * 20
    assert learned(*others, *[after_gift] * 4).blocks(after_gift) == []


def test_a_run_that_does_not_report_what_the_user_said_is_not_held_to_it():
    good, bad = (
        trace(ok("pay", card="c_1"), input="c_1"),
        trace(failed("pay", card="c_2"), passed=False),
    )
    found = learned(*[good] * 30, *[bad] * 3)
    assert found.blocks(bad) == [0]
    assert found.blocks(replace(bad, input=None)) == []


@pytest.mark.parametrize(
    ("here", "there"),
    [
        ({"task": "refunds"}, {"task": "billing"}),
        ({"version": "1"}, {"version": "2"}),
        ({"stage": "pay"}, {"stage": "fix"}),
        ({"input": {"order": 1}}, {"input": {"invoice": 1}}),
    ],
)
def test_a_constraint_is_as_narrow_as_its_evidence(here, there):
    found = learned(*careful(**here), *careful(**there), *hasty(5, **here))
    assert stops(found, **here)
    assert not stops(found, **there)


def test_it_widens_when_its_evidence_does_and_is_replayed_again():
    found = learned(*careful(stage="pay"), *hasty(stage="pay"))
    found.learn(hasty(1, stage="fix"))
    assert stops(found, stage="other")
    found = learned(
        *careful(stage="pay"), trace(ok("refund", stage="free", amount=5)), *hasty(stage="pay")
    )
    assert stops(found, stage="pay")
    found.learn(hasty(1, stage="fix"))
    assert not stops(found, stage="free")


def test_two_tasks_make_a_rule_for_every_task():
    found = learned(*careful(), *hasty(4, task="a"))
    assert not stops(found, task="new")
    found.learn(hasty(1, task="c"))
    assert stops(found, task="new")


def test_the_user_chooses_the_features_of_an_input():
    options = Learning(features=lambda text: ["long"] if len(text) > 5 else ["short"])
    found = learned(*careful(input="Hi"), *hasty(input="Hey"), learning=options)
    assert stops(found, input="Yo")
    assert not stops(found, input="Good morning")


def test_equal_constraints_merge_across_processes(tmp_path):
    for _ in range(3):
        found = learned(*careful(), *hasty(1), store=tmp_path / "store.db")
    assert [(each.id, each.evidence.hits) for each in found if each.learned] == [(RULE.id, 3)]


def test_a_hit_is_not_lost_when_a_process_with_an_earlier_clock_writes_later():
    def hit(stored, now, seen=None):
        return tally([Hit(seen or stored, Outcome.FAILED, failed("refund"), trace())], now, stored)

    seen = hit(RULE.but(evidence=Evidence()), 11)
    assert hit(hit(seen, 10), 12, seen).evidence.hits == 3


def test_a_learned_format_gives_way_on_a_value_that_the_user_has_confirmed():
    rule = Format("ship", "order", "A-[0-9]+")
    held = failed("ship", StepError(Category.BLOCKED, "Blocked"), order="EU-1")
    run = trace(held, "Yes.", ok("ship", order="EU-1"), ok("ship", order="EU-2"))
    assert constraints(hard(rule, 1)).blocks(run) == [0, 2]
    assert constraints(rule).blocks(run) == [0, 1, 2]


def test_a_block_on_a_write_turns_soft_after_30_days_and_must_earn_its_place_anew(days_pass):
    found = learned(*careful(), *hasty())
    days_pass(29)
    assert stops(found)
    days_pass(31)
    assert not stops(found)
    found.learn(hasty(2))
    assert not stops(found)
    found.learn(hasty(1))
    assert stops(found)


def test_a_soft_constraint_is_archived_after_30_days_and_a_declared_one_never(days_pass):
    found = learned(*careful(), *hasty(2))
    found.keep(declared := Limit("pay", 1))
    days_pass(31)
    assert (status(found), status(found, declared)) == ("archived", "hard")
    found.learn(hasty(1))
    assert status(found) == "soft"


def test_pin_makes_it_declared_and_drop_keeps_it_from_coming_back(days_pass):
    found = learned(*careful(), *hasty())
    found.drop(*with_status(found, "hard"))
    found.learn(hasty(5))
    assert not stops(found)
    found = learned(*careful(), *hasty())
    found.pin(*with_status(found, "hard"))
    days_pass(400)
    found.learn([trace(ok("refund", amount=5))] * 50)
    assert stops(found)


def hard(rule, created):
    return rule.but(evidence=Evidence("hard", created=created, updated=time.time()))


@pytest.mark.filterwarnings("ignore::pytest_ratchet.constraints.ConstraintWarning")
@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("rival", [NotAfter("refund", "check"), Requires("check", "refund")])
@pytest.mark.parametrize("winner", [RULE, hard(RULE, 1)])
def test_a_contradiction_softens_the_newer_whatever_the_load_order(winner, rival, flip):
    found = constraints(*[winner, hard(rival, 2)][::flip])
    assert [(each.winner.id, each.loser.id) for each in found.contradictions()] == [
        (RULE.id, rival.id)
    ]
    assert (status(found), status(found, rival)) == ("hard", "soft")
    assert found.blocks(careful(1)[0]) == []
    assert stops(found)


def test_a_learned_constraint_cannot_need_a_tool_that_is_declared_off_limits():
    with pytest.warns(ConstraintWarning, match="softened"):
        assert not stops(constraints(hard(RULE, 1), Limit("check", 0)))


def test_declared_constraints_that_contradict_are_flagged_and_both_stay():
    with pytest.warns(ConstraintWarning, match="both stay in force"):
        found = constraints(FollowedBy("a", "b"), NotAfter("b", "a"))
    assert {each.status for each in found} == {"hard"}


def test_priority_then_recency_orders_constraints_whatever_the_load_order():
    rules = [
        Limit("a", 1, priority=1),
        hard(Limit("a", 2), 9),
        hard(Limit("a", 3), 5),
        Limit("a", 4, priority=-1),
    ]
    for seed in range(5):
        shuffled = random.Random(seed).sample(rules, len(rules))
        assert [each.calls for each in constraints(*shuffled) if each.kind == "limit"] == [
            1,
            2,
            3,
            4,
        ]


def test_nothing_learned_holds_a_value_a_message_or_a_secret(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "hunter2hunter2")
    said = {"input": "I am zebra_77", "run_id": None}
    good = trace(ok("pay", user="zebra_77"), **said)
    bad = trace(*[failed("pay", "Error: okapi", user="okapi-5")] * 2, passed=False, **said)
    secret = replace(bad, task="hunter2hunter2", run_id="zebra@example.com")
    text = json.dumps([to_data(each) for each in learned(*[good] * 30, *[bad] * 3, secret)])
    assert '"hard"' in text
    assert not any(word in text for word in ("zebra", "okapi", "hunter2"))


def test_learning_takes_only_traces():
    with pytest.raises(RatchetError, match="from_messages"):
        constraints().learn([[{"role": "user", "content": "Hi"}]])


@pytest.mark.parametrize("fold_of", [lambda task: task % 4, lambda task: task * 4 // 50])
def test_on_tau_bench_failing_calls_are_blocked_and_working_calls_are_not(shared_data, fold_of):
    result = cross_validate(tau_bench(shared_data), fold_of)
    assert result.failing == 73
    assert result.stopped >= 28
    assert result.harmed == 0
