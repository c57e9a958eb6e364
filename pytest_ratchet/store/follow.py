"""Following the journal from a stored cursor, as a publisher does."""

from itertools import islice, takewhile

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.store.chain import CATALOG, RUN, Record
from pytest_ratchet.store.core import Store
from pytest_ratchet.trace.text import show

_SPACE = "cursors"


class Follower:
    """Hands out every committed journal record, in order for each run, and misses none.

    The catalog says, in the order of the commits, which runs were opened and closed. The cursor is
    a place in it, and a place in each run that is open. After a restart, a follower of the same
    *name* hands out again whatever came after its last :meth:`commit`.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        self._stored = store.get(_SPACE, name)
        cursor = self._stored or {"catalog": 0, "runs": {}}
        self._catalog: int = cursor["catalog"]
        self._runs: dict[str, int] = cursor["runs"]

    def poll(self, limit: int = 1000) -> list[Record]:
        """Up to *limit* more records, or none if that is all. ``Store.data`` reads one."""
        found: list[Record] = []
        catalog, runs = self._catalog, dict(self._runs)

        def take(chain: str, end: float) -> None:
            records = self._store.records(chain, after=runs[chain])
            for record in islice(takewhile(lambda r: r.seq <= end, records), limit - len(found)):
                found.append(record)
                runs[chain] = record.seq

        for listing in self._store.records(CATALOG, after=catalog):
            entry = self._store.data(listing)
            if (chain := entry["chain"]).startswith(RUN):
                runs.setdefault(chain, entry["seq"] - 1)
                take(chain, entry["seq"])
                if len(found) == limit:
                    break
                if entry["status"] != "open" and runs[chain] <= entry["seq"]:
                    del runs[chain]
            catalog = listing.seq
        for chain in runs:
            take(chain, float("inf"))
        self._catalog, self._runs = catalog, runs
        return found

    def commit(self) -> None:
        """Store the cursor, once all that :meth:`poll` has returned is dealt with."""
        cursor = {"catalog": self._catalog, "runs": self._runs}
        if cursor != self._stored:
            self._store.put(_SPACE, {self._name: cursor})
            self._stored = cursor


class Awaited:
    """The chains of the runs that some follower has yet to read to their end."""

    def __init__(self, store: Store) -> None:
        cursors = [cursor for _, cursor in store.scan(_SPACE)]
        self._store, self._chains = store, {chain for c in cursors for chain in c["runs"]}
        self._catalog: int | None = min((c["catalog"] for c in cursors), default=None)

    def __contains__(self, chain: str) -> bool:
        if self._catalog is not None:  # runs go on closing
            for listing in self._store.records(CATALOG, after=self._catalog):
                self._chains.add(self._store.data(listing)["chain"])
                self._catalog = listing.seq
        return chain in self._chains


def forget(store: Store, name: str) -> None:
    """Delete a follower's cursor."""
    names = [known for known, _ in store.scan(_SPACE)]
    if name not in names:
        raise RatchetError(f"there is no cursor {show(name, 500)}, only {show(names, 2000)}")
    store.put(_SPACE, {name: None})
