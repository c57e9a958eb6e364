"""``harness.memory``."""

import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.memory import archive, causes, entries
from pytest_ratchet.memory.causes import Cause
from pytest_ratchet.memory.entries import AnchorMismatch, MemoryEntry, as_entry, chain_of
from pytest_ratchet.store import Journal, Store
from pytest_ratchet.store.chain import GENESIS, MEMORY
from pytest_ratchet.store.codec import is_plain, pack
from pytest_ratchet.store.history import call_mark, memory_write
from pytest_ratchet.trace import capture
from pytest_ratchet.trace.canonical import Json, canonical, encode
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import show

MISMATCH_EVENT = "RATCHET_MEMORY_ANCHOR_MISMATCH"
_ARCHIVED_BY_A_WRITE = 4


class Memory:
    """For each key, a chain of entries from ``"genesis"``.

    *current* gives the journal of the run that the caller is in, or that a cause comes from.
    *call* gives the tool and arguments of the call whose body the caller is in. *emit* takes an
    event's name and data.
    """

    def __init__(
        self,
        store: Callable[[], Store],
        *,
        current: Callable[[str | None], Journal | None] = lambda cause: None,
        call: Callable[[], tuple[str, dict[str, Any]] | None] = lambda: None,
        emit: Callable[[str, dict[str, Any]], object] = lambda name, data: None,
    ) -> None:
        self._store, self._current, self._call, self._emit = store, current, call, emit

    def write(
        self,
        key: str,
        content: object,
        *,
        after: str,
        cause: str | None = None,
        intent: str | None = None,
    ) -> MemoryEntry:
        """Add an entry after the anchor *after*, or raise ``AnchorMismatch`` if that is stale.

        In a run, *intent* says what the entry is for, and *cause* what led to it: ``"input"``, a
        step's hash or an entry's anchor. A resumed run gets back the entries that it had written.
        """
        chain_of(key)
        store, journal = self._place(cause)
        _check(after, cause, intent, in_run=journal is not None)
        content_now = canonical(content, "content")
        if journal and (recorded := self._replayed(journal, key, content_now)):
            return as_entry(recorded)
        now = time.time()
        data = {
            "key": key,
            "content": content_now,
            **({} if is_plain(content, content_now) else {"value": pack(content, "content")}),
            "anchor": entries.anchor_after(after, content_now, now),
            "previous": after,
            "time": now,
            "intent": intent,
            "cause": cause,
            "run_id": journal and journal.run_id,
        }
        run = journal.chain if journal else None
        kept = data | (causes.evidence(store, cause, run) if cause else {})
        list(islice(archive.archive_idle(store), _ARCHIVED_BY_A_WRITE))
        try:
            if journal:
                record = {"kind": "memory", **data, "call": self._mark()}
                journal.write(record, True, lambda tables: entries.add(tables, kept))
            else:
                store.backend.write(lambda tables: entries.add(tables, kept), True)
        except AnchorMismatch as error:
            self._emit(MISMATCH_EVENT, {"key": key, "presented": after, "current": error.current})
            raise
        if holder := journal or capture.current:
            holder.memory.append(memory_write(data))
        return as_entry(data)

    async def awrite(
        self,
        key: str,
        content: object,
        *,
        after: str,
        cause: str | None = None,
        intent: str | None = None,
    ) -> MemoryEntry:
        """:meth:`write`, with its sync kept off the event loop."""
        from anyio.to_thread import run_sync

        return await run_sync(
            partial(self.write, key, content, after=after, cause=cause, intent=intent)
        )

    def head(self, key: str) -> str:
        """The anchor that the next write must present: ``"genesis"`` for an empty key."""
        data = self._latest(key)
        return data["anchor"] if data else GENESIS

    def read(self, key: str) -> MemoryEntry | None:
        """The latest entry under a key."""
        data = self._latest(key)
        return as_entry(data) if data else None

    def history(self, key: str) -> list[MemoryEntry]:
        """Every entry under a key, the oldest first."""
        store, head = self._place()[0], self.head(key)
        found = list(map(as_entry, store.checked(chain_of(key))))
        return found[: [GENESIS, *(entry.anchor for entry in found)].index(head)]

    def recall(self, key: str) -> list[Cause]:
        """A key's latest entry, or the entry with this anchor, and its causes back to the input."""
        store = self._place()[0]
        data = self._latest(key) or entries.find(store, key)
        return list(causes.follow(store, data)) if data else []

    def keys(self) -> list[str]:
        """Every key that has an entry, in order."""
        return [chain.removeprefix(MEMORY) for chain in self._place()[0].chains(MEMORY)]

    def archived(self, key: str) -> bool:
        """Whether a key's branch is archived. A write makes it active again."""
        entry = self.read(key)
        return bool(entry and archive.is_archived(self._place()[0], chain_of(key), entry.time))

    def archive(self, *, days: float = archive.IDLE_DAYS) -> list[str]:
        """Archive every branch idle for *days* now, and return the keys. Each write does a few."""
        chains = archive.archive_idle(self._place()[0], days)
        return [chain.removeprefix(MEMORY) for chain in chains]

    def _place(self, cause: str | None = None) -> tuple[Store, Journal | None]:
        store, journal = self._store(), self._current(cause)
        return store, journal if journal and journal.store is store else None

    def _mark(self) -> str | None:
        call = self._call()
        return call_mark(*call) if call else None

    def _to_replay(self, journal: Journal, key: str) -> list[dict[str, Any]]:
        waiting = journal.memory_to_replay.get(key, [])
        mark = self._mark() if waiting else None
        return [data for data in waiting if data["call"] == mark]

    def _latest(self, key: str) -> dict[str, Any] | None:
        store, journal = self._place()
        newest_first = store.checked(chain_of(key), backwards=True)
        # A replay must read what it read before, or it would add to its own write a second time.
        if journal and (waiting := self._to_replay(journal, key)):
            return next((d for d in newest_first if d["anchor"] == waiting[0]["previous"]), None)
        return next(newest_first, None)

    def _replayed(self, journal: Journal, key: str, content: Json) -> dict[str, Any] | None:
        waiting = self._to_replay(journal, key)
        for data in waiting:
            if encode(data["content"]) == encode(content):
                journal.memory_to_replay[key].remove(data)
                return data
        if waiting:
            shown = map(show, Redactor().value([key, waiting[0]["content"], content]))
            raise RatchetError(
                "the resumed run asks for a different write to the memory {} than its journal "
                "holds.\n  recorded: {}\n  asked:    {}\n"
                "To carry on without a replay, open the run with replay=False.".format(*shown)
            )
        return None


def _check(after: object, cause: object, intent: object, *, in_run: bool) -> None:
    if not isinstance(after, str) or not after.isascii():
        raise RatchetError('after= takes an anchor: memory.head(key), which starts as "genesis"')
    if not isinstance(cause, str | None) or not isinstance(intent, str | None):
        raise RatchetError("a memory entry's cause and intent are text, such as step.hash")
    if in_run and not (cause and intent and intent.strip()):
        raise RatchetError(
            "a memory entry written in a run needs intent=, which says what it is for, and "
            'cause=: "input", the hash of a step or the anchor of an entry'
        )
