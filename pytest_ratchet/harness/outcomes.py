"""The end of a call's life: what its failure leads to, and its step."""

import time
from contextlib import suppress
from dataclasses import replace

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.events import EventName
from pytest_ratchet.harness.failures import Failure, fingerprint, words_of
from pytest_ratchet.harness.hooking import run_hooks
from pytest_ratchet.harness.ledger import Answer, Write
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.store import StoreError, faults
from pytest_ratchet.trace import Category, Step, StepError


def fail(call: Call, failure: Failure, error: BaseException) -> None:
    """Note the failure of an attempt."""
    call.failure, call.cause, call.degradable = failure, error, True


def refuse(call: Call, error: Exception) -> None:
    """Note a failure that came before or after the tool's body."""
    refused = isinstance(error, ToolError)
    fail(call, classify(error) if refused else Failure(Category.UNKNOWN, words_of(error)), error)
    happened = call.write is not None and call.write.certain
    call.degradable = (
        refused and not happened and (isinstance(error, Unavailable) or call.attempts > 0)
    )
    if not refused:  # a fault in a hook, guard or normaliser, which no policy may hide
        call.then = "raise"


def describe(call: Call, failure: Failure) -> StepError:
    """Put a failure into the words and category that the step gets."""
    write, category, message = call.write, failure.category, failure.message
    possible = call.wrote_inside or (write is not None and write.possible)
    if write and write.certain and category is not Category.IN_DOUBT:
        message = f"{message} The write itself has happened: do not send it again."
    elif call.in_doubt:
        checked = call.tool is not None and call.tool.reconcile is not None
        advice = "Send it again to find out" if checked else "Do not send it again: tell the user"
        if category is not Category.IN_DOUBT:
            message = f"{call.name} may or may not have happened ({message})."
        category, message = Category.IN_DOUBT, f"{message} {advice}."
    call.error = StepError(
        category,
        call.run.redactor(*call.secrets).text(message),
        fingerprint(call.name, failure, call.cause),
        may_have_happened=possible,
        fields=failure.fields,
        transient=failure.transient,
    )
    return call.error


def decide(call: Call, failure: Failure) -> Life[None]:
    """Choose what follows a failed step: its fallback, or its policy's ending."""
    __tracebackhide__ = True
    error = describe(call, failure)
    policy = call.policy(failure.category)
    if isinstance(call.cause, AssertionError):
        call.then = "raise"
    elif call.then != "raise":
        may_degrade = call.degradable and not call.in_doubt and call.fallback()
        then = call.policy(error.category).then if policy.then == "report" else policy.then
        call.then = "fallback" if policy.fallback and may_degrade else then
    if not error.may_have_happened:
        undo(call)
    if "on_error" in call.run.hooks:
        try:
            message = yield from run_hooks(call, "on_error", error.message)
            call.error = replace(error, message=message)
        except Exception as broken:
            call.cause, call.then = broken, "raise"


def undo(call: Call) -> None:
    """Put the run's variables back as they were before a failed attempt."""
    if call.undo:
        call.run.state.undo(call.undo)
        call.undo = None


def record(call: Call) -> None:
    """Commit the call's step, and only then let the run see it."""
    run, tool, write, error = call.run, call.tool, call.write, call.error
    step = Step(
        call.name,
        call.args,
        call.value,
        error,
        tool.effect if tool else "write",
        call.result,
        call.turn.number,
        call.attempts,
        call.call_id,
        call.unread,
        call.repairs,
        call.primary and call.primary.name,
        tool.free_text if tool else (),
        tool and tool.version,
        run.stage,
        call.redone and error is None and not call.attempts,
        "",
        call.started,
        time.time() - call.started,
        call.secrets,
    )
    unsure = error is not None and error.may_have_happened
    in_doubt = unsure and not (write and write.certain)
    run.journal.step(step, intent=write and write.intent, in_doubt=in_doubt, extra=call.place())
    with run.lock:
        call.step = step
        if call.redone:
            take_inner(call)
        run.add_step(step, call.number)
        run.checker.after(step, call.checked)
        call.checked = None
        if unsure:
            _keep_in_doubt(call)
        elif write:
            run.ledger.settle(write)
        if write and call.call_id and not in_doubt and call.then in ("report", "fallback"):
            run.ledger.remember(call.call_id, call.identity, Answer(step, call.then == "fallback"))
        if call.parent and step.wrote:
            tell_callers(call)
    if error:
        _announce(call, error)


def interrupt(call: Call, error: BaseException) -> Life[None]:
    """Record a write that was cancelled, interrupted or stopped. It is never forgotten."""
    if call.step is not None or not (call.write or call.wrote_inside):
        return
    if call.wrote_inside or (call.write and call.write.possible):
        with call.run.lock:
            _keep_in_doubt(call)
            tell_callers(call)
    if not isinstance(error, GeneratorExit | StoreError):
        fail(call, Failure(Category.UNKNOWN, f"cut off by {type(error).__name__}"), error)
        assert call.failure
        describe(call, call.failure)
        call.then, call.value, call.result = "raise", None, None
        with suppress(StoreError):  # its intent tells the same story
            yield call.run.recorder.commit(record, call)


def ending(call: Call, step: Step) -> BaseException:
    """What to raise for a step whose policy does not hand it back to the model."""
    if call.then == "raise":
        return call.cause or RatchetError(step.message)
    stop = RunStopped(f"The run was stopped at {step.tool}: {step.message}", step)
    stop.__cause__ = call.cause
    call.run.stopped = call.run.stopped or stop
    return stop


def take_inner(call: Call) -> None:
    """Replay, along with a call, the calls that its tool made."""
    run = call.run
    for slot in run.replay.take_inner(call.number) if run.replay else ():
        for change in slot.changes:
            run.state.apply(change)
        if slot.step:
            run.add_step(replace(slot.step, replayed=True), slot.number)


def tell_callers(call: Call) -> None:
    """Let the calls around a write know that running them again would repeat it."""
    caller = call.parent
    while caller:
        caller.wrote_inside, caller = True, caller.parent


def _keep_in_doubt(call: Call) -> None:
    write = call.write or Write(call.identity, 0, certain=True)
    write.possible = write.answered = True
    call.run.ledger.keep(write)


def _announce(call: Call, error: StepError) -> None:
    run, failure = call.run, call.failure
    if failure and failure.category is Category.PERMISSION_DENIED:
        run.emit(EventName.PERMISSION_DENIED, tool=call.name, reason=error.message)
    if error.category is Category.IN_DOUBT and error.may_have_happened:
        run.emit(EventName.WRITE_IN_DOUBT, tool=call.name)
    if faults.came_back(run.journal.store, error.fingerprint):
        run.emit(EventName.ERROR_RETURNED, tool=call.name, fingerprint=error.fingerprint)
