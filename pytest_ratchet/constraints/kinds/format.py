"""The form of an argument."""

import re
from collections.abc import Iterator
from typing import Any

from pytest_ratchet.constraints.base import Constraint, Failure, Name, Pattern, ToolName, constraint
from pytest_ratchet.constraints.mentions import Confirmed
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.constraints.values import leaves, values_at

_CLASSES = ("[a-z]+", "[A-Z]+", "[0-9]+")
_PARTS = re.compile("|".join(f"({part})" for part in _CLASSES))
_STRUCTURED = re.compile(r"(?=.*[0-9])(?=.*[-_#:/.])[-\w#:/.+]{2,64}", re.ASCII)


def shape_of(value: Any) -> str | None:
    """A pattern for a structured value, such as an id or a date, that keeps none of its text."""
    if not isinstance(value, str) or not _STRUCTURED.fullmatch(value):
        return None
    escaped = re.sub(r"[.+]", r"\\\g<0>", value)
    shape, parts = _PARTS.subn(lambda part: _CLASSES[(part.lastindex or 1) - 1], escaped)
    return shape if parts <= 8 else None


def fits(value: Any, pattern: str) -> bool:
    """Whether the whole of a value's text matches."""
    return bool(re.fullmatch(pattern, str(value)))


def values_to_check(rule: Constraint, argument: str, call: Call, past: Past) -> list[Any]:
    """The values of *argument*. A learned rule gives way on those that the user has confirmed."""
    confirmed = past.view(Confirmed, call.tool, argument).values if rule.learned else ()
    return [value for value in values_at(call.args, argument) if value not in confirmed]


@constraint
class Format(Constraint):
    """Each value of *argument* matches the regular expression *pattern* in full."""

    kind = "format"
    learned_from = "output format"

    tool: ToolName
    argument: Name
    pattern: Pattern

    @property
    def rule(self) -> str:
        return f"{self.tool}'s {self.argument} must match {self.pattern}"

    def concerns(self, call: Call) -> bool:
        return bool(values_at(call.args, self.argument))

    def check(self, call: Call, past: Past) -> str | None:
        values = values_to_check(self, self.argument, call, past)
        if all(fits(value, self.pattern) for value in values):
            return None
        return f"Send a {self.argument} of that form, or ask the user."

    @classmethod
    def propose(cls, failure: Failure) -> Iterator["Format"]:
        for *_, worked in failure.examples:
            for path, value in leaves(worked.args):
                if shape := shape_of(value):
                    yield cls(worked.tool, path, shape)
