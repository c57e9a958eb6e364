"""One call, from the model's words to its step."""

import time
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from pytest_ratchet.harness.failures import Failure
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.identity import Identity
from pytest_ratchet.harness.ledger import Write
from pytest_ratchet.harness.overlap import Overlap, Turn
from pytest_ratchet.harness.policies import Policy
from pytest_ratchet.harness.tickets import Ticket
from pytest_ratchet.trace import Category, Step, StepError
from pytest_ratchet.trace.canonical import Json, canonical, fingerprint

if TYPE_CHECKING:
    from pytest_ratchet import constraints
    from pytest_ratchet.harness.run import Run

Then: TypeAlias = Literal["report", "fallback", "stop", "raise"]
_KEYS = uuid.UUID("5c1f0a52-7c0e-4b43-9d0b-6f4e6a1c9e37")


class Call:
    """A step in the making. Tools and sinks may read it, and only the executor changes it.

    What most calls never set is a class attribute, so that it costs them nothing.
    """

    tool: AnyTool | None = None
    args: dict[str, Any] = {}  # noqa: RUF012 (replaced, never changed)
    attempts = 0
    parent: "Call | None" = None
    """The call whose tool made this one."""
    primary: "Call | None" = None
    """The call whose fallback this is."""
    body: Callable[..., Any] | None = None
    """What runs in place of the tool's function."""
    refusal: Exception | None = None
    """Why a framework would not make the call."""
    ticket: Ticket | None = None
    thread: int | None = None
    """The thread of the event loop that makes the call, if one does."""

    data: Any = None
    """The arguments as they went into validation."""
    kwargs: dict[str, Any]
    asked: Json = None
    """The arguments as the model sent them, if hooks changed them."""
    unread: str | None = None
    repairs: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    known = False
    """The journal holds this call's answer."""
    checked: "constraints.Call | None" = None
    write: Write | None = None
    redone = False
    """It takes the place of a recorded call that got no usable answer."""
    wrote_inside = False
    """A call that its tool made was a write that may have happened."""
    undo: dict[str, int] | None = None
    """The version of each variable before this attempt changed it."""
    inner: Overlap | None = None

    value: Any = None
    result: Json = None
    error: StepError | None = None
    cause: BaseException | None = None
    failure: Failure | None = None
    degradable = False
    """A fallback may answer, if the policy says so."""
    then: Then = "report"
    step: Step | None = None
    ended = False
    _identity: Identity | None = None

    def __init__(
        self, run: "Run", name: str, raw: Any, call_id: str | None, overlap: Overlap, turn: Turn
    ) -> None:
        self.run = run
        self.name = name
        self.raw = raw
        self.call_id = call_id
        self.overlap = overlap
        self.turn = turn
        self.number = next(run.numbers)
        """Its place in the run. A resumed run that makes it again keeps the number."""
        self.started = time.time()

    @property
    def identity(self) -> Identity:
        """What makes another call the same as this one."""
        known = self._identity
        if known is None or known.args is not (self.unread or self.args):
            known = Identity(self.name, self.tool, self.unread or self.args, self.asked)
            self._identity = known
        return known

    @property
    def idempotency_key(self) -> str | None:
        """A UUID that is the same for every attempt at one write, also after a resume."""
        if self.write is None:
            return None
        first = canonical([self.run.run_id, self.write.intent, self.name, self.write.identity.args])
        return str(uuid.uuid5(_KEYS, fingerprint(first)))

    @property
    def in_doubt(self) -> bool:
        """Whether an attempt may have had an effect that another would repeat."""
        possible = self.wrote_inside or (self.write is not None and self.write.possible)
        return possible and not (self.tool and self.tool.idempotent)

    def policy(self, category: Category) -> Policy:
        """The tool's policy for a category, else the harness's."""
        own = self.tool.policies.get(category) if self.tool else None
        return own or self.run.harness.policies[category]

    def fallback(self) -> AnyTool | None:
        """The tool to try next, unless it has been tried for this call."""
        fallback, call = self.tool and self.run.tools.fallback(self.tool), self
        while call.tool is not fallback and call.primary:
            call = call.primary
        return None if call.tool is fallback else fallback

    def stand_in(self) -> "Call | None":
        """The call of the fallback, with the same arguments."""
        if (tool := self.fallback()) is None:
            return None
        call = Call(self.run, tool.name, self.args, self.call_id, self.overlap, self.turn)
        call.tool, call.primary, call.parent, call.thread = tool, self, self.parent, self.thread
        call.secrets, call.asked = self.secrets, self.asked
        return call

    def place(self) -> dict[str, Json]:
        """What the journal keeps of this call, beside its intent or step, for a resume."""
        place: dict[str, Json] = {"number": self.number, "turn": self.turn.number}
        if self.parent is not None:
            place["parent"] = self.parent.number
        if self.asked is not None:
            place["asked"] = self.asked
        if self.then != "report":
            place["then"] = self.then
        return place

    def is_within(self, other: "Call") -> bool:
        """Whether *other*'s tool made this call, directly or not."""
        return self.parent is not None and (self.parent is other or self.parent.is_within(other))
