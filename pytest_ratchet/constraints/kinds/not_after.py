"""B may not follow A."""

from collections.abc import Iterator

from pytest_ratchet.constraints.base import Constraint, Failure, Names, ToolName, constraint
from pytest_ratchet.constraints.effects import Done, with_same
from pytest_ratchet.constraints.kinds.followed_by import FollowedBy
from pytest_ratchet.constraints.kinds.requires import Requires
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.constraints.values import is_identifier, shared_identifiers, subject_of
from pytest_ratchet.trace import Step

_LOOK_BACK = 20


@constraint
class NotAfter(Constraint):
    """*tool* may not run once *after* has, or beside it, with equal values for *same*."""

    kind = "not_after"
    learned_from = "state transition"

    tool: ToolName
    after: ToolName
    same: Names = ()

    @property
    def rule(self) -> str:
        return f"{self.tool} may not follow {self.after}{with_same(self.same)}"

    @property
    def partner(self) -> str:
        return self.after

    def check(self, call: Call, past: Past) -> str | None:
        done = past.view(Done, self.after, self.same)
        happened = subject_of(call.args, self.same) in done.happened and not done.doubts.is_retry(
            call
        )
        if happened or any(self.overlaps(call, other) for other in past.running):
            return f"{self.after} has been called. Go on without this call, or tell the user."
        return None

    def overlaps(self, call: Call, other: Call) -> bool:
        """Whether *call*, of this tool, would break the rule if *other* took effect first."""
        same = self.same
        return other.tool == self.after and subject_of(other.args, same) == subject_of(
            call.args, same
        )

    def contradicts(self, other: Constraint) -> bool:
        if isinstance(other, Requires):
            order = other.first, other.tool
        elif isinstance(other, FollowedBy):
            order = other.tool, other.then
        else:
            return False
        return order == (self.after, self.tool) and set(self.same) <= set(other.same)

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        failed = failure.step
        for step in failure.past.log[-_LOOK_BACK:]:
            if isinstance(step, Step) and step.ok and step.effect == "write":
                if same := shared_identifiers(failed.args, step.args):
                    yield cls(failed.tool, step.tool, same)
                # A write that names nothing, such as logging out, bears on every later call.
                if not any(is_identifier(*item) for item in step.args.items()):
                    yield cls(failed.tool, step.tool)
