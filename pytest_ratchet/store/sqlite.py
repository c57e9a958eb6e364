"""The SQLite back end: one writing connection a process, and one commit for many threads."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pytest_ratchet.store import sqlite_file
from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.forks import pause_for_fork, renew_after_fork
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.sql import SqlTables
from pytest_ratchet.store.tables import PATIENCE, T, Tables

_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_NOTHING = InMemory()


class _Job:
    """A thread's work, which whichever thread next has the connection commits."""

    __slots__ = ("done", "error", "result", "sync", "work")
    result: Any

    def __init__(self, work: Callable[[Tables], Any], sync: bool) -> None:
        self.work, self.sync, self.done = work, sync, False
        self.error: Exception | None = None


class _Line:
    """A connection that is made when first needed, and the lock that its user holds."""

    def __init__(self, path: Path, *, writes: bool) -> None:
        self.lock = threading.RLock()
        self.sync: bool | None = None
        self._path, self._writes = path, writes
        self._connection: sqlite3.Connection | None = None
        self._file = 0

    def connection(self, *, recheck: bool) -> Any:
        """With *recheck*, notice a deleted or replaced file, to which SQLite would write on."""
        if self._connection is None or (recheck and self._file != self._inode()):
            self.close()
            self._connection = sqlite_file.connect(self._path, create=self._writes)
            self._file, self.sync = self._inode(), None
        return self._connection

    def close(self) -> None:
        with self.lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _inode(self) -> int:
        try:
            return os.stat(self._path).st_ino
        except FileNotFoundError:
            return 0


class Sqlite:
    """Reads have a connection of their own, so that they never wait for a sync or a lock."""

    blocking = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._reader, self._writer = _Line(path, writes=False), _Line(path, writes=True)
        self._jobs: dict[_Job, None] = {}
        pause_for_fork(self)
        renew_after_fork(self)
        for line in (self._writer, self._reader):
            weakref.finalize(self, line.close)

    def pause(self, stack: ExitStack) -> None:
        # SQLite counts its file locks in memory, which a child inherits without the locks. With
        # any connection left open, the parent would later delete the log that the child writes.
        for line in (self._writer, self._reader):
            stack.enter_context(line.lock)
            line.close()

    def renew(self) -> None:
        self._jobs.clear()

    def exists(self) -> bool:
        return self.read(lambda tables: tables is not _NOTHING)

    def check(self) -> None:
        if self.exists():
            self.read(
                lambda _: sqlite_file.check(self._reader.connection(recheck=False), self._path)
            )

    def read(self, work: Callable[[Tables], T]) -> T:
        def attempt() -> T:
            connection = self._reader.connection(recheck=True)
            return work(SqlTables(connection.execute) if connection else _NOTHING)

        with self._reader.lock:
            return self._patiently(attempt)

    def write(self, work: Callable[[Tables], T], sync: bool) -> T:
        job = _Job(work, sync)
        self._jobs[job] = None
        try:
            with self._writer.lock:
                while not job.done:
                    self._lead()
        finally:
            self._jobs.pop(job, None)
        if job.error:
            raise job.error
        result: T = job.result
        return result

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _lead(self) -> None:
        jobs = [job for job in self._jobs.copy() if not job.done]
        try:
            if failed := self._patiently(lambda: self._commit(jobs)):
                jobs = [failed]
        except StoreError as error:
            for job in jobs:
                job.error = error
        for job in jobs:
            job.done = True

    def _commit(self, jobs: list[_Job]) -> _Job | None:
        """Commit all of the jobs, or none and return the one whose own work raised."""
        line, sync = self._writer, any(job.sync for job in jobs)
        connection = line.connection(recheck=sync)
        if line.sync != sync:
            connection.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            line.sync = sync
        tables = SqlTables(connection.execute)
        try:
            connection.execute("BEGIN IMMEDIATE")
            for job in jobs:
                try:
                    job.result = job.work(tables)
                except sqlite3.Error:
                    raise
                except Exception as error:
                    job.error = error
                    return job
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                with suppress(sqlite3.Error):
                    connection.rollback()
        return None

    def _patiently(self, attempt: Callable[[], T]) -> T:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return attempt()
            except (sqlite3.Error, OSError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _DAMAGED or "Could not decode" in str(error):
                    raise sqlite_file.damaged(self._path, str(error)[:60]) from error
                if code not in _BUSY or time.monotonic() > deadline:
                    raise StoreError(f"the store {self.name} cannot be used: {error}") from error
            time.sleep(0.0005)
