"""What the kinds about the order of two tools share."""

from collections.abc import Hashable, Sequence

from pytest_ratchet.constraints.past import View
from pytest_ratchet.constraints.values import subject_of
from pytest_ratchet.trace import Step


class Done(View):
    """The subjects that one tool has been called on."""

    def __init__(self, tool: str, same: Sequence[str]) -> None:
        self._tool, self._same = tool, same
        self.succeeded: set[Hashable] = set()
        self.happened: set[Hashable] = set()
        """Also those of writes that are in doubt."""

    def see(self, step: Step) -> None:
        if self._tool in (step.tool, step.fallback_for) and (step.ok or step.wrote):
            subject = subject_of(step.args, self._same)
            self.happened.add(subject)
            if step.ok:
                self.succeeded.add(subject)


def with_same(same: Sequence[str]) -> str:
    """The words for the arguments that two calls must share."""
    return f" with the same {' and '.join(same)}" if same else ""
