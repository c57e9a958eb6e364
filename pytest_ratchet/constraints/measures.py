"""The three measures of health: hit rate, first-pass rate and steps to recover."""

import dataclasses
from typing import Any

from pytest_ratchet.constraints.checker import HIT_EVENT
from pytest_ratchet.constraints.failures import was_blocked
from pytest_ratchet.constraints.replay import succeeded
from pytest_ratchet.trace import Trace


@dataclasses.dataclass(frozen=True, slots=True)
class Measures:
    """Counts over some runs. They add up with ``+``."""

    runs: int = 0
    steps: int = 0
    hits: int = 0
    first_passes: int = 0
    """Runs that succeeded with no failed call. A block is no failure: it prevented one."""
    recoveries: int = 0
    recovery_steps: int = 0
    """Steps from a tool's first failed or blocked call to its next call that worked."""

    @classmethod
    def of(cls, trace: Trace) -> "Measures":
        """The counts for one run."""
        troubled: dict[str, int] = {}
        distances = []
        for index, step in enumerate(trace.steps):
            if not step.ok:
                troubled.setdefault(step.tool, index)
            elif (start := troubled.pop(step.fallback_for or step.tool, None)) is not None:
                distances.append(index - start)
        clean = succeeded(trace) and all(step.ok or was_blocked(step) for step in trace.steps)
        hits = sum(event.name == HIT_EVENT for event in trace.events)
        return cls(1, len(trace.steps), hits, int(clean), len(distances), sum(distances))

    def __add__(self, other: "Measures") -> "Measures":
        return Measures(*(getattr(self, name) + getattr(other, name) for name in self.__slots__))

    def rates(self) -> dict[str, Any]:
        """The measures as plain data. None stands for no data."""
        return {
            "runs": self.runs,
            "hit_rate": _ratio(min(self.hits, self.steps), self.steps),
            "first_pass_rate": _ratio(self.first_passes, self.runs),
            "steps_to_recover": _ratio(self.recovery_steps, self.recoveries),
        }


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
