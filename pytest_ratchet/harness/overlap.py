"""Which calls make up one parallel turn."""

from collections import Counter
from collections.abc import Iterator


class Turn:
    """Calls that were made together."""

    __slots__ = ("number", "size")

    def __init__(self, number: int) -> None:
        self.number = number
        self.size = 0


class Overlap:
    """Gives one turn to calls that overlap, or were declared together. Use the run's lock."""

    _turn: Turn | None = None
    _declared: tuple[Turn, Counter[str]] | None = None
    _running = 0

    def __init__(self, numbers: Iterator[int]) -> None:
        self.numbers = numbers

    def declare(self, call_ids: list[str]) -> Turn:
        """Make one turn of the next calls with these ids, whenever they come."""
        turn = self._turn or Turn(next(self.numbers))
        turn.size += len(call_ids)
        self._declared = turn, Counter(call_ids)
        return turn

    def join(self, call_id: str | None) -> Turn:
        """The turn of a new call, which stays open until a call ends with no other running."""
        if self._declared is not None and self._declared[1][call_id or ""] > 0:
            turn, expected = self._declared
            expected[call_id or ""] -= 1
            return turn
        turn = self._turn = self._turn or Turn(next(self.numbers))
        turn.size += 1
        return turn

    def start(self) -> None:
        """A call is running."""
        self._running += 1

    def end(self) -> None:
        """A call has ended."""
        self._running -= 1
        if not self._running:
            self._turn = None
