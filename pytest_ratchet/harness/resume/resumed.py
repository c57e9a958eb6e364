"""Taking up a run from its journal."""

from contextlib import suppress
from typing import Any

from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.harness.identity import Identity, Key
from pytest_ratchet.harness.ledger import Happened, Ledger, Write
from pytest_ratchet.harness.resume.replay import Replay, Slot
from pytest_ratchet.store import Entry, History, Intent, Recorded, Resolved
from pytest_ratchet.trace import Event, Note, Step
from pytest_ratchet.trace.canonical import Json


class Resumed:
    """A journal, split into what the run carries on from and what it replays.

    Records before number *start* are carried, and the rest are replayed.
    """

    def __init__(self, history: History, tools: Snapshot, start: int) -> None:
        self.ledger = Ledger()
        self.steps: list[tuple[Step, int]] = []
        self.notes: list[Note] = []
        self.events: list[Event] = []
        self.changes: list[dict[str, Json]] = []
        self.next_turn = 0
        self._tools = {tool.name: tool for tool in reversed(tools.everything)}
        self._slots: dict[int, Slot] = {}
        self._first_seq: dict[int, int] = {}
        self._writes: dict[int, Write] = {}
        self._refuted: set[int] = set()
        for record in history.records:
            if isinstance(record, Intent):
                self._intent(record)
            elif isinstance(record, Recorded):
                self._step(record)
            elif isinstance(record, Resolved):
                self._resolved(record)
        self.next_number = max(self._slots, default=-1) + 1
        self._replayed = [s for n, s in sorted(self._slots.items()) if self._first_seq[n] >= start]
        marks = self._carry(history, start)
        sizes = {turn["number"]: turn["size"] for turn in history.entries("turn")}
        self.replay = Replay(self._replayed, sizes, marks) if start <= history.head.seq else None
        self._index(list(self._writes.values()))

    def meet(self, tools: Snapshot) -> None:
        """Read recorded calls again, now that tools which the run opened without have come."""
        new = {t.name: t for t in reversed(tools.everything) if t.name not in self._tools}
        self._tools |= new
        writes = [write for write in self._writes.values() if write.name in new]
        calls = [slot.identity for slot in self._slots.values() if slot.identity.name in new]
        for identity in (*calls, *writes):
            identity.meet(new[identity.name])
        if calls:
            self.ledger.index_again()
            self._index(writes)

    def _slot(self, seq: int, name: str, args: Any, place: dict[str, Json]) -> Slot:
        number = place["number"]
        identity = Identity(name, self._tools.get(name), args, place.get("asked"))
        slot = Slot(number, place["turn"], place.get("parent"), identity, place.get("primary"))
        self._slots[number] = slot
        self._first_seq.setdefault(number, seq)
        return slot

    def _doubt(self, seq: int, of: Identity) -> Write:
        write = self._writes[seq] = Write(of.name, of.tool, of.args, of.asked)
        write.possible = True
        return write

    def _intent(self, intent: Intent) -> None:
        slot = self._slot(intent.seq, intent.tool, intent.args, intent.extra)
        slot.intent, slot.wrote, slot.secrets = intent.seq, True, tuple(intent.secrets)
        write = self._doubt(intent.seq, slot.identity)
        write.intent, write.answered = intent.seq, False

    def _step(self, record: Recorded) -> None:
        step, intent = record.step, record.intent
        slot = self._slot(record.seq, step.tool, step.raw or step.args, record.extra)
        slot.step, slot.intent, slot.wrote, slot.secrets = step, intent, step.wrote, step.secrets
        slot.then = record.extra.get("then", "report")
        slot.settled = intent is not None and not record.in_doubt and slot.then != "raise"
        if step.error is None or not step.error.may_have_happened:
            self._writes.pop(intent or 0, None)
        elif intent is None:  # a read that wrote through other calls
            self._doubt(record.seq, slot.identity).certain = True
        elif write := self._writes.get(intent):
            write.certain, write.answered = not record.in_doubt, True

    def _resolved(self, resolved: Resolved) -> None:
        if not resolved.happened:
            self._writes.pop(resolved.intent.seq, None)
            self._refuted.add(resolved.intent.seq)
        elif write := self._writes.get(resolved.intent.seq):
            write.resolution = Happened(resolved.value)

    def _carry(self, history: History, start: int) -> list[tuple[str, Json]]:
        """Take in what comes before *start*, and return what the agent is to say again."""
        marks: list[tuple[str, Json]] = []
        for record in history.records:
            if isinstance(record, Recorded):
                slot = self._slots[record.extra["number"]]
                if slot.step is record.step and self._first_seq[slot.number] < start:
                    self._carry_step(slot, record.step)
            elif isinstance(record, Entry) and record.kind in ("event", "note", "state"):
                kind, data = record.kind, record.data
                caller = self._slots.get(data.get("call", -1))
                if "call" in data and not (caller and caller.step):
                    continue  # the call was cut off, so this is not part of the last good state
                if record.seq < start:
                    self._carry_entry(kind, data)
                elif caller:
                    caller.changes.append(data)
                else:
                    marks.append((data["name"], data["data"]) if kind == "event" else (kind, data))
        return marks

    def _carry_step(self, slot: Slot, step: Step) -> None:
        self.steps.append((step, slot.number))
        self.next_turn = max(self.next_turn, slot.turn + 1)
        if step.call_id and slot.settled:
            self.ledger.remember(step.call_id, (slot.identity, step, slot.then == "fallback"))

    def _carry_entry(self, kind: str, data: dict[str, Json]) -> None:
        if kind == "event":
            self.events.append(Event(data["name"], data["data"], data["time"]))
        elif kind == "state":
            self.changes.append(data)
        else:
            self.notes.append(Note(len(self.steps), data["text"]))
            self.ledger.new_user_turn()

    def _index(self, writes: list[Write]) -> None:
        for write in writes:
            if write.resolution and write.tool:
                with suppress(ToolError):  # a person's word stands, even if the result is unfit
                    write.resolution = Happened(write.tool.typed_result(write.resolution.result))
            self.ledger.keep(write)
        if self.replay:
            self._judge()
            self.replay.index()

    def _judge(self) -> None:
        """Decide which calls are made again: those that the agent never got a usable answer to."""
        done_later: set[Key] = set()
        for slot in reversed(self._replayed):
            slot.wrote = slot.wrote and slot.intent not in self._refuted
            if self._is_open(slot):
                # If a later call has done what this one failed to, it must stay the only one.
                slot.final = not done_later.isdisjoint(self._purpose(slot))
                slot.taken |= slot.final and slot.step is None
            if slot.wrote or (slot.step and slot.step.ok):
                done_later |= self._purpose(slot)

    def _purpose(self, slot: Slot) -> frozenset[Key]:
        """The keys of a call, and of each call that it stood in for."""
        primary = None if slot.primary is None else self._slots.get(slot.primary)
        return slot.identity.effects | (self._purpose(primary) if primary else frozenset())

    def _is_open(self, slot: Slot) -> bool:
        if slot.step is None:
            return True
        if slot.step.error is None or slot.then == "fallback":
            return False
        if not slot.wrote:
            return slot.then != "report" or slot.intent in self._refuted
        write, tool = self._writes.get(slot.intent or 0), slot.identity.tool
        if write is None or write.certain or tool is None:
            return False
        retried = tool.idempotent and slot.then != "report"
        return bool(write.resolution or retried or (tool.reconcile and not tool.idempotent))
