"""Writing a run's journal."""

import os
import threading
import time
from collections.abc import Iterable
from typing import Any

from pytest_ratchet.store.chain import AUDIT, RUN, Record, chain_name, genesis
from pytest_ratchet.store.codec import pack
from pytest_ratchet.store.core import Store, after, enlist, extend, insert
from pytest_ratchet.store.errors import Conflict, RunBusy
from pytest_ratchet.store.history import History, read_run
from pytest_ratchet.store.tables import Tables
from pytest_ratchet.trace import Event, MemoryWrite, Step
from pytest_ratchet.trace.canonical import Json


class Journal:
    """One worker's hold on one run: :meth:`load`, :meth:`open`, any records, :meth:`close`.

    Each method has committed when it returns, and threads may call them at once. Any of them
    raises ``StoreError`` if it could not write, and ``RunBusy`` if the run has been taken over.
    """

    def __init__(self, store: Store, run_id: str | None = None) -> None:
        self.store = store
        self.run_id = (
            f"{time.time_ns() // 10**6:x}{os.urandom(6).hex()}" if run_id is None else run_id
        )
        self.memory: list[MemoryWrite] = []
        """The memory entries that were written, or replayed, since the run was opened."""
        self._head = genesis(chain_name(RUN, self.run_id, "a run id"))
        self._lock = threading.Lock()

    def load(self) -> History:
        """Read what earlier workers wrote. A run with a generated id can skip this.

        Raises ``RunBusy`` if a live worker holds the run, and ``StoreError`` if it was pruned.
        """
        history = read_run(self.store, self.run_id)
        self._head = history.head
        return history

    def open(
        self,
        *,
        input: object = None,
        task: str | None = None,
        scopes: Iterable[str] = (),
        replay: bool = False,
        configuration: Json = None,
        extra: Json = None,
    ) -> None:
        """Take the run's lease. *configuration* is recorded beside the packages' versions."""
        data = {"input": pack(input), "task": task, "scopes": sorted(scopes), "replay": replay}
        mark = {"status": "open", "time": time.time()}
        self._write({"kind": "opened", **mark, **data, "extra": extra}, listed=mark)

    def intent(self, tool: str, args: dict[str, Any], *, extra: Json = None) -> int:
        """Sync that a write is about to start, and return the ``seq`` that names it."""
        data = {"kind": "intent", "tool": tool, "args": args, "time": time.time(), "extra": extra}
        return self._write(data, sync=True).seq

    def step(
        self, step: Step, *, intent: int | None = None, in_doubt: bool = False, extra: Json = None
    ) -> None:
        """Record a step, and fill in its ``hash``. It settles *intent*, unless *in_doubt*."""
        data = {name: getattr(step, name) for name in Step.__slots__}
        del data["hash"]
        data |= {
            "kind": "step",
            "value": pack(step.value),
            "intent": intent,
            "in_doubt": in_doubt,
            "extra": extra,
        }
        object.__setattr__(step, "hash", self._write(data).hash)

    def resolve(self, intent: int, *, happened: bool, value: object = None) -> None:
        """Settle a write in doubt: it happened, with this result, or it did not."""
        data = {"kind": "resolved", "intent": intent, "happened": happened, "value": pack(value)}
        self._write(data)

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
        self.append("finish", {"output": pack(output), "passed": passed})

    def append(self, kind: str, data: dict[str, Json], *, sync: bool = False) -> None:
        """Record JSON of any kind, for ``History.entries``. A large field is stored only once."""
        self._write({"kind": kind, **data}, sync=sync)

    def audit(self, action: str, data: dict[str, Json]) -> None:
        """Add to the audit log, and to the run as an entry of kind ``audit``, in one commit."""
        entry = {"action": action, "time": time.time(), **data}
        self._write({"kind": "audit", **entry}, audited={"run": self.run_id, **entry})

    def close(self, *, ended: bool) -> None:
        """Sync, and give up the lease. A run that has not *ended* is interrupted."""
        mark = {"status": "ended" if ended else "interrupted", "time": time.time()}
        self._write({"kind": "closed", **mark}, sync=True, listed=mark)

    def _write(
        self, data: dict[str, Any], *, sync: bool = False, listed: Any = None, audited: Any = None
    ) -> Record:
        with self._lock:
            append = after(self._head, data)

            def work(tables: Tables) -> None:
                insert(tables, append)
                if listed:
                    enlist(tables, append.record, listed)
                if audited:
                    extend(tables, AUDIT, audited)

            try:
                self.store.backend.write(work, sync)
            except Conflict:
                raise RunBusy(f"another worker has taken over the run {self.run_id!r}") from None
            self._head = append.record
            return append.record


def audit(store: Store, action: str, data: dict[str, Json]) -> None:
    """Add to the audit log from outside any run."""
    entry = {"run": None, "action": action, "time": time.time(), **data}
    store.backend.write(lambda tables: extend(tables, AUDIT, entry), False)
