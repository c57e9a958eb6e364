"""No endless loop of one call with one result."""

from typing import Annotated, Any

import pydantic

from pytest_ratchet.constraints.base import Amount, Constraint, Count, ToolName, constraint
from pytest_ratchet.constraints.failures import is_outage, was_blocked
from pytest_ratchet.constraints.past import ANY, Call, Heard, Past, View
from pytest_ratchet.constraints.values import key_of
from pytest_ratchet.trace import Step


class _Streak(View):
    last: Step | None = None
    count = 0

    def see(self, step: Step) -> None:
        last = self.last
        again = last is not None and (last.tool, last.args) == (step.tool, step.args)
        if again and was_blocked(step):
            return
        if was_blocked(step) or is_outage(step):
            self.last, self.count = None, 0
            return
        same = last is not None and again and (last.result, last.error) == (step.result, step.error)
        self.last, self.count = step, self.count + 1 if same else 1

    def hear(self, content: Any) -> None:
        self.last, self.count = None, 0


@constraint
class NoLoop(Constraint):
    """A call that gave one result *times* in a row is not made again within *pause* seconds.

    Any other call, a user message or a changed result ends the series.
    """

    kind = "no_loop"
    limits = ("times",)

    tool: ToolName = ANY
    times: Annotated[Count, pydantic.Field(ge=1)] = 5
    pause: Amount = 10

    @property
    def rule(self) -> str:
        call = "a call" if self.tool == ANY else f"a call of {self.tool}"
        return f"{call} is not repeated after giving the same result {self.times} times in a row"

    def check(self, call: Call, past: Past) -> str | None:
        latest = past.log[-1] if past.log else None
        if latest is None or isinstance(latest, Heard) or latest.args != call.args:
            return None
        streak = past.view(_Streak)
        last = streak.last
        if last is None or streak.count < self.times or last.tool != call.tool:
            return None
        if call.time and call.time - last.started - last.duration >= self.pause:
            return None
        if key_of(last.args) != key_of(call.args):
            return None
        return (
            "Use the result that you have, or try something else. "
            f"If you are waiting for a change, ask again in {self.pause:g} seconds."
        )
