"""One call, from the model's words to its step."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pytest_ratchet.harness.context import held_ticket, inside
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.harness.failures import Failure
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.identity import Identity
from pytest_ratchet.harness.ledger import Write
from pytest_ratchet.harness.overlap import Overlap
from pytest_ratchet.harness.policies import Policy
from pytest_ratchet.trace import Category, Step, StepError
from pytest_ratchet.trace.canonical import Json, canonical, fingerprint

if TYPE_CHECKING:
    from pytest_ratchet import constraints
    from pytest_ratchet.harness.run import Run

Then: TypeAlias = Literal["report", "fallback", "stop", "raise"]
_KEYS = uuid.UUID("5c1f0a52-7c0e-4b43-9d0b-6f4e6a1c9e37")


class Call:
    """A step in the making. Tools and sinks may read it, and only the executor changes it.

    What most calls neither set nor read is a class attribute, which is slower to read.
    """

    args: dict[str, Any] = {}  # noqa: RUF012 (replaced, never changed)
    refusal: Exception | None = None
    """Why a framework would not make the call."""
    thread: int | None = None
    """The thread of the event loop that makes the call, if one does."""

    data: Any = None
    """The arguments as they went into validation."""
    kwargs: dict[str, Any]
    unread: str | None = None
    """The model's text, if it could not be read as arguments."""
    repairs: tuple[str, ...] = ()
    known = False
    """The journal holds this call's answer."""
    redone = False
    """It takes the place of a recorded call that got no usable answer."""
    checked: "constraints.Call | None" = None
    landed: threading.Event | None = None
    """What an equal write waits on, while this one is in flight."""
    wrote_inside = False
    """A call that its tool made was a write that may have happened."""
    changed: list[int] | None = None
    """The versions of the run's state that this attempt has made."""
    inner: Overlap | None = None

    value: Any = None
    result: Json = None
    is_flat = False
    """The value is known to be its own canonical form."""
    made: tuple[Any, Json] | None = None
    """What its ``body`` returned, and the canonical form that it has made of that already."""
    cause: BaseException | None = None
    degradable = False
    """A fallback may answer, if the policy says so."""
    error: StepError | None = None
    then: Then = "report"
    _identity: Identity | None = None

    def __init__(
        self,
        run: "Run",
        name: str,
        raw: Any,
        call_id: str | None,
        body: Callable[..., Any] | None = None,
        turn: int | None = None,
    ) -> None:
        if not run.is_open:
            run.check_entered()
        self.run = run
        self.name = name
        self.raw = raw
        self.call_id = call_id if call_id is None or type(call_id) is str else str(call_id)
        self.body = body
        """What runs in place of the tool's function. It is awaited if ``thread`` is set."""
        self.tool: AnyTool | None = None
        self.parent: Call | None = None
        """The call whose tool made this one."""
        self.primary: Call | None = None
        """The call whose fallback this is."""
        self.asked: Json = None
        """The arguments as the model sent them, if hooks changed them or a fallback reads them."""
        self.secrets: tuple[str, ...] = ()
        self.attempts = 0
        self.write: Write | None = None
        self.failure: Failure | None = None
        self.step: Step | None = None
        self.overlap = run.overlap
        self.ticket = run.ticket
        with run.lock:
            if (caller := inside.get()[1]) and caller.run is run:
                turn = self._nest(caller, turn)
            self.turn: int = self.overlap.join(self.call_id) if turn is None else turn
            self.number = next(run.numbers)
            """Its place in the run. A resumed run that makes it again keeps the number."""
        self.started = time.time()

    def _nest(self, caller: "Call", turn: int | None) -> int | None:
        self.ticket = held_ticket() or self.ticket
        if caller not in caller.overlap.running:  # a task that has outlived the tool
            return turn
        self.parent, self.overlap = caller, caller.inner_overlap()
        if turn is None and caller.turn in caller.overlap.parallel:
            # Inside one call of a parallel turn, nothing has an order against the other calls.
            self.overlap.parallel.add(turn := caller.turn)
        return turn

    def inner_overlap(self) -> Overlap:
        """The turns of the calls that this call's tool makes."""
        self.inner = self.inner or Overlap(self.overlap.numbers)
        return self.inner

    @property
    def identity(self) -> Identity:
        """What makes another call the same as this one."""
        known, args = self._identity, self.unread or self.args
        if known is None or known.args is not args:
            known = self._identity = Identity(self.name, self.tool, args, self.asked)
        return known

    @property
    def idempotency_key(self) -> str | None:
        """A UUID that is the same for every attempt at one write, also after a resume."""
        if self.write is None:
            return None
        first = canonical([self.run.run_id, self.write.intent, self.name, self.write.args])
        return str(uuid.uuid5(_KEYS, fingerprint(first)))

    @property
    def may_have_happened(self) -> bool:
        """Whether an attempt may have had an effect."""
        return self.wrote_inside or (self.write is not None and self.write.possible)

    @property
    def in_doubt(self) -> bool:
        """Whether an attempt may have had an effect that another would repeat."""
        return self.may_have_happened and not (self.tool and self.tool.idempotent)

    def policy(self, category: Category) -> Policy:
        """The tool's policy for a category, else the harness's."""
        own = self.tool.policies.get(category) if self.tool else None
        return own or self.run.harness.policies[category]

    def fallback(self) -> AnyTool | None:
        """The tool to try next, unless it has been tried for this call."""
        fallback, call = self.run.tools.fallback(self.tool) if self.tool else None, self
        while call.tool is not fallback and call.primary:
            call = call.primary
        return None if call.tool is fallback else fallback

    def stand_in(self, tool: AnyTool) -> "Call":
        """The call of a fallback. No hook or normaliser gets to work twice on its arguments."""
        raw = asked = self.args if self.asked is None else self.asked
        with suppress(ToolError):
            if tool.validate(tool.parse(self.raw)[0]).args == asked:
                raw = self.raw
        call = Call(self.run, tool.name, raw, self.call_id, None, self.turn)
        call.tool, call.primary, call.thread = tool, self, self.thread
        call.secrets, call.asked = self.secrets, asked
        return call

    def place(self) -> dict[str, Json]:
        """What the journal keeps of this call, beside its intent or step, for a resume."""
        place: dict[str, Json] = {"number": self.number, "turn": self.turn}
        if self.parent is not None:
            place["parent"] = self.parent.number
        if self.asked is not None:
            place["asked"] = self.asked
            if self.primary is not None:
                place["primary"] = self.primary.number
        return place

    def is_within(self, other: "Call") -> bool:
        """Whether *other*'s tool made this call, directly or not."""
        return self.parent is not None and (self.parent is other or self.parent.is_within(other))
