"""The PostgreSQL back end, for many machines. It outlasts a restart of the server."""

import re
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from pytest_ratchet.store.chain import Record
from pytest_ratchet.store.errors import Conflict, StoreError
from pytest_ratchet.store.forks import renew_after_fork
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.sql import FOLLOWS, SqlTables
from pytest_ratchet.store.tables import PATIENCE, T, Tables

_Connection: TypeAlias = psycopg.Connection[Any]

# The pool doubles its wait after each failure, and would be slow to notice the server's return.
_POOL: dict[str, Any] = {"min_size": 1, "max_size": 8, "timeout": 2, "reconnect_timeout": 2}
# A worker that freezes inside a transaction must not hold the catalog's lock for long.
_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = {};"
    " SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL lock_timeout = '25s'"
)
# Without these, a server that drops off the network is waited for until TCP gives up.
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
# Lost connections, deadlocks and shutdowns. An error with no code did not come from the server.
_PASSING = ("08", "40", "57P", "25P03")
_inherited: list[object] = []


class _Tables(SqlTables):
    BYTES, NAME, NEWEST_FIRST = "BYTEA", 'TEXT COLLATE "C"', ""
    INSERT = (
        f"INSERT INTO ratchet_records SELECT ?, ?, ?, ? WHERE ({FOLLOWS})"
        " AND set_config('synchronous_commit', '{sync}', true) != '' ON CONFLICT DO NOTHING"
    )

    def __init__(
        self, connection: _Connection, sync: bool = True, sending: Callable[[Record], object] = id
    ) -> None:
        def execute(statement: str, values: Sequence[Any]) -> Any:
            statement = statement.replace("?", "%s").replace("{sync}", self.sync)
            return cursor.execute(statement, values)

        super().__init__(execute)
        cursor = connection.cursor(binary=True)
        self.sync, self._sending = "on" if sync else "off", sending

    def has_any(self, records: Iterable[Record]) -> bool:
        return any(self.records(record.chain, record.seq, 1) == [record] for record in records)

    def exist(self) -> bool:
        statement = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"
        return bool(self._one(statement, "ratchet_schema"))

    def create(self) -> None:
        super().create()
        self._execute("CREATE INDEX ON ratchet_records USING hash (hash)", ())

    def insert(self, record: Record, previous: str) -> None:
        self._sending(record)
        super().insert(record, previous)

    def lock(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            key = int.from_bytes(sha256(f"ratchet {name}".encode()).digest()[:8], signed=True)
            self._execute("SELECT pg_advisory_xact_lock(CAST(? AS BIGINT))", (key,))


class Postgres:
    """Work that loses its connection is run again, unless its commit turns out to have arrived."""

    blocking = True

    def __init__(self, address: str) -> None:
        options = _parsed(address)
        user, port = options.get("user"), options.get("port")
        self.name = (
            f"postgresql://{f'{user}@' if user else ''}{options.get('host', '')}"
            f"{f':{port}' if port else ''}/{options.get('dbname', '')}"
        )
        self._options: dict[str, Any] = {**_DEFAULTS, **options, "autocommit": True}
        self._pools: list[ConnectionPool[_Connection]] = []
        self._lock = threading.RLock()
        self._seen = False
        renew_after_fork(self)
        weakref.finalize(self, _close, self._pools)

    def renew(self) -> None:
        _inherited.extend(self._pools)  # to close the pool would end the parent's sessions
        self._pools.clear()
        self._lock = threading.RLock()

    def exists(self) -> bool:
        return self.read(lambda tables: isinstance(tables, _Tables))

    def check(self) -> None:
        pass

    def read(self, work: Callable[[Tables], T]) -> T:
        return self._patiently(lambda c: work(_Tables(c) if c else InMemory()), create=False)

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        sent: list[Record] = []
        result: Any = None

        def attempt(connection: Any) -> Any:
            nonlocal result
            earlier = sent.copy()
            tables = _Tables(connection, sync, sent.append)
            try:
                if not tables.has_any(earlier):
                    if not single:
                        connection.execute(_BEGIN.format(tables.sync), prepare=False)
                    result = work(tables)
            except Conflict:
                if not tables.has_any(earlier):  # which may have been on its way until now
                    raise
            return result  # the pool commits as it takes the connection back

        done: T = self._patiently(attempt, create=True)
        return done

    def close(self) -> None:
        with self._lock:
            _close(self._pools)

    def _patiently(self, attempt: Callable[[_Connection | None], T], *, create: bool) -> T:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                if not (pool := self._pool(create)):
                    return attempt(None)
                with pool.connection() as connection:
                    return attempt(connection)
            except psycopg.Error as error:
                code = error.sqlstate
                lost = (
                    code.startswith(_PASSING)
                    if code
                    else isinstance(error, psycopg.OperationalError)
                )
                if not (lost and self._seen) or time.monotonic() > deadline:
                    reason = str(error).strip().partition("\n")[0]
                    raise StoreError(f"the store {self.name} cannot be used: {reason}") from None
            time.sleep(0.02)

    def _pool(self, create: bool) -> ConnectionPool[_Connection] | None:
        with self._lock:
            if not self._pools and self._prepare(create):
                self._pools.append(ConnectionPool(kwargs=self._options, open=True, **_POOL))
            return self._pools[0] if self._pools else None

    def _prepare(self, create: bool) -> bool:
        """Check the schema, on a connection outside the pool, which would hide why it failed."""
        with psycopg.connect(**self._options) as connection, connection.transaction():
            self._seen = True
            tables = _Tables(connection)
            tables.lock(["schema"])
            if not tables.exist():
                if not create:
                    return False
                tables.create()
            tables.check_version(self.name)
        return True


def _close(pools: list[ConnectionPool[_Connection]]) -> None:
    while pools:
        pools.pop().close()


def _parsed(address: str) -> dict[str, Any]:
    """The parts of an address. The parser's own errors quote it, password and all."""
    authority, path = re.split(r"/|$", address.partition("://")[2], maxsplit=1)
    try:
        if authority.count("@") < 2 and "@" not in path.partition("?")[0]:
            return conninfo_to_dict(address)
    except (psycopg.Error, ValueError):
        pass
    raise StoreError(
        "the store's address is not of the form postgresql://user:password@host:port/database. "
        "In a password, write @ as %40, / as %2F and % as %25."
    )
