"""Whose fault a failed step was. Only a call that was itself at fault teaches a ban."""

from pytest_ratchet.constraints.wording import sounds_transient
from pytest_ratchet.trace import Category, Step

_REFUSALS = (
    Category.INVALID_PARAMS,
    Category.PARSE_ERROR,
    Category.PERMISSION_DENIED,
    Category.TOOL_INTERNAL,
)


def was_blocked(step: Step) -> bool:
    """Whether the step was turned back before it reached its tool."""
    return step.error is not None and step.error.category is Category.BLOCKED


def is_transient(step: Step) -> bool:
    """Whether the step's error is marked as the failure of an outside dependency."""
    error = step.error
    return error is not None and (
        error.transient or error.category in (Category.TIMEOUT, Category.RATE_LIMIT)
    )


def is_outage(step: Step) -> bool:
    """Whether the step failed for a reason that may pass by itself."""
    if step.error is None or step.error.category is not Category.TOOL_INTERNAL:
        return is_transient(step)
    return step.error.transient or sounds_transient(step.error.message)


def is_refusal(step: Step) -> bool:
    """Whether the call failed by its own fault, with no effect."""
    return (
        step.error is not None
        and step.error.category in _REFUSALS
        and not step.error.may_have_happened
        and step.raw is None
        and not is_outage(step)
    )
