"""A limit on how often a tool runs, or on the sum of one of its arguments."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pytest_ratchet.constraints.base import (
    Amount,
    Constraint,
    Count,
    Failure,
    Name,
    ToolName,
    constraint,
)
from pytest_ratchet.constraints.effects import Doubts
from pytest_ratchet.constraints.failures import is_refusal
from pytest_ratchet.constraints.kinds.followed_by import FollowedBy
from pytest_ratchet.constraints.kinds.requires import Requires
from pytest_ratchet.constraints.past import ANY, Call, Past, View
from pytest_ratchet.constraints.values import number_in, shared_identifiers, values_at
from pytest_ratchet.trace import Category, Step


def _amount(args: dict[str, Any], path: str | None) -> Decimal | None:
    numbers = [number_in(value) for value in values_at(args, path)] if path else []
    if not numbers or None in numbers:
        return None
    return sum((abs(number) for number in numbers if number), Decimal())


class _Used(View):
    def __init__(self, tool: str, path: str | None) -> None:
        self._tool, self._path = tool, path
        self.calls, self.total = 0, Decimal()
        self.doubts = Doubts()
        self.latest: dict[str, Any] = {}

    def see(self, step: Step) -> None:
        if self._tool in (step.tool, step.fallback_for, ANY) and (step.ok or step.wrote):
            if not self.doubts.is_retry(step):
                self.calls, self.latest = self.calls + 1, step.args
                self.total += _amount(step.args, self._path) or 0
            self.doubts.see(step)


@constraint
class Limit(Constraint):
    """In one run, *tool* takes effect at most *calls* times, and *of* sums to at most *total*.

    Calls that are running or in doubt count. Calls that were refused do not.
    """

    kind = "limit"
    limits = ("calls", "total")
    learned_from = "resource limit"

    tool: ToolName
    calls: Count | None = None
    total: Amount | None = None
    of: Name | None = None

    def __post_init__(self) -> None:
        if (self.total is None) != (self.of is None) or (self.calls is None and self.of is None):
            raise ValueError("give calls, or both total and of")

    @property
    def rule(self) -> str:
        parts = []
        if self.calls is not None:
            parts.append(
                "run at most once" if self.calls == 1 else f"run at most {self.calls} times"
            )
        if self.total is not None:
            parts.append(f"have {self.of} add up to at most {self.total:.15g}")
        return f"{self.tool} may {' and '.join(parts)} in a run"

    def check(self, call: Call, past: Past) -> str | None:
        used = past.view(_Used, self.tool, self.of)
        if used.doubts.is_retry(call):
            return None
        running = [other for other in past.running if self.tool in (other.tool, ANY)]
        if self.calls is not None and used.calls + len(running) >= self.calls:
            return "The limit is reached. Go on without this call, or tell the user."
        if self.total is None:
            return None
        spent = used.total + sum(_amount(other.args, self.of) or 0 for other in running)
        left, amount = Decimal(str(self.total)) - spent, _amount(call.args, self.of)
        if amount is None:
            return f"Send {self.of} as a number."
        if amount > left:
            return f"Only {max(float(left), 0):.15g} is left. Stay within that, or tell the user."
        return None

    def contradicts(self, other: Constraint) -> bool:
        needed = isinstance(other, Requires | FollowedBy) and other.partner == self.tool
        return needed and self.calls == 0 and not self.learned

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        step = failure.step
        used = failure.past.view(_Used, step.tool, None)
        # A second call on the same thing says nothing against a second call on another.
        if used.calls > 1 or (used.calls and not shared_identifiers(step.args, used.latest)):
            yield cls(step.tool, used.calls)

    @classmethod
    def explains(cls, step: Step) -> bool:
        return is_refusal(step) or bool(step.error and step.error.category is Category.RATE_LIMIT)
