"""A failing dependency is left alone for a while."""

import math
from collections.abc import Iterator
from typing import Annotated

import pydantic

from pytest_ratchet.constraints.base import (
    Amount,
    Constraint,
    Count,
    Failure,
    ToolName,
    constraint,
)
from pytest_ratchet.constraints.failures import is_transient
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.trace import Step


@constraint
class Breaker(Constraint):
    """After *failures* outages in a row, in any runs of this process, *tool* is unavailable.

    One call is let through after each *cooldown* seconds, or after *probe_after* calls have been
    held. The breaker closes as soon as a call is answered.
    """

    kind = "breaker"
    limits = ("failures",)
    learned_from = "outside dependency"
    needs_examples = False

    tool: ToolName
    failures: Annotated[Count, pydantic.Field(ge=1)] = 5
    cooldown: Amount = 30
    probe_after: Count | None = None

    @property
    def rule(self) -> str:
        return f"{self.tool} rests for {self.cooldown:g} s after {self.failures} outages in a row"

    def check(self, call: Call, past: Past) -> str | None:
        outage = past.outages.get(call.tool)
        if outage is None or outage.failures < self.failures or (self.learned and not call.time):
            return None
        with outage.lock:
            probed, held = outage.probes.get(self.id, (0.0, 0))
            wait = max(outage.time, probed) + self.cooldown - call.time
            if wait <= 0 or held == self.probe_after:
                outage.probes[self.id] = call.time, 0
                return None
            outage.probes[self.id] = probed, held + 1
        return f"It is failing. Use another tool, or try again in {math.ceil(wait)} seconds."

    def foretells(self, call: Call, past: Past) -> bool:
        return True  # an outage spans runs, so any one run shows only its start

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        yield cls(failure.step.tool, cooldown=10, probe_after=3)

    @classmethod
    def explains(cls, step: Step) -> bool:
        return is_transient(step)
