"""Tests that pass only some of the time. The agents here are seeded simulations."""

import itertools
import math
import random

import pytest

from benchmarks.bench_trials import chance_of_failing
from pytest_ratchet.baseline.judge import judge
from pytest_ratchet.baseline.observation import Observation
from pytest_ratchet.baseline.trials import Count, demands_as_much, needed, raised, rate
from pytest_ratchet.trace import Event
from tests.baseline.helpers import Locked, locked, read, trace, write

CHECK, REFUND = read("check_policy"), write("refund", amount=10)
GOOD = trace(CHECK, REFUND)


def passing(count, of=20, body=GOOD, otherwise=None):
    return itertools.cycle([otherwise] * (of - count) + [body] * count).__next__


def lock(body, **options):
    baseline = Locked(trials=20, match="effects") if not options else Locked(**options)
    baseline.update(body)
    return baseline


@pytest.mark.parametrize("trials", [5, 10, 20, 50])
@pytest.mark.parametrize("true_rate", [0.5, 0.7, 0.9, 0.97])
def test_an_unchanged_agent_fails_under_one_check_in_a_hundred(trials, true_rate):
    assert chance_of_failing(trials, true_rate, true_rate, updates=0, histories=1000) < 0.01
    assert chance_of_failing(trials, true_rate, true_rate, updates=100, histories=150) < 0.01


@pytest.mark.parametrize("updates", [0, 30])
def test_a_fall_from_90_to_40_percent_is_caught_four_times_in_five(updates):
    assert chance_of_failing(20, 0.9, 0.4, updates=updates, histories=1000) >= 0.8


def test_a_raised_count_never_demands_less():
    for old, new in itertools.product(range(1, 21), range(21)):
        assert raised(Count(old, 20), Count(old, 40)) is None
        if stricter := raised(Count(old, 20), Count(new, 20)):
            assert new > old
            assert demands_as_much(stricter, Count(old, 20))
            assert needed(stricter, 20) <= new


def test_the_interval_and_pass_k():
    shown = rate(Count(18, 20), None, 20)
    assert (round(shown.low, 3), round(shown.high, 3), shown.note) == (0.699, 0.972, "")
    assert math.isclose(shown.pass_k(2), 18 / 20 * 17 / 19)
    assert "too few" in rate(Count(2, 3), None, 3).note


def test_a_drop_that_chance_explains_holds_and_a_larger_one_does_not():
    baseline = lock(passing(18))
    before = baseline.content
    assert baseline.update(passing(14)).status == baseline.update(passing(20)).status == "held"
    assert baseline.update(passing(8)).messages == (
        "passes 18 of 20 -> 8 of 20 trials: at least 11 of 20 have to pass",
    )
    assert baseline.content == before
    assert judge(baseline.baseline, lock(passing(14)).baseline).lost == ("passes",)
    assert baseline.accept(passing(8)) == ("passes",)
    assert not baseline.check(passing(8)).regressed


def test_a_real_rise_is_locked():
    baseline = lock(passing(8))
    assert baseline.update(passing(20)).status == "improved"
    assert baseline.check(passing(9)).regressed


def test_trials_stop_once_the_verdict_is_sure():
    baseline = lock(passing(18))
    assert baseline.run(GOOD).rate.trials == 11
    failing = baseline.run(None)
    assert (failing.rate.trials, failing.passed, failing.verdict.regressed) == (10, True, True)


def test_a_test_that_never_passes_is_neither_locked_nor_accepted():
    assert lock(None).content is None
    assert lock(passing(18)).accept(None) == ()


def test_a_test_that_never_failed_may_not_always_fail_however_few_the_trials():
    assert lock(GOOD, trials=2).check(None).regressed


def test_trials_are_no_way_to_let_a_steady_test_fail():
    baseline = locked(GOOD)
    assert baseline.update(GOOD, trials=20).status == "improved"
    assert baseline.check(passing(19), trials=20).regressed
    assert baseline.accept(passing(19), trials=20) == ("passes",)


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_a_trial_that_breaks_a_lock_counts_as_failed_and_says_why(match):
    baseline = lock(GOOD, trials=20, match=match)
    assert not baseline.check(passing(19, otherwise=trace(REFUND))).regressed
    verdict = baseline.check(passing(5, otherwise=trace(REFUND)))
    assert verdict.messages[0] == "check_policy no longer runs before refund"
    assert "reads:1" in baseline.accept(trace(REFUND))
    assert baseline.check(trace(REFUND)).status == "held"


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_a_varied_agent_is_held_to_what_its_trials_share_and_stays_steady(match):
    chance = random.Random(3)

    def agent(check=True, amount=10):
        if chance.random() < 0.1:
            return None
        looks = [read(tool) for tool in "abc" if chance.random() < 0.9]
        mail = [write("mail", to="al", text=str(chance.random()))] * (chance.random() < 0.5)
        steps = *looks, *[CHECK] * check, write("refund", amount=amount), *mail
        return Observation(
            [trace(*steps, output=chance.random())], metrics={"m": (chance.random(), "higher")}
        )

    baseline = lock(agent, trials=20, match=match)
    assert not any(baseline.update(agent).regressed for _ in range(25))
    assert baseline.check(lambda: agent(check=False)).regressed
    assert baseline.check(lambda: agent(amount=10000)).regressed


@pytest.mark.parametrize("trials", [2, 3, 20])
def test_an_argument_that_is_fresh_in_every_trial_is_left_free(trials):
    keys = itertools.count()
    baseline = locked(lambda: trace(write("pay", amount=1, key=next(keys))), trials=trials)
    assert baseline.check(trace(write("pay", amount=2, key=0))).regressed


def test_steps_that_start_to_vary_are_a_loss_of_the_file():
    steady = lock(GOOD, trials=20)
    varied = lock(passing(10, otherwise=trace(read("a"), CHECK, REFUND, output=[1])), trials=20)
    assert {"steps:1", "output:1"} <= set(judge(steady.baseline, varied.baseline).lost)
    assert not judge(varied.baseline, steady.baseline).regressed


def test_events_that_vary_are_left_free():
    baseline = lock(
        passing(10, otherwise=trace(CHECK, REFUND, events=(Event("A", {}),))), trials=20
    )
    assert baseline.check(trace(CHECK, REFUND, events=(Event("B", {}),))).status == "held"
    assert "events:1" in judge(lock(GOOD, trials=20).baseline, baseline.baseline).lost


def test_a_field_that_only_some_trials_have_may_be_missing():
    baseline = lock(
        passing(10, body=trace(output={"a": 1}), otherwise=trace(output={"a": 1, "b": 2})),
        trials=20,
    )
    assert not baseline.check(trace(output={"a": 1})).regressed
    assert baseline.check(trace(output={"a": 2})).regressed


def test_behaviour_that_always_breaks_is_caught_however_low_the_rate():
    assert lock(passing(3)).check(trace(REFUND)).lost == ("reads:1",)


def test_writes_that_some_trials_made_are_allowed_and_no_others():
    other = trace(CHECK, write("refund", amount=20))
    baseline = lock(passing(10, otherwise=other))
    assert not baseline.check(other).regressed
    assert baseline.check(trace(CHECK, write("refund", amount=10000))).regressed
    assert baseline.check(trace(CHECK, REFUND, REFUND)).regressed


def test_a_read_that_was_sometimes_made_is_locked_only_on_clear_evidence():
    nearly = lock(passing(18, otherwise=trace(REFUND)))
    assert nearly.update(GOOD).status == "held"
    seldom = lock(passing(6, otherwise=trace(REFUND)))
    assert seldom.update(GOOD).status == "improved"
    assert seldom.check(trace(REFUND)).regressed
