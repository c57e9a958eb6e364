"""The one check that serves live steps and recorded ones."""

from pytest_ratchet.constraints.base import Constraint
from pytest_ratchet.constraints.context import Context
from pytest_ratchet.constraints.kinds import NotAfter
from pytest_ratchet.constraints.past import Call, Past, watchers_of
from pytest_ratchet.constraints.registry import Registry
from pytest_ratchet.constraints.storage import log


class Evaluator:
    """Which constraints fire on each call of one run, live or recorded."""

    def __init__(self, registry: Registry, context: Context, past: Past) -> None:
        self._registry, self._context, self.past = registry, context, past
        self.imposed: list[Constraint] = []
        """The constraints that hold for this run alone."""
        self._exclusive: list[tuple[NotAfter, Call]] = []

    def fired(self, call: Call) -> list[tuple[Constraint, str]]:
        """The constraints that *call* breaks, in order, each with what to do instead."""
        context, past, fired = self._context, self.past, []
        constraints = self._registry.cache.get((call.tool, context.task))
        if constraints is None or self.imposed:
            constraints = self.constraints_on(call.tool)
        if self._exclusive:
            fired = self._excluded(call)
        for each in constraints:
            try:
                if each.is_narrow and not context.covers(each, call):
                    continue
                if advice := each.check(call, past):
                    fired.append((each, advice))
                elif type(each) is NotAfter:
                    self._exclusive.append((each, call))
            except Exception as error:
                if not each.learned:
                    raise
                log.warning("the learned constraint %s failed: %s", each.id, type(error).__name__)
        return fired

    def constraints_on(self, tool: str) -> tuple[Constraint, ...]:
        """The constraints that watch *tool* in this run."""
        imposed = (each for each in self.imposed if each.watches in watchers_of(tool))
        return (*imposed, *self._registry.in_force(tool, self._context.task))

    def _excluded(self, call: Call) -> list[tuple[Constraint, str]]:
        """A call must wait for one that is still running and may not come after it."""
        self._exclusive = [pair for pair in self._exclusive if pair[1] in self.past.running]
        return [
            (rule, f"Wait for the result of {running.tool}, and then call {call.tool} again.")
            for rule, running in self._exclusive
            if rule.overlaps(running, call)
        ]
