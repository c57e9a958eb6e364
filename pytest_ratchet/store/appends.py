"""Adding records to chains, inside one piece of work on the tables."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from pytest_ratchet.store import large
from pytest_ratchet.store.chain import CATALOG, END, Record, dumps, following, genesis
from pytest_ratchet.store.errors import Damaged
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.trace.canonical import Json

Append: TypeAlias = tuple[Record, str, Mapping[str, bytes] | None]
"""A record, the hash that its chain must still end in, and its large values by their hashes."""

HEADS = "heads"
"""Keyed data: how long the catalog and the audit log are, since no catalog lists those."""


def after(head: Record, data: dict[str, Any]) -> Append:
    """Make *data* the record that follows *head*."""
    body, values = dumps(data), None
    if len(body) > large.THRESHOLD:
        body, values = large.split(data)
    return following(head, body), head.hash, values


def last(tables: Tables, chain: str) -> Record:
    """A chain's head."""
    found = tables.records(chain, END, 1, True)
    return found[0] if found else genesis(chain)


def insert(tables: Tables, append: Append) -> None:
    """Add a record and its large values, or raise ``Conflict``."""
    record, previous, values = append
    tables.insert(record, previous)
    if values:
        large.keep(tables, record.chain, values)


def extend(tables: Tables, chain: str, data: dict[str, Any]) -> None:
    """Add to a chain that many writers share. Their commits are seen in the chain's order."""
    tables.lock((chain,))
    head, name = last(tables, chain), chain.encode()
    # To write on would cover up a cut-off tail.
    if (tables.get(HEADS, name) or b"0") != b"%d" % head.seq:
        raise Damaged(
            f"the store's {chain} is not as long as it was, so nothing more is written to it. "
            "`ratchet verify` names the loss. Restore a backup, or name a new store."
        )
    insert(tables, after(head, data))
    tables.put(HEADS, name, b"%d" % (head.seq + 1))


def enlist(tables: Tables, head: Record, data: Mapping[str, Json]) -> None:
    """Put a chain's head in the catalog, with *data* about it."""
    extend(tables, CATALOG, {"chain": head.chain, "seq": head.seq, "hash": head.hash, **data})
