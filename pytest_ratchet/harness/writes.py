"""The parts of a call's life that keep a write from happening twice."""

import threading
from dataclasses import replace
from functools import partial

from pytest_ratchet.harness import outcomes
from pytest_ratchet.harness.arguments.annotations import is_async
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.classify import classify
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.events import EventName, logger
from pytest_ratchet.harness.failures import Failure, words_of
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.identity import Identity
from pytest_ratchet.harness.ledger import Answer, Happened, NotHappened, Write
from pytest_ratchet.harness.replay import Slot
from pytest_ratchet.harness.threads import Job
from pytest_ratchet.harness.waits import Invoke, Life, Pause
from pytest_ratchet.trace import Category, Step
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import printable, show

# Calls that were started together arrive one by one, and in any order.
_WAITS_FOR_SIBLINGS = (0, 0.01, 0.04, 0.2)


def take_off(call: Call) -> Invoke | None:
    """Claim a write. If the same write is in flight, return the wait for it to end."""
    with call.run.lock:
        if (flight := call.run.ledger.take_off(call)) is None:
            return None
    other, landed = flight
    if call.is_within(other) or (call.thread is None and other.thread == threading.get_ident()):
        raise ToolError(
            f"The same {call.name} is still running, so it was not run again.",
            category=Category.IN_DOUBT,
        )
    return Invoke(call, landed.wait, {})


def recall(call: Call) -> Step | None:
    """The step that this call already has: under its call id, or in the journal being replayed."""
    run = call.run
    if not (call.call_id or run.replay):
        return None
    with run.lock:
        if call.call_id and (answer := run.ledger.answer(call.call_id, call.identity)):
            call.step = replace(answer.step, replayed=True)
            call.then = "fallback" if answer.fell_back else "report"
        elif run.replay and (slot := run.replay.peek(call.identity)):
            run.replay.take(slot)
            if call.parent and run.replay.is_orphan(slot):
                call.parent.number = slot.parent or 0
            call.number, call.redone = slot.number, not slot.final
            if slot.final:
                _replay(call, slot)
    return call.step


def _replay(call: Call, slot: Slot) -> None:
    assert slot.step
    run = call.run
    outcomes.take_inner(call)
    call.step = step = replace(slot.step, replayed=True, turn=call.turn.number)
    call.then = "fallback" if slot.then == "fallback" else "report"
    for change in slot.changes:
        run.state.apply(change)
    run.add_step(step, call.number)
    if step.wrote:
        outcomes.tell_callers(call)
    if call.call_id and step.effect == "write" and step.ok:
        run.ledger.remember(call.call_id, call.identity, Answer(step))


def check_divergence(call: Call) -> Life[None]:
    """Stop a resumed run that asks for a new write while the journal holds another."""
    run = call.run
    assert run.replay
    for seconds in (*_WAITS_FOR_SIBLINGS, None):
        with run.lock:
            if (missed := run.replay.missed_write()) is None:
                return
        if seconds is not None:
            yield Pause(seconds)
    assert missed
    redactor = run.redactor(*call.secrets, *(missed.step.secrets if missed.step else ()))
    held, asked = (
        f"{printable(each.name)} {show(redactor.value(canonical(each.args)), 500)}"
        for each in (missed.identity, call.identity)
    )
    run.emit(EventName.RUN_DIVERGED, held=held, asked=asked)
    run.stop(
        f"The resumed run {show(run.run_id)} asks for a different write than its journal holds.\n"
        f"  journal: {held}\n  asked:   {asked}\n"
        "Nothing was written. To go on from here without replaying, open it with replay=False."
    )


def settle_doubt(call: Call, tool: AnyTool) -> Life[bool]:
    """Deal with an earlier attempt that may have happened. True if it did, and answers the call."""
    run = call.run
    with run.lock:
        write = run.ledger.doubt(call.identity)
    if write is None or write is call.write:
        return False
    outcome: Happened | NotHappened | None = write.resolution
    if outcome is None and tool.idempotent:
        call.write, write.certain = write, False
        return False
    if outcome is None and tool.reconcile:
        outcome = yield from _reconciled(call, tool, write)
    if isinstance(outcome, Happened):
        _take_over(call, write, outcome)
        return True
    # While the old attempt's thread lives, nobody can know that it will have no effect.
    if outcome and not write.certain and (write.job is None or write.job.done):
        yield run.recorder.commit(partial(run.journal.resolve, write.intent, happened=False))
        with run.lock:
            run.ledger.settle(write)
        return False
    if call.redone or not write.answered:
        call.write, call.attempts = write, 1
    known = "has already happened" if write.certain else "may already have happened"
    raise ToolError(
        f"An earlier {tool.name} with these arguments {known}, so it was not run again.",
        category=Category.IN_DOUBT,
    )


def reconcile_at_once(call: Call, tool: AnyTool) -> Life[None]:
    """Ask whether a write that has just failed happened. "No" waits, as it may be on its way."""
    if call.write and isinstance(
        outcome := (yield from _reconciled(call, tool, call.write)), Happened
    ):
        _take_over(call, call.write, outcome)


def check_fallbacks(call: Call, tool: AnyTool) -> None:
    """Leave a write to its fallback, if that has already done it or may have."""
    run, seen = call.run, {tool}
    while (fallback := run.tools.fallback(tool)) and fallback not in seen:
        seen.add(tool := fallback)
        if fallback.effect == "write" and (run.ledger.doubts or call.call_id):
            identity = Identity(fallback.name, fallback, call.args, call.asked)
            answer = run.ledger.answer(call.call_id, identity) if call.call_id else None
            if run.ledger.doubt(identity) or (answer and answer.step.degraded):
                raise Unavailable(f"{call.name} was not run: {fallback.name} has stood in for it.")


def intend(call: Call) -> None:
    """Sync that a write is about to start."""
    intent = call.run.journal.intent(call.name, call.args, extra=call.place())
    call.write = Write(call.identity, intent)


def note_failure(call: Call, error: BaseException, job: Job | None) -> Failure | None:
    """Classify what a body raised, and note what that leaves possible. None for an interruption."""
    write = call.write
    earlier = write is not None and write.possible
    if write:  # first, since a classifier may itself fail
        write.possible, write.job = True, job
    if not isinstance(error, Exception) or isinstance(error, RunStopped):
        return None
    failure = classify(error, call.run.harness.classifiers)
    if write and failure.no_effect and (job is None or job.done):
        write.possible = earlier
    return failure


def _reconciled(call: Call, tool: AnyTool, write: Write) -> Life[Happened | NotHappened | None]:
    assert tool.reconcile
    try:
        sent = call.data if write.identity.args == call.args else write.identity.args
        kwargs, call.write, own = tool.validate(sent).kwargs, write, call.write
        try:  # as the write's own call, so that it sees the write's idempotency key
            answer = yield Invoke(
                call, tool.reconcile, kwargs, is_async(tool.reconcile), tool.timeout
            )
        finally:
            call.write = own
        if isinstance(answer, Happened):
            canonical(tool.check_result(answer.result), "The result")
        elif not isinstance(answer, NotHappened | None):
            raise TypeError("it must return Happened(result), NotHappened() or None")
        return answer
    except (AssertionError, RunStopped):
        raise
    except Exception as error:
        reason = printable(call.run.redactor(*call.secrets).text(words_of(error)))
        logger.error("The reconcile function of %s failed: %s", tool.name, reason)
        return None


def _take_over(call: Call, write: Write, happened: Happened) -> None:
    call.write, call.failure, call.error = write, None, None
    write.possible = write.certain = True
    call.value, call.result = happened.result, canonical(happened.result)
