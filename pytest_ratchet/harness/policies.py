"""What happens after each category of failure."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.errors import checked_category
from pytest_ratchet.trace import Category

_ENDINGS = ("report", "stop", "raise")


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """How one category of failure is dealt with: retry, then fall back, then end the step.

    No policy can repeat a write, or hand it to a fallback, once it may have happened.
    """

    retries: int | None = 0
    """The most further attempts. None leaves it to the tool's own ``retries``."""
    backoff: float = 0.5
    """Seconds before the first retry. Each later wait is twice the one before."""
    max_wait: float = 10.0
    jitter: bool = False
    max_retry_after: float = 60.0
    """A service that asks for a longer wait than this gets no retry."""
    fallback: bool = False
    then: Literal["report", "stop", "raise"] = "report"
    """Hand the failed step back to the model, stop the run, or raise the exception."""

    def __post_init__(self) -> None:
        if self.then not in _ENDINGS:
            raise RatchetError(f"A policy's `then` is one of {_ENDINGS}, not {self.then!r}.")
        if min(self.retries or 0, self.backoff, self.max_wait, self.max_retry_after) < 0:
            raise RatchetError("A policy's retries and waits cannot be negative.")

    def wait(self, attempt: int, retry_after: float | None = None) -> float | None:
        """Seconds to wait after failed attempt number *attempt*, or None if that is too long."""
        wait = min(self.backoff * 2.0 ** min(attempt - 1, 60), self.max_wait)
        if retry_after is None:
            return _jitter(wait / 2, wait) if self.jitter else wait
        if retry_after > self.max_retry_after:
            return None
        return retry_after + (_jitter(0, self.backoff) if self.jitter else 0)


Policies: TypeAlias = Mapping[Category | str, Policy]

# Not the shared generator, which a test or a fork would put in step with other workers.
_jitter = random.SystemRandom().uniform

DEFAULT_POLICIES: Mapping[Category, Policy] = {
    Category.TIMEOUT: Policy(retries=None, fallback=True),
    Category.RATE_LIMIT: Policy(retries=None, jitter=True, fallback=True),
    Category.INVALID_PARAMS: Policy(),
    Category.PARSE_ERROR: Policy(),
    Category.PERMISSION_DENIED: Policy(then="stop"),
    Category.TOOL_INTERNAL: Policy(fallback=True),
    Category.STATE_CONFLICT: Policy(retries=None, backoff=0.02, max_wait=1.0, jitter=True),
    Category.BLOCKED: Policy(fallback=True),
    Category.IN_DOUBT: Policy(),
    Category.UNKNOWN: Policy(then="raise"),
}


def checked_policies(policies: Policies | None) -> dict[Category, Policy]:
    """A user's policies by category, or an error that names the one that is wrong."""
    checked = {}
    for name, policy in (policies or {}).items():
        if not isinstance(policy, Policy):
            raise RatchetError(f"The policy for {name} must be a Policy, not {policy!r}.")
        checked[checked_category(name)] = policy
    return checked
