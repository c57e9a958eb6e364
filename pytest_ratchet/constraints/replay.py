"""Putting recorded runs through the same checks as live ones."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import Context, Features
from pytest_ratchet.constraints.evidence import Replay
from pytest_ratchet.constraints.failures import is_outage, was_blocked
from pytest_ratchet.constraints.past import TRANSITION, Call, Heard, Past
from pytest_ratchet.constraints.registry import Index
from pytest_ratchet.constraints.storage import log
from pytest_ratchet.store import Store, StoreError, read_run, recent_runs
from pytest_ratchet.trace import Category, Step, StepError, Trace

TRANSITION_EVENT = "RATCHET_FLOW_TRANSITION"
_GIVEN_UP = StepError(Category.STATE_CONFLICT, "the flow had to leave this stage")


def walk(trace: Trace, past: Past) -> Iterator[tuple[int | None, Call, Step]]:
    """Each step with its index, and each change of stage, while *past* is what came before it."""
    if trace.input is not None:
        past.log.append(Heard(trace.input))
    notes, moves = deque(trace.notes), deque(_transitions(trace))

    def catch_up(position: int) -> Iterator[tuple[None, Call, Step]]:
        while notes and notes[0].position <= position:
            past.log.append(Heard(notes.popleft().text))
        while moves and moves[0][0] <= position:
            _, move = moves.popleft()
            yield None, Call.of(move), move

    for _, group in groupby(enumerate(trace.steps), _turn):
        turn = list(group)
        yield from catch_up(turn[0][0])
        ran = []
        for index, step in turn:
            yield index, (call := Call.of(step)), step
            if step.attempts and not was_blocked(step):
                past.running.append(call)
                ran.append(step)
            else:
                past.add(step)
        past.running.clear()
        for step in ran:
            past.add(step)
    yield from catch_up(len(trace.steps))


def replay(
    constraints: Iterable[Constraint], traces: Iterable[Trace], features: Features
) -> dict[str, Replay]:
    """What each constraint, by id, would have done to *traces* had it been hard."""
    unique = {each.id: each for each in constraints}
    index = Index(unique.values())
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    contexts: Counter[tuple[str | None, frozenset[str]]] = Counter()
    for trace in traces:
        context, past, good = Context(trace.task, trace.input, features), Past({}), succeeded(trace)
        contexts[context.task, context.features] += good
        used, harmed = set(), set()
        for _, call, step in walk(trace, past):
            for each in index.watching(call.tool, context.task) if step.ok else ():
                if context.covers(each, call) and each.concerns(call):
                    used.add(each.id)
                    counts[each.id]["calls"] += 1
                    if each.check(call, past):
                        harmed.add(each.id)
                        counts[each.id]["wrong"] += not good
        for id in used if good else ():
            counts[id].update(used=1, harmed=id in harmed)
    return {id: Replay(_runs_of(each, contexts), **counts[id]) for id, each in unique.items()}


def succeeded(trace: Trace) -> bool:
    """Whether a run was a success. One with no label was, if it finished."""
    return trace.finished if trace.passed is None else bool(trace.passed)


def stored_runs(
    store: Store, limit: int, *, successful: bool = False
) -> Iterator[tuple[dict[str, Any], Trace]]:
    """The latest closed runs, each with its entry in the catalog. Damaged ones are left out."""
    entries = (e for e in recent_runs(store) if e["status"] in ("ended", "interrupted"))
    if successful:  # a store in which nothing succeeds must not be searched to its end
        entries = (
            e for e in islice(entries, 20 * limit) if e["finished"] and e["passed"] is not False
        )
    for entry in islice(entries, limit):
        try:
            yield entry, read_run(store, entry["run_id"]).trace
        except StoreError as error:
            log.warning("a run is left out: %s", error)


def _runs_of(constraint: Constraint, contexts: Counter[tuple[str | None, frozenset[str]]]) -> int:
    return sum(
        count
        for (task, features), count in contexts.items()
        if constraint.task in (None, task) and features.issuperset(constraint.features)
    )


def _turn(numbered: tuple[int, Step]) -> object:
    index, step = numbered
    return (index,) if step.turn is None else step.turn


def _transitions(trace: Trace) -> Iterator[tuple[int, Step]]:
    moves = [event.data for event in trace.events if event.name == TRANSITION_EVENT]
    for move, following in zip(moves, [*moves[1:], {}], strict=False):
        args = {"source": move["source"], "target": move["target"]}
        inside = trace.steps[move["position"] : following.get("position")]
        given_up = following.get("instead_of") and not any(map(is_outage, inside))
        error = _GIVEN_UP if given_up else None
        yield move["position"], Step(TRANSITION, args, error=error, stage=move["source"])
