"""What a run has done so far, which its calls share."""

import copy
import threading
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn, cast

from pytest_ratchet.constraints import Checker
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.context import inside
from pytest_ratchet.harness.errors import RunStopped
from pytest_ratchet.harness.events import Sinks, make_event
from pytest_ratchet.harness.flights import Flights
from pytest_ratchet.harness.groups import AnyTool, Snapshot
from pytest_ratchet.harness.hooks import Hook, Phase
from pytest_ratchet.harness.ledger import Ledger
from pytest_ratchet.harness.overlap import Overlap
from pytest_ratchet.harness.recorder import Recorder
from pytest_ratchet.harness.resume.replay import Replay
from pytest_ratchet.harness.resume.resumed import Resumed
from pytest_ratchet.harness.state import State
from pytest_ratchet.harness.tickets import Ticket
from pytest_ratchet.harness.violations import swallowed
from pytest_ratchet.store import Journal
from pytest_ratchet.trace import Event, Note, Step, Trace, Usage, capture
from pytest_ratchet.trace.canonical import Json, canonical
from pytest_ratchet.trace.secrets import Redactor

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call
    from pytest_ratchet.harness.core import Harness
    from pytest_ratchet.harness.run import Run


class Progress:
    """The base of :class:`Run`. What most runs never set is a class attribute."""

    # With more than 30 other attributes, CPython would give each run a dict of its own.
    __slots__ = (
        *("__dict__", "__weakref__", "_places", "_turn_start", "_unseen", "flights", "guards"),
        *("lock", "replay", "stage", "step_limit", "steps", "stopped", "succeeded"),
    )

    harness: "Harness"
    journal: Journal
    recorder: Recorder
    tools: Snapshot
    hooks: Mapping[Phase, tuple[Hook, ...]]
    sinks: Sinks
    checker: Checker
    ticket: Ticket
    ledger: Ledger
    overlap: Overlap
    numbers: Iterator[int]

    input: Any = None
    task: str | None = None
    scopes: tuple[str, ...] = ()
    """The ticket as it was first granted."""
    usage = Usage()
    output: Any = None
    passed: bool | None = None
    finished = False
    extra_steps = 0
    """What counts towards the limit but is no step: a call sent again, a move or a jump."""
    is_open = False
    _entered = False
    _violations: tuple[str, ...] = ()
    _resumed: Resumed | None = None
    _state: State | None = None
    _redactor: Redactor | None = None

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.steps: list[Step] = []
        self.notes: list[Note] = []
        self.events: list[Event] = []
        self.guards: list[Callable[[AnyTool, dict[str, Any]], str | None]] = []
        """Each can block a step, by returning the rule that it breaks."""
        self.succeeded: set[str] = set()
        self.raised: list[BaseException] = []
        self.flights = Flights()
        self.replay: Replay | None = None
        self.stage: str | None = None
        self.step_limit: int | None = None
        """With this many steps made, the next call stops the run."""
        self.stopped: RunStopped | None = None
        self._unseen: list[Step] | None = None
        """The steps that the redactor has not learned from, once there is one."""
        self._places: list[int] = []
        self._turn_start = 0

    @property
    def run_id(self) -> str:
        """The id to resume the run under."""
        return self.journal.run_id

    @property
    def replaying(self) -> bool:
        """Whether the run was opened to replay its journal."""
        return self.replay is not None

    @property
    def state(self) -> State:
        """The run's variables."""
        with self.lock:
            if self._state is None:
                self._state = State(self.lock, self._record_change)
            return self._state

    @property
    def trace(self) -> Trace:
        """The run so far, as a plain record."""
        with self.lock:
            return Trace(
                steps=tuple(self.steps),
                input=self.input,
                output=self.output,
                usage=self.usage,
                task=self.task,
                passed=self.passed,
                finished=self.finished,
                notes=tuple(self.notes),
                events=tuple(self.events),
                memory=tuple(self.journal.memory),
                scopes=self.scopes,
                violations=self._swallowed() if self.is_open else self._violations,
                run_id=self.run_id,
            )

    def emit(self, name: str, /, **data: object) -> None:
        """Put an event in the journal and on the trace, and send it to the sinks."""
        event = make_event(name, data, self.redactor())
        if self.is_open:
            with self.lock:
                self.events.append(event)
                if self.replay and self.replay.repeats(event.name, event.data):
                    return
            self.recorder.record(self.journal.event, event)
        self.harness.sinks.publish(event, cast("Run", self))

    def recorded_event(self, name: str) -> Event | None:
        """The next event of this name that the journal holds, and a replay has not come to."""
        data = self.replay.upcoming(name) if self.replay else None
        return None if data is None else Event(name, data)

    def stop(self, reason: str) -> NoReturn:
        """Raise ``RunStopped``, as every later call will."""
        __tracebackhide__ = True
        stop = RunStopped(reason)
        self.stopped = self.stopped or stop
        self.raised.append(stop)
        raise stop

    def check_entered(self) -> None:
        """Raise unless the run is inside its ``with`` block."""
        if not self.is_open:
            raise RatchetError(
                "This run is closed. Open another with harness.run()."
                if self._entered
                else "This run is not open. Use `with harness.run() as run:`."
            )

    def check_open(self) -> None:
        """Raise unless the run may make a step."""
        __tracebackhide__ = True
        if not self.is_open:
            self.check_entered()
        if self.stopped:
            raise RunStopped(str(self.stopped), self.stopped.step)
        if self.step_limit is not None and len(self.steps) + self.extra_steps >= self.step_limit:
            self.stop(f"The run has reached its limit of {self.step_limit} steps.")

    def add_step(self, step: Step, number: int) -> None:
        """Put a step on the trace. Those of one turn go in the order that they were asked for."""
        steps, places = self.steps, self._places
        if steps and steps[-1].turn == step.turn:
            index = bisect(places, number, self._turn_start)
            steps.insert(index, step)
            places.insert(index, number)
        else:
            self._turn_start = len(steps)
            steps.append(step)
            places.append(number)
        if step.error is None:
            self.succeeded.add(step.tool)
        if self._unseen is not None:
            self._unseen.append(step)

    def adopt(self, tools: Snapshot) -> None:
        """Let this run alone use tools that are known only after it opened, such as a server's."""
        with self.lock:
            old = self.tools
            down = {name: why for name, why in old.unavailable.items() if name not in tools.tools}
            merged = {**old.tools, **tools.tools}
            self.tools = Snapshot(
                merged, {**down, **tools.unavailable}, old.groups, old.rolled_back
            )
            if self._resumed:
                self._resumed.meet(self.tools)

    def adopt_added(self) -> None:
        """Adopt what ``harness.add`` has added since the run opened. Groups stay as they were."""
        setup = self.harness.setup()
        new = setup.tools
        if added := new.tools.keys() - self.tools.tools - set(chain(*new.groups.values())):
            known = {tool.name for tool in self.tools.everything}
            down = {name: why for name, why in new.unavailable.items() if name not in known}
            self.adopt(Snapshot({name: new.tools[name] for name in sorted(added)}, down))
            if capture.current:
                capture.current.shared.extend(setup.shared)

    def take_note(self, text: str) -> None:
        """Start a new user turn."""
        with self.lock:
            if not (self.replay and self.replay.repeats("note", {"text": text})):
                self.recorder.record(self.journal.note, text)
                self.checker.note(text)
            self.notes.append(Note(len(self.steps), text))
            self.ledger.new_user_turn()

    def redactor(self, *secrets: str, call: "Call | None" = None) -> Redactor:
        """What hides these secrets, a call's, and all that the run has met so far."""
        with self.lock:
            if self._redactor is None:
                self._redactor, self._unseen = Redactor(), self.steps[:]
                self._redactor.learn(canonical(self.input))
            self._redactor.learn_trace(Trace(tuple(self._unseen or ())))
            self._unseen = []
            redactor = self._redactor.copy()
        given = (*secrets, *call.secrets) if call else secrets
        redactor.learn([{"$secret": list(given)}, call and call.args])
        return redactor

    def _swallowed(self, left_run: BaseException | None = None) -> tuple[str, ...]:
        found = swallowed(self.raised, left_run) if self.raised else ()
        return tuple(map(self.redactor().text, found)) if found else ()

    def _record_change(self, change: dict[str, Json], version: int) -> None:
        self.check_entered()
        run, call, _ = inside.get()
        if call is not None and run is self:
            change = {**change, "call": call.number}
            if change["do"] in ("set", "delete"):
                call.changed = call.changed or []
                call.changed.append(version + 1)
        elif self.replay and self.replay.repeats("state", change):
            return
        self.recorder.record(self.journal.append, "state", change)


def kept(value: Any, name: str) -> Any:
    """A copy of a value that can be recorded, since agents go on adding to their message lists."""
    if value is None or type(value) is str:
        return value
    canonical(value, name)
    return copy.deepcopy(value)
