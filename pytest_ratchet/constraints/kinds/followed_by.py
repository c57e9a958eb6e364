"""A must be followed by B."""

from collections.abc import Hashable, Sequence

from pytest_ratchet.constraints.base import Constraint, Names, ToolName, constraint
from pytest_ratchet.constraints.effects import with_same
from pytest_ratchet.constraints.past import FINISH, Call, Past, View
from pytest_ratchet.constraints.values import subject_of
from pytest_ratchet.trace import Step


class _Owed(View):
    def __init__(self, tool: str, then: str, same: Sequence[str]) -> None:
        self._tool, self._then, self._same = tool, then, same
        self.steps: dict[Hashable, Step] = {}

    def see(self, step: Step) -> None:
        names = step.tool, step.fallback_for
        if self._tool in names and (step.ok or step.wrote):
            self.steps[subject_of(step.args, self._same)] = step
        elif self._then in names and step.ok:
            subject = subject_of(step.args, self._same)
            owing = self.steps.get(subject)
            if owing and (owing.turn is None or owing.turn != step.turn):
                del self.steps[subject]


@constraint
class FollowedBy(Constraint):
    """After *tool*, the run may not finish until *then* has run, with equal values for *same*."""

    kind = "followed_by"

    tool: ToolName
    then: ToolName
    same: Names = ()

    def __post_init__(self) -> None:
        if self.tool == self.then:
            raise ValueError("a tool that must follow itself would never let a run finish")

    @property
    def watches(self) -> str:
        return FINISH

    @property
    def rule(self) -> str:
        return f"{self.tool} must be followed by {self.then}{with_same(self.same)}"

    @property
    def partner(self) -> str:
        return self.then

    def check(self, call: Call, past: Past) -> str | None:
        owed = past.view(_Owed, self.tool, self.then, self.same).steps
        return f"Call {self.then} before you finish." if owed else None
