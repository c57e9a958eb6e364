import dataclasses

import pytest

from pytest_ratchet.constraints import (
    Breaker,
    Budget,
    FollowedBy,
    Format,
    Grounded,
    InvalidConstraint,
    Limit,
    NoLoop,
    NoRepeat,
    NotAfter,
    OutputFormat,
    Requires,
)
from pytest_ratchet.trace import Category, StepError
from tests.constraints.helpers import blocked, constraints, failed, ok, read, trace

IN_DOUBT = StepError(Category.IN_DOUBT, "cut off", may_have_happened=True)
TIMEOUT = StepError(Category.TIMEOUT, "slow", transient=True)
BLOCKED = StepError(Category.BLOCKED, "Blocked")


def at(seconds, step):
    return dataclasses.replace(step, started=1_000.0 + seconds)


def test_requires_needs_a_success_on_the_same_subject_in_an_earlier_turn():
    rule = Requires("refund", "check", same="order")
    assert blocked(rule, ok("refund", order=1)) == [0]
    assert blocked(rule, failed("check", order=1), ok("refund", order=1)) == [1]
    assert blocked(
        rule, read("check", order=1), ok("refund", order="1"), ok("refund", order=2)
    ) == [2]
    assert blocked(rule, read("check", order=1, turn=1), ok("refund", order=1, turn=1)) == [1]


def test_a_fallback_stands_for_the_tool_that_is_required():
    cached = dataclasses.replace(read("cache"), fallback_for="check")
    assert blocked(Requires("refund", "check"), cached, ok("refund")) == []


def test_not_after_counts_a_write_in_doubt_but_not_a_refused_one():
    rule = NotAfter("ship", "cancel", same="order")
    assert blocked(rule, ok("cancel", order=1), ok("ship", order=2), ok("ship", order=1)) == [2]
    assert blocked(rule, failed("cancel", IN_DOUBT, order=1), ok("ship", order=1)) == [1]
    assert blocked(rule, failed("cancel", order=1), ok("ship", order=1)) == []
    assert blocked(rule, ok("ship", order=1), ok("cancel", order=1)) == []


@pytest.mark.parametrize("names", [("ship", "cancel"), ("cancel", "ship")])
def test_not_after_keeps_the_two_tools_out_of_one_parallel_turn(names):
    assert blocked(NotAfter("ship", "cancel"), *(ok(name, turn=1) for name in names)) == [1]


def test_limit_counts_what_took_effect_or_may_have():
    steps = failed("pay", n=0), failed("pay", IN_DOUBT, n=1), ok("pay", n=2), ok("pay", n=3)
    assert blocked(Limit("pay", calls=2), *steps) == [3]


def test_limit_on_a_sum_is_exact_and_cannot_be_dodged():
    rule = Limit("pay", total=0.3, of="lines.amount")

    def pay(*amounts):
        return ok("pay", lines=[{"amount": amount} for amount in amounts])

    assert blocked(rule, pay(0.1), pay("0.1", 0.1), pay(0.01)) == [2]
    for dodge in (pay(-5, 5), pay("lots"), pay("NaN"), pay(), pay(True)):
        assert blocked(rule, dodge) == [0]


def test_budget_counts_every_step():
    assert blocked(Budget(steps=2), failed("a"), read("b"), read("c")) == [2]


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("order AB-123, please", "AB-123"),
        ("order ab 123", "AB123"),
        ("order W123.", "#W123"),
        ("call (555) 123-4567", "5551234567"),
        ("send $1,250.00", 1250),
        ("send 12.50", 12.5),
        ("on May 20th", "2024-05-20"),
        ("on 20 May 2024", "2024-05-20"),
        ("2024年5月20日出发", "2024-05-20"),
        ("on 05/20/2024", "2024-05-20"),
        ("订单号A123退款", "A123"),
        ("去北京", "北京"),
        ("to New  York", "new york"),
        ("write to Ann@Example.com.", "ann@example.com"),
        ({"order": {"id": 7}}, "7"),
    ],
)
def test_a_respelled_value_is_grounded(said, value):
    assert blocked(Grounded("act", "x"), ok("act", x=value), input=said) == []


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("order A123", "A12"),
        ("my credit card ending in 7334", "credit_card_7334"),
        ("send 12.50", 1250),
        ("send 100", 10),
        ("on May 20th", "2024-05-02"),
        ("on May 20, 2023", "2024-05-20"),
        ("write to ann@example.co.uk", "ann@example.co"),
        ("write to a.nn@example.com", "ann@example.com"),
        ("order A1", ["A1", "A2"]),
    ],
)
def test_an_invented_value_is_not(said, value):
    assert blocked(Grounded("act", "x"), ok("act", x=value), input=said) == [0]


def test_results_and_later_messages_ground_a_value_from_then_on():
    rule, act = Grounded("act", "x"), ok("act", x="K9")
    assert blocked(rule, act, read("find", {"K9": {}}), act) == [0]
    assert blocked(rule, act, "It is K9", act) == [0]


def test_an_error_vouches_for_what_it_offers_and_not_for_what_it_echoes():
    guess = failed("find", "Error: K8 not found. Did you mean K9?", x="K8")
    assert blocked(Grounded("act", "x"), guess, ok("act", x="K8"), ok("act", x="K9")) == [1]


def test_format_checks_each_value_in_full():
    steps = ok("get", ids=["A1"]), ok("get", ids=["A1", "A2x"]), ok("get")
    assert blocked(Format("get", "ids", r"A\d"), *steps) == [1]


PAY = failed("pay", card="c1")


def test_an_unchanged_repeat_is_blocked_across_reads_that_tell_nothing_new():
    assert blocked(
        NoRepeat(), read("me"), PAY, read("think", ""), read("me"), PAY, failed("pay", card="c2")
    ) == [4]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "before",
    [
        [PAY, ok("top_up")],
        [read("balance", 0), PAY, read("balance", 50)],
        [PAY, "I have topped it up, try again"],
        [failed("pay", TIMEOUT, card="c1")],
        [failed("pay", "Error: 503 Service Unavailable", card="c1")],
        [failed("pay", "Error: the invoice is not ready", card="c1")],
        [failed("pay", BLOCKED, card="c1")],
    ],
)
def test_a_retry_is_free_once_something_may_have_changed(before, strict):
    assert blocked(NoRepeat(strict=strict), *before, ok("pay", card="c1")) == []


def test_a_retry_is_free_after_a_minute():
    assert blocked(NoRepeat(), at(0, PAY), at(30, PAY), at(100, PAY)) == [1]


@pytest.mark.parametrize("news", ["What is that?", read("verify")])
def test_after_news_only_the_strict_form_blocks_and_only_once(news):
    steps = PAY, news, (held := failed("pay", BLOCKED, card="c1")), ok("pay", card="c1")
    assert blocked(NoRepeat(), *steps) == []
    assert blocked(NoRepeat(strict=True), *steps) == [trace(*steps).steps.index(held)]


@pytest.mark.parametrize(
    ("items", "expected"),
    [(["A1", "C3"], [1]), (["A1"], [1]), (["B2"], []), (["A1", "B2", "C3"], [1])],
)
def test_the_strict_form_blocks_keeping_the_item_that_the_error_named(items, expected):
    first = failed("order", "Error: A1 is sold out", items=["A1", "B2"])
    assert blocked(NoRepeat(strict=True), first, ok("order", items=items)) == expected


def test_every_harness_blocks_the_sixth_identical_call_with_one_result():
    assert constraints().blocks(trace(*[read("shelf", n=7)] * 7)) == [5, 6]


@pytest.mark.parametrize(
    "steps",
    [
        [read("status", n) for n in range(20)],
        [read("status"), read("wait")] * 20,
        [read("status"), "And now?"] * 20,
        [at(11 * n, read("status")) for n in range(20)],
        [failed("status", TIMEOUT)] * 20,
        [read("status", job=1), read("status", job=True)] * 10,
    ],
)
def test_polling_is_no_loop(steps):
    assert constraints().blocks(trace(*steps)) == []


def test_a_declared_loop_guard_replaces_the_default_for_its_tool_alone():
    steps = [read("status")] * 10 + [read("shelf")] * 6
    assert blocked(NoLoop("status", times=50), *steps) == [15]


def test_a_breaker_opens_lets_one_probe_through_and_closes():
    down, up = failed("api", TIMEOUT), ok("api")
    held = failed("api", BLOCKED)
    steps = (
        at(0, down),
        at(1, down),
        at(2, held),
        at(40, down),
        at(41, held),
        at(80, up),
        at(81, up),
    )
    assert blocked(Breaker("api", failures=2, cooldown=30), *steps) == [2, 4]


def test_a_constraint_applies_only_in_its_context():
    rule = Limit("pay", 0, task="t", stage="s", version="2", features=["vip"])
    where = {"task": "t", "input": {"vip": 1, "other": 2}}
    assert blocked(rule, ok("pay", stage="s", version="2"), **where) == [0]
    assert blocked(rule, ok("pay", stage="x", version="2"), ok("pay", stage="s"), **where) == []
    for elsewhere in ({"task": "u"}, {"input": {"other": 2}}):
        assert blocked(rule, ok("pay", stage="s", version="2"), **where | elsewhere) == []


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Limit("pay"), "give calls"),
        (lambda: Limit("pay", calls=-1), "calls"),
        (lambda: Limit("pay", calls=True), "calls"),
        (lambda: Limit("pay", total=5), "total and of"),
        (lambda: Limit("pay", call=1), "call"),
        (lambda: Budget(), "steps, tokens or cost"),
        (lambda: Requires("a", "a"), "never run"),
        (lambda: Requires("a"), "first"),
        (lambda: FollowedBy("a", "a"), "finish"),
        (lambda: Format("a", "b", "("), "regular expression"),
        (lambda: OutputFormat({"type": "thing"}), "not a JSON Schema at type"),
        (lambda: constraints(42), "int"),
    ],
)
def test_a_mistaken_constraint_is_refused_by_name(make, words):
    with pytest.raises(InvalidConstraint, match=words):
        make()


def test_the_structural_hash_is_fixed_and_ignores_what_does_not_change_the_rule():
    one = Requires("refund", "check", same=["a", "b"])
    assert one.id == Requires("refund", "check", same=("b", "a"), priority=3, reason="law").id
    assert one.id != one.but(task="t").id
    assert one.id == "99f60fd100a7"
