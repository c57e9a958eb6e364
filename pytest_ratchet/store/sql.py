"""The tables in SQL that SQLite and PostgreSQL both understand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

from pytest_ratchet.store.chain import Record
from pytest_ratchet.store.errors import Conflict, Damaged, StoreError

SCHEMA_VERSION = 1
SCHEMA = (
    "CREATE TABLE ratchet_schema (version INTEGER NOT NULL)",
    f"INSERT INTO ratchet_schema VALUES ({SCHEMA_VERSION})",
    "CREATE TABLE ratchet_records (chain {name} NOT NULL, seq BIGINT NOT NULL,"
    " body {bytes} NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (chain, seq))",
    "CREATE TABLE ratchet_keyed (space {name} NOT NULL, key {bytes} NOT NULL,"
    " value {bytes} NOT NULL, PRIMARY KEY (space, key))",
)
FOLLOWS = "? = 1 OR EXISTS (SELECT 1 FROM ratchet_records WHERE chain = ? AND seq = ? AND hash = ?)"
"""The condition for an insert: it is the first of its chain, or its predecessor is there."""


class SqlTables:
    """*execute* takes a statement with ``?`` marks and its values, and returns a cursor.

    The constants are SQLite's words, which PostgreSQL's tables replace.
    """

    BYTES: ClassVar = "BLOB"
    NAME: ClassVar = "TEXT"
    """The type of text that sorts by its bytes."""
    NEWEST_FIRST: ClassVar = "ORDER BY rowid DESC"
    """An index of hashes would slow SQLite's every commit, and what is looked for is recent."""

    INSERT: ClassVar = (
        f"INSERT OR IGNORE INTO ratchet_records VALUES (?, ?, ?, (SELECT ? WHERE {FOLLOWS}))"
    )
    """Adds no row if the place is taken or the condition fails."""

    def __init__(self, execute: Callable[[str, Sequence[Any]], Any]) -> None:
        self._execute = execute

    def create(self) -> None:
        """Make the tables of a new store."""
        for statement in SCHEMA:
            self._execute(statement.format(name=self.NAME, bytes=self.BYTES), ())

    def check_version(self, name: str) -> None:
        """Refuse a store that a later release wrote."""
        version = self._one("SELECT max(version) FROM ratchet_schema")
        if not isinstance(version, int) or version < 1:
            raise Damaged(f"the store {name} has lost its schema version. It was left untouched.")
        if version != SCHEMA_VERSION:
            raise StoreError(
                f"the store {name} has schema version {version!r}, and this release knows version "
                f"{SCHEMA_VERSION}. Upgrade pytest-agent-ratchet. The store was left untouched."
            )

    def insert(self, record: Record, previous: str) -> None:
        chain, seq, body, hash = record
        # sqlite3 would look for an adapter for bytes, which takes longer than this copy.
        values = chain, seq, bytearray(body), hash, seq, chain, seq - 1, previous
        if not self._execute(self.INSERT, values).rowcount:
            raise Conflict(f"{chain} has moved on")

    def records(self, chain: str, start: int, limit: int, backwards: bool = False) -> list[Record]:
        rest = "<= ? ORDER BY seq DESC" if backwards else ">= ? ORDER BY seq"
        return self._select(f"chain = ? AND seq {rest} LIMIT ?", chain, start, limit)

    def find(self, hash: str) -> Record | None:
        return next(iter(self._select(f"hash = ? {self.NEWEST_FIRST} LIMIT 1", hash)), None)

    def next_chain(self, after: str) -> str | None:
        name = self._one("SELECT min(chain) FROM ratchet_records WHERE chain > ?", after)
        return name if isinstance(name, str) else None

    def drop(self, chain: str, before: int) -> None:
        self._execute("DELETE FROM ratchet_records WHERE chain = ? AND seq < ?", (chain, before))

    def lock(self, names: Iterable[str]) -> None:
        pass

    def get(self, space: str, key: bytes) -> bytes | None:
        value: bytes | None = self._one(
            f"SELECT CAST(value AS {self.BYTES}) FROM ratchet_keyed WHERE space = ? AND key = ?",
            space,
            key,
        )
        return value

    def put(self, space: str, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._execute("DELETE FROM ratchet_keyed WHERE space = ? AND key = ?", (space, key))
        else:
            self._execute(
                "INSERT INTO ratchet_keyed VALUES (?, ?, ?)"
                " ON CONFLICT (space, key) DO UPDATE SET value = excluded.value",
                (space, key, value),
            )

    def items(self, space: str, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        statement = (
            f"SELECT key, CAST(value AS {self.BYTES}) FROM ratchet_keyed"
            " WHERE space = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?"
        )
        return list(self._execute(statement, (space, start, stop, limit)).fetchall())

    def _select(self, condition: str, *values: object) -> list[Record]:
        # The cast is for SQLite, where an edit by hand can leave any type in any column.
        columns = f"chain, seq, CAST(body AS {self.BYTES}), hash"
        rows = self._execute(f"SELECT {columns} FROM ratchet_records WHERE {condition}", values)
        return list(map(Record._make, rows.fetchall()))

    def _one(self, statement: str, *values: object) -> Any:
        rows = self._execute(statement, values).fetchall()
        return rows[0][0] if rows else None
