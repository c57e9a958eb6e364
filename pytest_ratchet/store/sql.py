"""The tables in SQL that SQLite and PostgreSQL both understand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pytest_ratchet.store.chain import Record
from pytest_ratchet.store.errors import Conflict, StoreError

SCHEMA_VERSION = 1


def check_version(name: str, version: int) -> None:
    """Refuse a store that a later release wrote."""
    if version > SCHEMA_VERSION:
        raise StoreError(
            f"the store {name} has schema version {version}, and this release knows up to "
            f"{SCHEMA_VERSION}. Upgrade pytest-agent-ratchet. The store was left untouched."
        )


class SqlTables:
    """*execute* takes a statement with ``?`` marks and its values, and returns a cursor."""

    def __init__(self, execute: Callable[[str, Sequence[Any]], Any]) -> None:
        self._execute = execute

    def insert(self, record: Record, previous: str) -> None:
        statement = "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        if not self._execute(statement, record).rowcount:
            raise Conflict(f"{record.chain} has moved on")

    def records(self, chain: str, start: int, limit: int, backwards: bool = False) -> list[Record]:
        rest = "<= ? ORDER BY seq DESC" if backwards else ">= ? ORDER BY seq"
        return self._select(f"chain = ? AND seq {rest} LIMIT ?", chain, start, limit)

    def find(self, hash: str) -> Record | None:
        return next(iter(self._select("hash = ? LIMIT 1", hash)), None)

    def next_chain(self, after: str) -> str | None:
        name: str | None = self._one("SELECT min(chain) FROM records WHERE chain > ?", after)
        return name

    def drop(self, chain: str, before: int) -> None:
        self._execute("DELETE FROM records WHERE chain = ? AND seq < ?", (chain, before))

    def lock(self, names: Iterable[str]) -> None:
        pass

    def get(self, space: str, key: bytes) -> bytes | None:
        statement = "SELECT value FROM keyed WHERE space = ? AND key = ?"
        value: bytes | None = self._one(statement, space, key)
        return value

    def put(self, space: str, key: bytes, value: bytes | None) -> None:
        if value is None:
            self._execute("DELETE FROM keyed WHERE space = ? AND key = ?", (space, key))
        else:
            self._execute(
                "INSERT INTO keyed VALUES (?, ?, ?) ON CONFLICT (space, key) "
                "DO UPDATE SET value = excluded.value WHERE keyed.value != excluded.value",
                (space, key, value),
            )

    def items(self, space: str, start: bytes, stop: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        statement = (
            "SELECT key, value FROM keyed "
            "WHERE space = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?"
        )
        return list(self._execute(statement, (space, start, stop, limit)).fetchall())

    def _select(self, condition: str, *values: object) -> list[Record]:
        statement = f"SELECT chain, seq, body, hash FROM records WHERE {condition}"
        return list(map(Record._make, self._execute(statement, values).fetchall()))

    def _one(self, statement: str, *values: object) -> Any:
        rows = self._execute(statement, values).fetchall()
        return rows[0][0] if rows else None
