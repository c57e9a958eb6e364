"""The parts of a call's life that keep a write from happening twice."""

import threading
from functools import partial

from pytest_ratchet.harness.arguments.annotations import is_async
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.events import log_fault
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.identity import Identity
from pytest_ratchet.harness.invoking import Invoke
from pytest_ratchet.harness.ledger import Happened, NotHappened, Write
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.canonical import canonical


def wait_for_equals(call: Call) -> Life[None]:
    """Let each equal write that took off earlier land, since its outcome decides this one's."""
    run = call.run
    while True:
        with run.lock:
            run.flights.queue(call)
            if (other := run.flights.ahead_of(call)) is None:
                return
            landed = other.landed = other.landed or threading.Event()
        if call.is_within(other) or (call.thread is None and other.thread == threading.get_ident()):
            raise ToolError(
                f"The same {call.name} is still running, so it was not run again.",
                category=Category.IN_DOUBT,
            )
        yield Invoke(call, landed.wait, {})


def settle_doubt(call: Call, tool: AnyTool) -> Life[bool]:
    """Deal with an earlier attempt that may have happened. True if it did, and answers the call."""
    run = call.run
    write = run.ledger.doubt(call.identity)
    if write is None or write is call.write:
        return False
    outcome: Happened | NotHappened | None = write.resolution
    if outcome is None and tool.idempotent:
        call.write, write.certain = write, False
        return False
    outcome = outcome or (yield from _reconciled(call, tool, write))
    if isinstance(outcome, Happened):
        _take_over(call, write, outcome)
        return True
    # While the old attempt's thread lives, nobody can know that it will have no effect.
    if outcome and write.intent and not write.certain and (write.job is None or write.job.done):
        yield run.recorder.commit(partial(run.journal.resolve, write.intent, happened=False))
        run.ledger.settle(write)
        return False
    if call.redone or not write.answered:  # this step is the one that tells of the write
        call.write, call.attempts = write, 1
    known = "has already happened" if write.certain else "may already have happened"
    raise ToolError(
        f"An earlier {tool.name} with these arguments {known}, so it was not run again.",
        category=Category.IN_DOUBT,
    )


def reconcile_at_once(call: Call, tool: AnyTool) -> Life[None]:
    """Ask whether a write that has just failed happened. "No" waits, as it may be on its way."""
    if call.write:
        outcome = yield from _reconciled(call, tool, call.write)
        if isinstance(outcome, Happened):
            _take_over(call, call.write, outcome)


def check_fallbacks(call: Call, tool: AnyTool) -> None:
    """Leave a write to its fallback, if that has already done it or may have."""
    tools, ledger, seen = call.run.tools, call.run.ledger, {tool}
    if not (ledger.doubts or call.call_id in ledger.by_id):
        return
    while (fallback := tools.fallback(tool)) and fallback not in seen:
        seen.add(tool := fallback)
        identity = Identity(fallback.name, fallback, call.args, call.asked)
        answer = ledger.answer(call.call_id, identity)
        if ledger.doubt(identity) or (answer and answer[1].degraded):
            raise Unavailable(f"{call.name} was not run: {fallback.name} has stood in for it.")


def may_repeat(call: Call) -> bool:
    """Whether nothing that this call or an equal one may have done would be done twice."""
    if call.tool and call.tool.idempotent:
        return True
    ledger = call.run.ledger
    return not (call.may_have_happened or (ledger.doubts and ledger.doubt(call.identity)))


def intend(call: Call) -> None:
    """Sync that a write is about to start, unless an earlier attempt's intent still stands."""
    if call.write is None:
        write = Write(call.name, call.tool, call.args, call.asked)
        journal = call.run.journal
        write.intent = journal.intent(
            call.name, call.args, secrets=call.secrets, extra=call.place()
        )
        call.write = write


def keep_in_doubt(call: Call) -> None:
    """Have the run refuse a write that may have happened, should it come again."""
    if (write := call.write) is None:
        write = Write(call.name, call.tool, call.args, call.asked)
        write.certain = True
    write.possible = write.answered = True
    call.run.ledger.keep(write)
    tell_callers(call)


def keep_undelivered(call: Call) -> None:
    """Keep a write's result for the next attempt, since an exception took the answer's place."""
    if call.write and call.step and call.step.ok:
        call.write.resolution = Happened(call.step.value)
        call.run.ledger.keep(call.write)


def tell_callers(call: Call) -> None:
    """Let the calls around a write know that running them again would repeat it."""
    caller = call.parent
    while caller:
        caller.wrote_inside, caller = True, caller.parent


def _reconciled(call: Call, tool: AnyTool, write: Write) -> Life[Happened | NotHappened | None]:
    if tool.reconcile is None:
        return None
    own, call.write = call.write, write  # so that the function sees the write's idempotency key
    try:
        kwargs = tool.validate(call.data if write.args == call.args else write.args).kwargs
        answer = yield Invoke(call, tool.reconcile, kwargs, is_async(tool.reconcile), tool.timeout)
        if isinstance(answer, Happened):
            canonical(tool.check_result(answer.result), "The result")
        if isinstance(answer, Happened | NotHappened | None):
            return answer
        raise TypeError("it must return Happened(result), NotHappened() or None")
    except (AssertionError, RunStopped):
        raise
    except Exception as error:
        log_fault(f"The reconcile function of {tool.name}", error, call.run.redactor(call=call))
        return None
    finally:
        call.write = own


def _take_over(call: Call, write: Write, happened: Happened) -> None:
    call.write, call.failure = write, None
    write.certain = True
    call.value, call.result = happened.result, canonical(happened.result)
