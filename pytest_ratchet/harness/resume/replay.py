"""The recorded calls that a resumed run has yet to make again."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pytest_ratchet.harness.identity import Identity, Key
from pytest_ratchet.trace import Step
from pytest_ratchet.trace.canonical import Json


@dataclass(slots=True, eq=False)
class Slot:
    """The journal's last word on one call."""

    number: int
    turn: int
    parent: int | None
    identity: Identity
    primary: int | None = None
    """The number of the call whose fallback this is."""
    step: Step | None = None
    """None if the call was cut off after its intent."""
    intent: int | None = None
    then: str = "report"
    wrote: bool = False
    """It is a write that happened, or may have."""
    settled: bool = False
    """It is a write whose body ran, and whose outcome is known."""
    secrets: tuple[str, ...] = ()
    final: bool = True
    """Its step is the answer. Otherwise the call is made again, under the same number."""
    taken: bool = False
    changes: list[dict[str, Json]] = field(default_factory=list)
    """What its tool did to the run's variables."""


class Replay:
    """Hands out each recorded call once, in the order that equal calls were made."""

    def __init__(
        self, slots: list[Slot], sizes: dict[int, int], marks: Iterable[tuple[str, Json]]
    ) -> None:
        self._slots = slots
        self._queues: dict[Key, deque[Slot]] = {}
        self._writes: dict[int, Slot] = {}
        self._children: dict[int | None, list[Slot]] = defaultdict(list)
        self._marks: dict[str, deque[Json]] = defaultdict(deque)
        self._numbers = {slot.number for slot in slots}
        self._cut_off = _cut_off_turn(slots, sizes)
        for slot in slots:
            self._children[slot.parent].append(slot)
        for kind, data in marks:
            self._marks[kind].append(data)

    def index(self) -> None:
        """Queue the calls that are left, under the keys that they now have."""
        left = [slot for slot in self._slots if not slot.taken]
        self._writes = {slot.number: slot for slot in left if slot.wrote}
        self._queues = defaultdict(deque)
        for slot in left:
            for key in slot.identity.keys:
                self._queues[key].append(slot)

    def peek(self, identity: Identity) -> Slot | None:
        """The next recorded call that is the same as this one."""
        heads = []
        for queue in filter(None, map(self._queues.get, identity.keys)):
            while queue and queue[0].taken:
                queue.popleft()
            heads += [queue[0]] if queue else []
        return min(heads, key=lambda slot: slot.number, default=None)

    def take(self, slot: Slot) -> None:
        """Use a recorded call up."""
        slot.taken = True
        self._writes.pop(slot.number, None)

    def take_inner(self, number: int) -> list[Slot]:
        """Use up the calls that a call's tool made and will not make again, innermost first."""
        taken = []
        for slot in self._children.pop(number, ()):
            if not slot.taken:
                self.take(slot)
                taken += [*self.take_inner(slot.number), slot]
        return taken

    def is_unrecorded(self, number: int) -> bool:
        """Whether a call left no record of its own, as a read that was cut off does."""
        return number not in self._numbers

    def missed_write(self) -> Slot | None:
        """A recorded write that must be asked for before any new one."""
        return next((s for s in self._writes.values() if s.turn != self._cut_off), None)

    def upcoming(self, kind: str) -> Json:
        """The next ``note``, ``state`` change or event of this name that has not come again."""
        return next(iter(self._marks[kind]), None)

    def repeats(self, kind: str, data: Any) -> bool:
        """Whether *data* is :meth:`upcoming`, and so needs no second record."""
        if self.upcoming(kind) == data:
            self._marks[kind].popleft()
            return True
        return False


def _cut_off_turn(slots: list[Slot], sizes: dict[int, int]) -> int | None:
    """The last turn, if it was parallel and not all of its calls came to an end."""
    outer = [slot for slot in slots if slot.parent is None]
    if not outer:
        return None
    turn = outer[-1].turn
    calls = [s for s in outer if s.turn == turn and not (s.step and s.step.degraded)]
    ended = sum(slot.step is not None and slot.then != "raise" for slot in calls)
    size = max(sizes.get(turn, 0), len(calls))
    return turn if size > 1 and ended < size else None
