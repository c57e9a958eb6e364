"""A trace's steps, turn by turn."""

from pytest_ratchet.trace.model import Step, Trace


def turns_of(trace: Trace) -> list[list[Step]]:
    """The steps in groups that were called in parallel, in the order that the groups began."""
    turns: dict[object, list[Step]] = {}
    for position, step in enumerate(trace.steps):
        turns.setdefault((position,) if step.turn is None else step.turn, []).append(step)
    return list(turns.values())
