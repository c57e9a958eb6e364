"""From an address to a store."""

import os
import weakref
from pathlib import Path
from typing import TypeAlias

from pytest_ratchet.store.core import Store
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.trace import capture

Address: TypeAlias = str | os.PathLike[str] | None
IN_MEMORY = ":memory:"
DEFAULT = ".ratchet/store.db"
_POSTGRES = ("postgresql://", "postgres://")

_shared: weakref.WeakValueDictionary[str, Store] = weakref.WeakValueDictionary()


class StoreAt:
    """A store's address. Calling it gives the store: in a marked test, that test's throwaway.

    Nothing is opened or created until the store is first used. Each ``":memory:"`` is a store of
    its own, and every other address is one store for the whole process.
    """

    def __init__(self, address: Address = None) -> None:
        self._address = None if address is None else _resolved(address)
        self._store: Store | None = None

    def __call__(self) -> Store:
        test = capture.current
        if test is None or test.real_store:
            if self._store is None:
                self._store = self.__dict__.setdefault("_first", open_store(self._address))
            return self._store
        address = self._address or _resolved(None)
        name = f"{address}{id(self)}" if address == IN_MEMORY else address
        store: Store = test.stores.get(name) or test.stores.setdefault(name, Store(InMemory()))
        return store


def open_store(address: Address = None) -> Store:
    """The real store at a path, ``"postgresql://…"`` or ``":memory:"``, even in a marked test.

    None stands for ``$RATCHET_STORE``, else ``.ratchet/store.db``.
    """
    address = _resolved(address)
    if address == IN_MEMORY:
        return Store(InMemory())
    from pytest_ratchet.store.sqlite import Sqlite

    return _shared.setdefault(address, Store(Sqlite(Path(address))))


def _resolved(address: Address) -> str:
    if address is None:
        address = os.environ.get("RATCHET_STORE") or DEFAULT
    text = os.fspath(address)
    if text == IN_MEMORY or text.startswith(_POSTGRES):
        return text
    return os.path.abspath(os.path.expanduser(text))
