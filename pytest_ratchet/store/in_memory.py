"""The ``":memory:"`` back end, which lasts as long as its process."""

import threading
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from pytest_ratchet.store.appends import enlist, last
from pytest_ratchet.store.chain import CATALOG, Record
from pytest_ratchet.store.errors import Conflict
from pytest_ratchet.store.forks import pause_for_fork
from pytest_ratchet.store.tables import T, Tables
from pytest_ratchet.store.tail import Tail


class InMemory:
    """Lists and dicts under one lock. Work that fails has its inserts and puts undone."""

    name = ":memory:"
    blocking = False

    def __init__(self) -> None:
        self._chains: dict[str, list[Record]] = {}
        self._names: list[str] = []
        self._values: dict[tuple[str, bytes], bytes] = {}
        self._keys: defaultdict[str, list[bytes]] = defaultdict(list)
        self._undo: list[Callable[[], object]] = []
        self._tails: dict[str, Tail] = {}
        self._unlisted: list[tuple[Tail, int, Mapping[str, Any]]] = []
        self.mutex = threading.RLock()
        pause_for_fork(self)

    def pause(self, stack: ExitStack) -> None:
        stack.enter_context(self.mutex)

    def exists(self) -> bool:
        return True

    def check(self) -> None:
        pass

    def read(self, work: Callable[[Tables], T]) -> T:
        with self.mutex:
            return work(self)

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        with self.mutex:
            undo = self._undo = []
            try:
                return work(self)
            except BaseException:
                for step in reversed(undo):
                    step()
                raise
            finally:
                undo.clear()

    def close(self) -> None:
        pass

    def lend(self, head: Record) -> Tail | None:
        """A tail for a chain that still ends in *head*. Any other use of the chain closes it."""
        with self.mutex:
            is_known = head.chain in self._chains or head.chain in self._tails
            if last(self, head.chain) != head if is_known else head.seq:
                return None
            tail = self._tails[head.chain] = Tail(head, self.mutex)
            return tail

    def enlist_later(self, tail: Tail, seq: int, listing: Mapping[str, Any]) -> None:
        """Put a record in the catalog when that is next read."""
        self._unlisted.append((tail, seq, listing))

    def _take_back(self, *chains: str) -> None:
        for chain in chains:
            if tail := self._tails.get(chain):
                self._chains.setdefault(chain, []).extend(tail.close())
                del self._tails[chain]

    def _catch_up(self) -> None:
        unlisted, self._unlisted = self._unlisted, []
        undo, self._undo = self._undo, []  # these are committed, whatever the work at hand does
        for tail, seq, listing in unlisted:
            enlist(self, tail.record(seq), listing)
        self._undo = undo

    def insert(self, record: Record, previous: str) -> None:
        self._take_back(record.chain)
        records = self._chains.setdefault(record.chain, [])
        if records and records[-1].hash != previous:
            raise Conflict(f"{record.chain} has moved on")
        records.append(record)
        self._undo.append(records.pop if len(records) > 1 else partial(self._chains.pop, record[0]))

    def records(self, chain: str, start: int, limit: int, backwards: bool = False) -> list[Record]:
        if chain == CATALOG:
            self._catch_up()
        self._take_back(chain)
        if not (records := self._chains.get(chain)):
            return []
        index = start - records[0].seq
        if backwards:
            stop = max(0, min(index + 1, len(records)))
            return records[max(0, stop - limit) : stop][::-1]
        return records[max(0, index) : max(0, index) + limit]

    def find(self, hash: str) -> Record | None:
        self._take_back(*self._tails)
        chains = reversed(self._chains.values())
        return next((r for records in chains for r in reversed(records) if r.hash == hash), None)

    def next_chain(self, after: str) -> str | None:
        self._catch_up()
        self._take_back(*self._tails)
        if len(self._names) != len(self._chains):
            self._names = sorted(self._chains)
        index = bisect_right(self._names, after)
        return self._names[index] if index < len(self._names) else None

    def drop(self, chain: str, before: int) -> None:
        self._take_back(chain)
        records = self._chains[chain]
        del records[: max(0, before - records[0].seq)]

    def lock(self, names: Iterable[str]) -> None:
        pass

    def get(self, space: str, key: bytes) -> bytes | None:
        return self._values.get((space, key))

    def put(self, space: str, key: bytes, value: bytes | None) -> None:
        self._undo.append(partial(self._set, space, key, self._values.get((space, key))))
        self._set(space, key, value)

    def _set(self, space: str, key: bytes, value: bytes | None) -> None:
        keys = self._keys[space]
        if value is not None:
            if (space, key) not in self._values:
                insort(keys, key)
            self._values[space, key] = value
        elif self._values.pop((space, key), None) is not None:
            del keys[bisect_left(keys, key)]

    def items(self, space: str, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        keys = self._keys[space]
        first = bisect_left(keys, start)
        last = min(first + limit, bisect_left(keys, stop))
        return [(key, self._values[space, key]) for key in keys[first:last]]
