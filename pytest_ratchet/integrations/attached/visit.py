"""One run of an attached agent, in a run of the harness that it opens or joins."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from types import TracebackType
from typing import Any, NamedTuple, Self

from pytest_ratchet.harness import ToolError, current_call
from pytest_ratchet.harness.context import held_ticket, inside
from pytest_ratchet.harness.groups import AnyTool, Snapshot
from pytest_ratchet.harness.setup import Setup
from pytest_ratchet.harness.waits import drive
from pytest_ratchet.integrations.attached.attachment import Attachment
from pytest_ratchet.integrations.attached.calls import FrameworkCall, Paused
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.values import recordable
from pytest_ratchet.trace import Category, capture
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import as_text

_current: ContextVar["Visit | None"] = ContextVar("visit", default=None)


class Asked(NamedTuple):
    """A call in a model's response."""

    name: str
    arguments: Any
    call_id: str | None
    repairs: tuple[str, ...] = ()
    problem: ToolError | None = None
    """Why the harness will refuse it."""
    owed: bool = True
    """It gets a step even if the framework never makes it."""


class Visit:
    """``with visit`` opens and closes it, and ``with visit.current()`` runs the agent's code in it.

    They are apart because a stream hands control back to its reader between the two.
    """

    def __init__(self, attachment: Attachment, input: Any = None) -> None:
        self.attachment = attachment
        self.paused = False
        """The framework is waiting for a person, so the agent has no output yet."""
        self._input = recordable(input)
        self._tools: dict[Offer, AnyTool] = {}
        self._adopted: dict[tuple[Offer, ...], Snapshot] = {}
        self._waiting: list[Asked] = []
        if run := attachment.run_to_join():
            self.run, self.joined, self.caller = run, True, current_call()
            outer = _current.get()
            self._nested = bool(self.caller or (outer and outer.run is run))
        else:
            task, scopes = attachment.task, attachment.scopes
            self.run = attachment.harness.run(input=self._input, task=task, scopes=scopes)
            self.joined, self._nested, self.caller = False, False, None

    @classmethod
    def find(cls) -> Self | None:
        """The open visit of this class that the running code is part of."""
        visit = _current.get()
        return visit if isinstance(visit, cls) and visit.run.is_open else None

    def __enter__(self) -> Self:
        if self.joined:
            self._note()
        else:
            outside = inside.get()
            self.run.__enter__()
            inside.set(outside)
        return self

    async def __aenter__(self) -> Self:
        if self.joined:
            return self.__enter__()
        outside = inside.get()
        await self.run.__aenter__()
        inside.set(outside)
        return self

    def __exit__(self, kind: object, error: BaseException | None, tb: TracebackType | None) -> None:
        if not self.joined and self.run.is_open:
            self.run.__exit__(kind, error, tb)

    async def __aexit__(
        self, kind: object, error: BaseException | None, tb: TracebackType | None
    ) -> None:
        if not self.joined and self.run.is_open:
            await self.run.__aexit__(kind, error, tb)

    def current(self) -> "_Current":
        """Make this the visit, and its run the run, of the code in a ``with`` block."""
        return _Current(self)

    def offer(self, offers: tuple[Offer, ...]) -> Snapshot:
        """Let the run use these tools."""
        if (tools := self._adopted.get(offers)) is None:
            harness = self.run.harness
            tools, by_offer = self.attachment.tools(offers, harness.snapshot)
            self.run.adopt(tools)
            self._tools |= by_offer
            self._adopted[offers] = tools
            if test := capture.current:
                test.shared.extend(Setup(tools, harness.hooks, harness.policies, ()).shared)
        return tools

    def tool(self, offer: Offer) -> AnyTool:
        """The harness's tool for one of the framework's."""
        return self._tools.get(offer) or self.offer((offer,)).tools[offer.name]

    def hear(self, calls: Sequence[Asked], tokens: int) -> None:
        """Take in a model's response."""
        self.check_stopped()
        if tokens:
            self.run.spend(tokens)
        self.expect(calls)

    def expect(self, calls: Sequence[Asked]) -> None:
        """Make one turn of these calls, in whatever order the framework comes to them."""
        with self.run.lock:
            self._waiting += calls
        if len(calls) > 1:
            self.run.expect([asked.call_id for asked in calls])

    def awaited(self, name: str, call_id: str | None, *, take: bool = False) -> Asked | None:
        """The call that the model asked for and the framework has not made yet."""
        with self.run.lock:
            for index, asked in enumerate(self._waiting):
                if asked.name == name and call_id in (None, asked.call_id):
                    return self._waiting.pop(index) if take else asked
        return None

    def refuse(self, asked: Asked, message: str = "") -> None:
        """Record a call that the framework refuses by itself, before any tool seam."""
        self.awaited(asked.name, asked.call_id, take=True)
        problem = asked.problem or ToolError(message, category=Category.INVALID_PARAMS)
        drive(FrameworkCall.refused(self.run, *asked[:3], problem).life())

    def check_stopped(self) -> None:
        """Raise the ``RunStopped`` that the framework has swallowed, if it has."""
        __tracebackhide__ = True
        if self.run.stopped:
            raise self.run.stopped

    def finish(self, output: Any = None) -> None:
        """End the agent's run. A sub-agent's output is only a part of its caller's."""
        __tracebackhide__ = True
        self.check_stopped()
        waiting, self._waiting = self._waiting, []
        for asked in waiting:
            if asked.owed:
                why = asked.problem or Paused(f"The framework did not run {asked.name}.", None)
                with suppress(Paused):
                    drive(FrameworkCall.refused(self.run, *asked[:3], why).life())
        if isinstance(self.caller, FrameworkCall):
            self.caller.sub_agent_paused = self.paused
        if not (self._nested or self.paused):
            self.run.finish(recordable(output))
        self.attachment.warn_of_names()

    def _note(self) -> None:
        if self._input is not None and not self._nested:
            run, said = self.run, as_text(canonical(self._input))
            position, latest = run.notes[-1] if run.notes else (0, as_text(canonical(run.input)))
            if (position, latest) != (len(run.steps), said):
                run.note(said)


class _Current:
    """A class, as a stream enters one for every chunk."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit

    def __enter__(self) -> None:
        visit = self._visit
        self._tokens = inside.set((visit.run, visit.caller, held_ticket())), _current.set(visit)

    def __exit__(self, *error: object) -> None:
        inside.reset(self._tokens[0])
        _current.reset(self._tokens[1])


def read(tools: Snapshot, asked: Asked) -> Asked:
    """A call with its repairs made, or else with its problem.

    Repairs go back into the model's response, so that the framework's guards and approvals judge
    the very call that is going to run.
    """
    try:
        tool, repairs = tools.resolve(asked.name)
        if tool.name != asked.name:
            asked = asked._replace(name=tool.name)
        data, parsing = tool.parse(asked.arguments)
        arguments = tool.validate(data)
    except ToolError as problem:
        return asked._replace(problem=problem)
    repairs += parsing + arguments.repairs
    return asked._replace(arguments=arguments.args, repairs=repairs) if repairs else asked
