"""The life of one call, top to bottom. It yields what it waits for, and a driver does the waiting."""

from pytest_ratchet.harness import outcomes, reading, writes
from pytest_ratchet.harness.arguments.annotations import is_async
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.errors import RunStopped, ToolError, Unavailable
from pytest_ratchet.harness.events import logger
from pytest_ratchet.harness.failures import injected
from pytest_ratchet.harness.groups import AnyTool
from pytest_ratchet.harness.hooking import run_hooks
from pytest_ratchet.harness.waits import Invoke, Life, Pause
from pytest_ratchet.store import StoreError
from pytest_ratchet.trace import Category, Step, capture
from pytest_ratchet.trace.canonical import Unrepresentable, canonical


def life(call: Call) -> Life[Step]:
    """Make a call's step, and its fallbacks' if it needs them, and end as its policy says."""
    __tracebackhide__ = True
    run, overlap = call.run, call.overlap
    with run.lock:
        overlap.start()
    try:
        if call.thread and capture.current:
            yield Pause(0)  # so that tasks started together overlap even if no tool ever waits
        while True:
            run.check_open()
            step = yield from _step(call)
            if call.then == "report":
                return step
            if call.then != "fallback":
                raise outcomes.ending(call, step)
            if (fallback := call.stand_in()) is None:
                return step
            call = fallback
    except Exception as error:
        run.raised.append(error)
        raise
    finally:
        with run.lock:
            overlap.end()


def _step(call: Call) -> Life[Step]:
    __tracebackhide__ = True
    run = call.run
    if run.sinks.any:
        run.sinks.tell("ratchet_step_started", call=call)
    try:
        try:
            try:
                tool = yield from reading.read(call)
            except ToolError:  # a call that is invalid today may have been valid when it was made
                if step := writes.recall(call):
                    return step
                raise
            if tool.effect == "write":
                while wait := writes.take_off(call):
                    yield wait
            if step := writes.recall(call):
                return step
            if run.replay and tool.effect == "write" and not call.redone:
                yield from writes.check_divergence(call)
            if (yield from _admit(call, tool)):
                yield from _attempts(call, tool)
        except (RunStopped, StoreError):
            raise
        except Exception as error:
            outcomes.refuse(call, error)
        if call.failure:
            yield from outcomes.decide(call, call.failure)
        yield run.recorder.commit(outcomes.record, call)
        assert call.step
        return call.step
    except BaseException as error:
        yield from outcomes.interrupt(call, error)
        raise
    finally:
        call.ended = True
        with run.lock:
            run.ledger.land(call)
            if call.checked:
                run.checker.abandon(call.checked)
        if run.sinks.any:
            run.sinks.tell("ratchet_step_finished", call=call, step=call.step)


def _admit(call: Call, tool: AnyTool) -> Life[bool]:
    """Raise if the call may not run. False if it need not, since it turns out to have happened."""
    __tracebackhide__ = True
    run = call.run
    call.ticket = run.ticket_for(tool)
    if run.recorder.blocking and not run.checker.is_loaded(tool.name):
        yield run.recorder.commit(run.checker.constraints_on, tool.name)
    for hooked in (False, True):
        # A doubt comes before anything that could hand the write to a fallback.
        if run.ledger.doubts and (yield from writes.settle_doubt(call, tool)):
            return False
        _check(call, tool)
        if hooked or "before_execute" not in run.hooks:
            break
        if not (yield from reading.let_hooks_edit(call, tool, "before_execute")):
            break
    return True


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
        call.checked = checked = run.checker.before(
            tool.name,
            call.args,
            effect=tool.effect,
            idempotent=tool.idempotent,
            version=tool.version,
            stage=run.stage,
        )
        if checked.block and not checked.block.unavailable:
            raise ToolError(checked.block.message, category=Category.BLOCKED)
        if checked.block:
            raise Unavailable(checked.block.message)
        if reason := run.tools.unavailable.get(tool.name):
            raise Unavailable(f"{tool.name} is unavailable: {reason}")
        if tool.requires and (missing := [n for n in tool.requires if n not in run.succeeded]):
            raise Unavailable(f"{tool.name} needs a successful {' and '.join(missing)} first.")


def _attempts(call: Call, tool: AnyTool) -> Life[None]:
    __tracebackhide__ = True
    run = call.run
    if tool.effect == "write" and call.write is None:
        yield run.recorder.commit(writes.intend, call)
    elif run.recorder.queued:
        yield run.recorder.commit(run.recorder.flush)
    else:
        yield None  # the other calls of a parallel turn are checked before any body starts
    func, awaited = (call.body, is_async(call.body)) if call.body else (tool.func, tool.is_async)
    while True:
        call.attempts += 1
        body = Invoke(call, func, call.kwargs, awaited, tool.timeout)
        try:
            if capture.current and (fault := injected(capture.current.faults, tool.name)):
                raise fault
            value = yield body
        except BaseException as error:
            failure = writes.note_failure(call, error, body.job)
            if failure is None:
                raise
            outcomes.fail(call, failure, error)
        else:
            yield from _accept(call, tool, value)
            return
        if call.in_doubt:
            if tool.reconcile and failure.category is not Category.UNKNOWN:
                yield from writes.reconcile_at_once(call, tool)
            return
        policy = call.policy(failure.category)
        retries = tool.retries if policy.retries is None else policy.retries
        seconds = policy.wait(call.attempts, failure.retry_after)
        if call.attempts > retries or seconds is None or run.stopped:
            return
        logger.info("Retrying %s in %.2f s after %s", tool.name, seconds, failure.category)
        outcomes.undo(call)
        if "on_retry" in run.hooks:
            yield from run_hooks(call, "on_retry", outcomes.describe(call, failure).message)
        yield Pause(0 if capture.current else seconds)
        call.kwargs = tool.validate(call.data).kwargs  # the failed attempt may have changed them


def _accept(call: Call, tool: AnyTool, value: object) -> Life[None]:
    __tracebackhide__ = True
    call.failure = call.error = None
    if call.write:
        call.write.possible = call.write.certain = True
    try:
        value = tool.check_result(value)
        result = canonical(value, "The result")
        if "after_execute" in call.run.hooks:
            changed = yield from run_hooks(call, "after_execute", value)
            if changed is not value:
                value = tool.check_result(changed)
                result = canonical(value, "The result")
    except Unrepresentable as error:
        raise ToolError(str(error)) from None
    call.value, call.result = value, result
