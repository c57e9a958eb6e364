"""What a learned constraint rests on, and how that fades with time."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

Status: TypeAlias = Literal["hard", "soft", "dormant", "archived", "dropped"]
"""Only ``hard`` and ``soft`` are checked. A ``dormant`` constraint is wider than its evidence."""

LIFETIME = 30 * 86_400
MAX_HARM = 0.01


@dataclass(frozen=True, slots=True)
class Replay:
    """What a constraint would have done to runs that succeeded."""

    runs: int = 0
    """The successful runs in the constraint's context."""
    used: int = 0
    """Those of them in which the tool worked."""
    harmed: int = 0
    """Those of them in which it would have blocked a call that worked."""
    calls: int = 0
    """The tool's calls that worked, also in runs that did not succeed."""
    wrong: int = 0
    """Those of them that it would have blocked in runs that did not succeed."""

    @property
    def harm(self) -> float:
        """The share harmed. Runs that never used the tool do not water it down."""
        return self.harmed / self.used if self.used else 0.0

    @property
    def harmful(self) -> bool:
        """Whether it blocks too much that works."""
        return self.harm >= MAX_HARM or self.wrong >= MAX_HARM * max(self.calls, 1)


@dataclass(frozen=True, slots=True)
class Evidence:
    """A learned constraint's standing. Times are seconds since the epoch."""

    status: Status = "soft"
    hits: int = 0
    """The runs in which it fired on a call that failed or was blocked."""
    strength: int = 0
    """The runs in which it foretold a failure, since it was last proved wrong."""
    created: float = 0.0
    updated: float = 0.0
    last_hit: float = 0.0
    confirmed: float = 0.0
    """When it hardened, or exploration last bore it out."""
    on_write: bool = False
    tasks: tuple[str, ...] = ()
    """Hashes of the first few tasks that its hits came from."""
    runs: tuple[str, ...] = ()
    """Hashes of the latest runs that were counted, so that none counts twice."""
    replay: Replay | None = None
    replayed: float = 0.0
    replayed_strength: int = 0

    def softened(self, now: float) -> "Evidence":
        """The standing of a constraint that must earn its place anew."""
        return replace(self, status="soft", strength=0, replayed_strength=0, updated=now)

    def at(self, now: float) -> "Evidence":
        """The standing once time has passed. No job has to run for a constraint to lapse."""
        if self.status == "hard" and self.on_write and now - self.confirmed > LIFETIME:
            return self.softened(self.confirmed + LIFETIME).at(now)
        idle = now - max(self.last_hit, self.updated)
        if self.status in ("soft", "dormant") and idle > LIFETIME:
            return replace(self, status="archived", strength=0, replayed_strength=0)
        return self
