"""Branches that nobody writes to are compressed. They stay readable, and still verify."""

import time
from collections.abc import Iterator
from functools import partial

from pytest_ratchet.store import Store, packs
from pytest_ratchet.store.appends import last
from pytest_ratchet.store.tables import Tables

IDLE_DAYS = 7
_ACTIVE = "memory-active"
"""Keyed data: the branches that are not archived, in the order of their last writes."""


def note_write(tables: Tables, chain: str, before: float | None, now: float) -> None:
    """Make a branch, last written at the time *before*, the one least idle."""
    if before is not None:
        tables.put(_ACTIVE, _key(chain, before), None)
    tables.put(_ACTIVE, _key(chain, now), b"1")


def is_archived(store: Store, chain: str, written: float) -> bool:
    """Whether a branch that was last *written* at this time is archived."""
    return store.backend.read(lambda tables: tables.get(_ACTIVE, _key(chain, written))) is None


def archive_idle(store: Store, days: float = IDLE_DAYS) -> Iterator[str]:
    """Archive each branch that has been idle for *days*, and yield its chain's name."""
    cutoff = _key("", time.time() - days * 86400)
    while idle := store.backend.read(lambda tables: tables.items(_ACTIVE, b"", cutoff, 1)):
        yield store.backend.write(partial(_archive, idle[0][0]), False)


def _archive(key: bytes, tables: Tables) -> str:
    chain = key.decode().partition(" ")[2]
    tables.lock((chain,))
    packs.compress(tables, chain, last(tables, chain).seq)
    tables.put(_ACTIVE, key, None)
    return chain


def _key(chain: str, written: float) -> bytes:
    return f"{written:018.6f} {chain}".encode()
