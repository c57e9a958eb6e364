"""The SQLite back end: one writing connection a process, and one commit for many threads."""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path

from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.sql import SqlTables
from pytest_ratchet.store.sqlite_file import connect
from pytest_ratchet.store.tables import T, Tables


class Sqlite:
    blocking = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def read(self, work: Callable[[Tables], T]) -> T:
        return self.write(work, False)

    def write(self, work: Callable[[Tables], T], sync: bool) -> T:
        with self._lock:
            try:
                connection = self._connection = self._connection or connect(self._path)
                connection.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    return work(SqlTables(connection.execute))
            except (sqlite3.Error, OSError) as error:
                raise StoreError(f"the store {self.name} cannot be used: {error}") from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
