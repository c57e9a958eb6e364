"""One run's way through a flow. Its events are its only record, so it resumes from them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from pytest_ratchet.constraints import Constraint, NoRepeat, NoTransition
from pytest_ratchet.constraints.failures import is_refusal
from pytest_ratchet.constraints.file import from_data, to_data
from pytest_ratchet.constraints.replay import TRANSITION_EVENT
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.problems import listed, short
from pytest_ratchet.harness.flows.stages import Stage
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.run import Run
from pytest_ratchet.trace import Step

RECOVERY_EVENT = "RATCHET_FLOW_RECOVERY"
ESCALATION_EVENT = "RATCHET_FLOW_ESCALATION"
_LAST_GOOD = "flow: last good state"


class Move(NamedTuple):
    """The answer to a request to change stage. A refusal is the model's to read, not an error."""

    ok: bool
    """False if the flow has stayed where it was."""
    stage: str
    message: str


class Escalation(NamedTuple):
    """A run that needs a person."""

    run: Run
    stage: str
    failures: tuple[Step, ...]
    """The steps that failed in this stage."""


Escalate: TypeAlias = Callable[[Escalation], Iterable[Constraint] | Constraint | None]


class Journey:
    """A run under a flow, from :meth:`Flow.start`."""

    def __init__(
        self, run: Run, stages: Mapping[str, Stage], step_limit: int, escalate: Escalate | None
    ) -> None:
        self._run, self._stages, self._escalate = run, stages, escalate
        self._stage = next(iter(stages.values()))
        self._visited = {self._stage.name}
        self._previous: Stage | None = None
        self._entered_at = 0
        run.stage, run.step_limit = self._stage.name, step_limit
        run.guards.append(self._guard)
        for event in list(run.events):
            self._take(event.name, event.data)
        if _LAST_GOOD not in run.state.checkpoints:
            run.state.checkpoint(_LAST_GOOD)

    @property
    def stage(self) -> str:
        """The stage that the run is in."""
        return self._stage.name

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that this stage allows."""
        return self._stage.tools

    @property
    def done(self) -> bool:
        """Whether this stage is an end."""
        return not self._stage.edges

    def go(self, target: str | None = None) -> Move:
        """Move to *target*, or its alternative. With none, take the first edge that is open."""
        __tracebackhide__ = True
        with self._run.lock:
            self._run.check_open()
            edges = self._stage.edges
            if target is None or (isinstance(target, str) and target in edges):
                refusals = self._try(self._stage, [target] if target else list(edges))
            else:
                refusals = [f"There is no way from {self.stage} to {short(str(target))}."]
            if not refusals:
                return self._arrival()
            self._run.extra_steps += 1
            ways = f" From here you can go to: {listed(edges)}." if edges else ""
            return Move(False, self.stage, " ".join(refusals) + ways)

    def recover(self, *constraints: Constraint) -> Move:
        """Go on from the state in which this stage was entered, under at least one new constraint.

        If none of *constraints* is new, it forbids repeating what failed here, and after that it
        takes the edge's alternative. With nothing left it escalates, and raises ``RunStopped``
        unless the callback returns a new constraint. No write is undone or repeated.
        """
        __tracebackhide__ = True
        run = self._run
        run.check_open()
        if not all(isinstance(each, Constraint) for each in constraints):
            raise RatchetError("recover() takes constraints, as in recover(Limit(...), ...).")
        new = self._lesson(constraints)
        with run.lock:
            run.state.restore(_LAST_GOOD)
            self._record(RECOVERY_EVENT, constraints=[to_data(each) for each in new])
            before = self._previous
            if before and NoTransition(before.name, self.stage).id in {each.id for each in new}:
                self._try(before, [self.stage], instead_of=self.stage)
            rules = "; ".join(each.rule for each in new)
            return Move(True, self.stage, f"From now on, {rules}. {self._arrival().message}")

    def _lesson(self, given: Iterable[Constraint]) -> list[Constraint]:
        __tracebackhide__ = True
        if recorded := self._recorded(RECOVERY_EVENT):
            return [from_data(data) for data in recorded["constraints"]]
        failures = tuple(step for step in self._run.steps[self._entered_at :] if not step.ok)
        return (
            self._new(given)
            or self._new(NoRepeat(step.tool, strict=True) for step in failures if is_refusal(step))
            or self._new(self._way_out())
            or self._ask_a_person(failures)
        )

    def _try(self, source: Stage, targets: list[str], **data: str) -> list[str]:
        """Enter the first stage that is open. Otherwise, say why none is."""
        ways = dict.fromkeys(way for target in targets for way in _alternatives(source, target))
        # What was decided before a crash stands, whatever the guards would say today.
        decided = (self._recorded(TRANSITION_EVENT) or {}).get("target")
        refusals = []
        for way in [str(decided)] if decided in ways else ways:
            if way != decided and (refusal := self._obstacle(source, way)):
                refusals.append(refusal)
                continue
            self._record(TRANSITION_EVENT, source=source.name, target=way, **data)
            self._run.state.checkpoint(_LAST_GOOD)
            return []
        return refusals or [f"{source.name} is the end."]

    def _obstacle(self, source: Stage, target: str) -> str | None:
        if target in self._visited and not self._stages[target].reentrant:
            return f"{target} cannot be entered twice."
        guard = source.edges[target].obstacle(self._run)
        return guard or self._run.checker.transition(source.name, target)

    def _way_out(self) -> Iterator[Constraint]:
        if (source := self._previous) is not None:
            _, *others = _alternatives(source, self.stage)
            if not all(self._obstacle(source, other) for other in others):
                yield NoTransition(source.name, self.stage)

    def _ask_a_person(self, failures: tuple[Step, ...]) -> list[Constraint]:
        __tracebackhide__ = True
        self._run.emit(ESCALATION_EVENT, stage=self.stage)
        answer = self._escalate and self._escalate(Escalation(self._run, self.stage, failures))
        given = answer if isinstance(answer, Iterable) else [answer]
        if not (new := self._new(each for each in given if isinstance(each, Constraint))):
            self._run.stop(f"The flow needs a person: it has nothing new to try in {self.stage}.")
        return new

    def _new(self, constraints: Iterable[Constraint]) -> list[Constraint]:
        declared = {each.id: each.but(evidence=None) for each in constraints}
        return [each for each in declared.values() if not self._run.checker.holds(each)]

    def _recorded(self, name: str) -> dict[str, Any] | None:
        event = self._run.recorded_event(name)
        return event.data if event and event.data["position"] == len(self._run.steps) else None

    def _record(self, name: str, **data: Any) -> None:
        self._run.emit(name, **data, position=len(self._run.steps))
        self._take(name, data | {"position": len(self._run.steps)})

    def _take(self, name: str, data: dict[str, Any]) -> None:
        if name == TRANSITION_EVENT:
            if not self._stages.keys() >= {data["source"], data["target"]}:
                self._run.stop(
                    f"The run was in {data['target']}, which this flow does not lead to."
                )
            self._previous, self._stage = self._stages[data["source"]], self._stages[data["target"]]
            self._visited.add(self.stage)
            self._run.stage, self._entered_at = self.stage, data["position"]
            self._run.extra_steps += 1
        elif name == RECOVERY_EVENT:
            self._run.checker.impose(map(from_data, data["constraints"]))
            self._run.extra_steps += 1

    def _arrival(self) -> Move:
        tools = f" Its tools are: {listed(self.tools)}." if self.tools else ""
        return Move(True, self.stage, f"You are in the stage {self.stage}.{tools}")

    def _guard(self, tool: AnyTool, args: dict[str, Any]) -> str | None:
        allowed, known = list(self.tools), self._run.tools.tools
        for name in allowed:
            fallback = known[name].fallback_name if name in known else None
            if fallback and fallback not in allowed:
                allowed.append(fallback)
        if tool.name in allowed:
            return None
        where = [stage.name for stage in self._stages.values() if tool.name in stage.tools]
        elsewhere = f" It belongs to the stage {listed(where)}." if where else ""
        here = f"Here you can call: {listed(self.tools)}." if self.tools else "It has no tools."
        return f"Blocked: {tool.name} is not allowed in the stage {self.stage}. {here}{elsewhere}"


def _alternatives(source: Stage, target: str | None) -> list[str]:
    ways: list[str] = []
    while target and target not in ways:
        ways.append(target)
        target = source.edges[target].otherwise if target in source.edges else None
    return ways
