"""What a run knows about its writes, so that none happens twice."""

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from pytest_ratchet.harness.identity import Identity, Key
from pytest_ratchet.harness.threads import Job
from pytest_ratchet.trace import Step

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call


@dataclass(frozen=True, slots=True)
class Happened:
    """A reconcile function's answer: the write took effect, with this result."""

    result: Any = None


@dataclass(frozen=True, slots=True)
class NotHappened:
    """A reconcile function's answer: the write took no effect, and never will."""


@dataclass(slots=True, eq=False)
class Write:
    """A write from its intent until it is settled."""

    identity: Identity
    intent: int
    possible: bool = False
    """It may have happened."""
    certain: bool = False
    """It has happened, although its step failed."""
    answered: bool = True
    """False if it was cut off before any step told of it."""
    resolution: Happened | None = None
    """What a person found out, which no step has passed on yet."""
    job: Job | None = None
    """The thread of an attempt that ran out of time."""


class Answer(NamedTuple):
    """A recorded step, and whether its fallback was then called."""

    step: Step
    fell_back: bool = False


class Ledger:
    """The writes that are in flight, in doubt, or done under a call id. Use the run's lock."""

    def __init__(self) -> None:
        self.doubts: dict[Key, Write] = {}
        self._flying: dict[Call, threading.Event | None] = {}
        self._by_id: dict[tuple[str, str], tuple[Identity, Answer] | None] = {}
        self._by_key: dict[tuple[str, Key], Answer] = {}

    def take_off(self, call: "Call") -> tuple["Call", threading.Event] | None:
        """Put a write in flight, or return the same write that is, and an event for its end."""
        for other, landed in self._flying.items():
            if other.name == call.name and other.identity.effects & call.identity.effects:
                landed = self._flying[other] = landed or threading.Event()
                return other, landed
        self._flying[call] = None
        return None

    def land(self, call: "Call") -> None:
        """End a call's flight, if it has one."""
        if landed := self._flying.pop(call, None):
            landed.set()

    def doubt(self, identity: Identity) -> Write | None:
        """The earlier attempt at this write that may have happened."""
        if not self.doubts:
            return None
        return next(filter(None, map(self.doubts.get, identity.effects)), None)

    def keep(self, write: Write) -> None:
        """Remember a write that may have happened."""
        self.doubts.update(dict.fromkeys(write.identity.effects, write))

    def settle(self, write: Write) -> None:
        """Forget the doubt about a write."""
        if self.doubts:
            for key in write.identity.effects:
                if self.doubts.get(key) is write:
                    del self.doubts[key]

    def answer(self, call_id: str, identity: Identity) -> Answer | None:
        """What this write got when it was sent with this id, in this user turn."""
        if not self._spread(call_id, identity.name):
            return None
        return next(filter(None, (self._by_key.get((call_id, k)) for k in identity.keys)), None)

    def remember(self, call_id: str, identity: Identity, answer: Answer) -> None:
        """Keep a write's answer for :meth:`answer`."""
        if self._spread(call_id, identity.name):
            self._by_key.update({(call_id, key): answer for key in identity.keys})
        else:
            self._by_id[call_id, identity.name] = identity, answer

    def new_user_turn(self) -> None:
        """From here on, a call id that comes again is a new call."""
        self._by_id.clear()
        self._by_key.clear()

    def _spread(self, call_id: str, name: str) -> bool:
        # Most ids come once, so keys are made only when one comes again.
        if (call_id, name) not in self._by_id:
            return False
        if first := self._by_id[call_id, name]:
            self._by_id[call_id, name] = None
            self.remember(call_id, *first)
        return True
