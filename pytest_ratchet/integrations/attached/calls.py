"""How a framework's own control flow ends a call."""

from typing import Any, Self

from pytest_ratchet.harness import Call, Policy, Run, ToolError
from pytest_ratchet.harness.executor import life
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.trace import Category, Step

_RAISE = Policy(then="raise")


class Declined(ToolError):
    """A failure that the framework has its own *reply* for: a result, or an exception."""

    def __init__(
        self, message: str, reply: Any, category: Category = Category.TOOL_INTERNAL
    ) -> None:
        super().__init__(message, category=category)
        self.reply = reply


class Paused(Declined):
    """The call waits for an approval or an answer. It has had no effect, and may come again."""

    def __init__(self, message: str, reply: Any) -> None:
        super().__init__(message, reply, Category.BLOCKED)


class FrameworkCall(Call):
    """A call that can be paused."""

    sub_agent_paused = False

    @classmethod
    def refused(
        cls, run: Run, name: str, arguments: Any, call_id: str | None, why: ToolError
    ) -> Self:
        """A call that is not made."""
        call = cls(run, name, arguments, call_id)
        call.refusal = why
        return call

    def policy(self, category: Category) -> Policy:
        """A pause gets no retry or fallback, and a raised step is no answer to a later call."""
        return _RAISE if isinstance(self.cause, Paused) else super().policy(category)

    def life(self, inline: bool = False) -> Life[Step]:
        """The executor's life of the call. A pause is raised, and is not a violation."""
        __tracebackhide__ = True
        try:
            return (yield from life(self, inline))
        except Paused as pause:
            self.run.raised.remove(pause)
            raise
