"""B needs A first."""

from collections.abc import Iterator

from pytest_ratchet.constraints.base import Constraint, Failure, Names, ToolName, constraint
from pytest_ratchet.constraints.effects import Done, with_same
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.constraints.values import shared_identifiers, subject_of


@constraint
class Requires(Constraint):
    """*tool* runs only once *first* has succeeded, with equal values for the arguments *same*."""

    kind = "requires"
    learned_from = "tool sequence"

    tool: ToolName
    first: ToolName
    same: Names = ()

    def __post_init__(self) -> None:
        if self.tool == self.first:
            raise ValueError("a tool that needs itself first could never run")

    @property
    def rule(self) -> str:
        return f"{self.tool} needs {self.first} first{with_same(self.same)}"

    @property
    def partner(self) -> str:
        return self.first

    def check(self, call: Call, past: Past) -> str | None:
        done = past.view(Done, self.first, self.same)
        # A mere habit must not hold a tool back when the one before it is down, or is gone.
        if subject_of(call.args, self.same) in done.succeeded or (
            self.learned and done.out_of_reach
        ):
            return None
        return f"Call {self.first}, wait for its result, and then call {call.tool} again."

    def contradicts(self, other: Constraint) -> bool:
        return isinstance(other, Requires) and (other.tool, other.first) == (self.first, self.tool)

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        for *earlier, worked in failure.examples:
            for step in earlier:
                if not step.ok or step.tool == worked.tool:
                    continue
                if not failure.past.view(Done, step.tool, ()).succeeded:
                    yield cls(worked.tool, step.tool)
                else:
                    for name in shared_identifiers(worked.args, step.args):
                        yield cls(worked.tool, step.tool, (name,))
