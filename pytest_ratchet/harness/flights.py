"""The writes in flight, so that equal ones go one after the other."""

from itertools import takewhile
from typing import TYPE_CHECKING

from pytest_ratchet.harness.identity import Key

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call


class Flights:
    """Most writes fly alone, and need no keys. They queue once another of their tool takes off.

    The methods need the run's lock. A write takes and leaves ``first`` without it, and then looks
    at ``queued``. Since :meth:`queue` does so the other way round, one always sees the other.
    """

    __slots__ = ("_queues", "first", "queued")

    def __init__(self) -> None:
        self.first: dict[str, Call] = {}
        """By tool, the write that found no other here."""
        self.queued: dict[Call, set[Key]] = {}
        self._queues: dict[Key, dict[Call, None]] = {}

    def queue(self, call: "Call") -> None:
        """Put a write behind those with the same effects, where it is not already."""
        self.queued.setdefault(call, set())
        for each in self.first.get(call.name, call), call:
            self.queued.setdefault(each, set()).update(effects := each.identity.effects)
            for key in effects:
                self._queues.setdefault(key, {})[each] = None

    def ahead_of(self, call: "Call") -> "Call | None":
        """An equal write that took off earlier."""
        for key in self.queued[call]:
            for other in takewhile(lambda each: each is not call, self._queues[key]):
                # One that has its step is done, even if a signal has kept it from landing.
                if other.step is None:
                    return other
        return None

    def land(self, call: "Call") -> None:
        """Let those that wait for a write go on."""
        for key in self.queued.pop(call, ()):
            del self._queues[key][call]
            if not self._queues[key]:
                del self._queues[key]
        if call.landed:
            call.landed.set()
