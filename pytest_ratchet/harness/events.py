"""Events, and the sinks that hear of them and of runs and steps."""

import enum
import inspect
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.failures import words_of
from pytest_ratchet.trace import Event, Step
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.secrets import Redactor
from pytest_ratchet.trace.text import printable, show

if TYPE_CHECKING:
    from pytest_ratchet.harness.call import Call
    from pytest_ratchet.harness.run import Run

_PROJECT = "pytest_ratchet"
_ROUTINE = (
    "RATCHET_CONSTRAINT_HIT",
    "RATCHET_FLOW_RECOVERY",
    "RATCHET_FLOW_TRANSITION",
    "RATCHET_SKILL_JUMP",
)
logger = logging.getLogger(_PROJECT)
hookspec = pluggy.HookspecMarker(_PROJECT)
hookimpl = pluggy.HookimplMarker(_PROJECT)


class EventName(enum.StrEnum):
    """The events that the executor emits."""

    ERROR_RETURNED = "RATCHET_ERROR_RETURNED"
    HOOK_FAILED = "RATCHET_HOOK_FAILED"
    PERMISSION_DENIED = "RATCHET_PERMISSION_DENIED"
    RUN_DIVERGED = "RATCHET_RUN_DIVERGED"
    WRITE_IN_DOUBT = "RATCHET_WRITE_IN_DOUBT"


class SinkSpec:
    """What a sink can implement, with ``@hookimpl``. Runs, calls and steps hold real secrets."""

    @hookspec
    def ratchet_event(self, event: Event, run: "Run | None") -> None:
        """An event was emitted, in *run* or outside any."""

    @hookspec
    def ratchet_run_opened(self, run: "Run") -> None:
        """A run's ``with`` block begins, in this thread and context."""

    @hookspec
    def ratchet_run_closed(self, run: "Run", error: BaseException | None) -> None:
        """A run's ``with`` block has ended, with *error* if it raised."""

    @hookspec
    def ratchet_step_started(self, call: "Call") -> None:
        """A call begins. Its tool and arguments are not resolved yet."""

    @hookspec
    def ratchet_step_finished(self, call: "Call", step: Step | None) -> None:
        """A call has ended, after all its attempts. *step* is None if it was cut off."""


class _Function:
    def __init__(self, func: Callable[[Event], object]) -> None:
        self._func = func

    @hookimpl
    def ratchet_event(self, event: Event) -> None:
        self._func(event)


class Sinks:
    """A harness's sinks. A broken one is logged, and disturbs neither the run nor the others."""

    def __init__(self, sinks: Iterable[object] = ()) -> None:
        self.any = False
        self._manager: pluggy.PluginManager | None = None
        self.add(*sinks)

    def add(self, *sinks: object) -> None:
        """Add functions of an event, or objects and modules that implement :class:`SinkSpec`."""
        for sink in sinks:
            manager = self._plugins()
            implements = any(
                manager.parse_hookimpl_opts(sink, name) for name in _HOOKS & {*dir(sink)}
            )
            if not implements and (not callable(sink) or inspect.iscoroutinefunction(sink)):
                raise RatchetError(
                    f"{sink!r} is not a sink. Pass a sync function of an event, or mark methods "
                    "such as ratchet_event with @pytest_ratchet.harness.hookimpl."
                )
            try:
                manager.register(sink if implements else _Function(sink))  # type: ignore[arg-type]
            except (pluggy.PluginValidationError, ValueError) as error:
                raise RatchetError(f"The sink {sink!r} cannot be added: {error}") from None
            self.any = True

    def load_plugins(self) -> None:
        """Add the sinks that installed packages list under ``pytest_ratchet.sinks``."""
        self.any |= bool(self._plugins().load_setuptools_entrypoints("pytest_ratchet.sinks"))

    def tell(self, hook: str, **given: Any) -> None:
        """Call one hook of every sink."""
        if self._manager is None:
            return
        # pluggy's own call would stop at the first sink that raises.
        for sink in reversed(getattr(self._manager.hook, hook).get_hookimpls()):
            try:
                sink.function(*map(given.__getitem__, sink.argnames))
            except Exception as error:
                run = given.get("run") or getattr(given.get("call"), "run", None)
                log_fault(
                    f"A sink's {hook}",
                    error,
                    run.redactor(call=given.get("call")) if run else Redactor(),
                )

    def publish(self, event: Event, run: "Run | None") -> None:
        """Send an event to ``logging`` and to every sink."""
        level = logging.INFO if event.name in _ROUTINE else logging.WARNING
        if logger.isEnabledFor(level):
            extra = {"event": event, "run_id": run and run.run_id}
            logger.log(level, "%s %s", printable(event.name), show(event.data, 1000), extra=extra)
        self.tell("ratchet_event", event=event, run=run)

    def _plugins(self) -> pluggy.PluginManager:
        if self._manager is None:
            self._manager = pluggy.PluginManager(_PROJECT)
            self._manager.add_hookspecs(SinkSpec)
        return self._manager


_HOOKS = {name for name in vars(SinkSpec) if name.startswith("ratchet_")}


def make_event(name: str, data: Mapping[str, object], redactor: Redactor) -> Event:
    """An event as of now, with its data canonical and its secrets hidden."""
    return Event(str(name), redactor.value(canonical(data, name)), time.time())


def log_fault(what: str, error: Exception, redactor: Redactor) -> None:
    """Log that a user's function failed. A traceback could show secrets, so there is none."""
    logger.error("%s failed: %s", what, printable(redactor.text(words_of(error))))
