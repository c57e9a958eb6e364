"""Opening, reopening and closing a run."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, cast

from pytest_ratchet.constraints.past import FINISH
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness import pools
from pytest_ratchet.harness.context import inside
from pytest_ratchet.harness.errors import RunStopped
from pytest_ratchet.harness.events import EventName
from pytest_ratchet.harness.ledger import Ledger
from pytest_ratchet.harness.overlap import Overlap
from pytest_ratchet.harness.progress import Progress, kept
from pytest_ratchet.harness.recorder import IN_MEMORY, Recorder
from pytest_ratchet.harness.resume.resumed import Resumed
from pytest_ratchet.harness.threads import on_event_loop
from pytest_ratchet.harness.tickets import Action, Ticket, TicketError, checked_scopes
from pytest_ratchet.harness.waits import Commit
from pytest_ratchet.store import Entry, History, Journal, StoreError
from pytest_ratchet.trace import Trace, capture
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import as_text, show

if TYPE_CHECKING:
    from pytest_ratchet.harness.core import Harness
    from pytest_ratchet.harness.run import Run


class Lifetime(Progress):
    """The part of :class:`Run` that is a context manager."""

    opener: int | None = None
    """In a marked test, the thread that opened the run."""
    _dropped: frozenset[str] = frozenset()

    def __init__(
        self,
        harness: "Harness",
        run_id: str | None,
        input: Any,
        task: str | None,
        scopes: Iterable[str],
        replay: bool | None,
    ) -> None:
        super().__init__()
        self.harness, self.task = harness, task
        self.input = kept(input, "The input")
        if scopes:
            self.scopes = tuple(sorted(checked_scopes(scopes)))
        store = harness.store
        self.journal = Journal(store, run_id)
        self.recorder = Recorder(blocking=True) if store.blocking else IN_MEMORY
        self._named, self._replay = run_id is not None, replay

    def __enter__(self) -> Self:
        self._begin()
        self._open()
        return self._become_current()

    async def __aenter__(self) -> Self:
        if not self.recorder.blocking:
            return self.__enter__()
        self._begin()
        try:
            await Commit(self._open).wait()
        except BaseException as error:
            if self.is_open:  # cancelled, with the lease already taken
                await Commit(partial(self._close, error)).wait()
            raise
        self.recorder.serves_a_loop = True
        return self._become_current()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._close(error)
        finally:
            self._leave(error)

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not self.recorder.blocking:
            return self.__exit__(kind, error, traceback)
        try:
            await Commit(partial(self._close, error)).wait()
        finally:
            self._leave(error)

    def less_dropped(self, scopes: Iterable[str]) -> frozenset[str]:
        """Scopes, without those that the run gave up before it was resumed."""
        return checked_scopes(scopes) - self._dropped

    def _begin(self) -> None:
        if self._entered:
            raise RatchetError("A run opens once. To resume it, use harness.run(run.run_id).")
        self._entered = True
        harness = self.harness
        self.tools, self.hooks, self.sinks = harness.snapshot, harness.hooks.chain, harness.sinks
        self._setup = harness.setup()
        self.events += self._setup.events
        if test := capture.current:
            test.shared.extend(self._setup.shared)
            test.runs.append(self._get_trace)
            self.opener = threading.get_ident()
            pools.watch()

    def _open(self) -> None:
        history = self.journal.load() if self._named else None
        if history and history.status == "new":
            history = None
        if history and history.status == "ended" and self._replay is None:
            raise RatchetError(
                f"The run {show(self.run_id)} has ended. Pass replay=False to carry on from its "
                "last step, or replay=True to go through its recorded steps again."
            )
        self.journal.open(
            input=self.input,
            task=self.task,
            scopes=self.scopes,
            version=self.harness.version,
            configuration=self._setup.configuration,
        )
        self.is_open = True
        try:
            if history:
                self._resume(history)
            else:
                self.ledger, self.numbers, self.overlap = Ledger(), count(), Overlap(count())
                self.ticket = Ticket.grant(self.scopes, record=self._audit)
                self._open_checker(None)
        except BaseException:
            self.is_open = False
            with suppress(StoreError):
                self.journal.close(ended=history is not None and history.status == "ended")
            raise

    def _resume(self, history: History) -> None:
        past, given = history.trace, self.input
        held = frozenset(past.scopes)
        for entry in history.entries("audit"):
            if entry["action"] in ("grant", "narrow"):
                if entry["action"] == "narrow":
                    self._dropped |= held.difference(entry["scopes"])
                held = frozenset(entry["scopes"])
        wanted = self.less_dropped(self.scopes)
        try:
            self.ticket = Ticket.grant(wanted, record=self._audit, before=held)
        except TicketError as wider:
            self.emit(EventName.PERMISSION_DENIED, tool=None, scopes=sorted(wanted - held))
            raise RunStopped(str(wider)) from wider
        said = None if given is None else as_text(canonical(given))
        heard = {0: as_text(canonical(past.input))} | {
            r.seq: r.data["text"]
            for r in history.records
            if isinstance(r, Entry) and r.kind == "note"
        }
        latest = max(heard)
        if self._replay is False:
            start = history.head.seq + 1
        else:  # a chat is resumed from the message that it was opened with
            start = latest + 1 if said == heard[latest] != heard[0] else 0
        resumed = self._resumed = Resumed(history, self.tools, start)
        self.journal.memory_to_replay = history.memory_to_replay(start)
        self.ledger, self.replay = resumed.ledger, resumed.replay
        self.numbers, self.overlap = count(resumed.next_number), Overlap(count(resumed.next_turn))
        self.input, self.task, self.scopes = past.input, self.task or past.task, past.scopes
        self.notes = resumed.notes
        self.events += resumed.events
        for step, number in resumed.steps:
            self.add_step(step, number)
        for change in resumed.changes:
            self.state.apply(change)
        self._open_checker(past)
        if self.replay is None:
            self.usage = past.usage
            if said is not None and (history.status == "ended" or said != heard[latest]):
                self.take_note(said)

    def _open_checker(self, past: Trace | None) -> None:
        self.checker = self.harness.constraints.open(
            self.journal.store, task=self.task, input=self.input, emit=self.emit, past=past
        )
        if self.recorder.blocking:  # finish() may be called on an event loop
            self.checker.constraints_on(FINISH)

    def _become_current(self) -> Self:
        run = cast("Run", self)
        self._outer = inside.get()
        inside.set((run, None, self._outer[2]))
        self.harness.open_runs.add(run)
        if self.sinks.any:
            self.sinks.tell("ratchet_run_opened", run=run)
        return self

    def _close(self, error: BaseException | None) -> None:
        ended = error is None and self.stopped is None
        with self.lock:
            self._violations = self._swallowed(error)
            if ended and not self.finished:
                self._violations += tuple(self.checker.leave(stage=self.stage))
            self.is_open = False
        self.ticket.close()
        try:
            try:
                if self.recorder.queued:
                    self.recorder.flush()
                for text in self._violations:
                    self.journal.violation(text)
            finally:
                self.journal.close(ended=ended)
        except StoreError:
            if error is None:  # else it would hide the error that it most likely follows from
                raise
        else:
            self.checker.close(self._get_trace, on_event_loop)

    def _leave(self, error: BaseException | None) -> None:
        run = cast("Run", self)
        self.harness.open_runs.discard(run)
        # Not a token's reset: a fixture or a framework may close a run in another context.
        if inside.get()[0] is run:
            inside.set(self._outer)
        if self.sinks.any:
            self.sinks.tell("ratchet_run_closed", run=self, error=error)

    def _audit(self, action: Action, scopes: tuple[str, ...], tool: str | None) -> None:
        self.recorder.record(self.journal.audit, action, {"scopes": list(scopes), "tool": tool})

    def _get_trace(self) -> Trace:
        return self.trace
