"""The one interface to every store: hash-chained records, and a little keyed data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain as joined
from itertools import pairwise
from typing import Any

from pytest_ratchet.store import large, packs
from pytest_ratchet.store.appends import last
from pytest_ratchet.store.chain import END, Record, dumps, following, genesis, loads
from pytest_ratchet.store.errors import Damaged
from pytest_ratchet.store.packs import PAGE
from pytest_ratchet.store.tables import Backend, Tables
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable


class Store:
    """A store, from :func:`open_store`. Threads and forked processes can share it.

    Where ``blocking`` is true, a method can wait for a disk or a server: keep it off an event loop.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.name = backend.name
        self.blocking = backend.blocking

    def close(self) -> None:
        """Let go of files and connections. Any later call takes them up again."""
        self.backend.close()

    def head(self, chain: str) -> Record:
        """A chain's last record. Its ``seq`` is 0 if there is none."""
        return self.backend.read(lambda tables: last(tables, chain))

    def record(self, chain: str, seq: int) -> Record | None:
        """One record, by its place."""
        found = self._page(chain, seq, 1, False)
        return found[0] if found and found[0].seq == seq else None

    def records(self, chain: str, *, after: int = 0, backwards: bool = False) -> Iterator[Record]:
        """A chain's records past number *after*, or all from the last, read a page at a time."""
        start, step, limit = (END, -1, 2) if backwards else (after + 1, 1, PAGE)
        while page := self._page(chain, start, limit, backwards):
            yield from page
            if not isinstance(page[-1].seq, int):
                raise self.damaged(page[-1])
            start, limit = page[-1].seq + step, min(4 * limit, PAGE)

    def chains(self, prefix: str = "") -> Iterator[str]:
        """The names of the chains that start with *prefix*, in order."""
        name = prefix
        while True:
            found = self.backend.read(lambda tables: tables.next_chain(name))
            if found is None or not found.startswith(prefix):
                return
            yield (name := found)

    def data(self, record: Record) -> dict[str, Any]:
        """What a record says, with its large values put back."""
        try:
            return large.join(self.backend, loads(record.body))
        except (AttributeError, TypeError, ValueError) as error:
            raise self.damaged(record) from error

    def checked(self, chain: str, *, backwards: bool = False) -> Iterator[dict[str, Any]]:
        """What each record of a chain says. One that does not follow the one before raises."""
        records, start = self.records(chain, backwards=backwards), [genesis(chain)]
        for link in pairwise(joined(records, start) if backwards else joined(start, records)):
            before, record = link[::-1] if backwards else link
            if record != following(before, record.body):
                raise self.damaged(record)
            yield self.data(record)

    def damaged(self, record: Record) -> Damaged:
        """The error for a record that is not as it was written."""
        return Damaged(
            f"record {record.seq} of {printable(record.chain)} in the store {self.name} is "
            "damaged. `ratchet verify` checks the whole store."
        )

    def get(self, space: str, key: str) -> Json:
        """The JSON value under *key* in the named *space*, or None."""
        return self._loaded(space, self.backend.read(lambda tables: tables.get(space, _key(key))))

    def scan(self, space: str, prefix: str = "") -> Iterator[tuple[str, Json]]:
        """The keys that start with *prefix*, in order, and their values. An index serves this."""
        start = _key(prefix)
        stop = start + b"\xff"
        while True:
            page = self.backend.read(lambda t: t.items(space, start, stop, PAGE))  # noqa: B023
            for key, value in page:
                yield key.decode(errors="surrogatepass"), self._loaded(space, value)
            if len(page) < PAGE:
                return
            start = page[-1][0] + b"\0"

    def put(self, space: str, values: Mapping[str, Json], *, sync: bool = False) -> None:
        """Set all of these keys or none. A value of None deletes its key."""
        self.update(space, (), lambda _: values, sync=sync)

    def update(
        self,
        space: str,
        keys: Iterable[str],
        change: Callable[[dict[str, Json]], Mapping[str, Json]],
        *,
        sync: bool = False,
    ) -> Mapping[str, Json]:
        """Read, change and write in one atomic step, across threads and processes.

        *change* gets the value of each of *keys* (None if missing) and returns what to write, as
        for :meth:`put`; so does this method. It must be quick and must not use the store, since
        it may run in another thread, and more than once.
        """
        wanted: Sequence[str] = list(keys)

        def work(tables: Tables) -> Mapping[str, Json]:
            tables.lock([space])
            changed = change({k: self._loaded(space, tables.get(space, _key(k))) for k in wanted})
            rows = [(_key(key), None if v is None else dumps(v)) for key, v in changed.items()]
            for key, value in rows:
                tables.put(space, key, value)
            return changed

        return self.backend.write(work, sync)

    def _page(self, chain: str, start: int, limit: int, backwards: bool) -> list[Record]:
        return self.backend.read(lambda tables: packs.page(tables, chain, start, limit, backwards))

    def _loaded(self, space: str, value: bytes | None) -> Json:
        try:
            return None if value is None else loads(value)
        except ValueError:
            raise Damaged(f"the {space} data in the store {self.name} is damaged") from None


def _key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
