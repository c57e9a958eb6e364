"""Running one phase of the hook chain, and holding each hook to its contract."""

import copy
from typing import Any

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.call import Call
from pytest_ratchet.harness.errors import RunStopped, ToolError
from pytest_ratchet.harness.events import EventName, log_fault
from pytest_ratchet.harness.hooks import Hook, HookCall, Phase
from pytest_ratchet.harness.invoking import Invoke
from pytest_ratchet.harness.waits import Life
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.canonical import canonical, encode

_ARGUMENTS = ("after_parse", "before_validate", "after_validate", "before_execute")


def run_hooks(call: Call, phase: Phase, data: Any) -> Life[Any]:
    """Pass *data* through the hooks of a phase. It comes back as the same object if unchanged."""
    __tracebackhide__ = True
    for hook in call.run.hooks.get(phase, ()):
        if call.known and hook.side_effects and not hook.modifies:
            continue
        try:
            changed = yield from _apply(hook, call, data)
        except RunStopped:
            raise
        except Exception as error:
            if isinstance(error, ToolError) and not phase.startswith("on_"):
                raise _as_refusal(error, phase) from None
            if hook.on_failure == "raise" or isinstance(error, AssertionError):
                error.add_note(f"in the {phase} hook {hook.name}")
                raise
            if hook.on_failure == "log":
                call.run.emit(EventName.HOOK_FAILED, hook=hook.name, error=type(error).__name__)
                log_fault(f"The hook {hook.name}", error, call.run.redactor(call=call))
            continue
        if changed is not data:
            call.repairs += (f"hook {hook.name} changed {_difference(phase, data, changed)}",)
            data = changed
    return data


def _apply(hook: Hook, call: Call, data: Any) -> Life[Any]:
    __tracebackhide__ = True
    given = HookCall(
        hook.phase,
        call.name,
        copy.deepcopy(data),
        copy.deepcopy(call.args),
        call.attempts,
        call.error,
        call.run.run_id,
        call.call_id,
        call.primary.name if call.primary else None,
    )
    if hook.side_effects:  # which take time, so not on an event loop
        returned = yield Invoke(call, lambda: hook.func(given), {})
    elif hasattr(type(returned := hook.func(given)), "__await__"):
        returned = yield Invoke(call, lambda: returned, {}, True)
    changed = given.data if returned is None else returned
    if _same(changed, data):
        return data
    if not hook.modifies:
        raise RatchetError(
            f"The hook {hook.name} is read-only, and changed its data or returned a value. "
            "Declare modifies=True, or return None."
        )
    wanted = dict if hook.phase in _ARGUMENTS else str if hook.phase == "on_error" else object
    if not isinstance(changed, wanted):
        raise RatchetError(
            f"The hook {hook.name} must give a {wanted.__name__}, not a {type(changed).__name__}."
        )
    return changed


def _as_refusal(error: ToolError, phase: Phase) -> ToolError:
    if error.category is not Category.TOOL_INTERNAL or phase == "after_execute":
        return error
    return ToolError(str(error), category=Category.BLOCKED, fields=error.fields)


def _same(one: Any, other: Any) -> bool:
    return encode(canonical(one)) == encode(canonical(other))


def _difference(phase: Phase, old: Any, new: Any) -> str:
    # Names only, since a value may be a secret.
    if phase not in _ARGUMENTS:
        return {"before_parse": "the text", "after_execute": "the result"}.get(phase, "the message")
    both = old.keys() & new.keys()
    return ", ".join(str(k) for k in old | new if k not in both or not _same(old[k], new[k]))


def with_edits(
    sent: dict[str, Any], args: dict[str, Any], edited: dict[str, Any]
) -> dict[str, Any]:
    """What to validate after a hook's edit. A field that it left alone is not normalised twice."""
    kept = sent.keys() & args.keys()
    return {k: sent[k] if k in kept and _same(v, args[k]) else v for k, v in edited.items()}
