"""Taking up a run from its journal."""

from contextlib import suppress
from typing import Any

from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.groups import Snapshot
from pytest_ratchet.harness.identity import Identity, Key
from pytest_ratchet.harness.ledger import Happened, Ledger, Write
from pytest_ratchet.harness.replay import Replay, Slot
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
        self.next_number = self.next_turn = 0
        self._tools = {tool.name: tool for tool in reversed(tools.everything)}
        self._slots: dict[int, Slot] = {}
        self._writes: dict[int, Write] = {}
        self._intents: dict[int, int] = {}
        self._refuted: set[int] = set()
        self._sizes: dict[int, int] = {}
        self._first_seq: dict[int, int] = {}
        for record in history.records:
            if isinstance(record, Intent):
                self._intent(record)
            elif isinstance(record, Recorded):
                self._step(record)
            elif isinstance(record, Resolved):
                self._resolved(record)
            elif record.kind == "turn":
                self._sizes[record.data["number"]] = record.data["size"]
        for write in self._writes.values():
            self.ledger.keep(write)
        self.next_number = max(self._slots, default=-1) + 1
        self.replay = self._split(history, start)

    def _slot(self, seq: int, name: str, args: Any, place: dict[str, Json]) -> Slot:
        number = place["number"]
        identity = Identity(name, self._tools.get(name), args, place.get("asked"))
        slot = Slot(number, place["turn"], place.get("parent"), identity, place.get("primary"))
        self._slots[number] = slot
        self._first_seq.setdefault(number, seq)
        self._intents.pop(number, None)
        return slot

    def _intent(self, intent: Intent) -> None:
        slot = self._slot(intent.seq, intent.tool, intent.args, intent.extra)
        slot.wrote, slot.secrets = True, tuple(intent.secrets)
        self._intents[slot.number] = intent.seq
        write = Write(intent.tool, slot.identity.tool, intent.args, slot.identity.asked)
        write.intent, write.possible, write.answered = intent.seq, True, False
        self._writes[intent.seq] = write

    def _step(self, record: Recorded) -> None:
        step, error = record.step, record.step.error
        slot = self._slot(record.seq, step.tool, step.raw or step.args, record.extra)
        slot.step, slot.then, slot.wrote = step, record.extra.get("then", "report"), step.wrote
        slot.secrets = step.secrets
        if record.intent is None:
            if error and error.may_have_happened:  # a read that wrote through other calls
                outer = Write(step.tool, slot.identity.tool, step.args, slot.identity.asked)
                outer.possible = outer.certain = True
                self._writes[record.seq] = outer
            return
        slot.settled = not record.in_doubt and slot.then != "raise"
        self._intents[slot.number] = record.intent
        if error is None or not error.may_have_happened:
            self._writes.pop(record.intent, None)
        elif write := self._writes.get(record.intent):
            write.certain, write.answered = not record.in_doubt, True

    def _resolved(self, resolved: Resolved) -> None:
        if not resolved.happened:
            self._writes.pop(resolved.intent.seq, None)
            self._refuted.add(resolved.intent.seq)
        elif write := self._writes.get(resolved.intent.seq):
            write.resolution = Happened(resolved.value)
            with suppress(
                ToolError
            ):  # a person's word stands, even with a result that does not fit
                if write.tool:
                    write.resolution = Happened(write.tool.typed_result(resolved.value))

    def _split(self, history: History, start: int) -> Replay | None:
        replayed = [s for n, s in sorted(self._slots.items()) if self._first_seq[n] >= start]
        marks: list[tuple[str, Json]] = []
        for record in history.records:
            if isinstance(record, Recorded):
                slot = self._slots[record.extra["number"]]
                if slot.step is record.step and self._first_seq[slot.number] < start:
                    self._carry(slot, record.step)
            elif isinstance(record, Entry) and record.kind in ("event", "note", "state"):
                self._place(record, record.seq < start, marks)
        if start > history.head.seq:
            return None
        return Replay(self._judged(replayed), self._sizes, marks)

    def _carry(self, slot: Slot, step: Step) -> None:
        self.steps.append((step, slot.number))
        self.next_turn = max(self.next_turn, slot.turn + 1)
        if step.call_id and slot.settled:
            self.ledger.remember(step.call_id, (slot.identity, step, slot.then == "fallback"))

    def _place(self, entry: Entry, carried: bool, marks: list[tuple[str, Json]]) -> None:
        number = entry.data.get("call")
        slot = None if number is None else self._slots.get(number)
        if number is not None and (slot is None or slot.step is None):
            return  # the call was cut off, so its changes are not part of the last good state
        if entry.kind == "event" and carried:
            self.events.append(Event(entry.data["name"], entry.data["data"], entry.data["time"]))
        elif entry.kind == "event":
            marks.append((entry.data["name"], entry.data["data"]))
        elif not carried and slot:
            slot.changes.append(entry.data)
        elif not carried:
            marks.append((entry.kind, entry.data))
        elif entry.kind == "state":
            self.changes.append(entry.data)
        else:
            self.notes.append(Note(len(self.steps), entry.data["text"]))
            self.ledger.new_user_turn()

    def _is_refuted(self, slot: Slot) -> bool:
        return self._intents.get(slot.number) in self._refuted

    def _judged(self, slots: list[Slot]) -> list[Slot]:
        """Decide which calls are made again: those that the agent never got a usable answer to."""
        kept: list[Slot] = []
        done_later: set[Key] = set()
        for slot in reversed(slots):
            slot.wrote = slot.wrote and not self._is_refuted(slot)
            if self._is_open(slot):
                # A later call has done what this one failed to, and must stay the only one.
                slot.final = not done_later.isdisjoint(self._purpose(slot))
            if slot.step or not slot.final:
                kept.append(slot)
            if slot.wrote or (slot.step and slot.step.ok):
                done_later |= self._purpose(slot)
        return kept[::-1]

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
            return slot.then != "report" or self._is_refuted(slot)
        write, tool = self._writes.get(self._intents.get(slot.number, 0)), slot.identity.tool
        if write is None or write.certain or tool is None:
            return False
        retried = tool.idempotent and slot.then != "report"
        return bool(write.resolution or retried or (tool.reconcile and not tool.idempotent))
