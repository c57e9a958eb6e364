"""The checks on one live run. The run calls these under its lock."""

from collections.abc import Callable, Iterable
from typing import Any

from pytest_ratchet.constraints.base import Constraint, ConstraintViolated
from pytest_ratchet.constraints.context import Context
from pytest_ratchet.constraints.evaluator import Evaluator
from pytest_ratchet.constraints.exploration import Explorer
from pytest_ratchet.constraints.hits import Hit, Outcome
from pytest_ratchet.constraints.kinds import Breaker
from pytest_ratchet.constraints.learner import Learner
from pytest_ratchet.constraints.learning import Lesson
from pytest_ratchet.constraints.past import (
    FINISH,
    TRANSITION,
    Block,
    Call,
    Heard,
    Past,
)
from pytest_ratchet.constraints.registry import Registry
from pytest_ratchet.constraints.replay import walk
from pytest_ratchet.trace import Step, Trace, Usage

HIT_EVENT = "RATCHET_CONSTRAINT_HIT"


class Checker(Evaluator):
    """Blocks a live run's steps, and notes what there is to learn from it."""

    def __init__(
        self,
        registry: Registry,
        context: Context,
        emit: Callable[..., object],
        learner: Learner | None,
        explorer: Explorer | None,
    ) -> None:
        super().__init__(registry, context, Past(registry.outages))
        self._emit, self._learner, self._explorer = emit, learner, explorer
        self._explored: dict[Call, list[Constraint]] = {}
        self._hits: dict[tuple[str, Outcome], tuple[Constraint, Outcome, Step]] = {}
        self._eventful = False

    @property
    def usage(self) -> Usage:
        """What the model has consumed in this run."""
        return self.past.usage

    @usage.setter
    def usage(self, usage: Usage) -> None:
        # A replay counts again from nothing, but what was spent before it stays spent.
        self.past.usage = Usage._make(map(max, usage, self.past.usage))

    def resume(self, trace: Trace) -> None:
        """Take in what earlier workers did in this run."""
        self.past = Past({})  # outages that are long over must not reach the live breakers
        for _ in walk(trace, self.past):
            pass
        self.past.outages, self.past.usage = self._registry.outages, trace.usage

    def note(self, content: Any) -> None:
        """Take in the input, or a later user message."""
        self.past.log.append(Heard(content))

    def impose(self, constraints: Iterable[Constraint]) -> None:
        """Add constraints for the rest of this run."""
        self.imposed.extend(constraints)
        self._eventful = True

    def holds(self, constraint: Constraint) -> bool:
        """Whether an equal constraint is hard in this run already."""
        found = self.constraints_on(constraint.watches)
        return any(each.id == constraint.id and each.status == "hard" for each in found)

    def is_loaded(self, tool: str) -> bool:
        """Whether :meth:`before` can answer for *tool* without reading the store."""
        return (tool, self._context.task) in self._registry.cache

    def before(self, call: Call, idempotent: bool) -> None:
        """Check a call. Unless its ``block`` is set, it counts as running until :meth:`after`."""
        past = self.past
        # The usual call is under no rule but the one against loops, and repeats nothing.
        usual = (
            (call.tool, self._context.task) in self._registry.free
            and not (self.imposed or self._exclusive)
            and not (past.log and type(last := past.log[-1]) is Step and last.args == call.args)
        )
        if usual or not (fired := self.fired(call)) or not self._blocks(call, fired, idempotent):
            past.running.append(call)

    def after(self, step: Step, call: Call | None = None) -> None:
        """Take in a new step. *call* is None if the step failed before it was checked."""
        past = self.past
        past.add(step)
        if step.error and step.attempts:
            self._eventful = True
        if call is not None and call in past.running:
            past.running.remove(call)
            if self._explored:
                self._settle(self._explored.pop(call, []), step)

    def abandon(self, call: Call) -> None:
        """Stop counting *call* as running."""
        if call in self.past.running:
            self.past.running.remove(call)

    def transition(self, source: str, target: str) -> str | None:
        """Why a flow may not change stage like this, if it may not."""
        return self._verdict(Call(TRANSITION, {"source": source, "target": target}, stage=source))

    def finish(self, output: Any, *, stage: str | None = None) -> None:
        """Raise ``ConstraintViolated`` if the run may not finish with *output*."""
        if problem := self._verdict(Call(FINISH, {"output": output}, stage=stage)):
            raise ConstraintViolated(problem)

    def leave(self, *, stage: str | None = None) -> list[str]:
        """The obligations that are unmet in a run which ends without finishing."""
        fired = self.fired(Call(FINISH, {}, stage=stage))
        return [each.rule for each, _ in fired if each.status == "hard"]

    def close(self, get_trace: Callable[[], Trace], hurried: Callable[[], bool]) -> None:
        """Have the run learned from, if anything went wrong in it. This never raises.

        *hurried* says whether this thread runs an event loop, and so may not wait at all.
        """
        self._emit = _unheard  # the run's own method would leave both to the cycle collector
        if self._learner and (self._eventful or self._hits):

            def lesson() -> Lesson:
                trace = get_trace()
                return Lesson(trace, [Hit(*hit, trace) for hit in self._hits.values()])

            self._learner.later(lesson, linger=not hurried())

    def _verdict(self, call: Call) -> str | None:
        if fired := self.fired(call):
            self._blocks(call, fired, False)
        return call.block and call.block.message

    def _blocks(self, call: Call, fired: list[tuple[Constraint, str]], idempotent: bool) -> bool:
        hard = [
            (each, advice)
            for each, advice in fired
            if each.status == "hard"
            and not (each.learned and (each.id, Outcome.WORKED) in self._hits)
        ]
        explorer = self._explorer if hard and all(each.learned for each, _ in hard) else None
        if explorer and explorer.lets_past(call, idempotent=idempotent):
            self._explored[call] = [each for each, _ in hard]
            self._report(call, hard, "explored")
        elif hard:
            unavailable = all(isinstance(each, Breaker) for each, _ in hard)
            call.block = Block(_message(*hard[0]), unavailable)
            blocked = Step(call.tool, effect=call.effect)
            self._hit((each for each, _ in hard if each.learned), Outcome.BLOCKED, blocked)
            self._report(call, hard, "blocked")
        elif not self._registry.test:  # events are locked, and what is soft must not fail a test
            self._report(call, fired, "warned")
        return call.block is not None

    def _settle(self, explored: list[Constraint], step: Step) -> None:
        if step.ok:
            self._hit(explored, Outcome.WORKED, step)
        else:
            self._hit((each for each in explored if each.explains(step)), Outcome.FAILED, step)

    def _hit(self, constraints: Iterable[Constraint], outcome: Outcome, step: Step) -> None:
        self._hits |= {(each.id, outcome): (each, outcome, step) for each in constraints}

    def _report(self, call: Call, fired: list[tuple[Constraint, str]], outcome: str) -> None:
        first = fired[0][0]
        data = {"tool": call.tool, "id": first.id, "kind": first.kind, "rule": str(first)}
        quota = {"exploration": self._explorer.quota} if self._explorer and first.learned else {}
        self._emit(HIT_EVENT, **data, learned=first.learned, outcome=outcome, **quota)


def _unheard(name: str, /, **data: object) -> None:
    pass


def _message(constraint: Constraint, advice: str) -> str:
    reason = f" {constraint.reason.rstrip('.')}." if constraint.reason else ""
    return f"Blocked: {constraint.rule}.{reason} {advice}"
