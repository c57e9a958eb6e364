"""The one interface to every store: hash-chained records, and a little keyed data."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pytest_ratchet.store import large
from pytest_ratchet.store.chain import CATALOG, Record, dumps, following, genesis, loads
from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.tables import Backend, Tables
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.text import printable

_PAGE = 500
_END = 2**62


class Append(NamedTuple):
    """A record to add, on condition that its chain still ends in the hash ``previous``."""

    record: Record
    previous: str
    large: Mapping[str, bytes] | None
    """The large values that the record refers to, by their hashes."""


def after(head: Record, data: dict[str, Any]) -> Append:
    """Make *data* the record that follows *head*."""
    body, values = dumps(data), None
    if len(body) > large.THRESHOLD:
        body, values = large.split(data)
    return Append(following(head, body), head.hash, values)


def last(tables: Tables, chain: str) -> Record:
    """A chain's head."""
    found = tables.records(chain, _END, 1, True)
    return found[0] if found else genesis(chain)


def insert(tables: Tables, append: Append) -> None:
    """Add a record and its large values."""
    tables.insert(append.record, append.previous)
    if append.large:
        large.keep(tables, append.record.chain, append.large)


def extend(tables: Tables, chain: str, data: dict[str, Any]) -> Record:
    """Add to a chain that many writers share, wherever its head now is."""
    tables.lock([chain])
    append = after(last(tables, chain), data)
    insert(tables, append)
    return append.record


def enlist(tables: Tables, head: Record, data: Mapping[str, Json]) -> None:
    """Put a chain's head in the catalog, with *data* about it."""
    extend(tables, CATALOG, {"chain": head.chain, "seq": head.seq, "hash": head.hash, **data})


class Store:
    """A store, from :func:`open_store`. Threads and forked processes can share it.

    Where ``blocking`` is true, a method can wait for a disk or a server: keep it off an event loop.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.name = backend.name
        self.blocking = backend.blocking
        self.environments: set[str] = set()

    def close(self) -> None:
        """Let go of files and connections. Any later call takes them up again."""
        self.backend.close()

    def head(self, chain: str) -> Record:
        """A chain's last record. Its ``seq`` is 0 if there is none."""
        return self.backend.read(lambda tables: last(tables, chain))

    def record(self, chain: str, seq: int) -> Record | None:
        """One record, by its place."""
        found = self.backend.read(lambda tables: tables.records(chain, seq, 1))
        return found[0] if found and found[0].seq == seq else None

    def records(self, chain: str, *, after: int = 0, backwards: bool = False) -> Iterator[Record]:
        """A chain's records past number *after*, or all from the last, read a page at a time."""
        start, step = (_END, -1) if backwards else (after + 1, 1)
        while True:
            page = self.backend.read(lambda t: t.records(chain, start, _PAGE, backwards))  # noqa: B023
            yield from page
            if len(page) < _PAGE:
                return
            start = page[-1].seq + step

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
        except (ValueError, TypeError) as error:
            raise self.damaged(record) from error

    def damaged(self, record: Record) -> StoreError:
        """The error for a record that is not as it was written."""
        return StoreError(
            f"record {record.seq} of {printable(record.chain)} in the store {self.name} is "
            "damaged. `ratchet verify` checks the whole store."
        )

    def get(self, space: str, key: str) -> Json:
        """The JSON value under *key* in the named *space*, or None."""
        value = self.backend.read(lambda tables: tables.get(space, _key(key)))
        return None if value is None else loads(value)

    def scan(self, space: str, prefix: str = "") -> Iterator[tuple[str, Json]]:
        """The keys that start with *prefix*, in order, and their values. An index serves this."""
        start = _key(prefix)
        stop = start + b"\xff"
        while True:
            page = self.backend.read(lambda t: t.items(space, start, stop, _PAGE))  # noqa: B023
            for key, value in page:
                yield key.decode(errors="surrogatepass"), loads(value)
            if len(page) < _PAGE:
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
            stored = {key: tables.get(space, _key(key)) for key in wanted}
            changed = change({key: raw and loads(raw) for key, raw in stored.items()})
            rows = [(_key(key), None if v is None else dumps(v)) for key, v in changed.items()]
            for key, value in rows:
                tables.put(space, key, value)
            return changed

        return self.backend.write(work, sync)


def _key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")
