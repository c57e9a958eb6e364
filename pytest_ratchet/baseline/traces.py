"""How traces are named, and cut into turns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from pytest_ratchet.trace.model import Step, Trace


def named(traces: Iterable[Trace], clean: Callable[[str], str]) -> Iterator[tuple[str, Trace]]:
    """Each trace under its task, or else its position among those that have none."""
    position, used = 0, Counter[str]()
    for trace in traces:
        position += not trace.task
        name = clean(trace.task) if trace.task else str(position)
        while used[name]:
            used[name] += 1
            name = f"{name}#{used[name]}"
        used[name] += 1
        yield name, trace


def turns_of(trace: Trace) -> list[list[Step]]:
    """The steps in groups that were called in parallel, in the order that the groups began."""
    turns: dict[object, list[Step]] = {}
    for position, step in enumerate(trace.steps):
        turns.setdefault((position,) if step.turn is None else step.turn, []).append(step)
    return list(turns.values())
