"""Which calls make up one parallel turn."""

from collections import Counter
from collections.abc import Iterator


class Overlap:
    """Gives one turn to calls that overlap, or were declared together.

    :meth:`declare` and :meth:`join` need the run's lock.
    """

    __slots__ = ("_declared", "_turn", "is_open", "numbers", "parallel", "running")

    def __init__(self, numbers: Iterator[int]) -> None:
        self.numbers = numbers
        self.running: set[object] = set()
        self.is_open = False
        """No call has ended since the latest turn began."""
        self.parallel: set[int] = set()
        """The turns that have more than one call."""
        self._turn = 0
        self._declared: tuple[int, Counter[str]] | None = None

    def declare(self, call_ids: list[str]) -> int:
        """Make one turn of the next calls with these ids, whenever they come."""
        turn = self._turn if self.running else next(self.numbers)
        self._turn, self._declared, self.is_open = turn, (turn, Counter(call_ids)), False
        if len(call_ids) > 1 or self.running:
            self.parallel.add(turn)
        return turn

    def expects(self, call_id: str | None) -> bool:
        """Whether a call with this id was declared, and has not come yet."""
        return self._declared is not None and self._declared[1][call_id or ""] > 0

    def join(self, call_id: str | None) -> int:
        """The turn of a new call."""
        if self._declared is not None:
            turn, expected = self._declared
            if expected[call_id or ""]:
                expected[call_id or ""] -= 1
                return turn
        if self.is_open or self.running:
            self.parallel.add(self._turn)
        else:
            self._turn, self.is_open = next(self.numbers), True
        return self._turn
