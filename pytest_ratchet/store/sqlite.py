"""The SQLite back end: one writing connection a process, and one commit for many threads."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any

from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.forks import pause_for_fork, renew_after_fork
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.sqlite_file import Line, damaged
from pytest_ratchet.store.tables import PATIENCE, T, Tables

_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_NOTHING = InMemory()
_wants_sync = attrgetter("sync")


class _Job:
    """A thread's work, which the first thread in line commits along with its own."""

    __slots__ = ("done", "error", "result", "single", "sync", "turn", "work")
    result: Any

    def __init__(self, work: Callable[[Tables], Any], sync: bool, single: bool) -> None:
        self.work, self.sync, self.single, self.done = work, sync, single, False
        self.error: Exception | None = None
        self.turn = threading.Lock()
        """Released when the job comes to be first in line."""
        self.turn.acquire()


class Sqlite:
    """Reads have a connection of their own, so that they never wait for a sync or a lock."""

    blocking = True

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        self._reader, self._writer = Line(path, writes=False), Line(path, writes=True)
        self.renew()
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
        self._jobs: dict[_Job, None] = {}
        self._mutex = threading.Lock()

    def exists(self) -> bool:
        return self.read(lambda tables: tables is not _NOTHING)

    def check(self) -> None:
        self.read(lambda _: self._reader.check())

    def read(self, work: Callable[[Tables], T]) -> T:
        with self._reader.lock:
            result: T = self._patiently(self._read, work)
            return result

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        job = _Job(work, sync, single)
        try:
            self._wait_in_line(job)
            # Once, let work that needs no sync go first. Its threads tend to come back with
            # work that does, and then one sync serves them all.
            if sync and not job.done and not all(map(_wants_sync, self._jobs.copy())):
                self._leave_line(job)
                self._wait_in_line(job)
            while not job.done:
                self._lead(sync)
        finally:
            self._leave_line(job)
        if job.error:
            raise job.error
        result: T = job.result
        return result

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _read(self, work: Callable[[Tables], T]) -> T:
        return work(self._reader.tables if self._reader.open(recheck=True) else _NOTHING)

    def _wait_in_line(self, job: _Job) -> None:
        with self._mutex:
            self._jobs[job] = None
            is_behind = len(self._jobs) > 1
        if is_behind:
            job.turn.acquire()

    def _leave_line(self, job: _Job) -> None:
        # Only the first in line is awake. Waking all would have them fight for the GIL.
        with self._mutex:
            was_first = next(iter(self._jobs), None) is job
            self._jobs.pop(job, None)
            if was_first and self._jobs:
                next(iter(self._jobs)).turn.release()

    def _lead(self, sync: bool) -> None:
        jobs = [job for job in self._jobs.copy() if not job.done and (sync or not job.sync)]
        try:
            with self._writer.lock:
                if failed := self._patiently(self._commit, jobs):
                    jobs = [failed]
        except StoreError as error:
            for job in jobs:
                job.error = error
        for job in jobs:
            job.done = True

    def _commit(self, jobs: list[_Job]) -> _Job | None:
        """Commit all of the jobs, or none and return the one whose own work raised."""
        line, sync = self._writer, any(map(_wants_sync, jobs))
        connection = line.open(recheck=sync)
        assert connection
        if line.sync != sync:
            line.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            line.sync = sync
        try:
            if len(jobs) > 1 or not jobs[0].single:
                line.execute("BEGIN IMMEDIATE")
            for job in jobs:
                try:
                    job.result = job.work(line.tables)
                except sqlite3.Error:
                    raise
                except Exception as error:
                    job.error = error
                    return job
            try:
                if connection.in_transaction:
                    line.execute("COMMIT")
            except (KeyboardInterrupt, SystemExit):  # a signal is handled as the sync returns
                for job in jobs:
                    job.done = not connection.in_transaction
                raise
        finally:
            if connection.in_transaction:
                connection.rollback()
        return None

    def _patiently(self, attempt: Callable[[Any], T], given: object) -> T:
        deadline = None
        while True:
            try:
                return attempt(given)
            except (sqlite3.Error, OSError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _DAMAGED or "Could not decode" in str(error):
                    # SQLite's message goes on to quote what it could not decode.
                    raise damaged(self._path, str(error).partition(" with text")[0]) from None
                deadline = deadline or time.monotonic() + PATIENCE
                if code not in _BUSY or time.monotonic() > deadline:
                    raise StoreError(f"the store {self.name} cannot be used: {error}") from error
            time.sleep(0.0005)
