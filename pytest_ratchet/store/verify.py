"""Checking every chain against its stored bytes, in flat memory."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from pytest_ratchet.store import large
from pytest_ratchet.store.anchors import anchored
from pytest_ratchet.store.appends import HEADS
from pytest_ratchet.store.chain import (
    AUDIT,
    CATALOG,
    MEMORY,
    RUN,
    Record,
    following,
    genesis,
    loads,
)
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import Damaged

MAX_PROBLEMS = 20


class Head(NamedTuple):
    """Where a chain ended when it was checked."""

    chain: str
    seq: int
    hash: str


class Problem(NamedTuple):
    """The first record of a chain that is not as it was written. ``seq`` 0 names no record."""

    chain: str
    seq: int
    text: str


@dataclass(slots=True)
class Verified:
    """What :func:`verify` found."""

    chains: int = 0
    records: int = 0
    problems: list[Problem] = field(default_factory=list)
    heads: list[Head] = field(default_factory=list)
    """Of the catalog, the audit log and each open run. The catalog vouches for all others."""


_Watch = Callable[[Iterator[Record]], Iterable[Record]]


def verify(store: Store, *, against: Iterable[Head] = (), watch: _Watch = iter) -> Verified:
    """Check a store, which may be in use, and that it still holds the heads in *against*.

    Every record passes through *watch*, which can show progress.
    """
    check = _Check(store)
    try:
        for _ in watch(check.everything(against)):
            if len(check.found.problems) >= MAX_PROBLEMS:
                break
        if not check.found.problems:
            store.backend.check()
    except Damaged as error:
        check.found.problems.append(Problem("", 0, str(error)))
    return check.found


class _Check:
    def __init__(self, store: Store) -> None:
        self.found = Verified()
        self._store = store
        self._check_large = functools.lru_cache(256)(lambda h: bool(large.fetch(store.backend, h)))

    def everything(self, against: Iterable[Head]) -> Iterator[Record]:
        store = self._store
        for chain in store.chains():
            self.found.chains += 1
            yield from self._chain(chain)
        for chain in (CATALOG, AUDIT):
            if not self._is_broken(chain):
                self._check_length(chain)
        if not self._is_broken(CATALOG):
            for record in store.records(CATALOG):
                entry = store.data(record)
                self._holds(Head(entry["chain"], entry["seq"], entry["hash"]), "the catalog lists")
                yield record
        for head in against:
            self._holds(head, "the given heads list")

    def _check_length(self, chain: str) -> None:
        # The count is read on both sides of the head, since the store may be in use.
        least = self._store.get(HEADS, chain) or 0
        seq = self._store.head(chain).seq
        most = self._store.get(HEADS, chain) or 0
        if not (isinstance(least, int) and isinstance(most, int)) or seq > most:
            self._report(chain, seq, "is not in the store's count of that chain")
        elif seq < least:
            self._report(chain, seq + 1, "is missing: the chain has been cut short")

    def _chain(self, chain: str) -> Iterator[Record]:
        head = genesis(chain)
        for record in self._store.records(chain):
            if record.seq != head.seq + 1 and self._is_pruned(record):
                pass
            elif problem := self._fault(head, record):
                left = list(islice(self._store.records(chain), 2))
                if len(left) != 1 or not self._is_pruned(left[0]):  # as it may have been just now
                    self._report(chain, head.seq + 1, problem)
                return
            head = record
            self.found.records += 1
            yield record
        is_open = chain.startswith(RUN) and _kind(head) not in ("closed", "pruned")
        if is_open or chain in (CATALOG, AUDIT):
            self.found.heads.append(Head(chain, head.seq, head.hash))

    def _fault(self, head: Record, record: Record) -> str | None:
        if record.seq != head.seq + 1:
            return "is missing"
        if record != following(head, record.body):
            return "has been changed, or is out of place"
        try:
            for hash in large.used_by(record.body):
                self._check_large(hash)
        except ValueError as error:
            return f"is incomplete: {error}"
        if record.chain.startswith(MEMORY):
            first = anchored(self._store, str(_data(record).get("anchor")))
            if first is None or (first.chain == record.chain and first != record):
                return "cannot be found by its anchor"
        return None

    def _holds(self, head: Head, source: str) -> None:
        record = self._store.record(head.chain, head.seq)
        if record and record.hash == head.hash:
            return
        last = self._store.head(head.chain)
        if record:
            self._report(head.chain, head.seq, f"is not what {source}: the chain was rewritten")
        elif not (self._is_pruned(last) and last.seq > head.seq):
            seq = min(last.seq + 1, head.seq) if isinstance(last.seq, int) else head.seq
            self._report(head.chain, seq, f"is missing: {source} records up to {head.seq}")

    def _is_pruned(self, record: Record) -> bool:
        """Whether a record stands for all before it, and the catalog agrees."""
        if _kind(record) != "pruned":
            return False
        data = loads(record.body)
        before = Record(record.chain, 0, b"", str(data.get("previous")))
        if record.hash != following(before, record.body).hash:
            return False
        listed = self._store.record(CATALOG, data["catalog"])
        entry = _data(listed) if listed else {}
        return [entry.get(name) for name in Head._fields] == [record.chain, record.seq, record.hash]

    def _is_broken(self, chain: str) -> bool:
        return any(problem.chain == chain for problem in self.found.problems)

    def _report(self, chain: str, seq: int, text: str) -> None:
        if not self._is_broken(chain):
            self.found.problems.append(Problem(chain, seq, text))


def _kind(record: Record) -> object:
    return _data(record).get("kind")


def _data(record: Record) -> dict[str, Any]:
    try:
        data = loads(record.body)
    except ValueError:
        return {}
    return data if isinstance(data, dict) else {}
