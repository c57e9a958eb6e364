"""What tools raise to the harness, and what the harness raises to the agent."""

from collections.abc import Iterable

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace import Category, Step


class ToolError(RatchetError):
    """A tool's way to say "I refused, and nothing happened". The model reads the message.

    *category* picks the policy that deals with it. *fields* are the paths of the values at fault,
    and *retry_after* is the seconds to wait before another attempt.
    """

    def __init__(
        self,
        message: str = "The tool refused the call.",
        *,
        category: Category | str = Category.TOOL_INTERNAL,
        fields: Iterable[str] = (),
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.category = checked_category(category)
        self.fields = tuple(fields)
        self.retry_after = retry_after


class RunStopped(RatchetError):
    """The run may make no more steps. ``step`` is the one that stopped it, if a step did."""

    def __init__(self, message: str, step: Step | None = None) -> None:
        super().__init__(message)
        self.step = step


class Unavailable(ToolError):
    """The tool cannot serve now, so that its fallback may."""

    def __init__(self, message: str) -> None:
        super().__init__(message, category=Category.BLOCKED)


def checked_category(name: object) -> Category:
    """The category of this name, or an error that lists them."""
    if name not in tuple(Category):
        raise RatchetError(f"{name!r} is not a category. Use one of: {', '.join(Category)}.")
    return Category(str(name))
