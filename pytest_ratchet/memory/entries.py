"""Memory entries, and how they are kept."""

from hashlib import sha256
from typing import Any, NamedTuple

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.memory import archive
from pytest_ratchet.store import Store
from pytest_ratchet.store.anchors import ANCHORS, anchored
from pytest_ratchet.store.appends import after, enlist, insert, last
from pytest_ratchet.store.chain import GENESIS, MEMORY, chain_name, dumps, following, genesis, loads
from pytest_ratchet.store.codec import unpack
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.trace.canonical import Json, fingerprint
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import show


class AnchorMismatch(RatchetError):
    """A write to ``key`` presented an anchor that is not its ``current`` one, and was refused."""

    def __init__(self, key: str, presented: str, current: str) -> None:
        super().__init__(key, presented, current)
        self.key, self.presented, self.current = key, presented, current

    def __str__(self) -> str:
        hide = Redactor().text
        return (
            f"the memory {show(hide(self.key))} is at {self.current[:12]}, and the write was to "
            f"follow {show(hide(self.presented)[:12])}. Read it again and write after its head."
        )


class MemoryEntry(NamedTuple):
    """One version of what is remembered under a key."""

    key: str
    content: Any
    anchor: str
    previous: str
    """The anchor of the entry before, or ``"genesis"``."""
    time: float
    intent: str | None
    cause: str | None
    run_id: str | None


def chain_of(key: str) -> str:
    """The chain that holds a key's entries."""
    return chain_name(MEMORY, key, "a memory key")


def anchor_after(previous: str, content: Json, time: float) -> str:
    """The SHA-256 of the previous anchor, the hash of the canonical content, and the time."""
    return sha256(f"{previous}{fingerprint(content)}{time:.6f}".encode()).hexdigest()


def as_entry(data: dict[str, Any]) -> MemoryEntry:
    """The entry that a record holds."""
    fields = {name: data[name] for name in MemoryEntry._fields}
    return MemoryEntry(**fields | ({"content": unpack(data["value"])} if "value" in data else {}))


def add(tables: Tables, data: dict[str, Any]) -> None:
    """Put an entry at the head of its key, or raise ``AnchorMismatch``."""
    key, chain = data["key"], chain_of(data["key"])
    tables.lock((chain,))
    head = last(tables, chain)
    before: Any = loads(head.body) if head.seq else {"anchor": GENESIS, "time": None}
    if before["anchor"] != data["previous"]:
        raise AnchorMismatch(key, data["previous"], before["anchor"])
    append = after(head, data)
    insert(tables, append)
    enlist(tables, append[0], {})
    # Two keys share an anchor if they get the same content at once, as under a frozen clock.
    if tables.get(ANCHORS, anchor := data["anchor"].encode()) is None:
        tables.put(ANCHORS, anchor, dumps([chain, head.seq + 1]))
    archive.note_write(tables, chain, before["time"], data["time"])


def find(store: Store, anchor: str) -> dict[str, Any] | None:
    """The record of the entry with this anchor."""
    if not (record := anchored(store, anchor)):
        return None
    before = store.record(record.chain, record.seq - 1) or genesis(record.chain)
    if record != following(before, record.body):
        raise store.damaged(record)
    return store.data(record)
