"""SQLite, PostgreSQL and memory behind one small interface, and the journal that is kept there."""

from pytest_ratchet.store.address import Address, StoreAt, open_store
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import RunBusy, StoreError
from pytest_ratchet.store.history import (
    Entry,
    History,
    Intent,
    Recorded,
    Resolved,
    read_run,
    recent_runs,
)
from pytest_ratchet.store.journal import Journal, audit

__all__ = [
    "Address",
    "Entry",
    "History",
    "Intent",
    "Journal",
    "Recorded",
    "Resolved",
    "RunBusy",
    "Store",
    "StoreAt",
    "StoreError",
    "audit",
    "open_store",
    "read_run",
    "recent_runs",
]
