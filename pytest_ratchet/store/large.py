"""A record's large fields are stored once, under their hash, however many records hold them."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from pytest_ratchet.store.chain import dumps, loads
from pytest_ratchet.store.tables import Backend, Tables

THRESHOLD = 2048
_VALUES, _USERS = "large", "large-users"


def split(data: dict[str, Any]) -> tuple[bytes, dict[str, bytes]]:
    """The body of a record without its large fields, and their values by hash."""
    small, hashes, values = {}, dict(data.get("large", ())), {}
    for name, item in data.items():
        if len(stored := dumps(item)) > THRESHOLD:
            hashes[name] = sha256(stored).hexdigest()
            values[hashes[name]] = stored
        else:
            small[name] = item
    return dumps({**small, "large": hashes} if hashes else small), values


def join(backend: Backend, data: dict[str, Any]) -> dict[str, Any]:
    """Undo :func:`split`. Raises ValueError if a value is gone or changed."""
    if "large" in data:
        for name, hash in data.pop("large").items():
            data[name] = loads(fetch(backend, hash))
    return data


def used_by(body: bytes) -> list[str]:
    """The hashes of the large values that a record refers to."""
    return list(loads(body).get("large", {}).values()) if b'"large":' in body else []


def fetch(backend: Backend, hash: str) -> bytes:
    """The stored bytes of a large value. Raises ValueError if it is gone or changed."""
    stored = backend.read(lambda tables: tables.get(_VALUES, hash.encode()))
    if stored is None or sha256(stored).hexdigest() != hash:
        raise ValueError(f"its large value {hash[:12]} is {'changed' if stored else 'missing'}")
    return stored


def keep(tables: Tables, chain: str, values: Mapping[str, bytes]) -> None:
    """Store the values that are new, and note that *chain* uses them all."""
    tables.lock(values)
    for hash, stored in values.items():
        if not _is_used(tables, hash):
            tables.put(_VALUES, hash.encode(), stored)
        tables.put(_USERS, (hash + chain).encode(), b"1")


def release(tables: Tables, chain: str, hashes: set[str]) -> None:
    """Note that *chain* no longer uses these values, and delete those that nothing does."""
    tables.lock(hashes)
    for hash in hashes:
        tables.put(_USERS, (hash + chain).encode(), None)
        if not _is_used(tables, hash):
            tables.put(_VALUES, hash.encode(), None)


def _is_used(tables: Tables, hash: str) -> bool:
    return bool(tables.items(_USERS, hash.encode(), hash.encode() + b"\xff", 1))
