"""What a constraint can look at: the call in hand, and what the run has done so far."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pytest_ratchet.constraints.failures import is_outage, was_blocked
from pytest_ratchet.trace import Effect, Step, Usage

ANY = "*"
# Finishing and changing stage are checked like calls, under names that no tool can have.
FINISH = "(finish)"
TRANSITION = "(transition)"
_UNSPENT = Usage()


def watchers_of(tool: str) -> tuple[str, ...]:
    """The names under which constraints watch *tool*."""
    return (tool,) if tool in (FINISH, TRANSITION, ANY) else (tool, ANY)


class Block(NamedTuple):
    """Why a call may not run."""

    message: str
    unavailable: bool = False
    """The tool is at fault and not the call, so its fallback may answer."""


@dataclass(slots=True, eq=False)
class Call:
    """A step that is about to be made."""

    tool: str
    args: dict[str, Any]
    effect: Effect = "write"
    version: str | None = None
    stage: str | None = None
    time: float = 0.0
    """Seconds since the epoch, or 0 in a trace that has no times."""
    block: Block | None = None

    @classmethod
    def of(cls, step: Step) -> "Call":
        """The call that *step* began as."""
        return cls(step.tool, step.args, step.effect, step.version, step.stage, step.started)


class Heard(NamedTuple):
    """The run's input, or a later user message."""

    content: Any


@dataclass(slots=True)
class Outage:
    """A tool's unbroken series of outside failures."""

    failures: int = 0
    time: float = 0.0
    probes: dict[str, tuple[float, int]] = field(default_factory=dict)
    """For each breaker, when it last let a call through and how many it has held since."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class View:
    """A summary of the past, which is shown each step and message once."""

    read = 0

    def see(self, step: Step) -> None:
        """Take in a step."""

    def hear(self, content: Any) -> None:
        """Take in what the user said."""


V = TypeVar("V", bound=View)


class Past:
    """A run so far. A step costs one append: views catch up only when a constraint asks."""

    __slots__ = ("_views", "log", "outages", "running", "usage")

    def __init__(self, outages: dict[str, Outage]) -> None:
        self.log: list[Step | Heard] = []
        self.running: list[Call] = []
        """The calls that were let through and have no outcome yet."""
        self.usage = _UNSPENT
        self.outages = outages
        """By tool. Live runs on one store share these."""
        self._views: dict[object, Any] = {}

    def add(self, step: Step) -> None:
        """Take in a step that has just been made."""
        self.log.append(step)
        if step.error and is_outage(step):
            outage = self.outages.setdefault(step.tool, Outage())
            outage.failures += 1
            outage.time = step.started + step.duration
        elif self.outages and step.attempts and not was_blocked(step):
            self.outages.pop(step.tool, None)

    def view(self, kind: type[V], *options: Hashable) -> V:
        """The up-to-date view ``kind(*options)``."""
        view: V | None = self._views.get((kind, options))
        if view is None:
            view = self._views[kind, options] = kind(*options)
        for entry in self.log[view.read :]:
            if isinstance(entry, Heard):
                view.hear(entry.content)
            else:
                view.see(entry)
        view.read = len(self.log)
        return view
