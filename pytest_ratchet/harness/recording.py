"""Committing a call's step."""

import time
from typing import Any

from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.events import EventName
from pytest_ratchet.harness.ledger import Write
from pytest_ratchet.harness.resume.replaying import replay_inner
from pytest_ratchet.harness.writes import keep_in_doubt, tell_callers
from pytest_ratchet.store import fingerprints
from pytest_ratchet.trace import Category, Step, StepError

# A frozen dataclass takes five times as long to fill, so a step is frozen once it is made.
_Draft: Any = type("Draft", (), {"__slots__": Step.__slots__})


def record(call: Call) -> None:
    """Commit the call's step, and only then let the run see it."""
    run, tool, write = call.run, call.tool, call.write
    error = call.error if call.failure else None
    step = _Draft()
    step.tool, step.args, step.raw = call.name, call.args, call.unread
    step.value, step.result = (None, None) if error else (call.value, call.result)
    step.error, step.attempts = error, call.attempts
    step.replayed = not (call.attempts or error)
    step.effect = tool.effect if tool else "write"
    step.free_text = tool.free_text if tool else ()
    step.version = tool and tool.version
    step.turn, step.call_id, step.stage = call.turn, call.call_id, run.stage
    step.repairs, step.secrets = call.repairs, call.secrets
    step.fallback_for = call.primary and call.primary.name
    step.started, step.duration = call.started, time.time() - call.started
    step.__class__ = Step
    place, in_doubt = call.place(), False
    if error:
        place["then"] = call.then
        if error.may_have_happened:
            keep_in_doubt(call)
            in_doubt = not (write and write.certain)
    intent = write.intent if write else None
    run.journal.step(step, intent=intent, in_doubt=in_doubt, extra=place, plain=call.is_flat)
    with run.lock:
        if write:
            _close_write(call, write, step, in_doubt)
        call.step = step
        if call.redone:
            replay_inner(call)
        run.add_step(step, call.number)
        run.checker.after(step, call.checked)
    if error:
        _announce(call, error)


def _close_write(call: Call, write: Write, step: Step, in_doubt: bool) -> None:
    ledger = call.run.ledger
    if ledger.doubts and not (step.error and step.error.may_have_happened):
        ledger.settle(write)
    if call.call_id and not in_doubt and call.then != "raise":
        identity = write if write.args is call.args else call.identity
        ledger.remember(call.call_id, (identity, step, call.then == "fallback"))
    if call.parent and step.wrote:
        tell_callers(call)


def _announce(call: Call, error: StepError) -> None:
    run, failure = call.run, call.failure
    if failure and failure.category is Category.PERMISSION_DENIED:
        run.emit(EventName.PERMISSION_DENIED, tool=call.name, scopes=call.tool and call.tool.scopes)
    if error.category is Category.IN_DOUBT and error.may_have_happened:
        run.emit(EventName.WRITE_IN_DOUBT, tool=call.name)
    if fingerprints.came_back(run.journal.store, error.fingerprint):
        run.emit(EventName.ERROR_RETURNED, tool=call.name, fingerprint=error.fingerprint)
