"""Archiving and pruning old runs, with every chain still verifiable."""

import time
from collections.abc import Iterator
from functools import partial

from pytest_ratchet.store import large, packs
from pytest_ratchet.store.appends import after, enlist, insert, last
from pytest_ratchet.store.chain import CATALOG, RUN, Record
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import Conflict
from pytest_ratchet.store.follow import Awaited
from pytest_ratchet.store.history import read_run
from pytest_ratchet.store.tables import Tables


def archive_runs(store: Store, days: float) -> Iterator[str]:
    """Compress each run that was closed over *days* ago, and yield its id. Nothing is lost."""
    for head, _ in _closed_before(store, days):
        if store.backend.write(partial(_compress, head), False):
            yield head.chain.removeprefix(RUN)


def prune_runs(store: Store, days: float) -> Iterator[str]:
    """Delete each run that ended over *days* ago with no write in doubt, and yield its id.

    One record stays in its place, so the id cannot be opened again and repeat its writes.
    A run that a follower has yet to read is kept.
    """
    awaited = Awaited(store)
    for head, status in _closed_before(store, days):
        if head.chain in awaited:
            continue
        run_id = head.chain.removeprefix(RUN)
        # Reading the run also checks it: pruning must not destroy the evidence of tampering.
        if status == "ended" and not read_run(store, run_id).doubts:
            used = {hash for r in store.records(head.chain) for hash in large.used_by(r.body)}
            try:
                store.backend.write(partial(_prune, head, used), False)
            except Conflict:  # it has just been opened again
                continue
            yield run_id


def _closed_before(store: Store, days: float) -> Iterator[tuple[Record, str]]:
    cutoff = time.time() - days * 86400
    for chain in store.chains(RUN):
        data = store.data(head := store.head(chain))
        if data.get("kind") == "closed" and data["time"] <= cutoff:
            yield head, data["status"]


def _compress(head: Record, tables: Tables) -> int:
    tables.lock((head.chain,))
    return packs.compress(tables, head.chain, head.seq)


def _prune(head: Record, used: set[str], tables: Tables) -> None:
    tables.lock((head.chain,))
    tables.lock(used)
    tables.lock((CATALOG,))
    mark = {"status": "pruned", "time": time.time()}
    place = last(tables, CATALOG).seq + 1
    append = after(head, {"kind": "pruned", **mark, "previous": head.hash, "catalog": place})
    insert(tables, append)
    enlist(tables, append[0], mark)
    tables.drop(head.chain, head.seq + 1)
    packs.delete(tables, head.chain)
    large.release(tables, head.chain, used)
