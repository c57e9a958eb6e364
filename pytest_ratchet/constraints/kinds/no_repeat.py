"""No unchanged repeat of a failed call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pytest_ratchet.constraints.base import Constraint, Failure, ToolName, constraint
from pytest_ratchet.constraints.failures import is_refusal, was_blocked
from pytest_ratchet.constraints.past import ANY, Call, Past, View
from pytest_ratchet.constraints.values import is_identifier, key_of, leaves
from pytest_ratchet.constraints.wording import may_report_a_change
from pytest_ratchet.trace import Effect, Step
from pytest_ratchet.trace.canonical import Json

_STALE = 60


@dataclass(slots=True)
class _Failed:
    step: Step
    news: int
    """How much news had come when it failed."""
    warned: bool = False
    """A doubtful repeat has been blocked once."""


class _Failures(View):
    """The refused calls since the world last changed."""

    def __init__(self) -> None:
        self.messages = 0
        self._news = 0
        """User messages and first answers of reads: they may mean a change, or may not."""
        self._calls: dict[str, dict[bytes, _Failed]] = {}
        self._reads: dict[tuple[str, bytes], Json] = {}

    def see(self, step: Step) -> None:
        if step.wrote or (step.ok and self._reads_differently(step)):
            self._calls.clear()
        elif is_refusal(step):
            failed, key = self._calls.setdefault(step.tool, {}), key_of(step.args)
            failed.pop(key, None)
            failed[key] = _Failed(step, self._news)
        elif step.ok and step.tool in self._calls:
            self._calls[step.tool].pop(key_of(step.args), None)
        elif was_blocked(step) and (found := self.find(step.tool, step.args)):
            found[0].warned |= not found[1]

    def hear(self, content: Any) -> None:
        self.messages += 1
        self._news += 1
        if may_report_a_change(content):
            self._calls.clear()

    def find(self, tool: str, args: dict[str, Any]) -> tuple[_Failed, bool] | None:
        """The failure that a call repeats, and whether it is certain that nothing has changed."""
        if not (failed := self._calls.get(tool)):
            return None
        if same := failed.get(key_of(args)):
            return same, same.news == self._news
        latest = next(reversed(failed.values()))
        return (latest, False) if _keeps_what_failed(latest.step, args) else None

    def _reads_differently(self, step: Step) -> bool:
        key = step.tool, key_of(step.args)
        self._news += key not in self._reads and step.result not in (None, "")
        before, self._reads[key] = self._reads.get(key, step.result), step.result
        return bool(before != step.result)


def _keeps_what_failed(failed: Step, args: dict[str, Any]) -> bool:
    """Whether *args* differ only in one list, and keep all its items that the error named."""
    changed = [name for name in failed.args | args if failed.args.get(name) != args.get(name)]
    if len(changed) != 1:
        return False
    old, new = failed.args.get(changed[0]), args.get(changed[0])
    if not isinstance(old, list) or not isinstance(new, list):
        return False
    words = set(re.findall(r"[\w#@-]+", failed.message[:2000]))
    named = {
        key_of(item)
        for item in old
        if any(str(v) in words and is_identifier(at, v) for at, v in leaves(item, changed[0]))
    }
    return bool(named) and named.issubset(map(key_of, new))


@constraint
class NoRepeat(Constraint):
    """A call that was refused is not sent again until something has changed.

    A write, a read that tells something new, a user message or a minute's wait is a change, and
    an outage is no refusal. If *strict*, doubtful repeats are blocked too, but only once: after a
    first read or a message that tells of no change, or with the list item that the error named.
    """

    kind = "no_repeat"
    learned_from = "tool sequence"
    needs_examples = False

    tool: ToolName = ANY
    strict: bool = False
    effect: Effect | None = None

    @property
    def rule(self) -> str:
        call = self.effect or "call" if self.tool == ANY else f"call of {self.tool}"
        also = ", even after a read or a message, or in part" if self.strict else ""
        return f"a refused {call} is not sent again unchanged{also}"

    def concerns(self, call: Call) -> bool:
        return self.effect in (None, call.effect)

    def check(self, call: Call, past: Past) -> str | None:
        if not self.concerns(call):
            return None
        if not (found := past.view(_Failures).find(call.tool, call.args)):
            return None
        failed, certain = found
        if call.time - failed.step.started - failed.step.duration > _STALE:
            return None
        error = failed.step.message[:300].rstrip(".")
        advice = f"It failed with: {error}. Change what that names, or tell the user."
        if certain:
            return advice
        if self.strict and not failed.warned:
            return f"{advice} If the cause has been put right, send the call again."
        return None

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        step = failure.step
        failures = failure.past.view(_Failures)
        if not (found := failures.find(step.tool, step.args)):
            return
        # Where there is news, replay can tell whether news tends to mend things.
        for strict in (False, True) if failures.messages > 1 or not found[1] else (False,):
            yield cls(step.tool, strict)
            # The habit is the model's, whatever the tool. But it may ask a read again to wait.
            if step.effect == "write":
                yield cls(ANY, strict, "write")
