"""What a failure leads to: a retry, a fallback, the model, or an exception."""

from contextlib import suppress
from dataclasses import replace

from pytest_ratchet.harness import writes
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.events import logger
from pytest_ratchet.harness.failures import Failure, fingerprint, words_of
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.hooks.running import run_hooks
from pytest_ratchet.harness.invoking import invoke_here
from pytest_ratchet.harness.recording import record
from pytest_ratchet.harness.threads import Job
from pytest_ratchet.harness.waits import Life, Pause
from pytest_ratchet.store import StoreError
from pytest_ratchet.trace import Category, StepError, capture


def attempt_failed(call: Call, error: Exception, job: Job | None, doubted: bool) -> None:
    """Note what a body raised. *doubted* says whether an earlier attempt may have happened."""
    call.failure = classify(error, call.run.harness.classifiers)
    call.cause, call.degradable = error, True
    if call.write and call.failure.no_effect and (job is None or job.done):
        call.write.possible = doubted


def recover(call: Call, tool: AnyTool) -> Life[bool]:
    """After a failed attempt, wait for the next one. False if there is to be none."""
    __tracebackhide__ = True
    run, failure = call.run, call.failure
    assert failure
    if isinstance(call.cause, AssertionError):
        return False
    if call.in_doubt:
        if failure.category is not Category.UNKNOWN:
            yield from writes.reconcile_at_once(call, tool)
        return False
    policy = call.policy(failure.category)
    retries = tool.retries if policy.retries is None else policy.retries
    seconds = policy.wait(call.attempts, failure.retry_after)
    if call.attempts > retries or seconds is None:
        return False
    logger.info("Retrying %s in %.2f s after %s", tool.name, seconds, failure.category)
    _undo(call)
    if "on_retry" in run.hooks:
        yield from run_hooks(call, "on_retry", _describe(call, failure).message)
    yield Pause(0 if capture.current else seconds)
    if run.stopped or not run.is_open:
        return False
    call.failure = call.error = None
    call.kwargs = tool.validate(call.data).kwargs  # the failed attempt may have changed them
    return True


def refuse(call: Call, error: Exception) -> None:
    """Note a failure that came before or after the tool's body."""
    call.cause = error
    if isinstance(error, ToolError):
        call.failure = classify(error)
        happened = call.write is not None and call.write.certain
        call.degradable = isinstance(error, Unavailable) or (call.attempts > 0 and not happened)
    else:  # a fault in a hook, guard or classifier, which no policy may hide
        call.failure, call.then = Failure(Category.UNKNOWN, words_of(error)), "raise"


def decide(call: Call, failure: Failure) -> Life[None]:
    """Choose what follows a failed step: its fallback, or its policy's ending."""
    __tracebackhide__ = True
    error, policy = _describe(call, failure), call.policy(failure.category)
    if call.then == "raise" or isinstance(call.cause, AssertionError):
        call.then = "raise"
    elif policy.fallback and call.degradable and call.fallback() and writes.may_repeat(call):
        call.then = "fallback"
    else:
        call.then = call.policy(error.category).then if policy.then == "report" else policy.then
    if not error.may_have_happened:
        _undo(call)
    try:
        message = yield from run_hooks(call, "on_error", error.message)
    except Exception as broken:
        call.cause, call.then = broken, "raise"
    else:
        call.error = replace(error, message=message)


def ending(call: Call) -> BaseException:
    """What to raise for a step whose policy does not hand it back to the model."""
    assert call.cause and call.step
    if call.then == "raise":
        return call.cause
    stop = RunStopped(f"The run was stopped at {call.name}: {call.step.message}", call.step)
    stop.__cause__ = call.cause
    call.run.stopped = call.run.stopped or stop
    return stop


def interrupt(call: Call, error: BaseException) -> Life[None]:
    """Tidy up after a call that raises. A write that was cut off is recorded, never forgotten."""
    run = call.run
    if isinstance(error, Exception):
        run.raised.append(error)
    if call.step is not None:
        writes.keep_undelivered(call)
        return
    if call.checked:
        with run.lock:
            run.checker.abandon(call.checked)
    if call.may_have_happened:
        writes.keep_in_doubt(call)
    was_stopped = call.attempts and isinstance(error, RunStopped)
    leaves_step = call.write or call.wrote_inside or was_stopped
    if leaves_step and not isinstance(error, GeneratorExit | StoreError):
        call.failure = Failure(Category.UNKNOWN, f"cut off by {type(error).__name__}")
        call.cause, call.then = error, "raise"
        _describe(call, call.failure)
        with suppress(StoreError):  # its intent tells the same story
            yield run.recorder.commit(record, call)


def _describe(call: Call, failure: Failure) -> StepError:
    """Put a failure into the words and category that the step gets."""
    category, message = failure.category, failure.message
    if call.write and call.write.certain and category is not Category.IN_DOUBT:
        message = f"{message} The write itself has happened: do not send it again."
    elif call.in_doubt:
        checked = call.tool is not None and call.tool.reconcile is not None
        advice = "Send it again to find out" if checked else "Do not send it again: tell the user"
        if category is not Category.IN_DOUBT:
            message = f"{call.name} may or may not have happened ({message})."
        category, message = Category.IN_DOUBT, f"{message} {advice}."
    call.error = StepError(
        category,
        call.run.redactor(call=call).text(message),
        fingerprint(call.name, failure, call.cause),
        may_have_happened=call.may_have_happened,
        fields=failure.fields,
        transient=failure.transient,
    )
    return call.error


def _undo(call: Call) -> None:
    if call.changed:  # as part of the call, so that a replay of it undoes them too
        invoke_here(call, call.run.state.undo, {"versions": call.changed[:]})
        call.changed = None
