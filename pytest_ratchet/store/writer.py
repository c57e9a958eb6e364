"""Appending to a run's chain, which one worker owns."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pytest_ratchet.store.appends import Append, after, enlist, insert, last
from pytest_ratchet.store.chain import RUN, Record, dumps
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import Conflict, RunBusy, StoreError
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.large import THRESHOLD
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.store.tail import Tail
from pytest_ratchet.trace.text import show

Also: TypeAlias = Callable[[Tables], None]
"""More work for the commit of a record."""


class _Undo(Exception):
    pass


@dataclass(slots=True)
class _Sent:
    append: Append
    also: Also | None
    listing: Mapping[str, Any] | None

    def send(self, tables: Tables) -> None:
        insert(tables, self.append)
        if self.also:
            self.also(tables)
        if self.listing:
            enlist(tables, self.append[0], self.listing)


class Writer:
    """Appends after ``head``, and raises ``RunBusy`` once somebody else has.

    A server that crashes forgets what was committed and not yet synced. The writer keeps those
    records, and sends them again.
    """

    def __init__(self, store: Store, head: Record) -> None:
        self.store, self._head = store, head
        self._backend = backend = store.backend
        self._memory = backend if type(backend) is InMemory else None
        self._tail: Tail | None = None
        self._lock = self._memory.mutex if self._memory else threading.Lock()
        self._unsynced: list[_Sent] = []
        self._unsure: list[_Sent] = []

    @property
    def head(self) -> Record:
        """The last record that this writer knows of."""
        return self._tail.last() if self._tail else self._head

    @head.setter
    def head(self, record: Record) -> None:
        self._head, self._tail = record, None

    def write(
        self,
        data: dict[str, Any],
        sync: bool = False,
        also: Also | None = None,
        listing: Mapping[str, Any] | None = None,
    ) -> tuple[int, str | tuple[Tail, int]]:
        """Commit a record, with the work in *also* and with a *listing* in the catalog.

        Returns its ``seq``, and its hash or where to ask for it.
        """
        with self._lock:
            # In memory, the general way would be half of a whole call's time.
            if self._memory and not also and len(body := dumps(data)) <= THRESHOLD:
                tail = self._tail
                if (tail and tail.is_open) or (tail := self._borrow(self._memory)):
                    tail.bodies.append(body)
                    seq = tail.start + len(tail.bodies)
                    if listing:
                        self._memory.enlist_later(tail, seq, listing)
                    return seq, (tail, seq)
            try:
                record = self._commit(_Sent(after(self.head, data), also, listing), sync)
            except Conflict:
                self._catch_up()
                record = self._commit(_Sent(after(self.head, data), also, listing), sync)
            return record.seq, record.hash

    def is_at_head(self) -> bool:
        """Whether ``head`` is the last record, once a dead worker's last commit has arrived."""

        def probe(tables: Tables) -> None:
            insert(tables, after(self.head, {}))  # which waits for any insert in the same place
            raise _Undo

        try:
            self._backend.write(probe, False)
        except _Undo:
            return True
        except Conflict:
            pass
        return False

    def _borrow(self, memory: InMemory) -> Tail | None:
        self._head = head = self.head
        self._tail = memory.lend(head)
        return self._tail

    def _commit(self, sent: _Sent, sync: bool) -> Record:
        record, _, values = sent.append
        try:
            self._backend.write(sent.send, sync, not (sent.also or sent.listing or values))
            self._head, self._tail = record, None
        except Conflict:
            raise
        except BaseException:  # a commit that failed or was interrupted may have arrived
            self._unsure.append(sent)
            raise
        if sync:
            self._unsynced.clear()
        elif self._backend.blocking:
            self._unsynced.append(sent)
        return record

    def _catch_up(self) -> None:
        """Agree with the store again, or raise if more differs than this writer's own records."""

        def resend(tables: Tables) -> Record:
            head = last(tables, self.head.chain)
            for index, sent in enumerate(self._unsynced):
                if sent.append[1] == head.hash:
                    for forgotten in self._unsynced[index:]:
                        forgotten.send(tables)
                    return self.head
            return head

        head = self._backend.write(resend, False)
        if arrived := [sent for sent in self._unsure if sent.append[0] == head]:
            self.head = head
            self._unsynced += arrived[:1]
        self._unsure.clear()
        run = show(head.chain.removeprefix(RUN))
        if head.seq < self.head.seq:
            raise StoreError(
                f"the store {self.store.name} has lost records of the run {run}. "
                "Was it deleted, or restored from a backup?"
            )
        if head != self.head:
            raise RunBusy(f"another worker has taken over the run {run}")
