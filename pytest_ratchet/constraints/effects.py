"""Views of what has taken effect in a run, which several kinds share."""

from collections.abc import Hashable, Sequence

from pytest_ratchet.constraints.failures import is_outage
from pytest_ratchet.constraints.past import Call, View
from pytest_ratchet.constraints.values import key_of, subject_of
from pytest_ratchet.trace import Step


class Doubts:
    """The writes in doubt. The harness lets one be sent again only if it happens once in all."""

    def __init__(self) -> None:
        self._writes: set[tuple[str, bytes]] = set()

    def see(self, step: Step) -> None:
        """Take in a step that happened, or may have."""
        if not step.ok:
            self._writes.add((step.tool, key_of(step.args)))
        elif self._writes:
            self._writes.discard((step.tool, key_of(step.args)))

    def is_retry(self, call: Call | Step) -> bool:
        """Whether *call* is one of them again."""
        return bool(self._writes) and (call.tool, key_of(call.args)) in self._writes


class Done(View):
    """The subjects that one tool has been called on."""

    def __init__(self, tool: str, same: Sequence[str]) -> None:
        self._tool, self._same = tool, same
        self.succeeded: set[Hashable] = set()
        self.happened: set[Hashable] = set()
        """Also those of writes that are in doubt."""
        self.doubts = Doubts()
        self.out_of_reach = False
        """The latest call of the tool got no answer from it."""

    def see(self, step: Step) -> None:
        if self._tool not in (step.tool, step.fallback_for):
            return
        self.out_of_reach = not step.ok and (not step.attempts or is_outage(step))
        if step.ok or step.wrote:
            subject = subject_of(step.args, self._same)
            self.happened.add(subject)
            self.doubts.see(step)
            if step.ok:
                self.succeeded.add(subject)


def with_same(same: Sequence[str]) -> str:
    """The words for the arguments that two calls must share."""
    return f" with the same {' and '.join(same)}" if same else ""
