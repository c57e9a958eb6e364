"""What a run knows about its writes, so that none happens twice."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from pytest_ratchet.harness.identity import Identity, Key
from pytest_ratchet.harness.threads import Job
from pytest_ratchet.trace import Step

Answer: TypeAlias = tuple[Identity, Step, bool]
"""A write, its step, and whether its fallback was then called."""


@dataclass(frozen=True, slots=True)
class Happened:
    """A reconcile function's answer: the write took effect, with this result."""

    result: Any = None


@dataclass(frozen=True, slots=True)
class NotHappened:
    """A reconcile function's answer: the write took no effect, and never will."""


class Write(Identity):
    """A write from its intent until it is settled."""

    intent: int | None = None
    """Its record in the journal. A read that wrote through other calls has none."""
    possible = False
    """It may have happened."""
    certain = False
    """It has happened, even if its step failed."""
    answered = True
    """False if it was cut off before any step told of it."""
    resolution: Happened | None = None
    """Its known outcome, which the agent has not been given yet."""
    job: Job | None = None
    """The thread of an attempt that ran out of time."""


class Ledger:
    """The writes that are in doubt, or done under a call id."""

    __slots__ = ("_by_key", "by_id", "doubts")

    def __init__(self) -> None:
        self.doubts: dict[Key, Write] = {}
        self.by_id: dict[str, Answer | None] = {}
        """Most ids come once, so keys are made only for one that comes again. It is then None."""
        self._by_key: dict[tuple[str, Key], Answer] = {}

    def doubt(self, identity: Identity) -> Write | None:
        """The earlier attempt at this write that may have happened."""
        return next(filter(None, map(self.doubts.get, identity.effects)), None)

    def keep(self, write: Write) -> None:
        """Remember a write that may have happened."""
        self.doubts.update(dict.fromkeys(write.effects, write))

    def settle(self, write: Write) -> None:
        """Forget the doubt about a write."""
        for key in write.effects:
            if self.doubts.get(key) is write:
                del self.doubts[key]

    def answer(self, call_id: str | None, identity: Identity) -> Answer | None:
        """What this write got when it was sent with this id, in this user turn."""
        if call_id is None or call_id not in self.by_id:
            return None
        self._spread(call_id)
        return next(filter(None, (self._by_key.get((call_id, k)) for k in identity.keys)), None)

    def remember(self, call_id: str, answer: Answer) -> None:
        """Keep a write's answer for :meth:`answer`."""
        if self.by_id.setdefault(call_id, answer) is not answer:
            self._spread(call_id)
            self.by_id[call_id] = answer

    def index_again(self) -> None:
        """File the answers under the keys that they now have."""
        for (call_id, _), answer in list(self._by_key.items()):
            self._by_key.update({(call_id, key): answer for key in answer[0].keys})

    def new_user_turn(self) -> None:
        """From here on, a call id that comes again is a new call."""
        self.by_id.clear()
        self._by_key.clear()

    def _spread(self, call_id: str) -> None:
        if answer := self.by_id[call_id]:
            self._by_key.update({(call_id, key): answer for key in answer[0].keys})
            self.by_id[call_id] = None
