"""Verdicts on real GPT-4o runs from tau-bench."""

from dataclasses import replace

import pytest

from benchmarks.bench_verdicts import ours, score, tau_bench
from pytest_ratchet import compare
from tests.baseline.helpers import locked


@pytest.fixture(scope="module")
def runs(shared_data):
    return tau_bench(shared_data)


def test_effects_catch_most_failures_with_few_false_alarms(runs):
    counts = score(runs, ours)
    assert (counts["good"], counts["bad"]) == (164, 88)
    assert counts["false alarms"] <= 12
    assert counts["caught"] >= 82


@pytest.mark.parametrize("match", ["exact", "effects"])
def test_every_run_locks_and_holds_with_nothing_masked(runs, match):
    for run in runs:
        text = locked(run["trace"], match=match).text
        assert not [mask for mask in ("<now>", "<varies", "<secret>") if mask in text]


def test_any_step_that_is_left_out_is_noticed(runs):
    for run in runs[::10]:
        steps = run["trace"].steps
        for n, step in enumerate(steps):
            shorter = replace(run["trace"], steps=steps[:n] + steps[n + 1 :])
            assert compare(run["trace"], shorter).regressed
            assert compare(run["trace"], shorter, "effects").regressed or not step.wrote
