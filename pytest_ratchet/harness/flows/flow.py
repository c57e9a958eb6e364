"""A flow as it is declared."""

from collections.abc import Iterable

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.annotations import is_async
from pytest_ratchet.harness.flows.journey import Escalate, Journey
from pytest_ratchet.harness.flows.stages import Stage
from pytest_ratchet.harness.run import Run


class Flow:
    """Stages, of which the first is the start. One flow serves any number of runs.

    A run is stopped once its steps, moves, recoveries and jumps reach *step_limit*. *escalate* is
    called when recovery has nothing new to try, and may return constraints to go on with.
    """

    def __init__(
        self, stages: Iterable[Stage], *, step_limit: int = 100, escalate: Escalate | None = None
    ) -> None:
        listed = list(stages)
        self._stages = {stage.name: stage for stage in listed}
        self._step_limit, self._escalate = step_limit, escalate
        if not listed or len(self._stages) < len(listed):
            raise RatchetError("A flow needs stages, each with a name of its own.")
        for stage in listed:
            if unknown := stage.edges.keys() - self._stages.keys():
                raise RatchetError(f"An edge of {stage.name} leads to no stage: {min(unknown)}.")
        if not isinstance(step_limit, int) or step_limit < 1:
            raise RatchetError(f"A flow's step_limit is a whole number from 1, not {step_limit!r}.")
        if escalate and is_async(escalate):
            raise RatchetError("escalate must be a plain function. It can start a task.")

    def start(self, run: Run) -> Journey:
        """Put an open run under this flow. A reopened run is back where it was."""
        run.check_entered()
        if run.stage is not None:
            raise RatchetError("This run is in a flow already.")
        return Journey(run, self._stages, self._step_limit, self._escalate)
