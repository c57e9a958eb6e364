"""Appending to a chain that one worker owns."""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from pytest_ratchet.store.appends import Append, after, insert, last
from pytest_ratchet.store.chain import Record
from pytest_ratchet.store.errors import Conflict
from pytest_ratchet.store.tables import Backend, Tables

Also: TypeAlias = Callable[[Tables, Record], None]
"""More work for the commit of a record."""


class Writer:
    """Appends after ``head``, and raises ``Conflict`` once somebody else has.

    A server that crashes forgets what was committed and not yet synced. The writer keeps those
    records, and sends them again.
    """

    def __init__(self, backend: Backend, head: Record) -> None:
        self.head = head
        self._backend = backend
        self._lock = threading.Lock()
        self._unsynced: list[tuple[Append, Also | None]] = []
        self._unsure: list[tuple[Append, Also | None]] = []

    def append(
        self,
        data: dict[str, Any],
        sync: bool = False,
        also: Also | None = None,
        large: Mapping[str, bytes] | None = None,
    ) -> Record:
        """Commit a record. *large* holds the values that ``data["large"]`` refers to."""
        with self._lock:
            try:
                return self._commit(data, sync, also, large)
            except Conflict:
                self._catch_up()
                return self._commit(data, sync, also, large)

    def _commit(
        self, data: dict[str, Any], sync: bool, also: Also | None, large: Mapping[str, bytes] | None
    ) -> Record:
        append = after(self.head, data)
        if large:
            append = append[0], append[1], {**large, **(append[2] or {})}
        try:
            self._backend.write(lambda tables: _send(tables, append, also), sync)
            self.head = append[0]
        except Conflict:
            raise
        except BaseException:  # a commit that failed or was interrupted may have arrived
            self._unsure.append((append, also))
            raise
        if sync:
            self._unsynced.clear()
        elif self._backend.blocking:
            self._unsynced.append((append, also))
        return self.head

    def _catch_up(self) -> None:
        """Agree with the store again, if all that differs is this writer's own records."""

        def resend(tables: Tables) -> Record:
            head = last(tables, self.head.chain)
            for index, ((_, previous, _), _) in enumerate(self._unsynced):
                if previous == head.hash:
                    for append, also in self._unsynced[index:]:
                        _send(tables, append, also)
                    break
            return head

        head = self._backend.write(resend, False)
        for append, also in self._unsure:
            if append[0] == head:
                self.head = head
                self._unsynced.append((append, also))
        self._unsure.clear()


def _send(tables: Tables, append: Append, also: Also | None) -> None:
    insert(tables, append)
    if also:
        also(tables, append[0])
