"""The index from a memory entry's anchor to its record."""

from pytest_ratchet.store.chain import END, MEMORY, Record
from pytest_ratchet.store.core import Store

ANCHORS = "anchors"
"""Keyed data: the chain and ``seq`` of the first entry with each anchor."""


def anchored(store: Store, anchor: str) -> Record | None:
    """The record that the index gives for an anchor, if that record does hold the anchor."""
    match store.get(ANCHORS, anchor):
        case [str(chain), int(seq)] if chain.startswith(MEMORY) and 0 < seq < END:
            record = store.record(chain, seq)
            if record and f'"anchor":"{anchor}"'.encode() in record.body:
                return record
    return None
