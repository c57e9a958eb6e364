"""Stores that die at a chosen commit point, and that know which writes were really made."""

import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from pytest_ratchet.harness.context import current_call
from pytest_ratchet.store import Journal, Recorded, Store, leases, read_run
from pytest_ratchet.store.chain import MEMORY, RUN, Record
from pytest_ratchet.store.in_memory import InMemory
from pytest_ratchet.store.steps import read_step
from pytest_ratchet.store.tables import T, Tables
from pytest_ratchet.trace import Step
from pytest_ratchet.trace.canonical import Json, canonical


class Crash(BaseException):
    """Stands for the death of the process."""


class Process:
    """The simulated process of one trial. It can die just before a commit, or just after."""

    def __init__(self) -> None:
        self.stores: dict[str, Store] = defaultdict(lambda: _CrashingStore(self).store)
        self.points: list[str] = []
        self.writes: list[tuple[str, Json]] = []
        """Each write whose body ran, whether or not the journal heard of it, and each entry."""
        self.called_directly: set[str] = set()
        self.dead = False
        self._die_at: int | None = None
        self._started: set[tuple[str, int]] = set()
        self._results: dict[tuple[str, int], Step] = {}
        self._cut_off: list[tuple[Store, str, int]] = []
        self.lock = threading.RLock()

    def begin(self, die_at: int | None) -> None:
        """Count from here on, and die at the point with this index."""
        self.points, self.writes, self._die_at = [], [], die_at

    def revive(self) -> None:
        """Become the next process."""
        self.dead, self._die_at = False, None
        self._started.clear()
        self._cut_off = [
            (store, run_id, seq)
            for store, run_id in self.runs()
            for history in [read_run(store, run_id)]
            for seq in history.doubts.keys()
            - {r.intent for r in history.records if isinstance(r, Recorded)}
        ]
        for store in self.stores.values():
            leases.release_all(store)

    def runs(self) -> list[tuple[Store, str]]:
        """Every run so far."""
        stores = list(self.stores.values())
        return [(s, chain.removeprefix(RUN)) for s in stores for chain in s.chains(RUN)]

    def resolve(self) -> None:
        """Settle each write that was cut off, truly, as a person would with ``ratchet resolve``."""
        for store, run_id, seq in self._cut_off:
            (journal := Journal(store, run_id)).load()
            step = self._results.get((journal.chain, seq))
            journal.resolve(seq, happened=bool(step), value=step and step.value)
            journal.close(ended=False)

    def needs_resolving(self) -> bool:
        """Whether a write that the crash cut off is still in doubt."""
        return any(seq in read_run(store, run_id).doubts for store, run_id, seq in self._cut_off)

    def reach(self, point: str) -> None:
        """Pass a point, or die there."""
        if not self.dead:
            self.dead = len(self.points) == self._die_at
            self.points.append(point)
        if self.dead:
            raise Crash(point)

    def see_direct(self, tool: str) -> None:
        """Take note of a write that no journal hears of, unless it is part of another tool's."""
        if current_call() is None and not self.dead:
            self.called_directly.add(tool)
            self.writes.append((tool, {}))

    def see(self, record: Record, data: dict[str, Any]) -> None:
        """Take note of a record that is about to be committed."""
        if data.get("kind") == "intent":
            self._started.add((record.chain, record.seq))
        elif data.get("kind") == "step" and "intent" in data:
            key, step = (record.chain, data["intent"]), read_step(record.hash, data)
            failed_late = step.wrote and key in self._started and not self.dead
            # An idempotent write that runs again under its intent is still one write.
            if ((step.ok and step.attempts) or failed_late) and key not in self._results:
                self._results[key] = step
                self.writes.append((step.tool, canonical(step.args)))


class _CrashingStore(InMemory):
    def __init__(self, process: Process) -> None:
        super().__init__()
        self.store, self._process = Store(self), process
        self._records: list[Record] = []

    def write(self, work: Callable[[Tables], T], sync: bool, single: bool = False) -> T:
        with self._process.lock:
            records = self._records = []

            def uncommitted(tables: Tables) -> T:
                result = work(tables)
                if records:
                    data = self.store.data(records[0])
                    self._process.see(records[0], data)
                    self._process.reach(f"before {_name(data)}")
                return result

            result = super().write(uncommitted, sync)
            for data in (self.store.data(r) for r in records if r.chain.startswith(MEMORY)):
                self._process.writes.append((f"memory {data['key']}", data["content"]))
            if records:
                self._process.reach(f"after {_name(self.store.data(records[0]))}")
            return result

    def insert(self, record: Record, previous: str) -> None:
        super().insert(record, previous)
        self._records.append(record)


def _name(data: dict[str, Any]) -> str:
    kind = data.get("kind") or ("memory" if "anchor" in data else "audit")
    return f"the {kind} record" + (f" of {data['tool']}" if kind in ("intent", "step") else "")
