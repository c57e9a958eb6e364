"""A run as its journal tells it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from pytest_ratchet.store import leases
from pytest_ratchet.store.chain import CATALOG, RUN, Record, chain_name, following, genesis
from pytest_ratchet.store.codec import unpack
from pytest_ratchet.store.core import Store
from pytest_ratchet.store.steps import as_canonical, read_step
from pytest_ratchet.trace import Category, Event, MemoryWrite, Note, Step, StepError, Trace, Usage
from pytest_ratchet.trace.canonical import Json, canonical, fingerprint

Status: TypeAlias = Literal["new", "open", "interrupted", "ended", "pruned"]
"""``open`` has not been closed: its worker is either at work or dead."""


class Intent(NamedTuple):
    """A write that was about to start."""

    seq: int
    """Its place in the journal, which names it."""
    tool: str
    args: dict[str, Any]
    time: float
    extra: Json
    secrets: tuple[str, ...]


class Recorded(NamedTuple):
    """A step, and what the journal holds beside it."""

    seq: int
    step: Step
    intent: int | None
    in_doubt: bool
    extra: Json


class Resolved(NamedTuple):
    """What was found out later about a write in doubt."""

    seq: int
    intent: Intent
    happened: bool
    value: Any


class Entry(NamedTuple):
    """Any other record: ``opened``, ``note``, ``closed``, or a kind of the caller's own."""

    seq: int
    kind: str
    data: dict[str, Any]


@dataclass(slots=True)
class History:
    """All that a run's journal holds. ``status`` is ``new`` if there is no such run."""

    run_id: str
    head: Record
    status: Status = "new"
    records: list[Intent | Recorded | Resolved | Entry] = field(default_factory=list)
    doubts: dict[int, Intent] = field(default_factory=dict)
    """The writes that may have happened and are not resolved, by ``seq``."""

    def entries(self, kind: str) -> list[dict[str, Any]]:
        """The data of each record of one kind, in order."""
        return [r.data for r in self.records if isinstance(r, Entry) and r.kind == kind]

    def holder(self, store: Store) -> str | None:
        """Who may be driving the run now, if anyone."""
        if self.status != "open":
            return None
        return leases.holder(store, self.head.chain, self.entries("opened")[-1])

    def memory_to_replay(self, start: int) -> dict[str, list[dict[str, Any]]]:
        """By key, the ``memory`` records from number *start* on, less those of finished calls."""
        waiting: list[dict[str, Any]] = []
        calls = set()
        for record in self.records:
            if isinstance(record, Entry) and record.kind == "memory" and record.seq >= start:
                waiting.append(record.data)
                calls.add(record.data["call"])
            elif isinstance(record, Recorded) and any(calls):
                mark = call_mark(record.step.tool, record.step.args)
                waiting = [data for data in waiting if data["call"] != mark]
                calls.discard(mark)
        by_key: dict[str, list[dict[str, Any]]] = {}
        for data in waiting:
            by_key.setdefault(data["key"], []).append(data)
        return by_key

    @property
    def summary(self) -> dict[str, Json]:
        """What the catalog says of the run."""
        first, finishes = self.entries("opened")[0], self.entries("finish")
        return {
            "started": first["time"],
            "task": first["task"],
            "version": self.entries("opened")[-1]["version"],
            "steps": sum(isinstance(record, Recorded) for record in self.records),
            "finished": bool(finishes),
            "passed": finishes[-1]["passed"] if finishes else None,
        }

    @property
    def trace(self) -> Trace:
        """The run as a trace. A write that was cut off is an ``in_doubt`` step."""
        steps: list[Step] = []
        notes: list[Note] = []
        answered = {r.intent for r in self.records if isinstance(r, Recorded)}
        resolved = {r.intent.seq: r for r in self.records if isinstance(r, Resolved)}
        for record in self.records:
            if isinstance(record, Recorded):
                steps.append(record.step)
            elif isinstance(record, Intent) and record.seq not in answered:
                steps.extend(_cut_off(record, resolved.get(record.seq)))
            elif isinstance(record, Entry) and record.kind == "note":
                notes.append(Note(len(steps), record.data["text"]))
        first = next(iter(self.entries("opened")), {})
        finish: dict[str, Any] = next(reversed(self.entries("finish")), {})
        spent = self.entries("spend")
        return Trace(
            steps=tuple(steps),
            input=unpack(first.get("input")),
            output=unpack(finish.get("output")),
            usage=Usage(sum(s["tokens"] for s in spent), sum(s["cost"] for s in spent)),
            task=first.get("task"),
            passed=finish.get("passed"),
            finished=bool(finish),
            notes=tuple(notes),
            events=tuple(
                Event(e["name"], as_canonical(e["data"]), e["time"]) for e in self.entries("event")
            ),
            memory=tuple(memory_write(m) for m in self.entries("memory")),
            scopes=tuple(first.get("scopes", ())),
            violations=tuple(v["text"] for v in self.entries("violation")),
            run_id=self.run_id,
        )


def read_run(store: Store, run_id: str) -> History:
    """Read a run's journal. A record that is not as it was written raises ``StoreError``."""
    history = History(run_id, genesis(chain_name(RUN, run_id, "a run id")))
    for record in store.records(history.head.chain):
        data = store.data(record)
        if data.get("kind") != "pruned" and record != following(history.head, record.body):
            raise store.damaged(record)
        history.head = record
        _take(history, record, data)
    return history


def recent_runs(store: Store) -> Iterator[dict[str, Any]]:
    """The catalog's last word on each run, the latest first, without reading the runs.

    Each has ``run_id``, ``status``, ``started``, ``task``, ``version``, and the ``time`` at which
    it was last opened or closed, with its ``steps``, ``doubts``, ``finished`` and ``passed`` then.
    """
    seen = set()
    for data in store.checked(CATALOG, backwards=True):
        chain = data.pop("chain")
        if chain.startswith(RUN) and chain not in seen:
            seen.add(chain)
            if data["status"] != "pruned":
                yield {"run_id": chain.removeprefix(RUN), **data}
        if data["seq"] == 1:  # nothing earlier names this chain
            seen.discard(chain)


def _take(history: History, record: Record, data: dict[str, Any]) -> None:
    seq, kind, doubts = record.seq, data.pop("kind"), history.doubts
    if kind == "intent":
        secrets = tuple(data.get("secrets", ()))
        doubts[seq] = Intent(seq, data["tool"], data["args"], data["time"], data["extra"], secrets)
        history.records.append(doubts[seq])
    elif kind == "step":
        intent, in_doubt = data.get("intent"), data.get("in_doubt", False)
        step = read_step(record.hash, data)
        history.records.append(Recorded(seq, step, intent, in_doubt, data.get("extra")))
        if intent and not in_doubt:
            doubts.pop(intent, None)
    elif kind == "resolved":
        if doubted := doubts.pop(data["intent"], None):
            history.records.append(Resolved(seq, doubted, data["happened"], unpack(data["value"])))
    else:
        if kind in ("opened", "closed", "pruned"):
            history.status = data["status"]
        history.records.append(Entry(seq, kind, data))


def _cut_off(intent: Intent, resolved: Resolved | None) -> Iterator[Step]:
    if resolved is None:
        error = StepError(Category.IN_DOUBT, "cut off before its result", may_have_happened=True)
        yield Step(
            intent.tool, intent.args, error=error, started=intent.time, secrets=intent.secrets
        )
    elif resolved.happened:
        yield Step(
            intent.tool, intent.args, resolved.value, started=intent.time, secrets=intent.secrets
        )


def memory_write(data: dict[str, Any]) -> MemoryWrite:
    """What a ``memory`` record puts on the trace."""
    content = as_canonical(data["content"])
    return MemoryWrite(
        data["key"], content, data["intent"] or "", data["cause"] or "", data["anchor"]
    )


def call_mark(tool: str, args: dict[str, Any]) -> str:
    """What a ``memory`` record says of the call whose body wrote it."""
    return fingerprint([tool, canonical(args)])
