"""An argument must come from a user message or an earlier result."""

import re
from collections import Counter
from collections.abc import Iterator

from pytest_ratchet.constraints.base import Constraint, Failure, Name, Pattern, ToolName, constraint
from pytest_ratchet.constraints.kinds.format import fits, shape_of, values_to_check
from pytest_ratchet.constraints.mentions import Mentions
from pytest_ratchet.constraints.past import Call, Past
from pytest_ratchet.constraints.values import is_identifier, is_token, leaves, values_at

_VARIED = 4


def _completes(value: object, mentions: Mentions) -> bool:
    """Whether an id is a number that was mentioned, with the prefix and zeros that people omit."""
    found = re.fullmatch(r"\D+(\d{5,})", str(value))
    return found is not None and not mentions.words.isdisjoint([found[1], found[1].lstrip("0")])


@constraint
class Grounded(Constraint):
    """Each value of *argument* was in the input, a user message or an earlier result.

    Case, separators and the spelling of a number or date may differ. With a *pattern*, the value
    must also be the right sort of thing among all that was mentioned.
    """

    kind = "grounded"
    learned_from = "tool sequence"

    tool: ToolName
    argument: Name
    pattern: Pattern | None = None

    @property
    def rule(self) -> str:
        form = f"match {self.pattern} and " if self.pattern else ""
        return f"{self.tool}'s {self.argument} must {form}come from the user or an earlier result"

    def concerns(self, call: Call) -> bool:
        return bool(values_at(call.args, self.argument))

    def check(self, call: Call, past: Past) -> str | None:
        mentions = past.view(Mentions)
        # A run that was not told what the user said proves nothing against a value.
        if self.learned and not mentions.heard:
            return None
        for value in values_to_check(self, self.argument, call, past):
            if self.pattern and not fits(value, self.pattern):
                return f"Look up a {self.argument} of that form, or ask the user."
            if value not in mentions and not (self.learned and _completes(value, mentions)):
                return f"Do not guess the {self.argument}: look it up, or ask the user."
        return None

    @classmethod
    def propose(cls, failure: Failure) -> Iterator[Constraint]:
        tool, sent = failure.step.tool, failure.step.args
        worked = {leaf for *_, step in failure.examples for leaf in leaves(step.args)}
        # A path or a login has no telltale form. But it differs from run to run, as no option does.
        varied = Counter(path for path, value in worked if is_token(value))
        for path, value in worked:
            if is_identifier(path, value) or varied[path] >= _VARIED:
                yield cls(tool, path)
                shape = shape_of(value)
                if shape and not all(fits(each, shape) for each in values_at(sent, path)):
                    yield cls(tool, path, shape)
