"""From an address to a store."""

import itertools
import os
import re
import weakref
from pathlib import Path
from typing import TypeAlias

from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.forks import FORKING
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.tables import Backend
from pytest_ratchet.trace import capture

Address: TypeAlias = str | os.PathLike[str] | None
IN_MEMORY = ":memory:"
DEFAULT = ".ratchet/store.db"
_POSTGRES = ("postgresql://", "postgres://")
# Taken for a path, one of these would put its password in a file's name.
_OTHER_DATABASE = re.compile(r"^\s*[\w+.:-]{2,}://|(?:^|\s)(?:host|dbname|password)\s*=")

_shared: weakref.WeakValueDictionary[str, Store] = weakref.WeakValueDictionary()
_serial = itertools.count()


class StoreAt:
    """A store's address. Calling it gives the store: in a marked test, that test's throwaway.

    Nothing is opened or created until the store is first used. Each ``":memory:"`` is a store of
    its own, and every other address is one store for the whole process.
    """

    def __init__(self, address: Address = None) -> None:
        self._address = None if address is None else _resolved(address)
        self._label = f"{IN_MEMORY}{next(_serial)}" if address == IN_MEMORY else self._address
        self._store: Store | None = None

    def __call__(self) -> Store:
        test = capture.current
        if test is None or test.real_store:
            return self._store or self._open()
        label = self._label or _resolved(None)
        try:
            store: Store = test.stores[label]
        except KeyError:
            store = test.stores.setdefault(label, Store(InMemory()))
        return store

    def _open(self) -> Store:
        with FORKING:
            self._store = self._store or open_store(self._address)
            return self._store


def open_store(address: Address = None) -> Store:
    """The real store at a path, ``"postgresql://…"`` or ``":memory:"``, even in a marked test.

    None stands for ``$RATCHET_STORE``, else ``.ratchet/store.db``.
    """
    address = _resolved(address)
    if address == IN_MEMORY:
        return Store(InMemory())
    if not address.startswith(_POSTGRES):
        address = os.path.realpath(address)
    with FORKING:
        return _shared.get(address) or _shared.setdefault(address, Store(_backend(address)))


def _backend(address: str) -> Backend:
    if not address.startswith(_POSTGRES):
        from pytest_ratchet.store.sqlite import Sqlite

        return Sqlite(Path(address))
    try:
        from pytest_ratchet.store.postgres import Postgres
    except ImportError as error:
        raise StoreError(
            "a PostgreSQL store needs psycopg: pip install 'pytest-agent-ratchet[postgres]'"
        ) from error
    return Postgres(address)


def _resolved(address: Address) -> str:
    if address is None:
        address = os.environ.get("RATCHET_STORE", "").strip() or DEFAULT
    text = os.fspath(address) if isinstance(address, os.PathLike) else address
    if isinstance(text, str) and (text == IN_MEMORY or text.startswith(_POSTGRES)):
        return text
    if not isinstance(text, str) or not text or "\0" in text or _OTHER_DATABASE.search(text):
        raise StoreError(
            'a store\'s address is the path of a SQLite file, "postgresql://…" or ":memory:"'
        )
    return os.path.abspath(os.path.expanduser(text))
