"""The ``":memory:"`` back end, which lasts as long as its process."""

import threading
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from pytest_ratchet.store.appends import enlist
from pytest_ratchet.store.chain import CATALOG, Record
from pytest_ratchet.store.errors import Conflict
from pytest_ratchet.store.forks import pause_for_fork
from pytest_ratchet.store.tables import T, Tables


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
        self._unlisted: list[tuple[Record, Mapping[str, Any]]] = []
        self._lock = threading.RLock()
        pause_for_fork(self)

    def pause(self, stack: ExitStack) -> None:
        stack.enter_context(self._lock)

    def exists(self) -> bool:
        return True

    def check(self) -> None:
        pass

    def read(self, work: Callable[[Tables], T]) -> T:
        with self._lock:
            return work(self)

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        with self._lock:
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

    def append(self, record: Record, previous: str, listing: Mapping[str, Any] | None) -> bool:
        """Commit one record without the cost of :meth:`write`. False if its chain has moved on.

        Its *listing* goes into the catalog when that is next read. A record with none comes from
        the run's holder, with whom nobody races, and so it needs no lock.
        """
        if listing:
            with self._lock:
                if record[1] == 1 and record[0] not in self._chains:
                    self._chains[record[0]] = [record]
                elif not self.append(record, previous, None):
                    return False
                self._unlisted.append((record, listing))
                return True
        records = self._chains.get(record[0])
        if not records or records[-1][3] != previous:
            return False
        records.append(record)
        return True

    def _catch_up(self) -> None:
        unlisted, self._unlisted = self._unlisted, []
        undo, self._undo = self._undo, []  # these are committed, whatever the work at hand does
        for record, listing in unlisted:
            enlist(self, record, listing)
        self._undo = undo

    def insert(self, record: Record, previous: str) -> None:
        records = self._chains.setdefault(record.chain, [])
        if records and records[-1].hash != previous:
            raise Conflict(f"{record.chain} has moved on")
        records.append(record)
        self._undo.append(records.pop if len(records) > 1 else partial(self._chains.pop, record[0]))

    def records(self, chain: str, start: int, limit: int, backwards: bool = False) -> list[Record]:
        if chain == CATALOG:
            self._catch_up()
        if not (records := self._chains.get(chain)):
            return []
        index = start - records[0].seq
        if backwards:
            stop = max(0, min(index + 1, len(records)))
            return records[max(0, stop - limit) : stop][::-1]
        return records[max(0, index) : max(0, index) + limit]

    def find(self, hash: str) -> Record | None:
        chains = reversed(self._chains.values())
        return next((r for records in chains for r in reversed(records) if r.hash == hash), None)

    def next_chain(self, after: str) -> str | None:
        self._catch_up()
        if len(self._names) != len(self._chains):
            self._names = sorted(self._chains)
        index = bisect_right(self._names, after)
        return self._names[index] if index < len(self._names) else None

    def drop(self, chain: str, before: int) -> None:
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
