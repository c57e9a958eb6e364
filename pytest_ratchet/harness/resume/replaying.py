"""The parts of a call's life that answer it from the record."""

from dataclasses import replace

from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.events import EventName
from pytest_ratchet.harness.resume.replay import Slot
from pytest_ratchet.harness.waits import Life, Pause
from pytest_ratchet.harness.writes import tell_callers
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import printable, show

# Calls that were started together arrive one by one, and in any order.
_WAITS_FOR_SIBLINGS = (0, 0.01, 0.04, 0.2)


def recall(call: Call) -> bool:
    """Give the call the step that it already has, under its call id or in the replayed journal."""
    run = call.run
    with run.lock:
        if answer := run.ledger.answer(call.call_id, call.identity):
            _, step, fell_back = answer
            run.extra_steps += 1
            if (undelivered := run.ledger.doubt(call.identity)) and undelivered.resolution:
                run.ledger.settle(undelivered)
            call.step, call.then = (
                replace(step, replayed=True),
                "fallback" if fell_back else "report",
            )
        elif run.replay and (slot := run.replay.peek(call.identity)):
            run.replay.take(slot)
            if call.parent and slot.parent is not None and run.replay.is_unrecorded(slot.parent):
                call.parent.number = slot.parent
            call.number, call.redone = slot.number, not slot.final
            if slot.final:
                replay_inner(call)
                _replay(call, slot)
    return call.step is not None


def replay_inner(call: Call) -> None:
    """Replay, along with a call, the calls that its tool made."""
    run = call.run
    for slot in run.replay.take_inner(call.number) if run.replay else ():
        for change in slot.changes:
            run.state.apply(change)
        if slot.step:
            run.add_step(
                replace(slot.step, replayed=True, turn=next(run.overlap.numbers)), slot.number
            )


def check_divergence(call: Call) -> Life[None]:
    """Stop a resumed run that asks for a new write while its journal holds another."""
    run, missed = call.run, None
    if run.replay is None or call.redone:
        return
    for seconds in (*_WAITS_FOR_SIBLINGS, None):
        with run.lock:
            if (missed := run.replay.missed_write()) is None:
                return
        if seconds is not None:
            yield Pause(seconds)
    assert missed
    redactor = run.redactor(*missed.secrets, call=call)
    redactor.learn(canonical(missed.identity.args))
    held, asked = (
        f"{printable(each.name)} {show(redactor.value(canonical(each.args)), 500)}"
        for each in (missed.identity, call.identity)
    )
    run.emit(EventName.RUN_DIVERGED, held=held, asked=asked)
    run.stop(
        f"The resumed run {show(run.run_id)} asks for a different write than its journal holds.\n"
        f"  journal: {held}\n  asked:   {asked}\n"
        "It was not run. To go on from here without replaying, open the run with replay=False."
    )


def _replay(call: Call, slot: Slot) -> None:
    assert slot.step
    run, fell_back = call.run, slot.then == "fallback"
    call.step = step = replace(slot.step, replayed=True, turn=call.turn)
    call.then = "fallback" if fell_back else "report"
    for change in slot.changes:
        run.state.apply(change)
    run.add_step(step, call.number)
    if step.wrote:
        tell_callers(call)
    if call.call_id and slot.settled:
        run.ledger.remember(call.call_id, (call.identity, step, fell_back))
