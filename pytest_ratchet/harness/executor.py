"""The life of one call, top to bottom. It yields what it waits for, and a driver waits."""

import time
from typing import Any

from pytest_ratchet import constraints
from pytest_ratchet.harness import outcomes, reading, recording, writes
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.failures import raise_injected
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.hooks.running import run_hooks
from pytest_ratchet.harness.invoking import Invoke, invoke_here
from pytest_ratchet.harness.resume import replaying
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.store import StoreError
from pytest_ratchet.store.codec import is_flat
from pytest_ratchet.trace import Category, Step, capture
from pytest_ratchet.trace.canonical import Unrepresentable, canonical


def life(call: Call, inline: bool = False) -> Life[Step]:
    """Make a call's step, and end as its policy says. *inline* lets its work block this thread."""
    __tracebackhide__ = True
    run, overlap, flights = call.run, call.overlap, call.run.flights
    overlap.running.add(call)
    if run.sinks.any:
        run.sinks.tell("ratchet_step_started", call=call)
    try:
        if run.stopped or run.step_limit is not None or not run.is_open:
            run.check_open()
        try:
            yield from _execute(call, inline)
        except (RunStopped, StoreError):
            raise
        except Exception as error:
            outcomes.refuse(call, error)
        if call.step is None:
            if call.failure:
                yield from outcomes.decide(call, call.failure)
            if not run.recorder.blocking:
                recording.record(call)
            elif inline:
                run.recorder.commit_here(recording.record, call)
            else:
                yield run.recorder.commit(recording.record, call)
            if call.failure and call.then in ("stop", "raise"):
                raise outcomes.ending(call)
    except BaseException as error:
        yield from outcomes.interrupt(call, error)
        raise
    finally:
        overlap.running.remove(call)
        overlap.is_open = False
        if flights.first and call.tool and flights.first.get(call.name) is call:
            del flights.first[call.name]
        if flights.queued:
            with run.lock:
                flights.land(call)
        if run.sinks.any:
            run.sinks.tell("ratchet_step_finished", call=call, step=call.step)
    assert call.step
    if call.step.error and call.then == "fallback" and (fallback := call.fallback()):
        call.step = yield from life(call.stand_in(fallback), inline)
    return call.step


def _execute(call: Call, inline: bool) -> Life[None]:
    """Leave the call with a value, a failure or a recorded step. A refusal is raised."""
    __tracebackhide__ = True
    run = call.run
    ledger, flights, hooks = run.ledger, run.flights, run.hooks

    # What was asked for?
    try:
        tool = (yield from reading.read_with_hooks(call)) if hooks else reading.read(call)
    except Exception:
        reading.keep_what_was_sent(call)
        if replaying.recall(call):  # what is invalid today may have been valid when it was done
            return
        raise

    # Has it been done already?
    is_write = tool.effect == "write"
    if is_write and (flights.first.setdefault(call.name, call) is not call or flights.queued):
        yield from writes.wait_for_equals(call)
    if run.replay or call.call_id in ledger.by_id:
        if replaying.recall(call):
            return
        if is_write:
            yield from replaying.check_divergence(call)

    # May it run? A doubt comes before anything that could hand the write to a fallback.
    if tool.scopes:
        run.ticket.use(tool.name, tool.scopes)
    if run.recorder.blocking and not run.checker.is_loaded(tool.name):
        yield run.recorder.commit(run.checker.constraints_on, tool.name)
    if ledger.doubts and (yield from writes.settle_doubt(call, tool)):
        return
    _check(call, tool)
    if hooks and (yield from reading.let_hooks_edit(call, tool, "before_execute")):
        if is_write:
            with run.lock:
                flights.queue(call)
        if ledger.doubts and (yield from writes.settle_doubt(call, tool)):
            return
        _check(call, tool)

    # Run it, with its intent on record.
    if run.recorder.blocking:
        if is_write and inline:
            run.recorder.commit_here(writes.intend, call)
        elif is_write:
            yield run.recorder.commit(writes.intend, call)
        elif run.recorder.queued:
            yield run.recorder.commit(run.recorder.flush)
    elif is_write:
        writes.intend(call)
    func, awaited = (call.body, bool(call.thread)) if call.body else (tool.func, tool.is_async)
    while True:
        call.attempts += 1
        body, doubted = None, False
        if write := call.write:
            doubted, write.possible = write.possible, True
        try:
            if capture.current:
                raise_injected(capture.current.faults, tool.name)
            if inline and not awaited and tool.timeout is None:
                value = invoke_here(call, func, call.kwargs)
            else:
                value = yield (body := Invoke(call, func, call.kwargs, awaited, tool.timeout))
            break
        except RunStopped:
            raise
        except Exception as error:
            outcomes.attempt_failed(call, error, body.job if body else None, doubted)
        finally:
            if write and body:
                write.job = body.job
        if not (yield from outcomes.recover(call, tool)):
            return

    # It has happened, whatever its result turns out to be.
    if write:
        write.certain = True
    _accept(call, tool, value)
    if hooks and (changed := (yield from run_hooks(call, "after_execute", value))) is not value:
        _accept(call, tool, changed)


def _check(call: Call, tool: AnyTool) -> None:
    run = call.run
    with run.lock:
        if tool.fallback:
            writes.check_fallbacks(call, tool)
        for guard in run.guards:
            if rule := guard(tool, call.args):
                raise ToolError(rule, category=Category.BLOCKED)
        if call.checked:
            run.checker.abandon(call.checked)
        call.checked = checked = constraints.Call(
            tool.name, call.args, tool.effect, tool.version, run.stage, time.time()
        )
        run.checker.before(checked, tool.idempotent)
    if block := checked.block:
        if block.unavailable:
            raise Unavailable(block.message)
        raise ToolError(block.message, category=Category.BLOCKED)
    if tool.name in run.tools.unavailable:
        raise Unavailable(f"{tool.name} is unavailable: {run.tools.unavailable[tool.name]}")
    if tool.requires and (missing := [n for n in tool.requires if n not in run.succeeded]):
        raise Unavailable(f"{tool.name} needs a successful {' and '.join(missing)} first.")


def _accept(call: Call, tool: AnyTool, value: Any) -> None:
    call.value = tool.check_result(value)
    call.is_flat = is_flat(value)
    if call.made and call.made[0] is value:
        call.result = call.made[1]
        return
    try:
        call.result = value.copy() if call.is_flat else canonical(value, "The result")
    except Unrepresentable as error:
        raise ToolError(str(error)) from None
