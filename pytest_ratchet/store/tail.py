"""The end of a chain in memory, whose hashes are worked out when somebody first asks for one."""

from contextlib import AbstractContextManager

from pytest_ratchet.store.chain import Record, following


class Tail:
    """What one writer has added after a head. Bodies never change, so hashing can wait.

    The writer appends to ``bodies``, under the store's lock, while the tail ``is_open``.
    """

    __slots__ = ("_lock", "_records", "bodies", "is_open", "start")

    def __init__(self, head: Record, lock: AbstractContextManager[object]) -> None:
        self.bodies: list[bytes] = []
        self.is_open = True
        self.start = head.seq
        self._records, self._lock = [head], lock

    def record(self, seq: int) -> Record:
        """The record with this number."""
        records, index = self._records, seq - self.start
        with self._lock:
            for body in self.bodies[len(records) - 1 : index]:
                records.append(following(records[-1], body))
        return records[index]

    def hash(self, seq: int) -> str:
        """The hash of the record with this number."""
        return self.record(seq).hash

    def last(self) -> Record:
        """The chain's head, as far as this writer knows."""
        return self.record(self.start + len(self.bodies))

    def close(self) -> list[Record]:
        """Take no more bodies, and return the records that were added."""
        self.is_open = False
        self.last()
        return self._records[1:]
