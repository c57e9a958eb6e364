"""Writing a run's journal."""

import os
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from pytest_ratchet.store import classes, fingerprints, large, leases
from pytest_ratchet.store.appends import extend
from pytest_ratchet.store.chain import AUDIT, RUN, chain_name, dumps, genesis
from pytest_ratchet.store.codec import pack
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.environment import environment
from pytest_ratchet.store.errors import RunBusy, StoreError
from pytest_ratchet.store.history import History, memory_write, read_run
from pytest_ratchet.store.steps import step_data
from pytest_ratchet.store.writer import Writer
from pytest_ratchet.trace import Event, MemoryWrite, Step
from pytest_ratchet.trace.canonical import Json
from pytest_ratchet.trace.model import set_hash
from pytest_ratchet.trace.text import show


class Journal(Writer):
    """One worker's hold on one run: :meth:`load`, :meth:`open`, any records, :meth:`close`.

    Each method has committed when it returns, and threads may call them at once. Any of them
    raises ``StoreError`` if it could not write, and ``RunBusy`` if the run has been taken over.
    """

    def __init__(self, store: Store, run_id: str | None = None) -> None:
        if run_id is None:  # in time order, so that new runs share the index's last page
            run_id = f"run_{time.time_ns() // 10**6:x}{os.urandom(5).hex()}"
        self.run_id, self.chain = run_id, chain_name(RUN, run_id, "a run id")
        super().__init__(store, genesis(self.chain))
        self.memory: list[MemoryWrite] = []
        """The memory entries that the run has written."""
        self.memory_to_replay: dict[str, list[dict[str, Any]]] = {}
        """By key, the ``memory`` records that a replay has not come to yet."""
        self._lease: leases.Lease | None = None
        self._summary: dict[str, Json] = {"steps": 0, "finished": False, "passed": None}
        self._doubts: set[int] = set()

    def load(self) -> History:
        """Read what earlier workers wrote. A run with a generated id can skip this.

        Raises ``RunBusy`` if a live worker holds the run, and ``StoreError`` if it was pruned.
        """
        classes.search.cache_clear()  # the agent may have made its result types anew
        history = read_run(self.store, self.run_id)
        if history.status == "pruned":
            raise StoreError(
                f"the run {show(self.run_id)} ended and was pruned, so it cannot be opened again "
                "without repeating its writes. Use a new run id."
            )
        if worker := history.holder(self.store):
            raise RunBusy(f"the run {show(self.run_id)} is open in {worker}")
        self.head = history.head
        if history.status == "open" and self.store.blocking and not self.is_at_head():
            return self.load()
        if history.status != "new":
            self.memory = list(map(memory_write, history.entries("memory")))
            self._summary, self._doubts = history.summary, set(history.doubts)
        return history

    def open(
        self,
        *,
        input: object = None,
        task: str | None = None,
        scopes: Iterable[str] = (),
        version: str | None = None,
        configuration: Json = None,
    ) -> None:
        """Take the run's lease. A durable store records *configuration*, less its secrets."""
        now, summary, also = time.time(), self._summary, None
        summary["version"] = version
        if not self.head.seq:
            summary["started"], summary["task"] = now, task
        data = {
            "kind": "opened",
            "status": "open",
            "time": now,
            "input": pack(input, "input"),
            "task": task,
            "scopes": sorted(scopes),
            "version": version,
        }
        if self.store.blocking:
            hash, stored = environment(dumps(configuration))
            data["large"] = {"environment": hash}
            also = partial(large.keep, chain=self.chain, values={hash: stored})
        lease = leases.Lease(self.store, self.chain)
        data["worker"] = lease.worker
        try:
            self.write(data, False, also, self._listing("open", now))
        except BaseException:
            lease.release()
            raise
        self._lease = lease

    def intent(
        self, tool: str, args: dict[str, Any], *, secrets: Sequence[str] = (), extra: Json = None
    ) -> int:
        """Sync that a write is about to start, and return the ``seq`` that names it.

        *secrets* are the texts in *args* that the tool declares to be secret.
        """
        data = {"kind": "intent", "tool": tool, "args": args, "time": time.time(), "extra": extra}
        if secrets:
            data["secrets"] = secrets
        seq, _ = self.write(data, True)
        self._doubts.add(seq)
        return seq

    def step(
        self,
        step: Step,
        *,
        intent: int | None = None,
        in_doubt: bool = False,
        extra: Json = None,
        plain: bool = False,
    ) -> None:
        """Record a step, and fill in its ``hash``. It settles *intent*, unless *in_doubt*.

        *plain* promises that its value is its result, types included, which spares a comparison.
        """
        also = None
        if step.error and step.error.fingerprint:
            also = partial(
                fingerprints.count, run_id=self.run_id, error=step.error, time=time.time()
            )
        _, hash = self.write(step_data(step, intent, in_doubt, extra, plain), False, also)
        set_hash(step, hash)
        self._summary["steps"] += 1
        if intent and not in_doubt:
            self._doubts.discard(intent)

    def resolve(self, intent: int, *, happened: bool, value: object = None) -> None:
        """Settle a write in doubt: it happened, with this result, or it did not.

        A run that was loaded need not be opened for this. Close it afterwards.
        """
        outcome = {"happened": happened, "value": pack(value, "result"), "time": time.time()}
        listing = None if self._lease else self._listing("open", outcome["time"])
        self.write({"kind": "resolved", "intent": intent, **outcome}, listing=listing)
        self._doubts.discard(intent)

    def note(self, text: str) -> None:
        """Record a later user message."""
        self.append("note", {"text": text})

    def spend(self, tokens: int, cost: float) -> None:
        """Record model usage, to be added to the rest."""
        self.append("spend", {"tokens": tokens, "cost": cost})

    def event(self, event: Event) -> None:
        """Record an event."""
        self.append("event", event._asdict())

    def violation(self, text: str) -> None:
        """Record something that was raised inside the run."""
        self.append("violation", {"text": text})

    def finish(self, output: object, passed: bool | None = None) -> None:
        """Record the run's output and label."""
        self.write({"kind": "finish", "output": pack(output, "output"), "passed": passed})
        self._summary |= {"finished": True, "passed": passed}

    def append(self, kind: str, data: dict[str, Json], *, sync: bool = False) -> None:
        """Record JSON of any kind, for ``History.entries``. A large field is stored only once."""
        self.write({"kind": kind, **data}, sync)

    def audit(self, action: str, data: dict[str, Json]) -> None:
        """Add to the audit log, and to the run as an entry of kind ``audit``, in one commit."""
        entry = {"run": self.run_id, "action": action, "time": time.time(), **data}
        self.write({"kind": "audit", **entry}, also=lambda tables: extend(tables, AUDIT, entry))

    def close(self, *, ended: bool) -> None:
        """Sync, and give up the lease. A run that has not *ended* is interrupted."""
        status, now = "ended" if ended else "interrupted", time.time()
        try:
            data = {"kind": "closed", "status": status, "time": now}
            also = partial(leases.forget, chain=self.chain) if self.store.blocking else None
            self.write(data, True, also, self._listing(status, now))
        finally:
            if self._lease:
                self._lease.release()

    def _listing(self, status: str, now: float) -> dict[str, Json]:
        return {"status": status, "time": now, **self._summary, "doubts": len(self._doubts)}


def audit(store: Store, action: str, data: dict[str, Json]) -> None:
    """Add to the audit log from outside any run."""
    entry = {"run": None, "action": action, "time": time.time(), **data}
    store.backend.write(lambda tables: extend(tables, AUDIT, entry), True)
