"""Who holds a run, and whether that worker still lives.

The lease is the run's last ``opened`` record. A takeover adds another, after which the old
worker's next record no longer follows the head and is refused: that is the fence.
"""

import functools
import itertools
import os
import socket
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from pytest_ratchet.store.core import Store
from pytest_ratchet.store.errors import StoreError
from pytest_ratchet.store.tables import Tables

SPACE = "leases"
"""Keyed data: when the worker of each long run last showed that it lives."""
HEARTBEAT = 5.0
EXPIRY = 30.0
# A process that exists yet is silent is more likely in a long C call than its id is reused.
EXPIRY_IF_RUNNING = 600.0

_held: dict[int, "weakref.ref[Lease]"] = {}
_numbers = itertools.count()


class Lease:
    """This process's claim on a run. It lasts until it is released or no longer referred to."""

    __slots__ = ("__weakref__", "_number", "chain", "since", "store", "worker")

    def __init__(self, store: Store, chain: str) -> None:
        self.store, self.chain, self.since = store, chain, time.time()
        self._number = next(_numbers)
        self.worker = {**_process(), "lease": self._number}
        _held[self._number] = weakref.ref(self)
        if store.blocking:
            _start_heartbeat()

    def release(self) -> None:
        """Stop claiming the run."""
        _held.pop(self._number, None)

    __del__ = release


def holder(store: Store, chain: str, opened: dict[str, Any]) -> str | None:
    """Who may still be driving a run that was *opened* and not closed. None if nobody can be."""
    worker, me = opened["worker"], _process()
    if worker["process"] == me["process"]:
        return "this process" if worker["lease"] in _held else None
    is_local = worker["machine"] == me["machine"]
    if is_local and (worker["pid"] == me["pid"] or not _is_running(worker["pid"])):
        return None
    heard = max(opened["time"], store.get(SPACE, chain) or 0)
    left = heard + (EXPIRY_IF_RUNNING if is_local else EXPIRY) - time.time()
    if left < 0:
        return None
    name = f"process {worker['pid']} on {worker['host']}"
    return name if is_local else f"{name}, whose lease lapses in {left:.0f} s if it has died"


def release_all(store: Store) -> None:
    """Give up this process's claims in a store, as its death would."""
    for lease in _leases():
        if lease.store is store:
            lease.release()


def forget(tables: Tables, chain: str) -> None:
    """Delete the heartbeats of a run that closes."""
    tables.put(SPACE, chain.encode(), None)


def _leases() -> list[Lease]:
    return [lease for reference in _held.copy().values() if (lease := reference())]


def _is_running(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.Error:  # also raised for another user's process that /proc hides
        return psutil.pid_exists(pid)


@functools.cache
def _process() -> dict[str, Any]:
    """Two workers' pids are comparable only with the same boot and, in containers, namespace."""
    machine = host = socket.gethostname()
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        machine = f"{host} {boot} {os.stat('/proc/self/ns/pid').st_ino}"
    return {"host": host, "machine": machine, "pid": os.getpid(), "process": os.urandom(8).hex()}


@functools.cache
def _start_heartbeat() -> None:
    threading.Thread(target=_beat_forever, name="ratchet-leases", daemon=True).start()


def _beat_forever() -> None:
    while True:
        time.sleep(HEARTBEAT)
        _beat()


def _beat() -> None:
    now = time.time()
    due: dict[Store, dict[str, float]] = {}
    for lease in _leases():
        if lease.store.blocking and now - lease.since > HEARTBEAT:
            due.setdefault(lease.store, {})[lease.chain] = now
    for store, beats in due.items():
        with suppress(StoreError):  # the run's own next record reports an outage
            store.put(SPACE, beats)


def _forget_parent() -> None:
    _held.clear()
    _process.cache_clear()
    _process()
    _start_heartbeat.cache_clear()


_process()  # now, or two threads could each make up an identity
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
