"""Following the journal from a stored cursor, as a publisher does."""

from itertools import islice, takewhile

from pytest_ratchet.store.chain import CATALOG, RUN, Record
from pytest_ratchet.store.core import Store

_SPACE = "cursors"


class Follower:
    """Hands out every committed journal record, in order for each run, and misses none.

    The catalog says, in the order of the commits, which runs were opened and closed. The cursor is
    a place in it, and a place in each run that is open. After a restart, a follower of the same
    *name* hands out again whatever came after its last :meth:`commit`.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name
        cursor = store.get(_SPACE, name) or {"catalog": 0, "runs": {}}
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
        self._store.put(_SPACE, {self._name: {"catalog": self._catalog, "runs": self._runs}})
