"""What makes the comparison a ratchet, on generated runs."""

import itertools
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_ratchet.baseline.judge import judge, weakens
from pytest_ratchet.trace import Usage
from tests.baseline.helpers import Locked, locked, read, refused, trace, write

IDS = st.sampled_from("AB")
WRITES = st.builds(write, st.sampled_from(["pay", "mail"]), id=IDS)
OTHERS = st.one_of(
    st.builds(read, st.sampled_from(["get", "check"]), id=IDS),
    st.builds(refused, st.just("get"), effect=st.just("read"), id=IDS),
)
OPTIONS = st.fixed_dictionaries(
    {"match": st.sampled_from(["effects", "effects", "exact"])},
    optional={"ignore": st.just(["pay.args.id"])},
)


@st.composite
def variants(draw):
    """Runs with the same writes, so that many of them hold against one another."""
    writes = draw(st.lists(WRITES, max_size=3))
    made = []
    for _ in range(4):
        steps = draw(st.permutations(writes + draw(st.lists(OTHERS, max_size=4))))
        turns = itertools.accumulate(draw(st.sampled_from([1, 1, 0])) for _ in steps)
        steps = (replace(step, turn=turn) for step, turn in zip(steps, turns, strict=True))
        made.append((trace(*steps, usage=Usage(draw(st.integers(1, 3)))), draw(OPTIONS)))
    return made


@settings(max_examples=100)
@given(variants())
def test_no_chain_of_updates_is_a_loss_or_lets_a_regression_back(runs):
    baseline, history, failed = Locked(), [], []
    for run, options in runs:
        if baseline.update(run, **options).regressed:
            failed.append((run, options))
        else:
            assert not baseline.check(run, **options).regressed
        history.append(baseline.baseline)
        assert all(baseline.check(run, **options).regressed for run, options in failed)
    for old, new in itertools.combinations(history, 2):
        assert not judge(old, new).regressed
        assert not any(weakens(name, lock, new.locks.get(name)) for name, lock in old.locks.items())


@settings(max_examples=100)
@given(variants())
def test_a_file_that_the_gate_lets_in_fails_all_that_the_old_one_did(runs):
    baselines = [locked(run, **options) for run, options in runs]
    for old, new in itertools.permutations(baselines, 2):
        if not judge(old.baseline, new.baseline).regressed:
            for run, _ in runs:
                if old.check(run, **new.options).regressed:
                    assert new.check(run).regressed


@given(variants())
def test_whatever_is_accepted_holds(runs):
    baseline = Locked()
    baseline.update(runs[0][0], **runs[0][1])
    for run, options in runs:
        baseline.accept(run, **options)
        assert not baseline.check(run, **options).regressed
