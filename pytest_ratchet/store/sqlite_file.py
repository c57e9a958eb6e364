"""Opening a SQLite store: made private, made once, and never at another file's expense."""

import os
import sqlite3
from pathlib import Path

from pytest_ratchet.store.sql import SCHEMA_VERSION

LOCK_WAIT = 60.0
_APPLICATION_ID = int.from_bytes(b"RTCH")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE records (
    chain TEXT NOT NULL, seq INTEGER NOT NULL, body BLOB NOT NULL, hash TEXT NOT NULL,
    PRIMARY KEY (chain, seq)
) STRICT;
CREATE TABLE keyed (
    space TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (space, key)
) STRICT;
"""


def connect(path: Path) -> sqlite3.Connection:
    """A connection to the store at *path*, which is made if it is missing or empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    connection = sqlite3.connect(path, LOCK_WAIT, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA journal_mode = WAL")
    if not connection.execute("PRAGMA user_version").fetchone()[0]:
        connection.executescript(_SCHEMA)
    return connection
