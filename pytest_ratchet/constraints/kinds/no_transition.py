"""A forbidden move between two stages of a flow."""

from collections.abc import Iterator

from pytest_ratchet.constraints.base import Constraint, Failure, Name, constraint
from pytest_ratchet.constraints.past import TRANSITION, Call, Past
from pytest_ratchet.trace import Step


@constraint
class NoTransition(Constraint):
    """A flow may not go from the stage *source* straight to the stage *target*."""

    kind = "no_transition"
    learned_from = "state transition"

    source: Name
    target: Name

    @property
    def watches(self) -> str:
        return TRANSITION

    @property
    def rule(self) -> str:
        return f"the flow may not go from {self.source} to {self.target}"

    def check(self, call: Call, past: Past) -> str | None:
        taken = call.args["source"], call.args["target"]
        return "Take another way." if taken == (self.source, self.target) else None

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        yield cls(failure.step.args["source"], failure.step.args["target"])

    @classmethod
    def explains(cls, step: Step) -> bool:
        return step.tool == TRANSITION and not step.ok
