"""A limit on a whole run's steps, tokens or cost."""

from pytest_ratchet.constraints.base import Amount, Constraint, Count, constraint
from pytest_ratchet.constraints.past import ANY, Call, Past, View
from pytest_ratchet.trace import Step, Usage


class _Steps(View):
    count = 0

    def see(self, step: Step) -> None:
        self.count += 1


@constraint
class Budget(Constraint):
    """No tool runs once the run has made *steps* steps, or spent *tokens* or *cost*."""

    kind = "budget"
    limits = ("steps", "tokens", "cost")

    steps: Count | None = None
    tokens: Count | None = None
    cost: Amount | None = None

    def __post_init__(self) -> None:
        if self.steps is None and self.tokens is None and self.cost is None:
            raise ValueError("give steps, tokens or cost")

    @property
    def watches(self) -> str:
        return ANY

    @property
    def rule(self) -> str:
        given = {name: getattr(self, name) for name in self.limits}
        parts = [f"{name} {limit:.15g}" for name, limit in given.items() if limit is not None]
        return f"a run's budget is {', '.join(parts)}"

    def check(self, call: Call, past: Past) -> str | None:
        if self.is_spent(past.view(_Steps).count + len(past.running), past.usage):
            return "The budget is spent. Make no more calls, and answer with what you have."
        return None

    def is_spent(self, steps: int, usage: Usage) -> bool:
        """Whether a run that has come this far has reached any of the limits."""
        pairs = (steps, self.steps), (usage.tokens, self.tokens), (usage.cost, self.cost)
        return any(limit is not None and used >= limit for used, limit in pairs)
