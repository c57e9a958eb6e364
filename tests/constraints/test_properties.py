from hypothesis import given
from hypothesis import strategies as st

from pytest_ratchet import Harness, Tool, ToolError
from pytest_ratchet.constraints import (
    Budget,
    Format,
    Grounded,
    Limit,
    NoLoop,
    NoRepeat,
    NotAfter,
    Requires,
)
from pytest_ratchet.trace import Category, Step, StepError
from tests.constraints.helpers import constraints, trace

RULES = [
    Budget(steps=8),
    Format("a", "id", "x[12]"),
    Grounded("b", "id"),
    Limit("b", 2),
    NoLoop(times=2, pause=3_600),
    NoRepeat(strict=True),
    NotAfter("b", "c", "id"),
    Requires("c", "a", "id"),
]
calls = st.tuples(
    st.sampled_from("abc"), st.fixed_dictionaries({"id": st.sampled_from(["x1", "x2", "x3"])})
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=5,
)
errors = st.none() | st.builds(StepError, st.sampled_from(Category), st.text())
steps = st.builds(
    Step, st.sampled_from("abc"), st.fixed_dictionaries({"id": values}), values, errors
)


def body(id):
    if id == "x2":
        raise ToolError("No.")
    return id


@given(
    st.sets(st.sampled_from(RULES)),
    st.lists(st.lists(calls, min_size=1, max_size=3) | st.just("x2"), max_size=8),
)
def test_blocks_names_the_very_steps_that_were_blocked_live(rules, turns):
    tools = [Tool.from_schema(name, {"type": "object"}, body, effect="read") for name in "abc"]
    harness = Harness(tools, store=":memory:", constraints=rules, learning=False)
    with harness.run(input="x1") as run:
        for turn in turns:
            run.note(turn) if isinstance(turn, str) else run.call_many(turn)
    live = [
        n for n, step in enumerate(run.steps) if step.error and step.error.category == "blocked"
    ]
    assert harness.constraints.blocks(run.trace) == live


@given(st.lists(steps | st.text(), max_size=6), values)
def test_no_trace_breaks_learning_and_what_worked_is_never_learned_against(items, input):
    odd = trace(*items, input=input)
    assert set(constraints(*RULES).blocks(odd)) <= set(range(len(odd.steps)))
    found = constraints(NoLoop(times=99))
    found.learn([odd] * 20)
    assert not any(odd.steps[index].ok for index in found.blocks(odd))
