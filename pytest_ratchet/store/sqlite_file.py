"""Opening a SQLite store: never at another file's expense."""

import os
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path

from pytest_ratchet.store.errors import Damaged, StoreError
from pytest_ratchet.store.private import make_private_file
from pytest_ratchet.store.sql import SqlTables

# SQLite's own waits grow to 100 ms, and a process that waits so long loses every race.
_BUSY_TIMEOUT = 0.003
# Up to this size, reading every page before the first write takes a few milliseconds.
_CHECK_BELOW = 2**21


class Line:
    """A connection that is made when first needed, and the lock that its user holds."""

    def __init__(self, path: Path, *, writes: bool) -> None:
        self.lock = threading.RLock()
        self.sync: bool | None = None
        """Whether commits are set to sync."""
        self._path, self._name, self._writes = path, str(path), writes
        self._connection: sqlite3.Connection | None = None
        self._file = 0

    def open(self, *, recheck: bool) -> sqlite3.Connection | None:
        """With *recheck*, notice a deleted or replaced file, to which SQLite would write on."""
        if self._connection is None or (recheck and self._file != self._inode()):
            self.close()
            if connection := _connect(self._path, create=self._writes):
                self._cursor = connection.cursor()
                self.execute = self._cursor.execute
                self.tables = SqlTables(self.execute)
                self._connection, self._file, self.sync = connection, self._inode(), None
        return self._connection

    def check(self) -> None:
        """Read every page, and compare each index with its table."""
        if self._connection:
            _check(self._connection, self._path, "integrity_check")

    def close(self) -> None:
        """Close the connection, until it is next needed."""
        with self.lock:
            if self._connection is not None:
                self._cursor.close()  # a statement that failed would keep the file open
                self._connection.close()
                self._connection = None

    def _inode(self) -> int:
        try:
            return os.stat(self._name).st_ino
        except FileNotFoundError:
            return 0


def _connect(path: Path, *, create: bool) -> sqlite3.Connection | None:
    """A connection to the store at *path*, or None if there is none and it is not to be made."""
    if path.is_dir():
        raise StoreError(f"the store {path} is a folder. Name a file, such as {path / 'store.db'}")
    if not path.exists():
        if not create:
            return None
        make_private_file(path)
    connection = sqlite3.connect(
        path, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False
    )
    try:
        if _is_empty(connection, path):
            if not create:
                connection.close()
                return None
            _make_tables(connection, path)
        SqlTables(connection.execute).check_version(str(path))
        if create:
            if path.stat().st_size < _CHECK_BELOW:
                _check(connection, path, "quick_check")
            connection.execute("PRAGMA journal_mode = WAL")
            # Without this, macOS leaves a sync in the disk's cache.
            connection.execute("PRAGMA fullfsync = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def _check(connection: sqlite3.Connection, path: Path, pragma: str) -> None:
    ((finding,),) = connection.execute(f"PRAGMA {pragma}(1)").fetchall()
    if finding != "ok":
        raise damaged(path, finding.splitlines()[-1])


def damaged(path: Path, finding: object) -> Damaged:
    """The error for a file that SQLite cannot make sense of."""
    return Damaged(
        f"the store {path} is damaged, or is not a store ({finding}). It was left untouched. "
        "Restore it from a backup, or name another file."
    )


def _is_empty(connection: sqlite3.Connection, path: Path) -> bool:
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    if tables and tables.isdisjoint(("ratchet_schema", "ratchet_records")):
        raise StoreError(
            f"{path} is another program's database, not a store. It was left untouched."
        )
    if path.stat().st_size == 1:  # which SQLite takes for an empty database
        raise damaged(path, "file is not a database")
    return not tables


def _make_tables(connection: sqlite3.Connection, path: Path) -> None:
    if path.stat().st_mode & 0o077:
        with suppress(PermissionError):  # another user made the file, to share it
            path.chmod(0o600)
    connection.execute("PRAGMA page_size = 2048")  # each commit writes two whole pages or more
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if _is_empty(connection, path):
            SqlTables(connection.execute).create()
