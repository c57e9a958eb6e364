"""Tickets: the scopes that a run may use. A ticket can narrow, and never widen."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias
from weakref import WeakKeyDictionary

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.context import current_run, held_ticket, inside
from pytest_ratchet.harness.errors import ToolError
from pytest_ratchet.store import StoreAt, audit
from pytest_ratchet.trace import Category

if TYPE_CHECKING:
    from pytest_ratchet.harness.groups import AnyTool

Action: TypeAlias = Literal["grant", "narrow", "use", "refuse"]
Record: TypeAlias = Callable[[Action, tuple[str, ...], str | None], object]
"""Writes to the audit log: what happened, to which scopes, and for which tool."""

audited_in: WeakKeyDictionary["AnyTool", StoreAt] = WeakKeyDictionary()
"""For a refusal outside any run, the store of the harness that last admitted each scoped tool."""
_NONE: frozenset[str] = frozenset()


class TicketError(ToolError):
    """A ticket lacks a scope, or was asked to widen."""

    def __init__(self, message: str) -> None:
        super().__init__(message, category=Category.PERMISSION_DENIED)


class Ticket:
    """The scopes that a run, or a part of it, may use."""

    __slots__ = ("_lock", "_parent", "_record", "_scopes")

    def __init__(self, scopes: frozenset[str], record: Record, parent: "Ticket | None") -> None:
        self._scopes = scopes
        self._record = record
        self._parent = parent
        self._lock = threading.Lock()

    @classmethod
    def grant(
        cls, scopes: Iterable[str], *, record: Record, before: Collection[str] | None = None
    ) -> "Ticket":
        """A run's ticket. *before* is what the run last had, if it is being resumed.

        A run that a tool opens gets no more than that tool's own ticket.
        """
        wanted, parent = checked_scopes(scopes), held_ticket()
        ticket = cls(wanted, record, parent)
        if parent is not None:
            ticket._refuse_widening(wanted - parent.scopes, "the tool that opens it")
        if before is not None:
            ticket._refuse_widening(wanted.difference(before), "the run")
        if wanted or before:
            record("grant", tuple(sorted(wanted)), None)
        return ticket

    @property
    def scopes(self) -> frozenset[str]:
        """What may be used now."""
        return self._scopes if self._parent is None else self._scopes & self._parent.scopes

    def narrow(self, scopes: Iterable[str]) -> None:
        """Keep only *scopes*, for good."""
        wanted = checked_scopes(scopes)
        with self._lock:
            self._refuse_widening(wanted - self.scopes, "the run")
            self._scopes = wanted
            self._record("narrow", tuple(sorted(wanted)), None)

    def use(self, tool: str, scopes: Collection[str]) -> None:
        """Record that *tool* uses *scopes*, or refuse it."""
        allowed = self.scopes
        if (caller := held_ticket()) is not None:
            allowed &= caller.scopes
        if missing := sorted(set(scopes) - allowed):
            self._record("refuse", tuple(missing), tool)
            raise TicketError(f"{tool} needs {', '.join(missing)}, which the run's ticket lacks.")
        self._record("use", tuple(sorted(scopes)), tool)

    def close(self) -> None:
        """End the ticket, also for tasks and threads that outlive its run."""
        self._scopes = _NONE
        self._record = _refuse_unrecorded

    def _refuse_widening(self, extra: Collection[str], holder: str) -> None:
        if extra:
            self._record("refuse", tuple(sorted(extra)), None)
            raise TicketError(
                f"A ticket cannot widen: {holder} does not hold {', '.join(sorted(extra))}. "
                "Leave that out, or start a new run."
            )


@contextmanager
def narrowed(*scopes: str) -> Iterator[None]:
    """Inside a tool, pass on only *scopes* to the tools and runs that this block calls."""
    ticket, wanted = _required("narrowed()"), checked_scopes(scopes)
    ticket._refuse_widening(wanted - ticket.scopes, "this tool")
    with holding(Ticket(wanted, lambda *entry: ticket._record(*entry), ticket)):
        yield


@contextmanager
def holding(ticket: Ticket) -> Iterator[None]:
    """Run a block as if it were the body of a tool that has *ticket*."""
    token = inside.set((*inside.get()[:2], ticket))
    try:
        yield
    finally:
        inside.reset(token)


def check_direct_call(tool: "AnyTool") -> None:
    """Refuse a plain call of a scoped tool, unless it comes from a tool whose ticket allows it."""
    ticket, run = held_ticket(), current_run()
    if ticket is None and run is not None and run.is_open:
        run.ticket._record("refuse", tool.scopes, tool.name)
    elif ticket is None and (store := audited_in.get(tool)):
        audit(store(), "refuse", {"scopes": list(tool.scopes), "tool": tool.name})
    _required(f"{tool.name}, which needs {', '.join(tool.scopes)},").use(tool.name, tool.scopes)


def checked_scopes(scopes: Iterable[str]) -> frozenset[str]:
    """Scopes as a set. A lone string is one scope, and not its letters."""
    if scopes == ():
        return _NONE
    names = [scopes] if isinstance(scopes, str) else list(scopes)
    if not all(isinstance(name, str) and name for name in names):
        raise RatchetError(f"Scopes are names such as 'orders:write', not {scopes!r}.")
    return frozenset(names)


def _required(what: str) -> Ticket:
    if (ticket := held_ticket()) is None:
        raise TicketError(
            f"{what} was called with no ticket. Call it through a run that has the scopes. "
            "In a tool's own thread, pass the ticket on with contextvars.copy_context().run."
        )
    return ticket


def _refuse_unrecorded(action: Action, scopes: tuple[str, ...], tool: str | None) -> None:
    raise TicketError(f"The run has ended, and its ticket with it: {tool or 'this'} is refused.")
