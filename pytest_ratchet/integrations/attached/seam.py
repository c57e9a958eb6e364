"""One call of a framework's tool, made through the harness."""

import threading
from collections.abc import Callable
from typing import Any

from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.waits import Life, Pause, adrive, drive
from pytest_ratchet.integrations.attached.calls import Declined, FrameworkCall, Paused
from pytest_ratchet.integrations.attached.offers import Offer
from pytest_ratchet.integrations.attached.values import with_canonical
from pytest_ratchet.integrations.attached.visit import Asked, Visit
from pytest_ratchet.trace import Category, Step, capture

Changed = dict[str, Any] | None
"""The arguments for a framework's tool, or None for those that it was sent."""
Invoke = Callable[[Changed], Any]
"""Runs the framework's tool."""


class Seam:
    """A framework subclasses this to say what its results and exceptions mean.

    While the tool runs and the harness has nothing to add, the framework gets the tool's very own
    result or exception.
    """

    def __init__(self, visit: Visit, offer: Offer, arguments: Any, call_id: str | None) -> None:
        self.visit, self.tool = visit, visit.tool(offer)
        asked = visit.awaited(offer.name, call_id, take=True)
        self._repaired = asked.repairs if asked else ()
        self._made: tuple[Any, Any] | None = None
        self.call = FrameworkCall(
            visit.run, offer.name, arguments, asked.call_id if asked else call_id
        )
        self.call.tool, self.call.repairs = self.tool, self._repaired

    def record(self, result: Any) -> Any:
        """The step's value for a result. Raises :class:`Declined` for one that is a failure."""
        return result

    def restore(self, value: Any) -> Any:
        """The result for a value that came from the journal, a fallback or a hook."""
        return value

    def explain(self, error: Exception) -> Exception:
        """What an exception from the tool means to the harness."""
        return error

    def report(self, message: str) -> Any:
        """Hand a failed step to the model."""
        return message

    def declined(self, message: str, reply: Any, error: BaseException | None) -> Declined:
        """A tool's refusal. It proves nothing if the tool only reworded a lost answer."""
        while error := error and (error.__cause__ or error.__context__):
            failure = classify(error) if isinstance(error, Exception) else None
            if failure and failure.no_effect:
                break
            if failure and failure.transient:
                return self.failed(message, reply)
        return Declined(message, reply)

    def failed(self, message: str, reply: Any) -> Declined:
        """A failure that may have come after the effect."""
        is_write = self.tool.effect == "write"
        return Declined(message, reply, Category.IN_DOUBT if is_write else Category.TOOL_INTERNAL)

    def run(self, invoke: Invoke) -> Any:
        """Make the call, and return or raise what the framework is to get."""
        __tracebackhide__ = True

        def body(**arguments: Any) -> Any:
            __tracebackhide__ = True
            try:
                return self._keep(invoke(self._if_changed(arguments)))
            except Exception as error:
                meaning = self._meaning(error)
            raise meaning

        self.call.body = body
        return drive(self._life(True))

    async def arun(self, invoke: Invoke) -> Any:
        """:meth:`run`, for a tool to await."""
        __tracebackhide__ = True

        async def body(**arguments: Any) -> Any:
            __tracebackhide__ = True
            try:
                return self._keep(await invoke(self._if_changed(arguments)))
            except Exception as error:
                meaning = self._meaning(error)
            raise meaning

        self.call.body, self.call.thread = body, threading.get_ident()
        # In a test, tasks that start together must overlap even if no tool ever waits.
        return await adrive(self._life(False), Pause(0) if capture.current else None)

    def _if_changed(self, arguments: dict[str, Any]) -> Changed:
        call = self.call
        return None if call.repairs == self._repaired and call.asked is None else arguments

    def _keep(self, result: Any) -> Any:
        self.call.made = value, _ = with_canonical(self.record(result))
        self._made = value, result
        return value

    def _meaning(self, error: Exception) -> Exception:
        meaning = error if isinstance(error, Declined) else self.explain(error)
        if isinstance(meaning, Paused):
            # The framework keeps a sub-agent's place, so going on repeats none of its writes.
            self.call.wrote_inside = False
        return meaning

    def _life(self, inline: bool) -> Life[Any]:
        __tracebackhide__ = True
        try:
            step = yield from self.call.life(inline)
        except Paused as pause:
            reply = pause.reply
        else:
            cause = self.call.cause
            if step.error is None:
                is_own = self._made and self._made[0] is step.value and not step.degraded
                return self._made[1] if self._made and is_own else self.restore(step.value)
            if not isinstance(cause, Declined) or step.error.may_have_happened or step.degraded:
                return self.report(step.message)
            reply = cause.reply
        finally:
            # It leads back here, and would leave the framework's whole run to the cycle collector.
            self.call.body = None
        if isinstance(reply, BaseException):
            raise reply
        return reply


def witness(visit: Visit, offer: Offer, asked: Asked, result: Any = None) -> Step:
    """Record a call that the framework or the provider makes, such as a handoff or a web search.

    It cannot be handed back to the model, so a constraint that would block it stops the run.
    """
    __tracebackhide__ = True
    seam = Seam(visit, offer, asked.arguments, asked.call_id)
    seam.run(lambda arguments: result)
    step = seam.call.step
    assert step
    if step.error and step.error.category is Category.BLOCKED:
        visit.run.stop(f"The run was stopped at {offer.name}: {step.message}")
    return step
